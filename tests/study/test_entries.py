"""A new experiment, placebo family or table needs only its entry. One study takes up all three."""

import pandas as pd
import pytest
import torch

import sayso
from sayso.directions.placebos import PLACEBOS, Placebo
from sayso.experiments import direction
from sayso.stats.inference import JackknifeInference
from sayso.stats.tables import TABLES


def overshoot(setup):
    setup.results.add_record("lengths", [{"longest": max(len(row.tokens) for row in setup.sample.rows)}])
    yield setup.projection(setup.key(3, alpha=1.01), setup.contrast(3).directions, setup.view.size)


def overshot(effects):
    yield effects.effect(effects.keys(3, alpha=1.01)).columns()


def first_axes(source):
    axes = torch.eye(source.residuals.shape[-1]).repeat(2, 1)[: source.settings.draws].to(source.residuals)
    return lambda _fold, draws: axes[draws]


@pytest.fixture(scope="module")
def folder(least, no_report, tmp_path_factory):
    with no_report(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(direction, "overshoot", overshoot, raising=False)
        patch.setattr(JackknifeInference, "stages", (*JackknifeInference.stages, ("direction:overshoot",)))
        patch.setitem(PLACEBOS, "single_axis", Placebo(first_axes))
        patch.setitem(TABLES, "overshot", overshot)
        return sayso.run(least, out=tmp_path_factory.mktemp("run"), quiet=True).folder


def test_an_experiments_record_becomes_a_table(folder):
    [row] = pd.read_csv(folder / "tables/lengths.csv").to_dict("records")
    assert row["checkpoint"] == "instruct"
    assert row["longest"] > 10


def test_a_table_reads_an_experiments_trials(folder):
    usual = pd.read_csv(folder / "tables/layers.csv").query("layer == 3")["effect"].item()
    assert pd.read_csv(folder / "tables/overshot.csv")["effect"].item() / usual == pytest.approx(1.01, abs=0.005)


def test_a_placebo_family_joins_the_test_and_the_report(folder):
    tests = pd.read_csv(folder / "tables/placebos.csv").query("direction == 'single_axis'")
    assert tests[["layer", "in_verdict", "draws"]].to_numpy().tolist() == [[1, True, 39], [3, True, 39]]
    assert "single-axis" in (folder / "tables/main.tex").read_text()
    assert "single-axis" in (folder / "report.html").read_text(encoding="utf-8")
