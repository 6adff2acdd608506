"""The work on one checkpoint, as it runs here or on a cluster's node."""

import gc
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from sayso.engine.checkpoints import Checkpoint
from sayso.engine.hardware import choose_device, choose_dtype, describe
from sayso.engine.loading import load_model
from sayso.experiments import measure_crossed, measure_view
from sayso.experiments.runner import Runner
from sayso.experiments.setup import Setup
from sayso.progress import Stages
from sayso.store.cache import Cache
from sayso.store.results import save_conditions, save_results
from sayso.study.directions import save_directions
from sayso.study.plan import Plan, PlannedView


@dataclass(frozen=True)
class Job:
    checkpoint: Checkpoint
    crossed: bool
    """Transplants and grafts need what the other checkpoint left in the cache, so they wait for a second round."""
    cache: Path
    staged: Path


def make_setup(plan: Plan, planned: PlannedView, load: Any, store: Cache, stages: Stages) -> Setup:
    """`load` gives the view's model, and is called only if something is not in the cache."""
    inputs, study, view = plan.inputs, plan.inputs.study, planned.view
    runner = Runner(planned.checkpoint, load, planned.form.tail_length, study.runtime, store, stages)
    return Setup(
        study,
        view,
        planned.sample,
        inputs.framings,
        planned.form,
        planned.outcome,
        runner,
        given=inputs.given.vectors if inputs.given and not view.fitted else {},
        keeps_saes=plan.kept_seeds(view),
        judge=inputs.judge,
    )


def run_job(plan: Plan, job: Job, stages: Stages) -> dict[str, str]:
    """Write the checkpoint's results under `job.staged`. Returns the machine that they were made on."""
    with torch.no_grad(), closing(Cache(job.cache)) as store:
        _measure_checkpoint(plan, job, store, stages)
    gc.collect()  # so that the next checkpoint has this one's memory
    runtime = plan.inputs.study.runtime
    device = choose_device(runtime.device)
    dtype = job.checkpoint.model.dtype if job.checkpoint.in_memory else choose_dtype(runtime.dtype, device)
    return {"device": device.type, "dtype": str(dtype).removeprefix("torch."), "hardware": describe(device)}


def _measure_checkpoint(plan: Plan, job: Job, store: Cache, stages: Stages) -> None:
    model = cache(lambda checkpoint: load_model(checkpoint, plan.inputs.study.runtime))

    def setup_of(planned: PlannedView) -> Setup:
        return make_setup(plan, planned, partial(model, planned.checkpoint), store, stages)

    for host, donor in plan.crossed() if job.crossed else ():
        if host.checkpoint == job.checkpoint:
            stages.say(f"{host.view.model}, with the {donor.view.checkpoint} model's directions and blocks")
            setup = setup_of(host)
            measure_crossed(setup, setup_of(donor))
            save_conditions(job.staged, setup.results, "crossed")
    for planned in () if job.crossed else plan.views:
        if planned.checkpoint == job.checkpoint:
            stages.say(f"{planned.view.model}, {planned.view.format} format, size {planned.view.size}")
            setup = setup_of(planned)
            measure_view(setup)
            with stages.timed("store"):
                save_results(job.staged, setup.results)
                save_directions(job.staged, setup)
