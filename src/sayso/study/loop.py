"""A whole study, from its inputs to a finished run folder."""

import json
from contextlib import suppress
from pathlib import Path

from sayso.behaviour.judge import load_judge
from sayso.errors import SaysoError
from sayso.progress import Stages
from sayso.store.archive import archive_of
from sayso.store.files import digest, write_json
from sayso.store.folder import RunFolder
from sayso.study.cluster import make_executor, run_on_cluster
from sayso.study.inputs import Inputs
from sayso.study.jobs import Job, run_job
from sayso.study.plan import Plan, make_plan
from sayso.study.provenance import changes_since, make_manifest, now, plan_changes, store_study
from sayso.study.result import write_outputs


def run_study(inputs: Inputs, folder: RunFolder, stages: Stages) -> None:
    with stages.timed("plan"):
        plan = make_plan(inputs)
    for note in plan.notes:
        stages.say(f"Note: {note}")
    try:
        with folder.claimed() as staged:
            _refuse_another_study(inputs, folder)
            _run(plan, folder, staged, stages)
    except KeyboardInterrupt:
        stages.say("Stopped. Finished work is kept: the same command goes on from there.")
        raise
    except OSError as error:
        cause = f"{error.strerror or error} ({error.filename or folder.path})"
        raise SaysoError(f"{cause}. Finished work is kept: mend that, and run the same command.") from error


def _refuse_another_study(inputs: Inputs, folder: RunFolder) -> None:
    """A study may grow or change in its folder, which then keeps the earlier results. Another needs its own."""
    if not folder.finished:
        return
    manifest = folder.manifest()
    old, known = manifest["study"], {model[key] for model in manifest["models"] for key in ("name", "weights")}
    same_kind = (old["protocol"], old["replay"]) == (inputs.study.protocol, inputs.study.replay)
    studied = ([*roles.values()][-1] for roles in inputs.families.values())
    if not same_kind or not any({checkpoint.name, checkpoint.weights} & known for checkpoint in studied):
        names = ", ".join(sorted(model["name"] for model in manifest["models"]))
        raise SaysoError(f"{folder.path} holds another study ({old['protocol']}, on {names}). Choose another --out.")


def _run(plan: Plan, folder: RunFolder, staged: Path, stages: Stages) -> None:
    inputs, study = plan.inputs, plan.inputs.study
    executor = None if study.slurm is None else make_executor(study, folder.cache / "slurm")
    old = folder.manifest() if folder.finished else None
    # Nothing identifies a user's judge, so results from one are never taken for the same.
    inputs_hash = digest(inputs.hash, now()) if inputs.judge else inputs.hash
    if old and old["inputs_hash"] != inputs_hash:
        stages.say(
            f"Note: Since the last run here, these changed: {', '.join(changes_since(old, inputs))}. "
            f"Its results will move to {archive_of(folder.path, old)}."
        )
    if study.behaviour.enabled and not (study.outcome or inputs.judge):  # it should fail now, not after the passes
        load_judge(
            study.behaviour.judge, study.behaviour.refusal_labels, study.runtime.device if executor is None else "cpu"
        )
    planned_at, machines = _record_plan(plan, folder), []
    hosts = list(dict.fromkeys(host.checkpoint for host, _ in plan.crossed()))
    for crossed, checkpoints in (False, inputs.checkpoints), (True, hosts):
        jobs = [Job(checkpoint, crossed, folder.cache, staged) for checkpoint in checkpoints]
        if executor is None:
            machines += [run_job(plan, job, stages) for job in jobs]
        else:
            machines += run_on_cluster(executor, inputs, jobs, stages)
    manifest = make_manifest(plan, store_study(staged, inputs, machines[0]["dtype"]), machines)
    manifest |= {"inputs_hash": inputs_hash, "planned_at": planned_at, "finished_at": now()}
    manifest |= {"plan_changes": plan_changes(old, plan) if old else []}
    with stages.timed("report"):
        write_outputs(staged, staged, manifest)
    folder.publish(staged, manifest | {"seconds": {stage: round(spent, 2) for stage, spent in stages.seconds.items()}})


def _record_plan(plan: Plan, folder: RunFolder) -> str:
    """Record the plan's hash before any edit runs. Returns when that first happened."""
    path = folder.cache / "plans" / f"{plan.hash}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(path.read_bytes())["planned_at"]
    write_json(path, {"plan_hash": plan.hash, "planned_at": (planned_at := now())})
    return planned_at
