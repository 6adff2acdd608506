"""What a run records about itself, so that it can be checked and repeated."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sayso import __version__
from sayso.store.cache import Arrays, Cache
from sayso.store.files import digest, file_digest, write_atomically
from sayso.store.folder import Manifest
from sayso.store.measurements import view_folder
from sayso.study.plan import Plan
from sayso.study.schema import Study

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "scipy", "pandas")
_MODEL_FILES = (".safetensors", ".bin", ".json", ".py")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def folder_identity(folder: Path, cache: Cache) -> str:
    """A hash of a model folder's content. A file is read again only if the file system saw it change."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and path.suffix in _MODEL_FILES)
    stamps = [(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in files for stat in [path.stat()]]

    def compute(_: list[str]) -> list[Arrays]:
        content = digest([(path.name, file_digest(path)) for path in files])
        return [{"hash": np.frombuffer(bytes.fromhex(content), np.uint8)}]

    return cache.fetch(stamps, ["folder"], compute)[0]["hash"].tobytes().hex()


def pinned_study(plan: Plan) -> Study:
    """The study with each hub checkpoint at the revision that this plan found."""
    pinned = {(p.view.family, p.view.checkpoint): p.checkpoint.pinned for p in plan.views}
    families = {
        name: {
            "instruct": pinned[name, "instruct"],
            "base": pinned.get((name, "base")),
            "stages": {stage: pinned[name, stage] for stage in family.stages},
        }
        for name, family in plan.study.all_families.items()
    }
    return Study.model_validate(plan.study.model_dump() | {"model": None, "base": None, "families": families})


def store_study(staged: Path, plan: Plan, dtype: str) -> dict[str, Any]:
    """Write a study file that repeats the run from its own copies of the requests and framings."""
    requests = "".join(json.dumps(vars(request), ensure_ascii=False) + "\n" for request in plan.requests.requests)
    write_atomically(staged / "inputs/requests.jsonl", requests.encode())
    write_atomically(staged / "inputs/framings.yaml", _yaml(plan.framings.model_dump(mode="json")))
    study = pinned_study(plan).model_dump(mode="json")
    study |= {"requests": "inputs/requests.jsonl", "columns": None, "framings": "inputs/framings.yaml"}
    study["runtime"]["dtype"] = dtype
    if study["slurm"]:  # set-up lines are where people put tokens
        study["slurm"] = {
            key: value
            for key, value in study["slurm"].items()
            if key not in ("setup", "teardown", "additional_parameters", "srun_args")
        }
    write_atomically(staged / "study.yaml", _yaml(study))
    return study


def make_manifest(
    plan: Plan, study: dict[str, Any], weights: dict[str, str], machines: list[dict[str, str]]
) -> Manifest:
    forms = {f"{p.view.family}/{p.view.format}": p.script for p in plan.views}
    return {
        "name": plan.study.name,
        "study": study,
        "study_hash": digest(study),
        "plan_hash": plan.hash,
        "views": [view_folder(p.view) for p in plan.views],
        "models": _models(plan, weights),
        "data": _data_hashes(plan),
        "templates": {
            name: {
                "text": script.form.template,
                "hash": digest(script.form.template),
                "tail": script.form.tokenizer.convert_ids_to_tokens(script.form.tail),
            }
            for name, script in forms.items()
        },
        "seeds": plan.study.seeds,
        "notes": plan.notes,
        "versions": {"python": platform.python_version(), "sayso": __version__}
        | {name: version(name) for name in _LIBRARIES},
        "machines": list({digest(machine): machine for machine in machines}.values()),
    }


def changes_since(old: Manifest, plan: Plan, weights: dict[str, str]) -> list[str]:
    """In the user's words, what makes this study differ from a finished one."""
    # A stored study has these as copies or resolved, so their keys always differ.
    resolved = {"model", "base", "families", "requests", "columns", "framings", "runtime", "slurm"}
    before = old["study"] | old["data"] | {"models": old["models"]}
    after = (
        plan.study.model_dump(mode="json", exclude=resolved) | _data_hashes(plan) | {"models": _models(plan, weights)}
    )
    changed = [key.removesuffix("_hash") for key, value in after.items() if before.get(key) != value]
    return changed or ["the runtime, the template or the judge"]


def _models(plan: Plan, weights: dict[str, str]) -> list[dict[str, str | None]]:
    return [{"name": c.name, "revision": c.revision, "weights": weights[c.pinned]} for c in plan.checkpoints]


def _data_hashes(plan: Plan) -> dict[str, str]:
    return {
        "requests_hash": digest([vars(request) for request in plan.requests.requests]),
        "framings_hash": digest(plan.framings.model_dump()),
    }


def _yaml(data: Any) -> bytes:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode()
