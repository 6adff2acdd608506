import re
import shutil
import subprocess

import pandas as pd
import pytest
from report import synthetic

from sayso.report.latex import escaped, math
from sayso.report.macros import macros_source
from sayso.report.run import Run


@pytest.fixture
def compile_in(program):
    def log(folder, name):
        command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-draftmode", name]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    return log


def macros(summary, tables, manifest):
    return dict(re.findall(r"\\newcommand\{\\(\w+)\}\{(.*)\}", macros_source(Run(summary, tables, manifest))))


@pytest.mark.parametrize("name", synthetic.RUNS)
def test_every_table_compiles_and_fits_the_page(built, compile_in, tmp_path, name):
    shutil.copytree(built(name) / "tables", tmp_path, dirs_exist_ok=True)
    assert "Overfull" not in compile_in(tmp_path, "all.tex")
    inputs = re.findall(r"\\input\{(.*)\}", (tmp_path / "all.tex").read_text())
    assert {*inputs, "all.tex"} == {path.name for path in tmp_path.glob("*.tex")}


def test_every_character_compiles_with_no_package(compile_in, tmp_path):
    text = "\n".join(escaped(f"a{chr(code)}b") for code in range(0x2400))
    (tmp_path / "text.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}", "ascii")
    assert "Missing character" not in compile_in(tmp_path, "text.tex")


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("5% & a_b $x$ #1", r"5\% \& a\_b \$x\$ \#1"),
        (r"\input{x}", r"{\textbackslash}input\{x\}"),
        ("[a]*", "{[}a]{*}"),
        ("--flag\n\nnext", "-{}-flag next"),
        ("café Ж 漢", r"caf\'e {[U+0416]} {[U+6F22]}"),
    ],
)
def test_text_stays_text(text, source):
    assert escaped(text) == source


def test_numbers_are_set_as_mathematics():
    assert math("[−0.245, +0.224]") == r"\ensuremath{[-0.245, +0.224]}"
    assert math("1.7e−05") == r"\ensuremath{1.7\times10^{-5}}"


def test_a_long_table_sets_every_row_of_its_csv(built):
    folder = built("families") / "tables"
    found = re.findall(
        r"^\\ensuremath\{(\d+)\} & \S+ & \\ensuremath\{(\S+)\}", (folder / "layers.tex").read_text(), re.M
    )
    rows = pd.read_csv(folder / "layers.csv").itertuples()
    assert found == [(str(row.layer), f"{row.effect:+z.3f}") for row in rows]


def test_macros_hold_each_familys_headline():
    found = macros(*synthetic.run("families"))
    headlines = synthetic.run("families")[1]["main"].query("direction == 'real'")
    for suffix, row in zip(["", "B"], headlines.itertuples(), strict=True):
        assert found[f"saysoLayer{suffix}"] == str(row.layer)
        assert found[f"saysoEffect{suffix}"] == rf"\ensuremath{{{row.effect:+z.3f}}}"


@pytest.mark.parametrize(("layer", "effect", "caveat"), [(10, "+0.437", ""), (12, "+0.612", "A gate failed")])
def test_macros_quote_the_layer_of_h3s_verdict(layer, effect, caveat):
    """Layer 12 has the strongest effect, and fails a gate."""
    summary, tables, manifest = synthetic.run.__wrapped__("usual")
    summary["families"]["Toy-1B"]["verdicts"]["H3"]["layer"] = layer
    found = macros(summary, tables, manifest)
    assert (found["saysoDeepLayer"], found["saysoTunedEffect"]) == (str(layer), rf"\ensuremath{{{effect}}}")
    assert found["saysoDeepCaveat"].partition(",")[0] == caveat


def test_macros_quote_the_joint_edit_of_the_verdict():
    summary, tables, manifest = synthetic.run.__wrapped__("usual")
    tables["additivity"] = pd.concat([tables["additivity"], tables["additivity"].assign(layers="7+10", sum=0.5)])
    summary["families"]["Toy-1B"]["verdicts"]["additivity"]["joint"] = "7+10"
    found = macros(summary, tables, manifest)
    assert (found["saysoJointLayers"], found["saysoJointSum"]) == ("7+10", r"\ensuremath{+0.500}")


def test_macros_follow_the_outcome_and_take_a_prefix():
    found = macros(*synthetic.run("accuracy"))
    assert (found["saysoScore"], found["saysoRateChange"]) == ("accuracy score", r"\ensuremath{-30.0\%}")
    assert set(macros(*synthetic.run("hostile"))) == {name.replace("sayso", "mine") for name in found}


@pytest.mark.parametrize(("name", "caveated"), [("usual", False), ("failing", True)])
def test_a_caveat_travels_with_the_headline_numbers(built, name, caveated):
    assert ("A gate failed" in (built(name) / "tables/main.tex").read_text()) == caveated
    assert bool(macros(*synthetic.run(name))["saysoCaveat"]) == caveated


def test_an_unresolved_placebo_test_has_no_p():
    summary, tables, manifest = synthetic.run("usual")
    tables = tables | {"layers": tables["layers"].assign(placebo_test="unresolved")}
    assert macros(summary, tables, manifest)["saysoP"] == r"\textrm{unresolved}"
