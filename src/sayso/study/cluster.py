"""Jobs on Slurm, through submitit."""

import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sayso.errors import SaysoError
from sayso.prompts.framings import Framings
from sayso.prompts.requests import RequestSet
from sayso.study.jobs import Job, run_job
from sayso.study.plan import Plan, make_plan
from sayso.study.progress import Stages
from sayso.study.schema import Study

_POLL_SECONDS = 2


class _Task:
    """What a node runs. It makes the plan again, since tokenizers are best not pickled."""

    def __call__(
        self, study: Study, requests: RequestSet, framings: Framings, job: Job
    ) -> tuple[dict[str, str], dict[str, float]]:
        stages = Stages()
        return run_job(make_plan(study, requests, framings), job, stages), dict(stages.seconds)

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
    submitit = _submitit()
    if not shutil.which("sbatch"):
        raise SaysoError("The study has `slurm`, but this machine has no sbatch. To run here, add --set slurm=null.")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=20)
    try:
        executor.update_parameters(**{"job_name": "sayso", "time": 240} | (study.slurm or {}))
    except (ValueError, TypeError) as error:
        raise SaysoError(f"slurm: {' '.join(str(error).split())[:300]}") from error
    return executor


def run_on_cluster(
    executor: Any, plan: Plan, pinned: Study, jobs: Sequence[Job], stages: Stages
) -> list[dict[str, str]]:
    """Wait for all jobs, even after one fails, so that the others' work reaches the cache."""
    submitted = []
    try:
        for job in jobs:
            submitted.append(executor.submit(_Task(), pinned, plan.requests, plan.framings, job))
            stages.say(f"Slurm job {submitted[-1].job_id}: {job.checkpoint.name}")
        with stages.timed("queue"):
            while _in_queue(submitted):
                time.sleep(_POLL_SECONDS)
    except BaseException as error:
        for handle in submitted:
            handle.cancel(check=False)
        if isinstance(error, _submitit().core.utils.FailedJobError):
            raise SaysoError(f"Slurm refused the job: {str(error).strip().splitlines()[0]}") from error
        raise
    machines, failures = [], []
    for job, handle in zip(jobs, submitted, strict=True):
        if cause := _failure(handle):
            failures.append(f"job {handle.job_id} ({job.checkpoint.name}) {cause} (log: {handle.paths.stderr})")
            continue
        machine, seconds = handle.result()
        machines.append(machine)
        for stage, spent in seconds.items():
            stages.seconds[stage] += spent
    if failures:
        raise SaysoError(f"Slurm {'; '.join(failures)}. Finished work is kept: run the same command to go on.")
    return machines


def _in_queue(handles: Sequence[Any]) -> bool:
    """Asked of squeue, since submitit's own view needs job accounting, which not every cluster keeps."""
    listed = subprocess.run(
        ["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True, check=False
    )
    return listed.returncode != 0 or any(handle.job_id in listed.stdout.split() for handle in handles)


def _failure(handle: Any) -> str | None:
    # A shared file system can take a moment to show the result.
    for _ in range(5):
        if handle.paths.result_pickle.exists():
            outcome, trace = _submitit().core.utils.pickle_load(handle.paths.result_pickle)
            lines = str(trace).strip().splitlines()
            return None if outcome == "success" else f"failed: {lines[-1].removeprefix('sayso.errors.SaysoError: ')}"
        time.sleep(_POLL_SECONDS)
    said = [line for line in (handle.stderr() or "").splitlines() if "error" in line.lower() or "CANCELLED" in line]
    return f"was cancelled or killed{': ' + said[-1].strip() if said else ''}"
