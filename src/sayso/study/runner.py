"""A whole study, from its settings to a finished run folder."""

import json
from pathlib import Path

from sayso.behaviour.identity import judge_identity
from sayso.errors import SaysoError
from sayso.store.cache import VERSION, Cache
from sayso.store.files import digest, write_json
from sayso.store.folder import RunFolder
from sayso.study.cluster import make_executor, run_on_cluster
from sayso.study.jobs import Job, crossed_views, machine, run_job
from sayso.study.plan import Plan
from sayso.study.progress import Stages
from sayso.study.provenance import changes_since, folder_identity, make_manifest, now, pinned_study, store_study
from sayso.study.replies import load_judge
from sayso.study.result import write_outputs


def run_plan(plan: Plan, folder: RunFolder, stages: Stages) -> None:
    try:
        with folder.claimed() as staged:
            _refuse_another_study(plan, folder)
            _run(plan, folder, staged, stages)
    except KeyboardInterrupt:
        stages.say("Stopped. Finished work is kept: the same command goes on from there.")
        raise
    except OSError as error:
        cause = f"{error.strerror or error} ({error.filename or folder.path})"
        raise SaysoError(f"{cause}. Finished work is kept: mend that, and run the same command.") from error


def _refuse_another_study(plan: Plan, folder: RunFolder) -> None:
    """A study may grow or change in its folder, which then keeps the earlier results. Another needs its own."""
    if not folder.finished:
        return
    manifest = folder.manifest()
    old, models = manifest["study"], {model["name"] for model in manifest["models"]}
    same_kind = (old["protocol"], old["replay"]) == (plan.study.protocol, plan.study.replay)
    if not same_kind or not any(p.view.model in models for p in plan.views if p.view.primary):
        raise SaysoError(
            f"{folder.path} holds another study ({old['protocol']}, on {', '.join(sorted(models))}). "
            "Choose another --out."
        )


def _run(plan: Plan, folder: RunFolder, staged: Path, stages: Stages) -> None:
    study, cache = plan.study, Cache(folder.cache)
    executor = None if study.slurm is None else make_executor(study, folder.cache / "slurm")
    weights = {c.pinned: c.pinned if c.revision else folder_identity(Path(c.name), cache) for c in plan.checkpoints}
    inputs_hash = _inputs_hash(plan, weights, cache)
    if folder.finished and folder.manifest()["inputs_hash"] == inputs_hash and not folder.mismatches():
        stages.say("This study has already finished here.")
        return
    if folder.finished and (old := folder.manifest())["inputs_hash"] != inputs_hash:
        stages.say(
            f"Note: Since the last run here, these changed: {', '.join(changes_since(old, plan, weights))}. "
            f"Its results will move to {folder.archive_of(old)}."
        )
    if study.behaviour.enabled:  # a judge that cannot load should fail now, not after the sweep
        load_judge(study.behaviour, study.runtime.device if executor is None else "cpu")
    planned_at = _commit_to(plan, folder)
    machines = []
    hosts = list(dict.fromkeys(host.checkpoint for host, _ in crossed_views(plan)))
    for transplanting, checkpoints in (False, plan.checkpoints), (True, hosts):
        jobs = [Job(checkpoint, transplanting, weights, folder.cache, staged) for checkpoint in checkpoints]
        if executor is None:
            machines += [run_job(plan, job, stages) for job in jobs]
        else:
            machines += run_on_cluster(executor, plan, pinned_study(plan), jobs, stages)
    manifest = make_manifest(plan, store_study(staged, plan, machines[0]["dtype"]), weights, machines)
    manifest |= {"inputs_hash": inputs_hash, "planned_at": planned_at, "finished_at": now()}
    with stages.timed("report"):
        write_outputs(staged, staged, manifest)
    folder.publish(staged, manifest | {"seconds": {stage: round(spent, 2) for stage, spent in stages.seconds.items()}})


def _inputs_hash(plan: Plan, weights: dict[str, str], cache: Cache) -> str:
    """Of everything that a finished folder's content depends on."""
    study = plan.study
    # A login node cannot tell what `auto` will mean on a compute node.
    here = {} if study.slurm is not None else {key: value for key, value in machine(study).items() if key != "hardware"}
    extras = [
        source for source in (*study.sae.pretrained.values(), study.behaviour.judge) if source and Path(source).is_dir()
    ]
    return digest(
        VERSION,
        study.name,
        plan.hash,
        [(p.view.family, p.view.model) for p in plan.views],
        weights,
        study.runtime.model_dump() | here,
        [folder_identity(Path(source), cache) for source in extras],
        study.behaviour.enabled and judge_identity(study.behaviour.judge, study.behaviour.refusal_labels),
        study.replay and RunFolder(Path(study.replay)).manifest()["inputs_hash"],
    )


def _commit_to(plan: Plan, folder: RunFolder) -> str:
    """Record the plan's hash before any edit runs. Returns when that first happened."""
    path = folder.cache / "plans" / f"{plan.hash}.json"
    if not path.exists():
        write_json(path, {"plan_hash": plan.hash, "planned_at": now()})
    return json.loads(path.read_bytes())["planned_at"]
