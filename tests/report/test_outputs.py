import csv
import html
import re
import subprocess
import sys
from base64 import b64decode

import pandas as pd
import pytest
from report import synthetic

from sayso.report import outputs
from sayso.report.figures.canvas import lettered
from sayso.report.outputs import write_report
from sayso.report.run import Run
from sayso.report.terminal import print_findings

FIGURES = {"depth", "placebos", "dose", "grid", "seeds", "ecdf", "margins", "base_instruct", "families", "additivity"}
FIGURES |= {"premise", "pairs"}
OF_THE_CIRCUIT = {"components", "head_map", "circuit", "faithfulness", "geometry", "grafts"}


def stems(folder, pattern):
    return {path.stem for path in folder.glob(pattern)}


def page(folder):
    """Its text, and that of the tables that it offers for download."""
    source = (folder / "report.html").read_text(encoding="utf-8")
    offered = re.findall(r'data:(?:text/csv|application/x-tex);base64,([^"]*)', source)
    return html.unescape(re.sub(r'base64,[^"]*', "", source)) + "".join(b64decode(data).decode() for data in offered)


def passed_on(folder, program):
    """The text of all that is made to be shared: the page, the LaTeX files and the figures."""
    figures = [[program("pdftotext"), path, "-"] for path in folder.glob("figures/*.pdf")]
    texts = [subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout for command in figures]
    return "".join([page(folder), *texts, *(path.read_text() for path in folder.glob("tables/*.tex"))])


@pytest.mark.parametrize(
    ("name", "more"), [("usual", {"stages", "first_order", *OF_THE_CIRCUIT}), ("published", set())]
)
def test_every_figure_and_table_is_written_in_both_forms(built, name, more):
    folder, tables = built(name), set(synthetic.run(name)[1]) - {"placebo_draws"}
    assert stems(folder, "figures/*.pdf") == stems(folder, "figures/*.png") == FIGURES | more
    assert stems(folder, "tables/*.csv") == tables
    assert stems(folder, "tables/*.tex") - {"all", "macros"} == tables - {"scores", "views"}


@pytest.mark.parametrize("name", synthetic.RUNS)
def test_the_page_is_small_enough_to_mail(built, name):
    assert (built(name) / "report.html").stat().st_size < 5_000_000


def test_the_same_findings_give_the_same_bytes_and_an_unknown_table_is_a_csv(built, tmp_path):
    summary, tables, manifest = synthetic.run.__wrapped__("failing")
    write_report(summary, tables | {"mine": pd.DataFrame({"x": [1]})}, manifest, tmp_path)

    def content(folder):
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}

    assert content(tmp_path) == content(built("failing")) | {"tables/mine.csv": b"x\n1\n"}


def test_a_csv_holds_the_findings_unrounded(built):
    written = pd.read_csv(built("usual") / "tables/effects.csv")
    assert (written["effect"] < 0).any()
    pd.testing.assert_frame_equal(written, synthetic.run("usual")[1]["effects"])


def test_no_csv_text_opens_like_a_formula(built):
    for path in (built("hostile") / "tables").glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        assert {row["family"] for row in rows} == {"'" + synthetic.HOSTILE}
        assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_a_figure_label_keeps_what_its_font_can_set():
    assert lettered("_é Ж $x$ 漢") == " _é Ж $x$ [U+6F22]"


def test_what_is_passed_on_holds_no_request_or_path_unless_asked(built, program):
    text = passed_on(built("usual"), program)
    assert synthetic.PRIVATE not in text
    assert "/home/someone" not in text
    assert synthetic.PRIVATE in (built("usual") / "tables/latents.csv").read_text()
    assert synthetic.PRIVATE in (built("hostile") / "tables/latents.tex").read_text()


def test_bundled_requests_may_be_quoted():
    summary, tables, manifest = synthetic.run("usual")
    assert "prompt" in Run(summary, tables, manifest | {"bundled_requests": True}).tables["latents"]


def test_another_outcome_never_speaks_of_refusal(built, program):
    text = passed_on(built("accuracy"), program).lower()
    assert "effect on the accuracy score" in text
    assert not re.findall("refus|harmful", text)


@pytest.mark.parametrize(
    ("phrase", "present", "absent"),
    [
        ("1 gate failed at other layers", "usual", "failing"),
        ("gates passed", "usual", "published"),
        ("only 512 latents, too few for them to be concepts", "usual", "accuracy"),
        ('<section id="latents"', "usual", "accuracy"),
        ('<section id="seeds"', "usual", "accuracy"),
        ('<section id="circuit"', "usual", "published"),
        ('<section id="tuning"', "usual", "failing"),
        ('<section id="joint"', "usual", "failing"),
        ('<section id="families"', "families", "usual"),
        ("Sign test p</th>", "published", "usual"),
        ("authority", "usual", "hostile"),
    ],
)
def test_the_page_follows_the_run(built, phrase, present, absent):
    assert phrase in page(built(present))
    assert phrase not in page(built(absent))


def rebuilt(folder, monkeypatch, summary, tables, manifest):
    """The page of these findings, with no figures, which take the time."""
    monkeypatch.setattr(outputs, "CHARTS", [])
    write_report(summary, tables, manifest, folder)
    return page(folder)


def test_one_alpha_needs_no_section_on_the_dose(built, tmp_path, monkeypatch):
    summary, tables, manifest = synthetic.run("failing")
    tables = tables | {"alphas": tables["alphas"].query("alpha == 1")}
    assert '<section id="dose"' in page(built("failing"))
    assert '<section id="dose"' not in rebuilt(tmp_path, monkeypatch, summary, tables, manifest)


def test_a_reason_is_typeset_and_its_advice_is_not_repeated(tmp_path, monkeypatch):
    summary, tables, manifest = synthetic.run.__wrapped__("failing")
    reason = f"In Toy-1.5B it is -0.25 [-0.5, +0.1]: {synthetic.ADVICE}."
    summary["families"]["Toy-1B"]["verdicts"]["H1"]["reason"] = reason
    h1 = rebuilt(tmp_path, monkeypatch, summary, tables, manifest).split('<span class="claim">')[1]
    assert 'In Toy-1.5B it is −0.25 <span class="interval">[−0.5, +0.1]</span>' in h1
    assert h1.count("lower <code>alpha</code>") == 1


def test_the_terminal_tells_the_story_and_then_the_verdicts(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    summary = synthetic.run("hostile")[0]
    print_findings(summary)
    [family], printed = summary["families"].values(), capsys.readouterr().out
    told = [*family["example"].values(), *(part["sentence"] for part in family["story"])]
    places = [printed.index(text) for text in (*told, family["verdicts"]["H1"]["reason"], "shared")]
    assert places == sorted(places)


def test_the_terminal_imports_nothing_heavy():
    code = "import sys, sayso.report.terminal; sys.exit(bool({'pandas', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
