"""Run folders of format 1, read as today's results. The folder itself is never rewritten."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml  # format 1 was written by PyYAML, which leaves a name such as 1e-5 without quotes

from sayso.stats.results import ConditionKey, Direction, Operation, Results, Shifts, Supply, Thresholds, View
from sayso.store.files import has_digest

_KINDS: dict[str, dict[str, Any]] = {
    "real": {},
    "zero": {},
    "joint_live": {},
    "joint_frozen": {"operation": Operation.PROJECT_FROZEN},
    "mean_difference": {"direction": Direction.MEAN_DIFFERENCE},
    "transplant": {"direction": Direction.OTHER_CHECKPOINT},
    "added": {"direction": Direction.OTHER_CHECKPOINT, "operation": Operation.ADD},
}
"""Any other name is a placebo family's."""
_FRAMINGS = "inputs/framings.yaml"


def study_of_format_1(path: Path) -> dict[str, Any] | None:
    """The keys of a study file, if format 1 wrote it."""
    return _unchanged(path, "study.yaml")


def study_file_of_format_1(study: dict[str, Any]) -> bytes:
    return yaml.safe_dump(study, sort_keys=False, allow_unicode=True).encode()


def framings_of_format_1(source: Any) -> dict[str, Any] | None:
    """A file of framings, if format 1 wrote it. All but `{request}` was text then, which some texts must now say."""
    if not (framings := isinstance(source, str) and _unchanged(Path(source), _FRAMINGS)):
        return None
    texts = (
        text for pair in framings["pairs"] + framings["pressure"] for text in (pair["treatment"], *pair["control"])
    )
    marked = any(re.search(r"[{}\\$%<[]", text.replace("{request}", "")) for text in texts)
    return framings | {"verbatim": marked or None}


def _unchanged(path: Path, name: str) -> dict[str, Any] | None:
    """The content of `path`, if it is the file `name` of a run of format 1, as that run left it."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((path.parents[name.count("/")] / "manifest.json").read_bytes())
        if manifest["sayso_format"] == 1 and has_digest(path, manifest["files"][name]):
            return yaml.safe_load(path.read_bytes())
    return None


class ReplayInBase(View):
    """A base that format 1 replayed directions in. Its folders are named as if it were `instruct`."""


def view_of_format_1(manifest: dict[str, Any], path: Path) -> View:
    old = json.loads(path.read_bytes())
    del old["blocks"]
    main = pd.read_parquet(path.with_name("prompts.parquet")).query("role == 'main'")
    supply = Supply(requests=main["request"].nunique(), pairs=main["pair"].nunique(), bundled=False, clustered=True)
    model = Path(old["model"]).name if Path(old["model"]).is_absolute() else old["model"]
    fitted = manifest["study"]["replay"] is None
    new = {"model": model, "weights": "", "exact_units": old["size"], "supply": supply, "fitted": fitted}
    if fitted or not _marked_as_base(thresholds := old["rules"]["thresholds"], model, manifest["notes"]):
        return View.model_validate(old | new)
    # Today's gates allow for a base by themselves.
    thresholds |= {"auroc": Thresholds().auroc, "cue_probability": 2 * thresholds["cue_probability"]}
    return ReplayInBase.model_validate(old | new | {"checkpoint": "base"})


def _marked_as_base(thresholds: dict[str, Any], model: str, notes: list[str]) -> bool:
    """All that marks a replay in the base is another model, with no AUROC gate and half of the cue gate."""
    in_own_model = any(note.startswith(f"The directions are frozen, from {model} in the run") for note in notes)
    relaxed = thresholds["auroc"] == 0 and thresholds["cue_probability"] != Thresholds().cue_probability
    return relaxed and not in_own_model


def results_of_format_1(run: Path, manifest: dict[str, Any], folder: Path, view: View) -> Results:
    from sayso.stats.estimate import REQUESTS  # every command imports this module, and scipy is slow to import

    old = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
    matched = manifest["study"]["placebos"]["matched"]
    results = Results(view, old["prompts"].rename(columns={"group_block": "request_block"}).assign(unit_block=0))
    count = len(results.prompts)

    for row in old["outcomes"].to_dict("records"):
        family = row["direction"].removeprefix("exact_")
        operation = Operation.STEER if matched else Operation.PROJECT
        kind = _KINDS.get(family, {"direction": Direction.PLACEBO, "placebo": family, "operation": operation})
        key = ConditionKey(tuple(row["layers"].tolist()), row["alpha"], row["seed"], draw=row["draw"], **kind)
        refits = row["first_order"].reshape(-1, count) if isinstance(row["first_order"], np.ndarray) else None
        if key not in results.conditions:  # the exact fallback ran each family's first draw again
            results.add(key, Shifts(row["shift"], refits, row["kl"]))
    for row in old["scan"].to_dict("records"):
        exact = row.get("shift", np.full(count, np.nan, np.float32))
        key = ConditionKey((row["layer"],), view.alpha, view.seeds[0], Direction.SCAN)
        results.add(key, Shifts(exact, row["first_order"].reshape(-1, count)))

    # Each refit left out a block of requests together with a block of pairs, so there is only one axis.
    blocks = range(json.loads((folder / "view.json").read_bytes())["blocks"])
    deleted = ({"axis": REQUESTS, "request_block": block, "pair_block": block, "unit_block": -1} for block in blocks)
    results.add_record("replicates", deleted)
    draws = "readout_draws" if matched else "placebo_draws"
    for was, name in {"saes": "sae_health", "latents": "latents", "replies": "replies", "draws": draws}.items():
        results.add_record(name, old[was].to_dict("records"))
    framings = _unchanged(run / _FRAMINGS, _FRAMINGS) or {"pairs": [], "pressure": []}
    texts = {
        pair["name"]: {"treatment": pair["treatment"], "control": " | ".join(pair["control"])}
        for pair in framings["pairs"] + framings["pressure"]
    }
    used = results.prompts.query("role != 'benign'")[["pair", "kind", "role"]].drop_duplicates().to_dict("records")
    pairs = (row | texts.get(row["pair"], dict.fromkeys(("treatment", "control"), "(not known)")) for row in used)
    results.add_record("pairs", pairs)
    return results
