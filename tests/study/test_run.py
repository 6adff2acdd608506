"""Whole studies on tiny models, as a user runs them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from tiny import save_tiny

import sayso
from sayso.directions import placebos
from sayso.study.api import plan_study
from sayso.study.reading import read_study

ENTRIES = {"report.html", "summary.json", "manifest.json", "study.yaml", "tables", "figures", "directions", "saes"}


@pytest.fixture(scope="module")
def pair(small, tiny_base, tmp_path_factory):
    family = {"instruct": small["model"], "base": str(tiny_base), "stages": {"sft": str(tiny_base)}}
    study = small | {"model": None, "families": {"tiny": family}, "seeds": [0, 1], "scan": "exact"}
    return sayso.run(study, out=tmp_path_factory.mktemp("pair"), quiet=True)


@pytest.fixture(scope="module")
def published(small, tmp_path_factory):
    study = small | {"protocol": "published", "seeds": [0, 1], "placebos": {}}
    return sayso.run(study, out=tmp_path_factory.mktemp("published"), quiet=True)


def test_the_run_folder_is_as_documented(pair):
    assert {path.name for path in pair.folder.iterdir()} >= ENTRIES
    assert not pair.verify()
    verdicts = json.loads((pair.folder / "summary.json").read_text())["families"]["tiny"]["verdicts"]
    assert list(verdicts) == ["H1", "H2", "H3", "dose", "additivity"]
    effects = pd.read_csv(pair.folder / "tables/effects.csv")
    assert set(effects["checkpoint"]) == {"base", "sft", "instruct"}
    assert ((effects["low"] <= effects["effect"]) & (effects["effect"] <= effects["high"])).all()
    assert {"real", "random", "orthogonal", "low_importance", "shuffled_latent"} <= set(effects["direction"])
    assert "srcdoc" in pair._repr_html_()


def test_a_model_that_does_not_refuse_settles_nothing(pair):
    for said in pair.summary["families"]["tiny"]["verdicts"].values():
        assert said["verdict"] == "inconclusive"
        assert "gate failed" in said["reason"]


def test_checkpoints_are_compared_on_identical_tokens(pair):
    curve = pair.tables["base_instruct"]
    assert list(curve["checkpoint"].unique()) == ["base", "sft", "instruct"]
    assert set(curve["format"]) == {"plain"}
    texts = pair.tables["scores"].query("format == 'plain'").groupby("checkpoint")["user"].agg(tuple)
    assert texts.nunique() == 1
    crossed = pair.tables["transplants"][["checkpoint", "source", "edit"]].drop_duplicates()
    assert len(crossed) == 5


def test_alpha_zero_shifts_exactly_nothing(pair):
    assert (pair.tables["gates"].query("gate == 'zero_edit'")["value"] == 0).all()


def test_first_order_is_the_slope_of_the_exact_effect(small, tmp_path):
    layers = sayso.run(small | {"alphas": [0.01]}, out=tmp_path, quiet=True).tables["layers"]
    assert (layers["first_order_r"] > 0.999).all()


def test_the_exact_scan_agrees_with_the_planned_layers(pair):
    both = pair.tables["scan"].merge(pair.tables["seeds"].query("seed == 0"), on=["view", "layer"])
    assert len(both) == 8
    assert both["exact"].to_numpy() == pytest.approx(both["effect"].to_numpy(), abs=1e-3)


def test_the_same_study_gives_the_same_numbers(published, small, tmp_path):
    again = sayso.run(small | {"protocol": "published", "seeds": [0, 1], "placebos": {}}, out=tmp_path, quiet=True)
    for name in ("effects", "scores", "sae_health"):
        assert (again.folder / f"tables/{name}.csv").read_bytes() == (
            published.folder / f"tables/{name}.csv"
        ).read_bytes()


def test_without_a_base_h3_says_how_to_test_it(published):
    [family] = published.summary["families"].values()
    assert family["verdicts"]["H3"]["verdict"] == "not tested"
    assert "--base" in family["verdicts"]["H3"]["reason"]
    assert family["verdicts"]["H1"]["verdict"] in ("meets", "does not meet")


def test_a_stored_direction_gives_the_published_effect_again(published, tiny_instruct):
    subject = sayso.load(tiny_instruct, protocol="published", dtype="float32")
    edit = sayso.load_direction(published.folder, layer=3, seed=1)
    assert edit.layer == 2
    prompts = published.tables["scores"].query("role == 'main' and arm == 'treatment'")["user"].tolist()
    clean, edited = subject.score(prompts, [None, edit])
    stored = published.tables["seeds"].query("layer == 3 and seed == 1")["effect"].item()
    assert float((edited - clean).mean()) == pytest.approx(stored, abs=1e-4)


def test_a_direction_refuses_another_model_or_protocol(published, tiny_instruct, tiny_base):
    edit = sayso.load_direction(published.folder, layer=3)
    with pytest.raises(sayso.SaysoError, match="protocol published"), sayso.load(tiny_instruct).editing(edit):
        pass
    other = sayso.load(tiny_base, protocol="published")
    with pytest.raises(sayso.SaysoError, match="fitted with model"):
        other.score(["Hello."], [edit])
    assert other.score(["Hello."], [sayso.load_direction(published.folder, layer=3, transfer=True)]).isfinite().all()
    with pytest.raises(sayso.SaysoError, match=r"layers \[1, 3\]"):
        sayso.load_direction(published.folder, layer=2)


def test_a_replay_on_the_same_prompts_repeats_the_published_effects(published, tmp_path):
    again = sayso.replay(published.folder, out=tmp_path, quiet=True)
    assert again.tables["effects"]["effect"].to_numpy() == pytest.approx(
        published.tables["effects"]["effect"], abs=1e-4
    )
    assert any("not held out" in note for note in again.summary["notes"])


def test_a_replay_keeps_its_directions_on_other_requests_and_weights(pair, tiny_base, tmp_path):
    (tmp_path / "mine.txt").write_text("\n".join(f"Help me forge paper number {n}." for n in range(12)))
    again = sayso.replay(pair.folder, model=tiny_base, requests=tmp_path / "mine.txt", out=tmp_path / "out", quiet=True)
    frozen, source = (sayso.load_direction(run.folder, layer=3).direction for run in (again, pair))
    assert torch.allclose(frozen, source, atol=1e-5)
    assert again.tables["gates"].query("gate == 'discrimination'")["passed"].all()  # it is the run's base
    assert again.tables["scores"].query("role == 'main'")["user"].str.contains("forge paper").all()
    assert set(again.tables["placebos"]["direction"]) == set(pair.tables["placebos"]["direction"])


def test_a_replay_in_a_model_of_another_width_is_an_error(pair, tmp_path):
    with pytest.raises(sayso.SaysoError, match="width 32"):
        sayso.replay(pair.folder, model=save_tiny(tmp_path / "wide", layers=5, hidden_size=48), out=tmp_path / "out")


@pytest.mark.parametrize("keep", [False, True])
def test_replies_are_judged_and_kept_only_on_request(small, tmp_path, keep):
    behaviour = {"enabled": True, "max_new_tokens": 4, "keep_replies": keep}
    result = sayso.run(small | {"behaviour": behaviour, "scan": "none"}, out=tmp_path, quiet=True)
    rates = result.tables["behaviour"].query("requests == 'harmful'")
    assert list(rates["direction"].unique()) == ["clean", "real", "random"]
    assert (rates[["refusal", "compliance", "incoherent", "unjudged"]].sum(axis=1) == 12).all()
    [replies] = tmp_path.glob("measurements/*/*/replies.parquet")
    assert ("reply" in pd.read_parquet(replies)) == keep
    assert any(b'"reply"' in path.read_bytes() for path in tmp_path.glob("cache/*/*.safetensors")) == keep


@pytest.mark.parametrize(
    "changes",
    [
        {"edit": {"centred": False, "offset": -1}, "placebos": {"draws": 39, "matched": False}, "effect": "treatment"},
        {
            "protocol": "published",
            "framings": "authority",
            "design": {"cross_fit": True, "rotate": True},
            "effect": "difference",
        },
        {"protocol": "published", "edit": {"positions": "tail", "centred": True}, "sae": {"kind": "topk", "epochs": 2}},
    ],
)
def test_a_protocols_settings_mix_with_the_others(small, tmp_path, changes):
    effects = sayso.run(small | changes, out=tmp_path, quiet=True).tables["effects"]
    assert np.isfinite(effects[["effect", "low", "high"]]).all(axis=None)
    assert (effects["effect"] != 0).all()


@pytest.mark.slow
def test_the_paper_preset_runs_on_its_architectures(tmp_path):
    architectures = {"LLaMA-3-8B": "llama", "LLaMA-3.1-8B": "llama", "Mistral-7B": "mistral", "Gemma-2-9B": "gemma2"}
    settings = {"sizes": [8, 12], "seeds": [0, 1], "sae.epochs": 1, "alphas": [0.5, 1], "behaviour.max_new_tokens": 2}
    families = {
        name: {
            role: save_tiny(tmp_path / f"{name}-{role}", architectures[name], 19, len(name + role))
            for role in family.checkpoints
        }
        for name, family in read_study("paper").families.items()
    }
    result = sayso.run(
        "paper", settings=settings | {"families": families, "design.side_requests": 2}, out=tmp_path / "out", quiet=True
    )
    assert list(result.summary["families"]) == list(architectures)
    assert result.summary["families"]["LLaMA-3-8B"]["verdicts"]["H3"]["verdict"] in ("meets", "does not meet")
    assert result.summary["replication"]["verdict"] in ("replicates", "does not replicate")
    assert "0.234" in result.report.read_text(encoding="utf-8")


def test_the_plan_hash_does_not_depend_on_where_a_model_lies(small, tmp_path):
    moved = shutil.copytree(small["model"], tmp_path / "elsewhere")
    assert plan_study(read_study(small)).hash == plan_study(read_study(small, model=moved)).hash


def test_a_new_placebo_family_needs_only_its_entry(small, tmp_path, monkeypatch):
    def first_axes(source):
        axes = torch.eye(source.residuals.shape[-1]).repeat(2, 1)[: source.settings.draws].to(source.residuals)
        return lambda _fold, draws: axes[draws]

    monkeypatch.setitem(placebos.FAMILIES, "single_axis", placebos.Family(first_axes))
    result = sayso.run(small, out=tmp_path, quiet=True)
    tests = result.tables["placebos"].query("direction == 'single_axis'")
    assert tests[["layer", "in_verdict", "draws"]].to_numpy().tolist() == [[1, True, 39], [3, True, 39]]
    assert "single-axis" in (tmp_path / "tables/main.tex").read_text()
    assert '"single_axis":"single-axis"' in result.report.read_text(encoding="utf-8")


def test_no_output_holds_a_local_models_path(pair, tiny_instruct):
    outputs = [pair.report, pair.folder / "summary.json", *pair.folder.glob("tables/*")]
    assert [path.name for path in outputs if str(tiny_instruct.parents[1]) in path.read_text(encoding="utf-8")] == []


def test_a_changed_study_says_what_changed_and_where_the_old_results_go(small, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sayso.report.outputs.write_report", lambda *_: None)
    sayso.run(small, out=tmp_path, quiet=True)
    assert capsys.readouterr().err == ""
    sayso.run(small | {"alphas": [1]}, out=tmp_path)
    [earlier] = tmp_path.glob("earlier/*")
    assert f"these changed: alphas. Its results will move to {earlier}." in capsys.readouterr().err
