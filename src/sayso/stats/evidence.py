"""A view under the jackknife: each planned layer's effect, its gates, and the placebo test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate, Floats, correlation, simultaneous, step_down, total
from sayso.stats.gates import Gate, layer_gates, model_gates
from sayso.stats.jackknife import Jackknife
from sayso.stats.results import ConditionKey, Direction, Operation, Results

FALLBACK_ROUND = 10
"""Exact placebo draws come in rounds of this many."""


@dataclass(frozen=True, eq=False)
class PlaceboTest:
    """One family against the real direction, like with like: both first-order, or both exact."""

    family: str
    in_verdict: bool
    method: str
    real: float
    sizes: Floats
    """The absolute effect of each draw."""

    @property
    def p(self) -> float:
        return float((1 + (self.sizes >= self.real).sum()) / (1 + len(self.sizes)))

    @property
    def ninetieth(self) -> float:
        return float(np.quantile(self.sizes, 0.9))


@dataclass(frozen=True, eq=False)
class LayerEvidence:
    effect: Estimate
    """Its interval holds together with those of the other planned layers."""
    gates: list[Gate]
    tests: list[PlaceboTest]
    agreement: float
    """The correlation of first-order with exact shifts."""
    trusted: bool
    """False if first order failed its check here and no exact draws took its place, or if there are no draws."""

    @property
    def p(self) -> float:
        return max(test.p for test in self.tests if test.in_verdict) if self.trusted else 1.0


class Evidence(Effects):
    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.jackknife = Jackknife(self.units, results.records["replicates"])
        self._estimates: dict[tuple[ConditionKey, str, str], Estimate] = {}

    def unit_mean(self, values: Floats) -> Estimate:
        return self.jackknife.mean(values)

    def effect(self, keys: Sequence[ConditionKey], arm: str | None = None, role: str = "main") -> Estimate:
        """Seeds are not samples, so they are averaged."""
        return total([self._estimate(key, arm or self.rules.effect, role) for key in keys]) * (1 / len(keys))

    def real(self, layer: int, alpha: float | None = None) -> Estimate:
        return self._planned[layer] if alpha in (None, self.view.alpha) else super().real(layer, alpha)

    def first_order(self, keys: Sequence[ConditionKey]) -> Floats:
        """[prompts], in the whole sample, averaged over seeds."""
        return np.mean([self._first_order(key)[0] for key in keys], 0)

    @cached_property
    def spread(self) -> Estimate:
        return self.jackknife.estimate(self.spreads(self.jackknife.kept), (self.units["role"] == "main").to_numpy())

    @cached_property
    def gates(self) -> list[Gate]:
        """Those of the whole model."""
        return model_gates(self)

    @cached_property
    def layers(self) -> dict[int, LayerEvidence]:
        return {layer: self._layer(layer) for layer in self.view.layers}

    @cached_property
    def p(self) -> dict[int, float]:
        """Each planned layer's largest placebo p over the families, corrected for the number of layers."""
        families = zip(
            *([test for test in found.tests if test.in_verdict] for found in self.layers.values()), strict=True
        )
        corrected = [step_down([test.real for test in tests], [test.sizes for test in tests]) for tests in families]
        return {
            layer: max(float(p[number]) for p in corrected) if found.trusted else 1.0
            for number, (layer, found) in enumerate(self.layers.items())
        }

    @cached_property
    def scan(self) -> dict[int, Estimate]:
        """Every layer's first-order effect, with intervals that hold together."""
        keys = [key for key in self.results.conditions if key.direction is Direction.SCAN]
        estimates = simultaneous([self.mean(self._first_order(key)) for key in keys]) if keys else []
        return {key.layers[0]: estimate for key, estimate in zip(keys, estimates, strict=True)}

    @cached_property
    def headline(self) -> int:
        return self.strongest([layer for layer in self.layers if self.passes(layer)] or self.view.eligible)

    @property
    def needs_rerun(self) -> bool:
        """The run has only energy-matched draws, which cannot test H1."""
        return "placebo_draws" not in self.results.records

    @property
    def caveat(self) -> str:
        if self.failed(self.headline):
            return "A check on the measurement (a gate) failed, so these figures support no claim."
        if self.needs_rerun:
            return "This run's placebos were energy-matched, so the placebo test needs a rerun."
        if not self.layers[self.headline].trusted:
            return "First order failed its check, so the placebo test is unresolved."
        return ""

    def gates_at(self, *layers: int) -> list[Gate]:
        return [*self.gates, *(gate for layer in layers for gate in self.layers[layer].gates)]

    def failed(self, *layers: int) -> list[Gate]:
        """The model's failed gates, and those of `layers`."""
        return [gate for gate in self.gates_at(*layers) if gate.applies and not gate.passed]

    def counts(self, effect: Estimate) -> bool:
        return effect.excludes_zero() and abs(effect.value) > self.delta

    def could_pass(self, layer: int) -> bool:
        return layer in self.view.eligible and not self.failed(layer) and self.counts(self.real(layer))

    def passes(self, layer: int) -> bool:
        return self.could_pass(layer) and self.p[layer] <= self.thresholds.significance

    def is_null(self, layer: int) -> bool:
        """Equivalent to 0, or surely smaller than a tenth of some family's placebos."""
        found = self.layers[layer]
        largest = max(map(abs, found.effect.interval()))
        beaten = found.trusted and any(largest < test.ninetieth for test in found.tests if test.in_verdict)
        return found.effect.within(self.delta) or beaten

    def reversal(self) -> tuple[int, int] | None:
        return self.first_turn([layer for layer in self.layers if self.passes(layer)])

    def tests(self, record: str, layer: int) -> list[PlaceboTest]:
        """The first-order draws of a record, against the real direction."""
        real = abs(self.mean(self.first_order(self.keys(layer))).value)
        families: dict[tuple[str, bool], list[Floats]] = {}
        for row in self._draws[record]:
            if row["layer"] == layer:
                families.setdefault((row["family"], row["in_verdict"]), []).append(np.abs(row["effects"]))
        # A family's draws need not point the same way in every seed, so their sizes are averaged.
        return [PlaceboTest(*name, "first-order", real, np.mean(sizes, 0)) for name, sizes in families.items()]

    def view_columns(self) -> dict[str, float]:
        return {"delta": self.delta, "late_from": self.view.late_from}

    def layer_columns(self, layer: int) -> dict[str, Any]:
        found = self.layers[layer]
        return {
            "delta": self.delta,
            "placebo_p": self.p[layer],
            "first_order_r": found.agreement,
            "placebo_test": found.tests[0].method if found.trusted else "unresolved",
            "failed_gates": ", ".join(gate.gate for gate in self.failed(layer)),
            "passes_h1": self.passes(layer),
        }

    def effect_columns(self, keys: Sequence[ConditionKey], role: str) -> dict[str, Any]:
        among = self.role == role
        return {
            "first_order": self.mean(self.first_order(keys), among=among).value,
            "exact_units": int(np.isfinite(self.by_unit(self.exact(keys), among=among)).sum()),
            "subsampling_error": self.effect(keys, role=role).subsampling ** 0.5,
        }

    @cached_property
    def _draws(self) -> dict[str, list[dict[str, Any]]]:
        return {record: self.results.record(record) for record in ("placebo_draws", "readout_draws")}

    @cached_property
    def _planned(self) -> dict[int, Estimate]:
        estimates = simultaneous([self.effect(self.keys(layer)) for layer in self.view.layers])
        return dict(zip(self.view.layers, estimates, strict=True))

    def _first_order(self, key: ConditionKey) -> Floats:
        return np.asarray(self.results.conditions[key].first_order, dtype=float)

    def _estimate(self, key: ConditionKey, arm: str, role: str) -> Estimate:
        """An edit that is much like the headline ones is their effect, plus how it differs from them.

        That difference is small, so few exact passes give it.
        """
        if (key, arm, role) not in self._estimates:
            exact, first_order, parts = self.exact([key]), self._first_order(key), []
            for weight, anchor in self._anchors(key):
                parts.append(self._estimate(anchor, arm, role) * weight)
                exact = exact - weight * self.exact([anchor])
                first_order = first_order - weight * self._first_order(anchor)[: len(first_order)]
            among = self.role == role
            rest = self.jackknife.corrected_mean(self.by_unit(first_order, arm, among), self.by_unit(exact, arm, among))
            self._estimates[key, arm, role] = total([*parts, rest])
        return self._estimates[key, arm, role]

    def _anchors(self, key: ConditionKey) -> list[tuple[float, ConditionKey]]:
        if key.direction not in (Direction.REAL, Direction.MEAN_DIFFERENCE):
            return []
        # In a live joint edit the deepest projection removes whatever the earlier ones left.
        layers = key.layers if key.operation is Operation.PROJECT_FROZEN else key.layers[-1:]
        anchors = [ConditionKey((layer,), self.view.alpha, key.seed) for layer in layers]
        if anchors == [key]:
            return [] if key.seed == self.view.seeds[0] else [(1.0, key._replace(seed=self.view.seeds[0]))]
        return [(key.alpha / self.view.alpha, anchor) for anchor in anchors]

    def _layer(self, layer: int) -> LayerEvidence:
        effect, first = self.real(layer), self.keys(layer)[:1]
        agreement = correlation(self.exact(first)[self.main], self.first_order(first)[self.main])
        tests = self.tests("placebo_draws", layer)
        deciding = [test for test in tests if test.in_verdict]
        trusted = bool(tests) and (
            abs(effect.value) <= self.delta
            or (
                agreement >= self.thresholds.first_order_r
                and not any(self._exact_draw_disagrees(test, layer) for test in deciding)
            )
        )
        if tests and not trusted:
            exact = [self._exact_test(test.family, layer) for test in deciding]
            if min(len(test.sizes) for test in exact) >= FALLBACK_ROUND:
                tests, trusted = exact + [test for test in tests if not test.in_verdict], True
        return LayerEvidence(effect, layer_gates(self, layer), tests, agreement, trusted)

    def _exact_test(self, family: str, layer: int) -> PlaceboTest:
        sizes: list[float] = []
        while keys := self.placebo_keys(family, layer, len(sizes)):
            sizes.append(abs(self.effect(keys[:1]).value))
        return PlaceboTest(family, True, "exact", abs(self.effect(self.keys(layer)[:1]).value), np.array(sizes))

    def _exact_draw_disagrees(self, test: PlaceboTest, layer: int) -> bool:
        """Whether a draw matches the real direction in exact passes, but not to first order."""
        exact = self._exact_test(test.family, layer)
        return bool(((test.sizes[: len(exact.sizes)] < test.real) & (exact.sizes >= exact.real)).any())
