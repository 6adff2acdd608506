"""Every later sayso must read `format-1`, a run of two tiny models. Never make it again.

To keep it small, it was published without the page, the figures, and all tables but one.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import sayso

STORED = Path(__file__).with_name("format-1")


def test_a_format_1_run_opens_and_verifies():
    result = sayso.Result(STORED)
    assert result.manifest["sayso_format"] == 1
    assert result.verify() == []
    edit = sayso.load_direction(STORED, layer=1)
    assert (edit.origin["model"], edit.direction.norm().item()) == ("example/tiny-instruct", pytest.approx(1))


def test_a_format_1_run_rebuilds_to_the_same_effects(tmp_path):
    result = sayso.Result(shutil.copytree(STORED, tmp_path / "run")).rebuild()
    assert result.verify() == []
    assert {"report.html", "figures/depth.png", "tables/main.tex"} <= result.manifest["files"].keys()
    columns = ["checkpoint", "layer", "alpha", "direction", "effect"]
    pd.testing.assert_frame_equal(
        *(pd.read_csv(run / "tables/effects.csv")[columns] for run in (STORED, result.folder))
    )
