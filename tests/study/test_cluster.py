"""Studies on Slurm. The tests marked `slurm` start a real one-node cluster on loopback."""

import os
import shutil
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from unittest import mock

import pytest
from kills import numbers
from one_node_slurm import one_node_slurm, wait_until

import sayso
from sayso import SaysoError
from sayso.experiments import fits
from sayso.study import cluster, jobs

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture(scope="module")
def slurm():
    # One thread on the node, as here, so that sums are made in the same order.
    with one_node_slurm() as variables, mock.patch.dict(os.environ, variables, OMP_NUM_THREADS="1"):
        yield


@pytest.fixture(scope="module")
def study(least, tiny_base):
    return least | {"base": str(tiny_base), "circuit": {"patched": 2}, "slurm": {}}


@pytest.fixture(scope="module")
def local(study, tmp_path_factory):
    return numbers(run(study | {"slurm": None}, tmp_path_factory.mktemp("local")).folder)


def run(study, out):
    return sayso.run(study, out=out, quiet=True)


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def queue():
    return ask("squeue", "--noheader", "--format=%i")


@contextmanager
def disturbing_the_base_job(tmp_path, *commands):
    """In each round the base checkpoint's job stalls once it has stored its work, and is given the next command."""
    stalled, waiting, rounds = tmp_path / "stalled", cluster._wait, iter(commands)

    class Stalling(cluster._Task):
        def __call__(self, inputs, job):
            save = jobs.save_conditions if job.crossed else jobs.save_results

            def save_and_stall(*args):
                save(*args)
                stalled.with_suffix(".new").write_text(os.environ["SLURM_JOB_ID"])
                stalled.with_suffix(".new").rename(stalled)
                time.sleep(300)

            if job.checkpoint.name.endswith("base") and "SLURM_RESTART_COUNT" not in os.environ:
                jobs.save_results = jobs.save_conditions = save_and_stall
            return super().__call__(inputs, job)

    def disturb_and_wait(*args):
        wait_until(stalled.exists, "the job to stall", 300)
        job = stalled.read_text()
        stalled.unlink()
        ask(*next(rounds), job)
        waiting(*args)

    with mock.patch.multiple(cluster, _Task=Stalling, _wait=disturb_and_wait):
        yield


@pytest.mark.slurm
def test_slurm_gives_the_local_numbers_and_leaves_only_logs(slurm, study, local, tmp_path):
    out = tmp_path / "a folder"
    run(study | {"slurm": {"setup": ["export HF_TOKEN=hf_made_up_for_this_test"]}}, out)
    assert numbers(out) == local
    assert sorted(path.suffix for path in (out / "cache/slurm").iterdir()) == [".err"] * 4 + [".out"] * 4
    for text, holders in ("hf_made_up", []), (str(tmp_path.parent), ["manifest.json", "study.yaml"]):
        files = (path for path in out.rglob("*") if path.is_file())
        assert sorted(path.name for path in files if text.encode() in path.read_bytes()) == holders


@pytest.mark.slurm
def test_a_run_on_slurm_replays_on_a_machine_without_it(slurm, least, tmp_path, monkeypatch):
    """Its cache is a link, as to a scratch disk, and its job outlasts the wait for a result."""
    (tmp_path / "scratch").mkdir()
    (tmp_path / "run").mkdir()
    (tmp_path / "run/cache").symlink_to(tmp_path / "scratch")
    monkeypatch.setattr(cluster, "_RESULT_WAIT", 1)
    run(least | {"slurm": {}}, tmp_path / "run")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert sayso.replay(tmp_path / "run", out=tmp_path / "again", quiet=True).verify() == []


@pytest.mark.slurm
def test_a_study_can_be_submitted_from_inside_an_allocation(slurm, least, tmp_path):
    script = f"import sayso; sayso.run({least | {'slurm': {'mem': '2G'}}!r}, out={str(tmp_path)!r})"
    inside = ["salloc", "--partition=interactive", "--mem-per-cpu=2G", sys.executable, "-c", script]
    done = subprocess.run(inside, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sayso.Result(tmp_path).verify() == []


@pytest.mark.slurm
def test_after_a_job_is_cancelled_the_same_command_gives_the_local_numbers(slurm, study, local, tmp_path):
    with disturbing_the_base_job(tmp_path, ["scancel"]), pytest.raises(SaysoError) as raised:
        run(study, tmp_path / "run")
    assert raised.match(r"^Slurm job \d+ \(.*base\) was cancelled or killed: .*CANCELLED.*run the same command")
    assert "instruct" not in str(raised.value)
    assert numbers(run(study, tmp_path / "run").folder) == local


@pytest.mark.slurm
def test_preempted_jobs_are_requeued_and_give_the_local_numbers(slurm, study, local, tmp_path):
    with disturbing_the_base_job(tmp_path, ["scancel", "--signal=USR2"], ["scontrol", "requeue"]):
        run(study | {"slurm": {"time": "04:00:00"}}, tmp_path / "run")
    starts = [log.read_text().count("Starting with") for log in (tmp_path / "run/cache/slurm").glob("*.out")]
    assert sorted(starts) == [1, 1, 2, 2]
    assert numbers(tmp_path / "run") == local


@pytest.mark.slurm
def test_a_failed_job_shows_its_cause_and_the_others_work_is_kept(slurm, study, tiny_base, tmp_path):
    base = shutil.copytree(tiny_base, tmp_path / "broken")
    (base / "model.safetensors").unlink()
    with pytest.raises(SaysoError) as raised:
        run(study | {"base": str(base)}, tmp_path / "run")
    assert raised.match(r"^Slurm job \d+ \(.*broken\) failed: .*model\.safetensors.*log: .*\.err\)\. Finished work")
    assert "\n" not in str(raised.value)
    with mock.patch.object(fits, "train_saes", side_effect=fits.train_saes) as train:
        run(study | {"slurm": None}, tmp_path / "run")
    assert train.call_count == 1  # the base's, and neither of the instruct model's two


@pytest.mark.slurm
@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"partition": "absent"}, "refused.*invalid partition"), ({"tiem": 5}, "tiem"), ({"time": "4h"}, "04:00:00")],
)
def test_bad_parameters_are_one_line(slurm, study, tmp_path, settings, cause):
    with pytest.raises(SaysoError, match=cause) as raised:
        run(study | {"slurm": settings}, tmp_path)
    assert "\n" not in str(raised.value)


@pytest.mark.slurm
def test_ctrl_c_cancels_the_runs_jobs_and_those_of_a_killed_command_but_no_others(slurm, study, tmp_path):
    held = study | {"slurm": {"additional_parameters": {"hold": True}}}
    [bystander] = ask("sbatch", "--parsable", "--hold", "--wrap=true")
    seen = []

    def interrupt(*_):
        seen.append(set(queue()) - {bystander})
        raise KeyboardInterrupt

    with mock.patch.object(cluster, "_wait", interrupt):
        with mock.patch.object(cluster, "_clear"), pytest.raises(KeyboardInterrupt):  # as after kill -9
            run(held, tmp_path)
        with pytest.raises(KeyboardInterrupt):
            run(held, tmp_path)
    assert [len(queued) for queued in seen] == [2, 2]
    assert not seen[0] & seen[1]
    assert queue() == [bystander]
    ask("scancel", bystander)


@pytest.mark.parametrize(
    ("limit", "minutes"),
    [(90, 90), ("90", 90), ("5:30", 6), ("04:00:00", 240), ("2-1", 2940), ("1-00:30", 1470), ("1-02:03:04", 1564)],
)
def test_a_time_limit_is_read_as_sbatch_reads_it(limit, minutes):
    assert cluster.minutes(limit) == minutes


def test_without_slurm_the_error_says_how_to_run_here(study, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SaysoError, match="--set slurm=null"):
        run(study, tmp_path)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (SaysoError("The model is gated."), "The model is gated."),
        (RuntimeError("CUDA error: no device\nTry debugging."), "RuntimeError: CUDA error: no device Try debugging."),
    ],
)
def test_the_cause_of_a_failure_is_its_last_exception_on_one_line(error, cause):
    try:
        raise error from OSError("an earlier one")
    except type(error):
        assert cluster._cause(traceback.format_exc()) == cause
