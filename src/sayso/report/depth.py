"""The numbers behind the page's depth view, which the scripts in assets/ draw."""

import json
from typing import Any

import numpy as np
import pandas as pd

from sayso.report.run import ROLES, Run, View
from sayso.report.wording import missing, named

_TABLES = ("scan", "layers", "effects", "placebos", "seeds", "sae_health", "gates", "components")
_UNUSED = ["view", "family", "checkpoint", "model", "format", "size", "depth"]
_BINS = 24


def _with_histograms(view: View) -> pd.DataFrame:
    tests = view.rows("placebos").merge(view.rows("placebo_draws")[["layer", "direction", "sizes"]])
    draws = tests.pop("sizes")
    counts = [np.histogram(sizes, _BINS, (0, np.max(sizes) or 1))[0] for sizes in draws]
    return tests.assign(largest=draws.map(np.max), counts=counts)


def _columns_and_rows(rows: pd.DataFrame) -> dict[str, Any]:
    rows = rows.drop(columns=_UNUSED, errors="ignore").dropna(axis="columns", how="all")
    return json.loads(rows.to_json(orient="split", index=False, double_precision=8))


def _view(view: View) -> dict[str, Any]:
    tables = {name: view.rows(name) for name in _TABLES}
    if view.has("placebo_draws"):
        tables["placebos"] = _with_histograms(view)
    return {
        "title": view.title,
        "family": view.family,
        "depth": view.depth,
        "alpha": view.alpha,
        "headline": view.headline_layer,
        "caveat": view.caveat,
        "delta": None if missing(view.delta) else view.delta,
        "late": None if missing(view.late_from) else view.late_from,
        "circuit": {role: list(view.circuit(role).get("component", [])) for role in ROLES},
        "hub": view.circuit_layer,
        "tables": {name: _columns_and_rows(rows) for name, rows in tables.items()},
    }


def depth_data(run: Run) -> dict[str, Any]:
    directions = [name for table in ("effects", "placebos") for name in run.tables.get(table, {}).get("direction", [])]
    return {
        "words": run.summary["words"],
        "names": {name: named(name) for name in directions},
        "views": [_view(view) for view in run.views.values()],
    }
