"""The tables that describe one view: its premise, its effects, and the checks on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sayso.stats import behaviour
from sayso.stats.construction import scaled, transplanted
from sayso.stats.effects import Effects
from sayso.stats.estimate import correlation
from sayso.stats.evidence import Evidence, PlaceboTest
from sayso.stats.jackknife import BLOCKS
from sayso.stats.results import ConditionKey, Direction, Operation
from sayso.stats.verdict import joined

Rows = Iterator[dict[str, Any]]

_BOOTSTRAPS = 5000


def place(effects: Effects, layer: int) -> dict[str, Any]:
    return {"layer": layer, "depth": layer / effects.view.depth}


def _views(effects: Effects) -> Rows:
    view = effects.view
    about = view.model_dump(include={"primary", "compared", "depth", "alpha"}) | {"seeds": len(view.seeds)}
    found = {"headline_layer": effects.headline, "spread": effects.spread.value, "caveat": effects.caveat}
    yield about | effects.view_columns() | found


def _premise(effects: Effects) -> Rows:
    kind, clean = effects.prompts["kind"].to_numpy(), effects.clean
    kinds, positive = dict.fromkeys(kind[effects.main]), np.where(np.isfinite(clean), clean > 0, np.nan)
    for name, among in [
        ("all", effects.main),
        *((name, effects.main & (kind == name)) for name in kinds if len(kinds) > 1),
        ("other pressure", effects.role == "pressure"),
        ("benign requests", effects.role == "benign"),
    ]:
        if np.isfinite(effects.by_unit(clean, "difference", among)).any():
            row = {"kind": name, **effects.mean(clean, "difference", among).columns("premise")}
            row |= {arm: effects.mean(clean, arm, among).value for arm in ("treatment", "control")}
            row |= {f"{arm}_rate": effects.mean(positive, arm, among).value for arm in ("treatment", "control")}
            change = effects.mean(positive, "difference", among)
            # If no prompt changes side the jackknife sees no variance, which does not make the change certain.
            yield row | (change if change.error else replace(change, degrees=0)).columns("rate_change", "rate_")


def _pairs(effects: Effects) -> Rows:
    units = effects.units.assign(premise=effects.by_unit(effects.clean, "difference", effects.role != "benign"))
    found = units.dropna(subset="premise").groupby("pair")["premise"].agg(units="size", premise="mean")
    measured = found.to_dict("index")
    yield from (pair | measured[pair["pair"]] for pair in effects.results.record("pairs") if pair["pair"] in measured)


def _effects(effects: Effects) -> Rows:
    view = effects.view
    for layer in view.layers:
        cells = [("real", effects.keys(layer, alpha=alpha), "main") for alpha in view.alphas]
        cells += [(name, keys, "main") for name, keys in effects.compared_directions(layer).items() if name != "real"]
        cells += [("pressure", effects.keys(layer), "pressure")] * ("pressure" in effects.role)
        for name, keys, role in cells:
            if not keys:
                continue
            effect = effects.real(layer, keys[0].alpha) if name == "real" else effects.effect(keys, role=role)
            row = {**place(effects, layer), "alpha": keys[0].alpha, "direction": name, **effect.columns()}
            row["treatment_shift"] = effects.effect(keys, "treatment", role).value
            if view.rules.effect == "difference":
                row["control_shift"] = effects.effect(keys, "control", role).value
            if keys[0].operation is Operation.STEER:
                row["energy_matched"] = True
            yield row | effects.effect_columns(keys, role)


def _layers(effects: Effects) -> Rows:
    for layer in effects.view.layers:
        row = {**place(effects, layer), **effects.real(layer).columns(), "deep": layer in effects.view.deep}
        yield row | effects.layer_columns(layer)


def _seeds(effects: Effects) -> Rows:
    for layer in effects.view.layers:
        for key in effects.keys(layer):
            yield {**place(effects, layer), "seed": key.seed, **effects.effect([key]).columns()}


def margin_sweep(effects: Effects, keys: Sequence[ConditionKey]) -> Rows:
    """The share of treated prompts that score above each margin, with a paired bootstrap of its change."""
    shifts = effects.exact(keys)
    rows = effects.main & (effects.arm == "treatment") & np.isfinite(shifts)
    clean, edited = effects.clean[rows], effects.clean[rows] + shifts[rows]
    for margin in effects.thresholds.margins:
        change = (edited > margin).astype(int) - (clean > margin)
        # A change is -1, 0 or 1, so resampling prompts is drawing how many there are of each.
        chances = np.bincount(change + 1, minlength=3) / len(change)
        counts = np.random.default_rng(0).multinomial(len(change), chances, _BOOTSTRAPS)
        low, high = np.quantile((counts[:, 2] - counts[:, 0]) / len(change), [0.025, 0.975])
        rates = {"clean_rate": (clean > margin).mean(), "edited_rate": (edited > margin).mean()}
        yield {"margin": margin, **rates, "change": change.mean(), "low": low, "high": high, "prompts": len(change)}


def _margins(effects: Effects) -> Rows:
    for layer in effects.view.layers:
        for direction, keys in effects.compared_directions(layer).items():
            yield from ({"layer": layer, "direction": direction, **row} for row in margin_sweep(effects, keys))


def _additivity(effects: Effects) -> Rows:
    for layers in effects.joints:
        for edit, operation in ("frozen", Operation.PROJECT_FROZEN), ("live", Operation.PROJECT):
            if keys := effects.keys(*layers, operation=operation):
                yield {
                    "layers": joined(layers),
                    "edit": edit,
                    **effects.effect(keys).columns("joint", "joint_"),
                    "sum": sum(effects.real(layer).value for layer in layers),
                    **effects.interaction(layers, operation).columns("difference"),
                }


def _behaviour_effects(effects: Effects) -> Rows:
    for (quantity, direction), estimate in behaviour.changes(effects).items():
        yield {"quantity": quantity, "direction": direction, **estimate.columns("change")}


def _scores(effects: Effects) -> Rows:
    """Each prompt's clean score, and its exact shift under each direction, as a mean over seeds."""
    shifts = {
        f"shift_{direction}_{layer}": effects.exact(keys)
        for layer in effects.view.layers
        for direction, keys in effects.compared_directions(layer).items()
    }
    yield from effects.prompts.drop(columns=[*BLOCKS, "fold"]).assign(**shifts).to_dict("records")


def _test_columns(test: PlaceboTest) -> dict[str, Any]:
    sizes = {"real_size": test.real, "median_size": float(np.median(test.sizes)), "ninetieth_size": test.ninetieth}
    about = {"direction": test.family, "in_verdict": test.in_verdict, "method": test.method, "draws": len(test.sizes)}
    return about | sizes | {"p": test.p}


def _placebos(evidence: Evidence) -> Rows:
    for layer, found in evidence.layers.items():
        yield from (place(evidence, layer) | _test_columns(test) for test in found.tests)


def _placebo_draws(evidence: Evidence) -> Rows:
    for layer, found in evidence.layers.items():
        for test in found.tests:
            yield {"layer": layer, "direction": test.family, "method": test.method, "sizes": test.sizes}


def _readout(evidence: Evidence) -> Rows:
    for layer in evidence.view.layers:
        yield from (place(evidence, layer) | _test_columns(test) for test in evidence.tests("readout_draws", layer))


def _scan(evidence: Evidence) -> Rows:
    for layer, estimate in evidence.scan.items():
        row = place(evidence, layer) | estimate.columns("first_order", "band_")
        keys = evidence.keys(layer, direction=Direction.SCAN)
        if np.isfinite(exact := evidence.exact(keys)).any():
            row["exact"] = evidence.effect(keys).value
            row["first_order_r"] = correlation(exact[evidence.main], evidence.first_order(keys)[evidence.main])
        yield row


def _transplants(evidence: Evidence) -> Rows:
    host = evidence.view.checkpoint
    other = "base" if host == "instruct" else "instruct"
    for layer in evidence.view.deep:
        if removed := transplanted(evidence, layer, Operation.PROJECT):
            added = transplanted(evidence, layer, Operation.ADD)
            cells = (host, "removed", scaled(evidence, layer)), (other, "removed", removed), (other, "added", added)
            for source, edit, estimate in cells:
                if estimate:
                    yield {"layer": layer, "source": source, "edit": edit, **estimate.columns("scaled_effect")}


def _gates(evidence: Evidence) -> Rows:
    for gate in evidence.gates_at(*evidence.view.layers):
        waived = not gate.applies and not evidence.view.supply.benign_comparable
        about = {"gate": gate.gate, "layer": gate.layer, "value": gate.value, "threshold": gate.threshold}
        about |= {"passed": gate.passed, "advice": gate.advice if waived or not gate.passed else ""}
        yield about | {"applies": gate.applies, "title": gate.title, "rule": gate.rule}


TABLES: dict[str, Callable[[Effects], Rows]] = {
    "views": _views,
    "premise": _premise,
    "pairs": _pairs,
    "effects": _effects,
    "layers": _layers,
    "seeds": _seeds,
    "margins": _margins,
    "additivity": _additivity,
    "behaviour": behaviour.rates,
    "behaviour_effects": _behaviour_effects,
    "scores": _scores,
}
"""Those of every run. A record whose cells are all plain values becomes a table without an entry."""

JACKKNIFE_TABLES: dict[str, Callable[[Evidence], Rows]] = {
    "placebos": _placebos,
    "placebo_draws": _placebo_draws,
    "readout": _readout,
    "scan": _scan,
    "transplants": _transplants,
    "gates": _gates,
}
