"""What a run records about itself, so that it can be checked and repeated."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sayso import __version__
from sayso.data.yaml_file import dump_yaml
from sayso.engine.loading import stored_quantisation
from sayso.schema import IN_MEMORY, Study
from sayso.store.files import digest, write_atomically
from sayso.store.folder import FORMAT, Manifest
from sayso.store.results import save_arrays, view_folder
from sayso.study.inputs import Inputs
from sayso.study.plan import DECIDING_KEYS, Plan

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pandas")
_MAY_HOLD_A_TOKEN = ("setup", "teardown", "additional_parameters", "srun_args")
# A stored study has these as copies or resolved, so they always differ from the study as it was given.
_RESOLVED = {"model", "base", "families", "requests", "columns", "framings", "directions", "runtime", "slurm"}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def store_study(staged: Path, inputs: Inputs, dtype: str) -> dict[str, Any]:
    """Write a study file that repeats the run from its own copies of the data, with hub revisions pinned."""
    requests = "".join(json.dumps(request.record(), ensure_ascii=False) + "\n" for request in inputs.requests.requests)
    write_atomically(staged / "inputs/requests.jsonl", requests.encode())
    write_atomically(staged / "inputs/framings.yaml", dump_yaml(inputs.framings.model_dump(mode="json")))
    study = inputs.study.model_dump(mode="json")
    study |= {"requests": "inputs/requests.jsonl", "columns": None, "framings": "inputs/framings.yaml"}
    if inputs.given and not study["replay"]:
        study["directions"] = "inputs/directions.safetensors"
        save_arrays(staged / study["directions"], {str(key[0]): vector for key, vector in inputs.given.vectors.items()})
    study |= {"model": None, "base": None, "families": {}}
    for name, roles in inputs.families.items():
        sources = {role: one.label + IN_MEMORY if one.in_memory else one.pinned for role, one in roles.items()}
        _, studied = sources.popitem()
        study["families"][name] = {"instruct": studied, "base": sources.pop("base", None), "stages": sources}
    study["runtime"]["dtype"] = dtype
    if study["slurm"]:
        study["slurm"] = {key: value for key, value in study["slurm"].items() if key not in _MAY_HOLD_A_TOKEN}
    write_atomically(staged / "study.yaml", dump_yaml(study))
    return study


def make_manifest(plan: Plan, study: dict[str, Any], machines: list[dict[str, str]]) -> Manifest:
    inputs, forms = plan.inputs, {f"{one.view.family}/{one.view.format}": one.form for one in plan.views}
    return {
        "sayso_format": FORMAT,
        "reported_by": __version__,
        "name": study["name"],
        "study": study,
        "study_hash": digest(study),
        "plan_hash": plan.hash,
        "views": [view_folder(planned.view) for planned in plan.views],
        "models": [
            {"name": one.name, "label": one.label, "revision": one.revision, "weights": one.weights}
            | {"quantisation": stored_quantisation(one, inputs.study.runtime)}
            for one in inputs.checkpoints
        ],
        "data": inputs.data_hashes,
        "bundled_requests": inputs.bundled_requests,
        "templates": {
            name: {"text": form.template, "hash": digest(form.template)}
            | {"tail": form.tokenizer.convert_ids_to_tokens(form.tail)}
            for name, form in forms.items()
        },
        "seeds": study["seeds"],
        "notes": plan.notes,
        "versions": {"python": platform.python_version(), "sayso": __version__}
        | {name: version(name) for name in _LIBRARIES},
        "machines": list({digest(machine): machine for machine in machines}.values()),
    }


def changes_since(old: Manifest, inputs: Inputs) -> list[str]:
    """In the user's words, what makes this study differ from a finished one."""
    # Keys that an older sayso did not have take their defaults.
    before = Study.model_validate(old["study"]).model_dump(mode="json") | old["data"]
    after = inputs.study.model_dump(mode="json", exclude=_RESOLVED) | inputs.data_hashes
    changed = [key.removesuffix("_hash") for key, value in after.items() if before[key] != value]
    if old["sayso_format"] != FORMAT:  # its hashes of the weights are of another kind
        return ["the version of sayso", *changed]
    if [model["weights"] for model in old["models"]] != [checkpoint.weights for checkpoint in inputs.checkpoints]:
        changed.append("models")
    return changed or ["the runtime, the template, the directions or the judge"]


def plan_changes(old: Manifest, plan: Plan) -> list[str]:
    """The choices that were changed after a result in this folder could have been seen."""
    deciding = [key for key in changes_since(old, plan.inputs) if key in (*DECIDING_KEYS, "requests", "framings")]
    new = deciding if old["plan_hash"] != plan.hash else []
    return list(dict.fromkeys([*old.get("plan_changes", []), *new]))
