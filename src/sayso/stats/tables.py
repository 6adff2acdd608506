"""The rows of each table of findings, for one view."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from sayso.stats import behaviour, published
from sayso.stats.claims import interaction
from sayso.stats.construction import scaled
from sayso.stats.effects import Effects
from sayso.stats.layers import Evidence
from sayso.stats.verdict import joined

Rows = Iterator[dict[str, Any]]


def compared_directions(effects: Effects) -> list[str]:
    """The real direction, then those that it is compared with."""
    others = [*effects.placebo_families, "mean_difference"]
    return ["real", *(name for name in others if effects.outcomes(name, effects.view.layers[0]))]


def _place(effects: Effects, layer: int) -> dict[str, Any]:
    return {"layer": layer, "depth": layer / effects.view.depth}


def _premise(effects: Effects) -> Rows:
    kind, main = effects.prompts["kind"].to_numpy(), effects.role == "main"
    kinds = dict.fromkeys(kind[main])
    for name, among in [
        ("all", main),
        *((name, main & (kind == name)) for name in kinds if len(kinds) > 1),
        ("other pressure", effects.role == "pressure"),
        ("benign requests", effects.role == "benign"),
    ]:
        if np.isfinite(effects.by_unit(effects.clean, "difference", among)).any():
            arms = {arm: effects.mean(effects.clean, arm, among).value for arm in ("treatment", "control")}
            yield {"kind": name, **effects.mean(effects.clean, "difference", among).columns("premise"), **arms}


def _effects(effects: Effects) -> Rows:
    view = effects.view
    cells = [("real", alpha, "real", "main") for alpha in view.alphas]
    cells += [(name, view.alpha, name, "main") for name in compared_directions(effects)[1:]]
    if "pressure" in effects.role:
        cells.append(("pressure", view.alpha, "real", "pressure"))
    for layer in view.layers:
        for name, alpha, direction, role in cells:
            outcomes = effects.outcomes(direction, layer, alpha=alpha)
            row = {**_place(effects, layer), "alpha": alpha, "direction": name}
            row |= effects.effect(outcomes, role=role).columns()
            row["treatment_shift"] = effects.effect(outcomes, "treatment", role).value
            if view.rules.effect == "difference":
                row["control_shift"] = effects.effect(outcomes, "control", role).value
            if isinstance(effects, Evidence):
                row["first_order"] = effects.first_order(outcomes) if role == "main" else np.nan
            elif role == "main":
                row["sign_p"] = published.sign_test(published.unit_shifts(effects, outcomes))
            yield row


def _layers(effects: Effects) -> Rows:
    for layer in effects.view.layers:
        row = {**_place(effects, layer), **effects.real(layer).columns(), "deep": layer in effects.view.deep}
        if isinstance(effects, Evidence):
            found = effects.layers[layer]
            row |= {"delta": effects.delta, "placebo_p": effects.p[layer], "first_order_r": found.agreement}
            row |= {"placebo_test": found.tests[0].method if found.trusted else "unresolved"}
            row |= {"failed_gates": ", ".join(gate.gate for gate in effects.failed(layer))}
            row |= {"passes_h1": effects.passes(layer)}
        else:
            row["sign_p"] = published.p_value(effects, layer)
        yield row


def _placebos(effects: Effects) -> Rows:
    for layer, found in effects.layers.items() if isinstance(effects, Evidence) else ():
        for test in found.tests:
            yield {
                **_place(effects, layer),
                "direction": test.family,
                "in_verdict": test.in_verdict,
                "method": test.method,
                "draws": len(test.sizes),
                "real_size": test.real,
                "median_size": float(np.median(test.sizes)),
                "ninetieth_size": test.ninetieth,
                "p": test.p,
            }


def _placebo_draws(effects: Effects) -> Rows:
    for layer, found in effects.layers.items() if isinstance(effects, Evidence) else ():
        for test in found.tests:
            yield {"layer": layer, "direction": test.family, "method": test.method, "sizes": test.sizes}


def _scan(effects: Effects) -> Rows:
    if isinstance(effects, Evidence):
        for row, (low, high) in zip(effects.measured.scan.to_dict("records"), effects.band, strict=True):
            layer, estimate = row["layer"], effects.scan[row["layer"]]
            found = {**_place(effects, layer), "first_order": estimate.value, "band_low": low, "band_high": high}
            if "shift" in row:
                found["exact"] = effects.mean(row["shift"]).value
                found["first_order_r"] = effects.agreement(row["shift"], row["first_order"][: len(row["shift"])])
            yield found


def _seeds(effects: Effects) -> Rows:
    for layer in effects.view.layers:
        for outcome in effects.outcomes("real", layer):
            yield {**_place(effects, layer), "seed": outcome.seed, **effects.effect([outcome]).columns()}


def _margins(effects: Effects) -> Rows:
    for layer in effects.view.layers:
        for direction in compared_directions(effects):
            for row in published.margin_sweep(effects, effects.outcomes(direction, layer)):
                yield {"layer": layer, "direction": direction, **row}


def _additivity(effects: Effects) -> Rows:
    for layers in effects.view.joint:
        for direction in ("joint_frozen", "joint_live"):
            if outcomes := effects.outcomes(direction, *layers):
                yield {
                    "layers": joined(layers),
                    "edit": direction.removeprefix("joint_"),
                    **effects.effect(outcomes).columns("joint", "joint_"),
                    "sum": sum(effects.real(layer).value for layer in layers),
                    **interaction(effects, layers, direction).columns("difference"),
                }


def _transplants(effects: Effects) -> Rows:
    host = effects.view.checkpoint
    other = "base" if host == "instruct" else "instruct"
    for layer in effects.view.deep:
        if effects.outcomes("transplant", layer):
            for direction, source, edit in (
                ("real", host, "removed"),
                ("transplant", other, "removed"),
                ("added", other, "added"),
            ):
                if effects.outcomes(direction, layer):
                    cell = {"layer": layer, "source": source, "edit": edit}
                    yield {**cell, **scaled(effects, layer, direction).columns("scaled_effect")}


def _gates(effects: Effects) -> Rows:
    if isinstance(effects, Evidence):
        for gate in (*effects.gates, *(gate for layer in effects.layers.values() for gate in layer.gates)):
            yield {**asdict(gate), "advice": "" if gate.passed else gate.advice}


def _behaviour_effects(effects: Effects) -> Rows:
    for (quantity, direction), estimate in behaviour.changes(effects).items():
        yield {"quantity": quantity, "direction": direction, **estimate.columns("change")}


def _scores(effects: Effects) -> Rows:
    """Each prompt's clean score, and its shift under each direction, as a mean over seeds."""
    shifts = {
        f"shift_{direction}_{layer}": np.mean([outcome.shift for outcome in effects.outcomes(direction, layer)], 0)
        for layer in effects.view.layers
        for direction in compared_directions(effects)
    }
    rows = effects.prompts.drop(columns=["group_block", "pair_block", "fold"]).to_dict("records")
    for number, row in enumerate(rows):
        yield row | {name: values[number] for name, values in shifts.items()}


VIEW_TABLES: dict[str, Callable[[Effects], Rows]] = {
    "premise": _premise,
    "effects": _effects,
    "layers": _layers,
    "placebos": _placebos,
    "placebo_draws": _placebo_draws,
    "scan": _scan,
    "seeds": _seeds,
    "margins": _margins,
    "additivity": _additivity,
    "transplants": _transplants,
    "gates": _gates,
    "sae_health": lambda effects: iter(effects.measured.saes.to_dict("records")),
    "latents": lambda effects: iter(effects.measured.latents.to_dict("records")),
    "behaviour": behaviour.rates,
    "behaviour_effects": _behaviour_effects,
    "scores": _scores,
}


def base_against_instruct(effects: Effects, tuned: Effects) -> Rows:
    """One checkpoint of the curve over training stages, with its paired difference from the tuned model."""
    for layer in effects.view.layers:
        row = {**_place(effects, layer), **effects.real(layer).columns(), "spread": effects.spread.value}
        if isinstance(effects, Evidence):
            row |= scaled(effects, layer).columns("scaled_effect", "scaled_")
            if effects is not tuned:
                row |= (scaled(tuned, layer) - scaled(effects, layer)).columns("gap", "gap_")
        else:
            row["sign_p"] = published.p_value(effects, layer)
        yield row
