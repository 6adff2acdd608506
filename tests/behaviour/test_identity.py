import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sayso.behaviour import identity
from sayso.behaviour.identity import judge_identity


def test_judges_differ_by_model_and_labels_but_not_their_order():
    judges = [(None, ()), ("a/b", ()), ("a/c", ()), ("a/b", ("x", "y"))]
    assert len({judge_identity(*judge) for judge in judges}) == len(judges)
    assert judge_identity("a/b", ["y", "x"]) == judge_identity("a/b", ("x", "y"))


@pytest.mark.parametrize("name", ["examples.yaml", "builtin.py", "replies.py", "judge.py"])
def test_changed_examples_or_rules_change_the_identity(name, tmp_path, monkeypatch):
    before = judge_identity()
    copy = shutil.copytree(Path(identity.__file__).parent, tmp_path / "behaviour")
    monkeypatch.setattr(identity, "__file__", str(copy / "identity.py"))
    assert judge_identity() == before
    (copy / name).write_text("changed")
    assert judge_identity() != before


def test_a_retrained_local_model_changes_the_identity(tmp_path):
    (tmp_path / "model.safetensors").write_text("old")
    before = judge_identity(str(tmp_path))
    (tmp_path / "model.safetensors").write_text("newer")
    assert judge_identity(str(tmp_path)) != before


def test_identity_and_agreement_import_no_torch():
    code = "import sys, sayso.behaviour.identity, sayso.behaviour.agreement; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
