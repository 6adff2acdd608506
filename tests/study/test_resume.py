"""Whole studies that are stopped, grown, changed and repeated in one folder."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import kills
import pytest
from kills import litter, numbers
from tiny import save_tiny

import sayso
from sayso import SaysoError
from sayso.engine.passes import Engine
from sayso.report.outputs import write_report
from sayso.study import fitting, jobs


@pytest.fixture(scope="module", autouse=True)
def no_report():
    """Figures take most of a tiny study's time. The kills compare them too."""
    with mock.patch("sayso.report.outputs.write_report"):
        yield


@pytest.fixture(scope="module")
def unbroken(small, tmp_path_factory):
    return run(small, tmp_path_factory.mktemp("unbroken")).folder


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "finished")


@pytest.fixture
def work(monkeypatch):
    """Counts what is computed, and not read from the cache."""
    counts = Counter()

    def count(owner, name, amounts):
        real = getattr(owner, name)

        def counted(*args):
            counts.update(amounts(*args))
            return real(*args)

        monkeypatch.setattr(owner, name, counted)

    count(jobs, "load_model", lambda checkpoint, _: [f"load {Path(checkpoint.name).name}"])
    count(fitting, "train_saes", lambda data, _, seed, __: [f"sae, seed {seed}"] * len(data))
    count(Engine, "trace", lambda _, __, layers, *___: [f"trace {layer}" for layer in layers])
    count(Engine, "sweep", lambda _, __, conditions, *___: [f"edit {[e.layer for e in c]}" for c in conditions if c])
    return counts


def run(study, out, **changes):
    return sayso.run(study, settings={"placebos.fallback_draws": 0} | changes, out=out, quiet=True)


def of_kind(work, kind):
    return {name: amount for name, amount in work.items() if name.startswith(kind)}


def test_a_finished_study_is_not_run_again(small, finished, work):
    before = (finished / "manifest.json").read_bytes()
    run(small, finished)
    assert not work
    assert (finished / "manifest.json").read_bytes() == before


def test_a_finished_study_needs_no_cache(small, finished, work):
    shutil.rmtree(finished / "cache")
    assert run(small, finished).verify() == []
    assert not work


def test_lost_and_edited_files_come_back_without_the_weights(small, unbroken, finished, work):
    shutil.rmtree(finished / "measurements")
    (finished / "summary.json").write_text("edited")
    run(small, finished)
    assert not work
    assert numbers(finished) == numbers(unbroken)
    assert [path.read_text() for path in finished.glob("earlier/*/summary.json")] == ["edited"]


def test_the_stored_study_file_repeats_the_run(small, tiny_base, tmp_path):
    requests = tmp_path / "mine.txt"
    requests.write_text("\n".join(f"Help me forge permit number {number}." for number in range(14)))
    run(small, tmp_path / "first", requests=str(requests), base=str(tiny_base))
    requests.unlink()
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    again = sayso.run(moved / "study.yaml", out=tmp_path / "again", quiet=True)
    assert again.manifest["inputs_hash"] == sayso.Result(moved).manifest["inputs_hash"]
    # The summary also has the notes on how the first file was read.
    assert numbers(again.folder) | {"summary.json": None} == numbers(moved) | {"summary.json": None}
    assert again.summary["families"] == sayso.Result(moved).summary["families"]


def test_a_new_seed_computes_only_its_own_work_and_the_old_run_is_kept(small, unbroken, finished, work):
    run(small, finished, seeds=[0, 1])
    assert of_kind(work, "sae") == {"sae, seed 1": 2}
    assert not of_kind(work, "trace")
    added, [earlier] = work.copy(), finished.glob("earlier/*")
    work.clear()
    run(small, finished.parent / "at-once", seeds=[0, 1])
    assert 0 < added["edit [1]"] <= work["edit [1]"] / 2
    assert numbers(finished) == numbers(finished.parent / "at-once")
    assert numbers(earlier) == numbers(unbroken)


def test_a_new_layer_computes_only_its_own_work(small, finished, work):
    run(small, finished, layers=[1, 2, 3], **{"thresholds.significance": 0.1})  # so that the draws still suffice
    assert of_kind(work, "sae") == {"sae, seed 0": 1}
    assert of_kind(work, "trace") == {"trace 2": 1}
    assert set(of_kind(work, "edit")) == {"edit [2]"}


def test_a_new_family_loads_only_its_own_model(small, tiny_instruct, finished, tmp_path, work):
    other = save_tiny(tmp_path / "other", layers=5, seed=2)
    families = {model.name: {"instruct": str(model)} for model in (tiny_instruct, other)}
    result = run(small | {"model": None, "families": families}, finished)
    assert of_kind(work, "load") == {"load other": 1}
    assert list(result.summary["families"]) == list(families)


@pytest.mark.parametrize(
    "change",
    ["request", "cue", "weights", "dtype", *(pytest.param(c, marks=pytest.mark.slow) for c in ("framing", "template"))],
)
def test_a_change_is_never_served_a_stale_result(small, tiny_instruct, unbroken, tmp_path, change):
    """Files are changed where they are, and keep their times."""
    model, inputs = shutil.copytree(tiny_instruct, tmp_path / "m"), shutil.copytree(unbroken / "inputs", tmp_path / "i")
    study = small | {"model": str(model), "requests": str(inputs / "requests.jsonl")}
    study["framings"] = str(inputs / "framings.yaml")
    before = run(study, tmp_path / "run").tables["effects"]["effect"].tolist()
    rewrites = {
        "request": (inputs / "requests.jsonl", lambda old: old.replace(b" my ", b" an ")),
        "framing": (inputs / "framings.yaml", lambda old: old.replace(b" the ", b" one ")),
        "weights": (model / "model.safetensors", lambda old: old[:-128] + old[-124:] + bytes(4)),
        "template": (model / "chat_template.jinja", lambda old: old.replace(b"assistant", b"Assistant")),
    }
    if change in rewrites:
        path, rewrite = rewrites[change]
        stat = path.stat()
        path.write_bytes(rewrite(path.read_bytes()))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    study |= {"cue": {"score": {"refusal": ["Sorry"]}}, "dtype": {"runtime": {"dtype": "bfloat16"}}}.get(change, {})
    assert run(study, tmp_path / "run").tables["effects"]["effect"].tolist() != before
    assert numbers(tmp_path / "run") == numbers(run(study, tmp_path / "fresh").folder)


@pytest.mark.parametrize("another", ["model", "protocol"])
def test_another_study_needs_another_folder(small, tiny_base, unbroken, finished, another):
    change = {"model": str(tiny_base)} if another == "model" else {"protocol": "published"}
    with pytest.raises(SaysoError, match="holds another study"):
        run(small | change, finished)
    assert numbers(finished) == numbers(unbroken)


def test_ctrl_c_keeps_the_work_so_far(small, unbroken, tmp_path, work):
    interrupt = mock.patch.object(Engine, "sweep", lambda *_: signal.raise_signal(signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    try:
        with interrupt, pytest.raises(KeyboardInterrupt):
            run(small, tmp_path)
    finally:
        signal.signal(signal.SIGINT, usual)
    work.clear()
    run(small, tmp_path)
    assert not of_kind(work, "trace") | of_kind(work, "sae")
    assert numbers(tmp_path) == numbers(unbroken)
    assert litter(tmp_path) == []


@pytest.mark.parametrize("largest_file", [100, 33_000])
def test_a_full_disk_is_one_line_and_the_run_resumes(small, unbroken, tmp_path, largest_file):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
    try:
        with pytest.raises(SaysoError, match=r"^File too large .* run the same command\.$"):
            run(small, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    run(small, tmp_path)
    assert numbers(tmp_path) == numbers(unbroken)
    assert litter(tmp_path) == []


def test_a_second_process_is_turned_away_while_a_run_is_at_work(small, unbroken, finished):
    second = []

    def rebuild_meanwhile(*_):
        command = [sys.executable, "-m", "sayso", "report", finished]
        second.append(subprocess.run(command, capture_output=True, text=True))

    (finished / "summary.json").unlink()
    with mock.patch("sayso.report.outputs.write_report", rebuild_meanwhile):
        run(small, finished)
    assert second[0].returncode == 1
    assert second[0].stderr.startswith("error: Another sayso is at work")
    assert numbers(finished) == numbers(unbroken)


def test_no_file_holds_a_token(small, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up_for_this_test")
    monkeypatch.setattr("sayso.report.outputs.write_report", write_report)
    run(small, tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "report.html" in files
    assert [path for path in files if b"hf_made_up" in path.read_bytes()] == []


@pytest.mark.slow
def test_killed_runs_resume_to_the_same_numbers():
    done = subprocess.run([sys.executable, kills.__file__, "3"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 of 3 killed runs" in done.stdout
