"""Run folders of format 1, read as today's results. The folder itself is never rewritten."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sayso.data.yaml_file import read_yaml
from sayso.stats.estimate import REQUESTS
from sayso.stats.results import ConditionKey, Direction, Operation, Results, Shifts, Supply, View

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


def view_of_format_1(run: Path, path: Path) -> View:
    old = json.loads(path.read_bytes())
    del old["blocks"]
    main = pd.read_parquet(path.with_name("prompts.parquet")).query("role == 'main'")
    supply = Supply(requests=main["request"].nunique(), pairs=main["pair"].nunique(), bundled=False, clustered=True)
    model = Path(old["model"]).name if Path(old["model"]).is_absolute() else old["model"]
    fitted = read_yaml(run / "study.yaml")["replay"] is None
    new = {"model": model, "weights": "", "exact_units": old["size"], "supply": supply, "fitted": fitted}
    return View.model_validate(old | new)


def results_of_format_1(run: Path, folder: Path, view: View) -> Results:
    old = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
    matched = json.loads((run / "manifest.json").read_bytes())["study"]["placebos"]["matched"]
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
    framings = read_yaml(run / "inputs/framings.yaml")
    pairs = (
        {"pair": pair["name"], "kind": pair["kind"], "role": role}
        | {"treatment": pair["treatment"], "control": " | ".join(pair["control"])}
        for role, key in (("main", "pairs"), ("pressure", "pressure"))
        for pair in framings[key]
    )
    results.add_record("pairs", pairs)
    return results
