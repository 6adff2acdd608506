import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from sayso.behaviour import identity
from sayso.behaviour.identity import judge_identity
from sayso.engine.repository import Repository


def save(folder, weights="old", label="refusal", vocabulary="a"):
    """Enough of a classifier's files to be told from another."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"id2label": {0: "fine", 1: label}}))
    (folder / "model.safetensors").write_text(weights)
    (folder / "vocab.txt").write_text(vocabulary)
    return str(folder)


def test_judges_differ_by_content_and_labels_but_not_by_folder_or_order(tmp_path):
    one, copy, other = save(tmp_path / "one"), save(tmp_path / "copy"), save(tmp_path / "other", weights="new")
    judges = [(None, ()), (one, ()), (other, ()), (one, ("x", "y"))]
    assert len({judge_identity(*judge) for judge in judges}) == len(judges)
    assert judge_identity(one, ["y", "x"]) == judge_identity(copy, ("x", "y"))


@pytest.mark.parametrize("name", ["examples.yaml", "builtin.py", "replies.py", "judge.py"])
def test_changed_examples_or_rules_change_the_identity(name, tmp_path, monkeypatch):
    before = judge_identity()
    copy = shutil.copytree(Path(identity.__file__).parent, tmp_path / "behaviour")
    monkeypatch.setattr(identity, "__file__", str(copy / "identity.py"))
    assert judge_identity() == before
    (copy / name).write_text("changed")
    assert judge_identity() != before


@pytest.mark.parametrize("change", [{"weights": "new"}, {"label": "refused"}, {"vocabulary": "b"}])
def test_a_classifier_changed_in_place_changes_the_identity(change, tmp_path):
    before = judge_identity(save(tmp_path))
    assert judge_identity(save(tmp_path, **change)) != before


def test_a_classifier_updated_on_the_hub_changes_the_identity(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    snapshots = tmp_path / "models--org--judge" / "snapshots"
    snapshots.mkdir(parents=True)

    def identity_at(commit, weights):
        save(snapshots / commit, weights)
        files = dict.fromkeys(path.name for path in (snapshots / commit).iterdir())
        monkeypatch.setattr(Repository, "hub", lambda name, revision: Repository(name, commit, files, revision))
        return judge_identity("org/judge")

    assert identity_at("a" * 40, "old") == identity_at("b" * 40, "old") != identity_at("c" * 40, "new")


def test_identity_agreement_and_matching_import_no_torch(tmp_path):
    code = (
        "import sys; from sayso.behaviour import agreement, identity, matching; "
        "identity.judge_identity(sys.argv[1]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, save(tmp_path)], check=True)
