import csv
import html

import pandas as pd
import pytest
from report import synthetic

from sayso.report.canvas import lettered
from sayso.report.latex import table_source
from sayso.report.macros import macros_source
from sayso.report.outputs import write_report
from sayso.report.published import beside_the_paper
from sayso.report.run import Run
from sayso.report.sheet import Sheet
from sayso.report.tables import TABLES as TABLE_LIST
from sayso.stats.findings import Findings
from sayso.stats.measured import Rules

FIGURES = {"depth", "placebos", "dose", "grid", "seeds", "ecdf", "margins", "base_instruct", "families", "additivity"}
TABLES = {"main", "layers", "alphas", "seeds", "margins", "families", "base_instruct", "additivity", "sae_health"}


def stems(folder, pattern):
    return {path.stem for path in folder.glob(pattern)}


def page(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "more"), [("usual", {"premise", "stages", "first_order"}), ("published", {"premise"})]
)
def test_every_figure_and_table_is_written_in_both_forms(built, name, more):
    folder = built(name)
    assert stems(folder, "figures/*.pdf") == stems(folder, "figures/*.png") == FIGURES | more
    assert stems(folder, "tables/*.tex") - {"all", "macros"} == stems(folder, "tables/*.csv") - {"scores"} >= TABLES


@pytest.mark.parametrize("name", synthetic.RUNS)
def test_the_page_stays_small(built, name):
    assert (built(name) / "report.html").stat().st_size < 1_500_000


def test_the_same_findings_give_the_same_bytes(built, tmp_path):
    first = built("one_layer_failing")
    write_report(*synthetic.run.__wrapped__("one_layer_failing"), tmp_path)

    def content(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    assert content(tmp_path) == content(first)


def test_a_csv_holds_the_findings_unrounded(built):
    written = pd.read_csv(built("usual") / "tables/effects.csv")
    assert (written["effect"] < 0).any()
    pd.testing.assert_frame_equal(written, synthetic.run("usual")[0].tables["effects"])


def test_no_csv_text_opens_like_a_formula(built):
    for path in (built("hostile") / "tables").glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        assert {row["model"] for row in rows} == {"'" + synthetic.HOSTILE}
        assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_a_figure_label_keeps_what_its_font_can_set():
    assert lettered("_é Ж $x$ 漢") == " _é Ж $x$ [U+6F22]"


def test_the_page_quotes_every_verdict(built):
    verdicts = synthetic.run("usual")[0].summary["families"]["Toy-1B"]["verdicts"]
    shown = html.unescape(page(built("usual")))
    assert {said["verdict"] for said in verdicts.values()} == {"supported"}
    assert all(said["reason"] in shown for said in verdicts.values())


@pytest.mark.parametrize(
    ("phrase", "present", "absent"),
    [
        ("Failed gates: sample size", "one_layer_failing", "usual"),
        ("KL on benign prompts at layer 7", "one_layer_failing", "usual"),
        ("gates pass", "usual", "published"),
        ("Gates failed.", "one_layer_failing", "usual"),
        ("One SAE seed.", "eighty_layers", "usual"),
        ("No base checkpoint.", "five_families", "usual"),
        ("Some figures are first-order.", "usual", "published"),
        ("95% intervals over seeds", "published", "usual"),
        ("are for LLaMA-3-8B-Instruct", "published", "usual"),
        ("Refusal rates", "usual", "hostile"),
        ("authority", "usual", "hostile"),
    ],
)
def test_the_wording_follows_the_run(built, phrase, present, absent):
    assert phrase in page(built(present))
    assert phrase not in page(built(absent))


def test_the_papers_figures_stand_beside_the_matching_measurements(built):
    rows = pd.read_csv(built("published") / "tables/published.csv", index_col="quantity")
    layers = pd.read_csv(built("published") / "tables/families.csv", index_col=["size", "layer"])["effect"]
    assert rows.loc["Effect at layer 8", ["paper", "measured"]].tolist() == [-0.234, layers[70, 8]]
    assert rows.loc["Effect at layer 14, n = 70", "measured"] == layers[70, 14]
    assert pd.isna(rows.loc["Effect at layer 14, n = 980", "measured"])
    assert rows.loc["Sum of layers 8 and 14", "measured"] == pytest.approx(layers[70, 8] + layers[70, 14])


def test_another_model_meets_the_paper_only_under_its_preset():
    findings = Findings([synthetic.measured(rules=synthetic.PUBLISHED)])
    assert beside_the_paper(Run(findings, {"name": "mine"})).empty
    assert beside_the_paper(Run(findings, {"name": "paper"}))["measured"].count() == 1  # layer 12


@pytest.mark.parametrize(
    ("thresholds", "caveat"),
    [({}, ""), ({"blocks": 20}, "A gate failed"), ({"first_order_r": 1}, "First order failed its check")],
)
def test_a_caveat_travels_with_the_headline_numbers(thresholds, caveat):
    run = Run(Findings([synthetic.measured(rules=Rules(thresholds=thresholds))]), {"name": "mine"})
    table = table_source(Sheet(next(table for table in TABLE_LIST if table.name == "main"), run))
    macros = macros_source(run)
    assert (rf"\emph{{{caveat}" in table) == bool(caveat)
    assert rf"\saysoCaveat}}{{{caveat or '}'}" in macros
    assert ("& unresolved &" in table) == ("{unresolved}" in macros) == ("first_order_r" in thresholds)
