import re
import shutil
import subprocess

import pandas as pd
import pytest

from sayso.report.latex import escaped, math


@pytest.mark.parametrize(
    "name", ["usual", "one_layer_failing", "eighty_layers", "five_families", "published", "hostile"]
)
def test_every_table_compiles_and_fits_the_page(built, program, tmp_path, name):
    shutil.copytree(built(name) / "tables", tmp_path, dirs_exist_ok=True)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout
    inputs = re.findall(r"\\input\{(.*)\}", (tmp_path / "all.tex").read_text())
    assert {*inputs, "all.tex"} == {path.name for path in tmp_path.glob("*.tex")}


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("5% & a_b $x$ #1", r"5\% \& a\_b \$x\$ \#1"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[a]*", "{[}a]{*}"),
        ("<b>", r"\textless{}b\textgreater{}"),
        ("--flag\n\nnext", "-{}-flag next"),
        ("café 漢", r"caf\'{e} {[U+6F22]}"),
    ],
)
def test_text_stays_text(text, source):
    assert escaped(text) == source


def test_numbers_are_set_as_mathematics():
    assert math("[−0.245, +0.224]") == r"\ensuremath{[-0.245, +0.224]}"
    assert math("1.7e−05") == r"\ensuremath{1.7\times10^{-5}}"


def test_a_table_sets_every_row_of_its_csv(built):
    folder = built("eighty_layers") / "tables"
    set_rows = re.findall(
        r"^\\ensuremath\{(\d+)\} & \S+ & \\ensuremath\{(\S+)\}", (folder / "layers.tex").read_text(), re.M
    )
    assert set_rows == [
        (str(row.layer), f"{row.effect:+z.3f}") for row in pd.read_csv(folder / "layers.csv").itertuples()
    ]


def test_macros_hold_each_familys_headline(built):
    folder = built("five_families") / "tables"
    macros = dict(re.findall(r"\\newcommand\{\\sayso(\w+)\}\{(.*)\}", (folder / "macros.tex").read_text()))
    headlines = pd.read_csv(folder / "main.csv").query("direction == 'real'")
    for suffix, row in zip(["", *"BCDE"], headlines.itertuples(), strict=True):
        assert macros[f"Layer{suffix}"] == str(row.layer)
        assert macros[f"Effect{suffix}"] == rf"\ensuremath{{{row.effect:+z.3f}}}"
