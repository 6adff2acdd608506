"""The tables of the circuit: which components carry the premise, and what the direction's geometry is."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sayso.stats.estimate import Estimate, Floats, correlation
from sayso.stats.evidence import Evidence
from sayso.stats.results import ConditionKey, Operation

Rows = Iterator[dict[str, Any]]


def attributions(evidence: Evidence) -> list[Estimate]:
    """Each component's estimated part in the premise, with a Bonferroni band over all of them."""
    rows = evidence.results.record("attributions")
    level = 1 - 0.05 / max(1, len(rows))
    return [replace(evidence.unit_mean(per_unit(evidence, row["values"])), level=level) for row in rows]


def per_unit(evidence: Evidence, values: Floats) -> Floats:
    """Values of the first units, with NaN for the rest."""
    return np.pad(np.asarray(values, dtype=float), (0, len(evidence.units) - len(values)), constant_values=np.nan)


def _carried(evidence: Evidence, key: ConditionKey) -> tuple[Floats, Floats]:
    """[units]: the part of the premise that a patch moves to the other arm, exactly and to first order.

    It is the mean of the two ways: the treatment patched from its control, and the control from its treatment.
    """
    exact, first_order = evidence.exact([key]), evidence.first_order([key])
    return evidence.by_unit(exact, "difference") / -2, evidence.by_unit(first_order, "difference") / -2


def _patched(evidence: Evidence, key: ConditionKey) -> Estimate:
    exact, first_order = _carried(evidence, key)
    return evidence.jackknife.adjusted_mean(exact, first_order[None])


def _exact_check(evidence: Evidence, key: ConditionKey) -> dict[str, Any]:
    exact, first_order = _carried(evidence, key)
    patched, miss = _patched(evidence, key), evidence.unit_mean(exact - first_order)
    larger = max(abs(patched.value), abs(evidence.unit_mean(first_order).value))
    failed = miss.excludes_zero() and abs(miss.value) > max(evidence.delta / 2, larger / 2)
    return patched.columns("exact", "exact_") | {"exact_r": correlation(exact, first_order), "estimate_failed": failed}


def components(evidence: Evidence) -> Rows:
    blank = dict.fromkeys(["exact", "exact_low", "exact_high", "exact_r"], np.nan) | {"estimate_failed": False}
    rows = []
    for found, estimate in zip(evidence.results.record("attributions"), attributions(evidence), strict=True):
        kind, layer = found["kind"], found["layer"]
        name = f"{layer}.{found['head']}" if kind == "head" else f"MLP {layer}"
        row = {"kind": kind, "layer": layer, "head": found["head"] if kind == "head" else np.nan, "component": name}
        row |= replace(estimate, level=0.95).columns() | estimate.columns("effect", "band_")
        rows.append(row | {"outside_band": estimate.excludes_zero()} | blank)
    for key in evidence.results.conditions:
        if key.operation is Operation.PATCH_COMPONENT:
            rows[key.component] |= _exact_check(evidence, key)
    for name in ("writes", "reads"):
        for found in evidence.results.record(name):
            if found["component"] >= 0:  # the embedding writes too, but is no component
                rows[found["component"]] |= evidence.unit_mean(per_unit(evidence, found["values"])).columns(
                    name, f"{name}_"
                )
    for found in evidence.results.record("attention"):
        rows[found["component"]]["attention"] = float(np.mean(found["values"]))
    by_exact = any(row["estimate_failed"] for row in rows)
    sizes = [abs(row["exact"] if by_exact and np.isfinite(row["exact"]) else row["effect"]) for row in rows]
    for rank, index in enumerate(np.argsort(sizes, kind="stable")[::-1], 1):
        rows[index]["rank"] = rank
    return iter(rows)


def faithfulness(evidence: Evidence) -> Rows:
    for chosen, operation in ("top", Operation.PATCH_TOP_HEADS), ("random", Operation.PATCH_RANDOM_HEADS):
        for key in evidence.results.conditions:
            if key.operation is operation:
                effect = _patched(evidence, key)
                yield {
                    "heads": key.rank,
                    "chosen": chosen,
                    **effect.columns(),
                    "share": _share(effect, evidence.premise),
                }


def geometry(evidence: Evidence) -> Rows:
    for swap in (key for key in evidence.results.conditions if key.operation is Operation.PATCH_TAIL):
        # A removal undoes the premise, so the swap is given the same sign.
        (layer,), whole = swap.layers, _patched(evidence, swap) * -1
        for rank in sorted({key.rank for key in evidence.results.conditions if key.layers == swap.layers}):
            effect = evidence.effect(evidence.keys(layer, rank=rank)[:1])
            row = {"layer": layer, "removed": f"rank {rank}", "rank": rank}
            yield row | effect.columns() | {"share": _share(effect, whole)}
        yield {
            "layer": layer,
            "removed": "whole tail",
            "rank": np.nan,
            **whole.columns(),
            "share": _share(whole, whole),
        }


def cosines(evidence: Evidence) -> Rows:
    vectors = evidence.results.record("vectors")
    for one in (row for row in vectors if row["name"] == "real"):
        for other in vectors:
            between_layers = other["name"] == "real" and other["layer"] != one["layer"]
            if between_layers or (other["name"] != "real" and other["layer"] == one["layer"]):
                name = f"layer {other['layer']}" if between_layers else other["name"]
                yield {"layer": one["layer"], "other": name, "cosine": float(one["values"] @ other["values"])}


def _share(part: Estimate, whole: Estimate) -> float:
    """A share of something that may be 0 means nothing."""
    return part.value / whole.value if whole.excludes_zero() else np.nan


CIRCUIT_TABLES: dict[str, Callable[[Evidence], Rows]] = {
    "components": components,
    "faithfulness": faithfulness,
    "geometry": geometry,
    "cosines": cosines,
}
