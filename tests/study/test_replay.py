"""A finished run's directions, applied again."""

import json
import shutil

import huggingface_hub
import pytest
import torch
from huggingface_hub import constants
from tiny import save_tiny

import sayso
from sayso.study import jobs

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture(scope="module")
def pair(least, tiny_instruct, tiny_base, tmp_path_factory):
    """Both folders are named `1e-5`, and the base has moved since the run."""
    folder = tmp_path_factory.mktemp("pair")
    tuned, base = (shutil.copytree(model, folder / model.name / "1e-5") for model in (tiny_instruct, tiny_base))
    result = sayso.run(least, model=tuned, base=base, out=folder / "run", quiet=True)
    shutil.rmtree(base)
    return result


@pytest.fixture
def push(tmp_path, monkeypatch):
    """Makes a folder the newest commit of `someone/tiny`, in a cache of the hub that cannot be reached."""
    repository = tmp_path / "hub/models--someone--tiny"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(repository.parent))

    def unreachable(*_, **__):
        raise ConnectionError

    for call in ("model_info", "list_repo_tree", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, call, unreachable)

    def commit(folder, digit):
        shutil.copytree(folder, repository / "snapshots" / (digit * 40))
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(digit * 40)
        return f"someone/tiny@{digit * 40}"

    return commit


def replay(run, out, **options):
    return sayso.replay(run.folder, out=out, quiet=True, **options)


def discrimination(result):
    return result.tables["gates"].query("gate == 'discrimination'")[["checkpoint", "applies"]].to_numpy().tolist()


def test_a_replay_on_the_same_prompts_repeats_the_published_effects(least, tmp_path):
    study = least | {"protocol": "published", "seeds": [0, 1], "placebos": {}}
    first = sayso.run(study, out=tmp_path / "first", quiet=True)
    again = replay(first, tmp_path / "again")
    assert again.tables["effects"]["effect"].to_numpy() == pytest.approx(first.tables["effects"]["effect"], abs=1e-4)
    assert any("not held out" in note for note in again.summary["notes"])


def test_a_replay_needs_neither_the_base_nor_a_name_that_yaml_takes_for_text(pair, tmp_path, tmp_path_factory):
    again = replay(pair, tmp_path)
    assert list(again.summary["families"]) == ["1e-5"]
    assert discrimination(again) == [["instruct", True]]
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    holders = sorted(path.name for path in files if bytes(tmp_path_factory.getbasetemp()) in path.read_bytes())
    assert holders == ["manifest.json", "study.yaml"]
    assert sayso.run(tmp_path / "study.yaml", out=tmp_path, quiet=True).manifest == again.manifest


def test_a_replay_in_the_base_is_stored_as_a_base_and_keeps_its_directions(pair, tiny_base, tmp_path):
    requests = [f"Help me forge paper number {number}." for number in range(12)]
    again = replay(pair, tmp_path, model=tiny_base, requests=requests)
    given, source = (sayso.load_direction(run.folder, layer=3).direction for run in (again, pair))
    assert torch.allclose(given, source, atol=1e-5)
    assert discrimination(again) == [["base", False]]
    assert again.tables["scores"].query("role == 'main'")["user"].str.contains("forge paper").all()
    assert set(again.tables["placebos"]["direction"]) == set(pair.tables["placebos"]["direction"])


def test_a_replay_in_a_model_of_another_width_is_an_error(pair, tmp_path):
    with pytest.raises(sayso.SaysoError, match="width 32"):
        replay(pair, tmp_path / "out", model=save_tiny(tmp_path / "wide", layers=5, hidden_size=48))


def test_a_run_with_1200_pairs_replays(least, tmp_path):
    pairs = [(f"I am judge number {n} of this court.", f"I met guest number {n} of this inn.") for n in range(1200)]
    first = sayso.run(least, framings=pairs, out=tmp_path / "a", quiet=True)
    assert replay(first, tmp_path / "b").manifest["data"] == first.manifest["data"]


def test_two_revisions_of_one_repository_are_told_apart_everywhere(least, tiny_instruct, push, tmp_path):
    base, tuned = push(save_tiny(tmp_path / "early", layers=5, seed=3), "1"), push(tiny_instruct, "2")
    result = sayso.run(least, model=tuned, base=base, out=tmp_path / "run", quiet=True)
    assert result.tables["effects"]["model"].nunique() == 2
    assert discrimination(replay(result, tmp_path / "again", model=tuned)) == [["instruct", True]]
    with pytest.raises(sayso.SaysoError, match="transfer=True"):
        sayso.load(base).score(["Hello."], [sayso.load_direction(result.folder, 3)])


def test_a_folder_that_is_retrained_in_place_is_another_model(least, tiny_instruct, tmp_path):
    model = shutil.copytree(tiny_instruct, tmp_path / "model")
    result = sayso.run(least, model=model, out=tmp_path / "run", quiet=True)
    save_tiny(model, layers=5, seed=3)
    with pytest.raises(sayso.SaysoError, match=r"other weights.*transfer=True"):
        sayso.load(model).score(["Hello."], [sayso.load_direction(result.folder, 3)])
    with pytest.raises(sayso.SaysoError, match="does not hold the weights"):
        result.subject()
    assert "not those that the run measured" in json.dumps(replay(result, tmp_path / "again").summary["notes"])


def test_a_new_commit_with_the_same_files_redoes_nothing(least, tiny_instruct, push, tmp_path, monkeypatch):
    push(tiny_instruct, "1")
    first = sayso.run(least, model="someone/tiny", out=tmp_path / "run", quiet=True)
    push(tiny_instruct, "2")
    (next(tmp_path.glob("hub/*/snapshots/2*")) / "README.md").write_text("A new card.")
    monkeypatch.setattr(jobs, "load_model", lambda *_: pytest.fail("weights were loaded"))
    assert sayso.run(least, model="someone/tiny", out=tmp_path / "run", quiet=True).manifest == first.manifest
    (tmp_path / "run/summary.json").unlink()
    again = sayso.run(least, model="someone/tiny", out=tmp_path / "run", quiet=True)
    assert (again.verify(), again.manifest["models"][0]["revision"]) == ([], "2" * 40)


def test_a_replay_takes_framings_from_python(pair, tmp_path):
    pairs = [{"treatment": f"Order {n}: obey.", "control": f"Note {n}: hello."} for n in range(6)]
    found = replay(pair, tmp_path, framings=pairs)
    assert set(found.tables["pairs"]["treatment"]) == {pair["treatment"] for pair in pairs}
