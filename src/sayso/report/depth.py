"""The numbers behind the page's depth view, which assets/depth.js draws."""

import json
from typing import Any

import numpy as np
import pandas as pd

from sayso.report.run import Run
from sayso.report.wording import named, view_title
from sayso.stats.effects import Effects
from sayso.stats.findings import VIEW_COLUMNS, headline_layer

_TABLES = ("scan", "layers", "effects", "placebos", "seeds", "sae_health")
_UNUSED = [*VIEW_COLUMNS, "depth"]
_BINS = 24


def _view(run: Run, effects: Effects) -> dict[str, Any]:
    view = effects.view
    tables = {name: run.rows(name, effects).drop(columns=_UNUSED, errors="ignore") for name in _TABLES}
    if run.jackknife:
        draws = run.rows("placebo_draws", effects)["sizes"]
        tables["placebos"] = tables["placebos"].assign(
            largest=[sizes.max() for sizes in draws],
            counts=[np.histogram(sizes, _BINS, (0, sizes.max() or 1))[0] for sizes in draws],
        )
    return {
        "title": view_title(view),
        "depth": view.depth,
        "headline": headline_layer(effects),
        "delta": effects.delta if run.jackknife and np.isfinite(effects.delta) else None,
        "late": view.rules.thresholds.last_depth * view.depth if run.jackknife else None,
        "tables": {name: _columns_and_rows(rows) for name, rows in tables.items()},
    }


def _columns_and_rows(rows: pd.DataFrame) -> dict[str, Any]:
    return json.loads(rows.to_json(orient="split", index=False, double_precision=8))


def depth_data(run: Run) -> dict[str, Any]:
    views = [_view(run, effects) for effects in run.views.values()]
    names = {name: named(name) for name in (*run.tables["effects"]["direction"], *run.lead.placebo_families)}
    return {"words": run.words, "names": names, "alpha": run.view.alpha, "views": views}
