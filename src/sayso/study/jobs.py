"""The work on one checkpoint, as it runs here or on a cluster's node."""

import gc
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch

from sayso.engine.checkpoints import Checkpoint
from sayso.engine.hardware import choose_device, choose_dtype, describe
from sayso.engine.loading import load_model
from sayso.store.cache import Cache
from sayso.store.measurements import load_measured, save_measured, view_folder
from sayso.study.bench import Bench
from sayso.study.fitting import Fitter
from sayso.study.frozen import FrozenFitter, save_fit, stored_view
from sayso.study.measuring import measure
from sayso.study.plan import Plan, ViewPlan
from sayso.study.progress import Stages
from sayso.study.replies import judged_replies
from sayso.study.schema import Study
from sayso.study.transplants import transplant


@dataclass(frozen=True)
class Job:
    checkpoint: Checkpoint
    transplanting: bool
    """Transplants need the other checkpoint's directions, so they wait for a second round."""
    weights: dict[str, str]
    """What identifies each checkpoint's weights."""
    cache: Path
    staged: Path


def crossed_views(plan: Plan) -> list[tuple[ViewPlan, ViewPlan]]:
    """Each host, with the checkpoint whose directions it is given."""
    ends = [p for p in plan.views if p.view.compared and p.view.checkpoint in ("base", "instruct")]
    pairs = [(host, donor) for host in ends for donor in ends if host is not donor and host.script is donor.script]
    return pairs if plan.study.inference == "jackknife" else []


def machine(study: Study) -> dict[str, str]:
    device = choose_device(study.runtime.device)
    dtype = str(choose_dtype(study.runtime.dtype, device)).removeprefix("torch.")
    return {"device": device.type, "dtype": dtype, "hardware": describe(device)}


def run_job(plan: Plan, job: Job, stages: Stages) -> dict[str, str]:
    """Write the checkpoint's measurements under `job.staged`. Returns the machine that they were made on."""
    with torch.no_grad():
        _measure_checkpoint(plan, job, stages)
    gc.collect()  # so that the next checkpoint has this one's memory
    return machine(plan.study)


def _measure_checkpoint(plan: Plan, job: Job, stages: Stages) -> None:
    study = plan.study
    model = cache(lambda checkpoint: load_model(checkpoint, study.runtime))

    def fitter_of(planned: ViewPlan) -> Fitter:
        weights, load = job.weights[planned.checkpoint.pinned], partial(model, planned.checkpoint)
        bench = Bench(planned, weights, load, Cache(job.cache), stages)
        if study.replay is None:
            return Fitter(bench)
        return FrozenFitter(bench, Path(study.replay), stored_view(Path(study.replay), planned.view.family))

    if job.transplanting:
        for host, donor in crossed_views(plan):
            if host.checkpoint == job.checkpoint:
                _add_transplants(fitter_of(host), fitter_of(donor), job.staged, stages)
    else:
        for planned in plan.views:
            if planned.checkpoint == job.checkpoint:
                _measure_view(fitter_of(planned), job.staged, stages)


def _measure_view(fitter: Fitter, staged: Path, stages: Stages) -> None:
    view = fitter.view
    stages.say(f"{view.model}, {view.format} format, size {view.size}")
    measured, trials = measure(fitter, partial(save_fit, staged, fitter))
    if fitter.study.behaviour.enabled and view.primary:
        measured.replies = judged_replies(fitter.bench, measured, trials)
    with stages.timed("store"):
        save_measured(staged, measured)


def _add_transplants(host: Fitter, donor: Fitter, staged: Path, stages: Stages) -> None:
    stages.say(f"{host.view.model}, with the {donor.view.checkpoint} model's directions")
    measured, crossed = load_measured(staged, view_folder(host.view)), transplant(host, donor)
    again = {outcome.direction for outcome in crossed}  # a requeued job may have stored these before
    measured.outcomes = [outcome for outcome in measured.outcomes if outcome.direction not in again] + crossed
    with stages.timed("store"):
        save_measured(staged, measured)
