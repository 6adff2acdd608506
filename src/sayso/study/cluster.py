"""Jobs on Slurm, through submitit."""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from sayso.errors import SaysoError
from sayso.progress import Stages
from sayso.schema import Study, merged
from sayso.study.inputs import Inputs
from sayso.study.jobs import Job, run_job
from sayso.study.plan import make_plan

_LONGEST_POLL = 30
_RESULT_WAIT = 10
# What an allocation sets, and not what says where the cluster is or who is asking.
_OF_AN_ALLOCATION = re.compile(r"(?!SLURM_(CONF|JWT|CLUSTERS))(SLURMD?|SRUN|SUBMITIT)_.*|CUDA_VISIBLE_DEVICES")


class _Task:
    """What a node runs. It makes the plan again, since tokenizers are best not pickled."""

    def __call__(self, inputs: Inputs, job: Job) -> tuple[dict[str, str], dict[str, float]]:
        stages = Stages()
        return run_job(make_plan(inputs), job, stages), dict(stages.seconds)

    def checkpoint(self, *args: Any) -> Any:
        """On pre-emption submitit requeues this. The cache already holds the progress."""
        return _submitit().helpers.DelayedSubmission(self, *args)


def _submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise SaysoError("`slurm` needs the slurm extra: pip install '.[slurm]' in sayso's folder.") from None
    return submitit


def make_executor(study: Study, logs: Path) -> Any:
    """The caller holds the run folder, so any job that is still queued for it has lost its command."""
    submitit = _submitit()
    if not shutil.which("sbatch"):
        raise SaysoError("The study has `slurm`, but this machine has no sbatch. To run here, add --set slurm=null.")

    class Executor(submitit.SlurmExecutor):  # type: ignore[name-defined, misc]
        def _make_submission_command(self, script: Path) -> list[str]:
            """A job would inherit the memory and CPUs of an allocation that it is submitted from, and die of it."""
            inherited = filter(_OF_AN_ALLOCATION.fullmatch, os.environ) if "SLURM_JOB_ID" in os.environ else ()
            return ["env", *(word for name in inherited for word in ("-u", name)), "sbatch", str(script)]

    executor = Executor(logs, max_num_timeout=20)
    defaults = {"job_name": "sayso", "time": 240, "additional_parameters": {"requeue": True}}
    try:
        parameters = merged(defaults, study.slurm or {})
        executor.update_parameters(**parameters | {"time": minutes(parameters["time"])})
    except (ValueError, TypeError) as error:
        raise SaysoError(f"slurm: {' '.join(str(error).split())[:300]}") from error
    _clear(logs)
    return executor


def minutes(limit: Any) -> int:
    """A time limit in any of sbatch's forms. submitit does sums with it when it requeues a job."""
    form = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", str(limit))
    if not form:
        raise ValueError(f"time is minutes, or a form such as 04:00:00 or 2-00:00, not {limit!r}.")
    days, first, second, third = (int(part or 0) for part in form.groups())
    if form[1] or form[4]:
        return math.ceil(1440 * days + 60 * first + second + third / 60)
    return math.ceil(first + second / 60)


def run_on_cluster(executor: Any, inputs: Inputs, jobs: Sequence[Job], stages: Stages) -> list[dict[str, str]]:
    """Wait for all jobs, even after one fails, so that the others' work reaches the cache."""
    # The set-up lines may hold a token, and a job's arguments are written to disk.
    inputs = replace(inputs, study=inputs.study.model_copy(update={"slurm": None}))
    try:
        handles = []
        for job in jobs:
            handles.append(_submit(executor, inputs, job))
            stages.say(f"Slurm job {handles[-1].job_id}: {job.checkpoint.name}")
        with stages.timed("queue"):
            _wait(executor.folder, stages)
        failures = [
            f"job {handle.job_id} ({job.checkpoint.name}) {cause} (log: {handle.paths.stderr})"
            for job, handle in zip(jobs, handles, strict=True)
            if (cause := _failure(handle))
        ]
        if failures:
            raise SaysoError(f"Slurm {'; '.join(failures)}. Finished work is kept: run the same command to go on.")
        results = [handle.result() for handle in handles]
        for log in (path for handle in handles for path in (handle.paths.stdout, handle.paths.stderr)):
            if log.is_file():  # submitit logs the folder's whole path, which may name its owner
                log.write_bytes(log.read_bytes().replace(bytes(executor.folder), b"cache/slurm"))
    finally:
        _clear(executor.folder)
    for _, seconds in results:
        for stage, spent in seconds.items():
            stages.seconds[stage] += spent
    return [machine for machine, _ in results]


def _submit(executor: Any, *arguments: Any) -> Any:
    try:
        return executor.submit(_Task(), *arguments)
    except _submitit().core.utils.FailedJobError as error:
        raise SaysoError(f"Slurm refused the job: {' '.join(str(error).split())}") from error
    finally:
        # Slurm has its own copy of the script, whose set-up lines may hold a token.
        for script in executor.folder.glob("*.sh"):
            script.unlink()


def _queued(logs: Path) -> list[str] | None:
    """The jobs whose script was in `logs`, or None if Slurm does not answer.

    Asked of squeue, since submitit's own view needs job accounting, which not every cluster keeps.
    """
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i %o"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    jobs = [line.partition(" ") for line in listed.stdout.splitlines()]
    ours = [job for job, _, script in jobs if os.path.realpath(Path(script).parent) == os.path.realpath(logs)]
    return None if listed.returncode else ours


def _wait(logs: Path, stages: Stages) -> None:
    """Ask less often as time passes, since the controller serves everyone."""
    start = time.monotonic()
    while (queued := _queued(logs)) != []:
        if queued is None:
            stages.say("Slurm does not answer. Trying again.")
        time.sleep(min(_LONGEST_POLL, 1 + (time.monotonic() - start) / 20))


def _clear(logs: Path) -> None:
    """Cancel the folder's jobs, and leave only their logs."""
    if queued := _queued(logs):
        subprocess.run(["scancel", *queued], check=False)
    for pickle in logs.glob("*.pkl"):
        pickle.unlink(missing_ok=True)


def _failure(handle: Any) -> str | None:
    # A shared file system can take a moment to show the result.
    for _ in range(_RESULT_WAIT):
        if handle.paths.result_pickle.exists():
            outcome, trace = _submitit().core.utils.pickle_load(handle.paths.result_pickle)
            return None if outcome == "success" else f"failed: {_cause(trace)}"
        time.sleep(1)
    # Slurm's own last word names the time limit, memory or a cancellation.
    log = (handle.stderr() or "").strip().splitlines()
    said = [line for line in log if line.startswith("slurmstepd")][-1:] or log[-3:]
    return f"was cancelled or killed{': ' + ' '.join(said) if said else ''}"


def _cause(trace: str) -> str:
    """The exception that ends a traceback, whose message may take several lines."""
    lines = trace.strip().splitlines()
    last_frame = max(number for number, line in enumerate(lines) if line.startswith('  File "'))
    message = dropwhile(lambda line: line.startswith(" "), lines[last_frame:])
    return " ".join(message).removeprefix("sayso.errors.SaysoError: ")[:300]
