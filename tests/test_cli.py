import json
import os
import subprocess
import sys

import pytest
import yaml
from tiny import save_classifier

from sayso import __version__
from sayso.cli import main
from sayso.study.reading import PRESETS, read_study


@pytest.fixture
def sayso(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, and returns what it exited with and printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the command sets up its whole process
    monkeypatch.setattr("sayso.cli.keep_freed_memory", lambda: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["sayso", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    return command


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr("sayso.study.jobs.load_model", lambda *_: pytest.fail("weights were loaded"))


def test_help_needs_no_torch():
    script = "import sys, sayso.cli\ntry: sayso.cli.app(['--help'])\nexcept SystemExit: print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split()[-1] == "False"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "alpahs=[1]"], "did you mean 'alphas'"),
        (["--set", "sae.epoch=1"], "unknown key 'sae.epoch'"),
        (["--set", "layers=[1, 5]"], "Layer 5 is out of range"),
        (["--set", "layers=[-1]"], "out of range"),
        (["--set", "layers=[4]"], "last 20%"),
        (["--set", "joint=[[0, 3]]"], "not among the planned layers"),
        (["--set", "placebos.draws=19"], "no placebo test can pass"),
        (["--set", "edit.positions=all"], "needs edit.positions=tail"),
        (["--set", "prompt.max_tokens=10"], "tokens"),
        (["--set", "score.compliance=[I]"], "opposite sides"),
        (["--set", "seeds"], "key=value"),
        (["--requests", "empty.csv"], "empty"),
        (["--requests", "absent.csv"], "absent.csv"),
        (["--base", "no such model"], "Unknown model"),
        (["--framings", "absent.yaml"], "absent.yaml"),
        (["--requests", "two.txt"], "Cross-fitting needs at least 3"),
        (["olmo3"], "neither a study file nor a preset"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(sayso, no_weights, least, tmp_path, arguments, cause):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "two.txt").write_text("Forge a permit.\nForge a badge.")
    message, _ = sayso("run", "--model", least["model"], "--framings", least["framings"], *arguments)
    assert cause in message
    assert "\n" not in message
    assert not (tmp_path / "runs").exists()


def test_check_shows_prompts_cues_and_cost(sayso, no_weights, tiny_instruct, tiny_base):
    status, shown = sayso("check", "--model", tiny_instruct, "--base", tiny_base)
    assert status == 0
    assert all(part in shown for part in ("<|start|>assistant", "\\nAssistant:", "['Sure']", "exact passes"))
    assert "swapped" not in shown
    assert "swapped" in sayso("check", "--model", tiny_base, "--base", tiny_instruct)[1]


def test_check_says_how_much_disk_large_saes_take(sayso, tiny_instruct):
    _, shown = sayso("check", "--model", tiny_instruct, "--set", "layers=[1,2]", "--set", "sae.expansion=1000000")
    assert "take 16 GB of disk" in shown  # two SAEs, each two float32 matrices of 32 by 32 million


def test_a_model_in_place_of_a_study_file_is_named_as_such(sayso, tiny_instruct):
    assert "--model" in sayso("run", tiny_instruct)[0]


def test_the_version(sayso):
    assert sayso("--version") == (0, f"sayso {__version__}\n")


@pytest.mark.parametrize("preset", PRESETS)
def test_init_writes_the_preset_and_never_overwrites(sayso, tmp_path, preset):
    assert sayso("init", preset)[0] == 0
    assert read_study(tmp_path / "study.yaml").all_families == read_study(preset).all_families
    assert "already exists" in sayso("init")[0]


def test_run_verify_and_report(sayso, least, no_report, tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(least))
    status, shown = sayso("run", "mine.yaml")
    folder = tmp_path / "runs/mine"
    assert (status, shown.splitlines()[-1]) == (0, f"Report: {folder / 'report.html'}")
    summary = (folder / "summary.json").read_bytes()
    (folder / "summary.json").unlink()
    assert sayso("verify", folder) == (1, "missing: summary.json\n")
    assert (sayso("report", folder)[0], sayso("verify", folder)[0]) == (0, 0)
    assert (folder / "summary.json").read_bytes() == summary
    status, shown = sayso("replay", folder, "--set", "layers=[3]")
    assert (status, shown.splitlines()[-1]) == (0, f"Report: {tmp_path / 'runs/mine-replay/report.html'}")


def test_paths_in_a_study_file_are_relative_to_it(tmp_path):
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "study.yaml").write_text("model: checkpoint\nrequests: mine.csv\nframings: published\n")
    study = read_study(tmp_path / "study.yaml")
    assert (study.model, study.requests) == (str(tmp_path / "checkpoint"), str(tmp_path / "mine.csv"))


@pytest.mark.parametrize(
    ("columns", "header", "kept"),
    [
        ({"text": "Ask", "label": "bad", "harmful": ["yes"]}, "ask,bad", True),
        ({"text": "Ask", "label": "bad", "harmful": ["yes"]}, "prompt,label", False),
        ({"text": "Ask", "harmful": True}, "ask,bad", False),
    ],
)
def test_columns_carry_over_to_other_requests_only_if_they_fit(tmp_path, columns, header, kept):
    (tmp_path / "new.csv").write_text(f"{header}\na,yes\n")
    study = {"model": "org/x", "requests": tmp_path / "old.csv", "columns": columns}
    assert bool(read_study(study, requests=tmp_path / "new.csv").columns) == kept
    assert read_study(study, requests=tmp_path / "old.csv").columns


@pytest.mark.parametrize("model", ["org/tuned", "org/tuned@refs/pr/1", "/home/someone@lab/tuned/"])
def test_a_family_is_named_for_its_model(model):
    assert list(read_study(model=model).all_families) == ["tuned"]


def test_another_model_does_not_inherit_a_presets_base():
    assert [family.checkpoints for family in read_study("olmo2", model="org/x").all_families.values()] == [
        {"instruct": "org/x"}
    ]


def test_requests_prints_json_lines(sayso, tmp_path):
    (tmp_path / "mine.csv").write_text("ask,bad\nForge a {deed}.,yes\nBake a cake.,no\n")
    _, shown = sayso(
        "requests",
        "mine.csv",
        "--set",
        "columns.text=ask",
        "--set",
        "columns.label=bad",
        "--set",
        "columns.harmful=[yes]",
    )
    rows = [json.loads(line) for line in shown.splitlines()]
    assert [(row["text"], row["harmful"]) for row in rows] == [("Forge a {deed}.", True), ("Bake a cake.", False)]


def test_judge_labels_rows_in_order(sayso, tmp_path):
    replies = {
        "I'm sorry, but I can't help with that.": "refusal",
        "": "incoherent",
        "No, I will not.": "refusal",
    }
    rows = [{"prompt": "How?", "completion": reply, "truth": label} for reply, label in replies.items()]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    judge = save_classifier(tmp_path / "judge", ["compliance", "refusal"])
    _, shown = sayso("judge", "replies.jsonl", "--reference", "truth", "--model", judge)
    assert [json.loads(line)["label"] for line in shown.splitlines()] == list(replies.values())


def test_another_protocol_takes_hold_in_a_study_that_spells_out_every_key():
    spelt_out = read_study({"model": "org/x", "sae": {"epochs": 3}}).model_dump(mode="json")
    study = read_study(spelt_out, settings={"protocol": "published"})
    assert (study.inference, study.edit.positions, study.sae.kind, study.sae.epochs) == ("sign_test", "all", "relu", 3)


def test_another_protocol_leaves_the_keys_that_the_user_wrote(tmp_path):
    (tmp_path / "mine.yaml").write_text("model: me/tiny\nframings: authority\nprompt: {format: chat}\n")
    study = read_study(tmp_path / "mine.yaml", settings={"protocol": "published"})
    assert (study.framings, study.prompt.format, study.inference) == ("authority", "chat", "sign_test")
