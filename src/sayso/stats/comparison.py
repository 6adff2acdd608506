"""The tables that set a family's checkpoints side by side, on identical tokens.

Each function gives the rows of one checkpoint, and takes all of them by name.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from sayso.stats.circuit import Rows, attributions
from sayso.stats.construction import scaled
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.evidence import Evidence
from sayso.stats.results import Operation
from sayso.stats.tables import place

Checkpoints = Mapping[str, Evidence]


def unscaled_effects(effects: Effects, _checkpoints: Mapping[str, Effects]) -> Rows:
    for layer in effects.view.layers:
        row = place(effects, layer) | effects.real(layer).columns() | {"spread": effects.spread.value}
        yield row | effects.layer_columns(layer)


def _base_instruct(evidence: Evidence, checkpoints: Checkpoints) -> Rows:
    tuned = checkpoints["instruct"]
    for row in unscaled_effects(evidence, checkpoints):
        effect = scaled(evidence, row["layer"])
        gap = {} if evidence is tuned else (scaled(tuned, row["layer"]) - effect).columns("gap", "gap_")
        yield row | effect.columns("scaled_effect", "scaled_") | gap


def _premise_gap(evidence: Evidence, checkpoints: Checkpoints) -> Rows:
    tuned, own = checkpoints["instruct"], evidence.premise / evidence.spread
    gap = {} if evidence is tuned else (tuned.premise / tuned.spread - own).columns("gap", "gap_")
    yield evidence.premise.columns("premise") | own.columns("scaled_premise", "scaled_") | gap


def _graft_curve(lower: Evidence, upper: Evidence) -> dict[int, Estimate]:
    """The premise with `lower`'s blocks below each cut and `upper`'s from there on. The ends are the two models."""
    keys = [key for key in upper.results.conditions if key.operation is Operation.GRAFT]
    ends = np.stack([model.by_unit(model.clean, "difference") for model in (lower, upper)])
    grafts = {
        key.layers[0]: upper.jackknife.adjusted_mean(
            upper.by_unit(upper.clean + upper.exact([key]), "difference"), ends
        )
        for key in keys
    }
    return {0: upper.premise, **grafts, upper.view.depth: lower.premise} if grafts else {}


def _graft_curves(evidence: Evidence, checkpoints: Checkpoints) -> dict[str, dict[int, Estimate]]:
    """By the checkpoint whose blocks are below the cut. They are listed with the tuned model."""
    if evidence is not checkpoints["instruct"] or "base" not in checkpoints:
        return {"base": {}, "instruct": {}}
    return {
        "base": _graft_curve(checkpoints["base"], evidence),
        "instruct": _graft_curve(evidence, checkpoints["base"]),
    }


def _grafts(evidence: Evidence, checkpoints: Checkpoints) -> Rows:
    for lower, curve in _graft_curves(evidence, checkpoints).items():
        yield from ({"lower": lower, "cut": cut, **premise.columns("premise")} for cut, premise in curve.items())


def _graft_steps(evidence: Evidence, checkpoints: Checkpoints) -> Rows:
    curves = _graft_curves(evidence, checkpoints)
    falling, rising = curves["base"], curves["instruct"]
    for start, stop in pairwise(rising):
        change = (rising[stop] - rising[start] + falling[start] - falling[stop]) * 0.5
        yield {"first_block": start, "last_block": stop - 1, **change.columns("change")}


def _cosines(evidence: Evidence, checkpoints: Checkpoints) -> Rows:
    def directions(model: Evidence) -> dict[int, Any]:
        return {row["layer"]: row["values"] for row in model.results.record("vectors") if row["name"] == "real"}

    for name, other in checkpoints.items():
        for layer, theirs in directions(other).items() if other is not evidence else ():
            yield {"layer": layer, "other": name, "cosine": float(directions(evidence)[layer] @ theirs)}


def component_changes(evidence: Evidence, checkpoints: Checkpoints) -> list[dict[str, float]]:
    """Tuned minus base for each component, as further columns of the tuned model's rows."""
    if evidence is not checkpoints["instruct"] or "base" not in checkpoints:
        return []
    pairs = zip(attributions(evidence), attributions(checkpoints["base"]), strict=False)
    return [(tuned - base).columns("change", "change_") for tuned, base in pairs]


COMPARISON_TABLES: dict[str, Callable[[Evidence, Checkpoints], Rows]] = {
    "base_instruct": _base_instruct,
    "premise_gap": _premise_gap,
    "grafts": _grafts,
    "graft_steps": _graft_steps,
    "cosines": _cosines,
}
