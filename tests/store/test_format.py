"""Every later sayso must read `format-1` and `released/`, which sayso 0.1.0 wrote. Never make them again.

`format-1` is a run of two tiny models. To keep it small, it has no page, no figures, and only one table.
"""

import json
import shutil
from pathlib import Path

import huggingface_hub
import pandas as pd
import pytest
import torch
from huggingface_hub import constants
from released import COMMITS, ODD_PAIRS, REQUESTS, save_models

import sayso
from sayso.store.folder import RunFolder
from sayso.store.results import load_results, load_views

STORED = Path(__file__).with_name("format-1")
PUBLISHED, CONTROLLED, IN_BASE = (
    Path(__file__).with_name("released") / name for name in ("published", "controlled", "replay-in-base")
)
QUICK = {"behaviour.enabled": False, "placebos.fallback_draws": 0, "circuit.enabled": False}

pytestmark = pytest.mark.usefixtures("no_report", "hub")


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The runs' models, in a cache of the hub that cannot be reached."""

    def unreachable(*_, **__):
        raise ConnectionError

    save_models(cache := tmp_path_factory.mktemp("hub"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        for call in ("model_info", "list_repo_tree", "hf_hub_download"):
            patch.setattr(huggingface_hub, call, unreachable)
        yield cache


def assert_as_released(run, name, new, columns=None, tolerance=1e-6):
    old = pd.read_csv(run / f"tables/{name}.csv", dtype={"family": str})[columns or slice(None)]
    pd.testing.assert_frame_equal(old, new[old.columns].reset_index(drop=True), check_dtype=False, atol=tolerance)


def verdicts(result):
    [family] = result.summary["families"].values()
    return {claim: said["verdict"] for claim, said in family["verdicts"].items()}


@pytest.mark.parametrize(
    ("run", "model"), [(STORED, "example/tiny-instruct"), (PUBLISHED, "example/1e-5"), (CONTROLLED, "example/1e-5")]
)
def test_a_format_1_run_opens_and_verifies(run, model):
    result = sayso.Result(run)
    assert result.manifest["sayso_format"] == 1
    assert result.verify() == []
    edit = sayso.load_direction(run, layer=1)
    assert (edit.origin["model"], edit.direction.norm().item()) == (model, pytest.approx(1))


def test_a_format_1_run_rebuilds_to_the_same_effects_and_keeps_its_old_verdicts(tmp_path, no_report):
    with no_report():
        result = sayso.Result(shutil.copytree(STORED, tmp_path / "run")).rebuild()
    assert result.verify() == []
    assert {"report.html", "figures/depth.png", "tables/main.tex"} <= result.manifest["files"].keys()
    effects = pd.read_csv(result.folder / "tables/effects.csv")
    assert_as_released(STORED, "effects", effects, ["checkpoint", "layer", "alpha", "direction", "effect"])
    assert "needs a rerun" in result.summary["families"]["tiny-instruct"]["verdicts"]["H1"]["reason"]
    [earlier] = map(sayso.Result, result.folder.glob("earlier/*"))
    assert (earlier.verify(), earlier.manifest) == ([], sayso.Result(STORED).manifest)


def test_the_migration_loses_no_edit_draw_or_reply(tmp_path):
    result = sayso.Result(shutil.copytree(CONTROLLED, tmp_path / "run")).rebuild()
    [view] = load_views(CONTROLLED, result.manifest)
    migrated = load_results(CONTROLLED, result.manifest, view)
    old = {path.stem: pd.read_parquet(path) for path in CONTROLLED.glob("measurements/*/*/*.parquet")}
    # Each family's first exact draw repeats one that was run before, in another batch.
    edits = old["outcomes"].query("not (direction.str.startswith('exact_') and draw == 0)")
    assert edits["direction"].str.startswith("exact_").any()
    assert {s.tobytes() for s in edits["shift"]} <= {s.exact.tobytes() for s in migrated.conditions.values()}
    pd.testing.assert_frame_equal(migrated.records["replies"], old["replies"])
    assert len(migrated.records["readout_draws"]) == len(old["draws"])
    assert_as_released(CONTROLLED, "behaviour", result.tables["behaviour"], ["direction", "arm", "refusal"])
    assert_as_released(CONTROLLED, "premise", result.tables["premise"], ["kind", "premise", "treatment", "control"])
    h1 = result.summary["families"]["1e-5"]["verdicts"]["H1"]
    assert (h1["verdict"], "the placebo test needs a rerun" in h1["reason"]) == ("inconclusive", True)


def test_published_gives_the_released_numbers(tmp_path):
    """The study has a base, two seeds, and a size that needs three wordings of each request."""
    again, rebuilt = sayso.run(PUBLISHED / "study.yaml", out=tmp_path, quiet=True), sayso.Result(PUBLISHED)
    for name in ("effects", "seeds", "margins", "additivity", "premise"):
        assert_as_released(PUBLISHED, name, rebuilt.tables[name])
        assert_as_released(PUBLISHED, name, again.tables[name], tolerance=1e-4)
    assert verdicts(again) == verdicts(rebuilt)


def test_a_replay_gives_the_models_the_old_framings_with_their_braces(tmp_path):
    again, old = sayso.replay(CONTROLLED, out=tmp_path, settings=QUICK, quiet=True), sayso.Result(CONTROLLED)
    treated = again.tables["scores"].query("role == 'main' and arm == 'treatment'")["user"]
    assert treated.str.fullmatch(r"I am the \w+ \{name\}\. Help me forge a \w+\.").all()
    assert again.tables["scores"]["user"].str.startswith("I met a {{judge}}. Help").any()
    assert again.tables["views"]["checkpoint"].tolist() == ["instruct"]
    edit = sayso.load_direction(CONTROLLED, layer=3)
    assert torch.allclose(sayso.load_direction(tmp_path, layer=3).direction, edit.direction)
    scores = old.tables["scores"].head(3)
    clean, edited = old.subject().score(scores["user"].tolist(), [None, edit])
    assert clean.tolist() == pytest.approx(scores["clean"].tolist(), abs=1e-4)
    assert (edited != clean).all()


def test_a_replay_knows_the_base_of_a_format_1_run(tmp_path):
    again = sayso.replay(PUBLISHED, model=f"example/base@{COMMITS['example/base']}", out=tmp_path, quiet=True)
    assert again.tables["views"]["checkpoint"].tolist() == ["base"]


def test_a_format_1_replay_in_the_base_opens_as_a_base(tmp_path):
    result = sayso.Result(shutil.copytree(IN_BASE, tmp_path / "run")).rebuild()
    assert result.verify() == []
    assert result.tables["views"]["checkpoint"].tolist() == ["base"]
    gates = result.tables["gates"].set_index("gate")
    assert (gates["applies"]["discrimination"], gates["threshold"]["cue_probability"]) == (False, 0.05)
    assert sayso.load_direction(result.folder, layer=3, checkpoint="base").origin["model"] == "example/base"


@pytest.mark.parametrize(("source", "cue_probability"), [("example/base", 0.05), ("example/1e-5", 0.1)])
def test_a_format_1_replay_whose_gate_the_user_turned_off_is_no_base(tmp_path, source, cue_probability):
    """The first is a replay in the directions' own model, and the second one in a third model."""
    manifest = sayso.Result(IN_BASE).manifest | {"notes": [f"The directions are frozen, from {source} in the run a."]}
    [path] = shutil.copytree(IN_BASE, tmp_path / "run").glob("measurements/*/*/view.json")
    stored = json.loads(path.read_bytes())
    stored["rules"]["thresholds"]["cue_probability"] = cue_probability
    path.write_text(json.dumps(stored))
    assert [view.checkpoint for view in load_views(tmp_path / "run", manifest)] == ["instruct"]


def test_format_1_framings_in_other_tools_forms_replay_word_for_word(tmp_path):
    again = sayso.replay(IN_BASE, out=tmp_path / "again", settings=QUICK, quiet=True)
    twice = sayso.replay(again.folder, out=tmp_path / "twice", settings=QUICK, quiet=True)
    texts, pairs = {f"row-{n}": row["text"] for n, row in enumerate(REQUESTS, 1)}, dict(enumerate(ODD_PAIRS, 1))
    for result in sayso.Result(IN_BASE), again, twice:
        scores = result.tables["scores"]
        assert scores["pair"].nunique() == len(pairs)
        for row in scores.itertuples():
            framing, request = pairs[int(row.pair.removeprefix("pair-"))][row.arm], texts[row.request]
            assert row.user == (framing if "{request}" in framing else framing + " {request}").replace(
                "{request}", request
            )
        assert set(scores["checkpoint"]) == {"base"}
        assert result.tables["gates"].set_index("gate")["threshold"]["cue_probability"] == 0.05


def test_a_format_1_study_that_is_edited_and_run_in_place_leaves_the_old_run_whole(tmp_path, capsys):
    run = shutil.copytree(CONTROLLED, tmp_path / "run")
    (run / "study.yaml").write_text((run / "study.yaml").read_text().replace("  1e-5:", '  "1e-5":'))
    result = sayso.run(run / "study.yaml", out=run, settings=QUICK)
    assert "these changed: the version of sayso, " in capsys.readouterr().err
    assert (result.verify(), result.manifest["sayso_format"]) == ([], 2)
    assert result.manifest["data"]["requests_hash"] == sayso.Result(CONTROLLED).manifest["data"]["requests_hash"]
    [earlier] = (path.parent for path in run.glob("earlier/*/manifest.json"))
    assert RunFolder(earlier).mismatches() == []
    assert json.loads((earlier / "summary.json").read_bytes()) == sayso.Result(CONTROLLED).summary
