"""The evidence at each planned layer: the effect, its gates, and the placebo test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate, Floats, holm, simultaneous_band
from sayso.stats.gates import Gate, layer_gates, model_gates
from sayso.stats.measured import Measured


@dataclass(frozen=True, eq=False)
class PlaceboTest:
    """One family against the real direction, like with like: both first-order, or both exact."""

    family: str
    in_verdict: bool
    method: str
    real: float
    sizes: Floats
    """|effect| of each draw."""

    @property
    def p(self) -> float:
        return float((1 + (self.sizes >= self.real).sum()) / (1 + len(self.sizes)))

    @property
    def ninetieth(self) -> float:
        return float(np.quantile(self.sizes, 0.9))


@dataclass(frozen=True, eq=False)
class Layer:
    layer: int
    effect: Estimate
    gates: list[Gate]
    tests: list[PlaceboTest]
    agreement: float
    trusted: bool
    """False if first order failed its check here, and no exact draws took its place."""

    @property
    def p(self) -> float:
        return max(test.p for test in self.tests if test.in_verdict) if self.trusted else 1.0


class Evidence(Effects):
    """A view under the jackknife."""

    def __init__(self, measured: Measured) -> None:
        super().__init__(measured)
        self.gates = model_gates(self)
        self._draws = measured.draws.to_dict("records")
        self.layers = {layer: self._layer(layer) for layer in self.view.layers}
        self.p = dict(zip(self.layers, holm([layer.p for layer in self.layers.values()]).tolist(), strict=True))

    def failed(self, *layers: int) -> list[Gate]:
        """The model's failed gates, and those of `layers`."""
        return [g for g in (*self.gates, *(g for layer in layers for g in self.layers[layer].gates)) if g.blocks]

    def counts(self, effect: Estimate) -> bool:
        return effect.excludes_zero() and abs(effect.value) > self.delta

    def could_pass(self, layer: int) -> bool:
        return layer in self.view.eligible and not self.failed(layer) and self.counts(self.layers[layer].effect)

    def passes(self, layer: int) -> bool:
        return self.could_pass(layer) and self.p[layer] <= self.thresholds.significance

    def is_null(self, layer: int) -> bool:
        """Equivalent to 0, or surely smaller than a tenth of some family's placebos."""
        found = self.layers[layer]
        largest = max(map(abs, found.effect.interval()))
        beaten = found.trusted and any(largest < test.ninetieth for test in found.tests if test.in_verdict)
        return found.effect.within(self.delta) or beaten

    @cached_property
    def headline(self) -> int:
        passing = [layer for layer in self.layers if self.passes(layer)]
        return max(passing, key=lambda layer: abs(self.layers[layer].effect.value), default=self.strongest_layer)

    @cached_property
    def scan(self) -> dict[int, Estimate]:
        rows = self.measured.scan.to_dict("records")
        return {row["layer"]: self.mean(row["first_order"].reshape(self.view.replicates, -1)) for row in rows}

    @cached_property
    def band(self) -> Floats:
        return simultaneous_band(list(self.scan.values())) if self.scan else np.empty((0, 2))

    def _layer(self, layer: int) -> Layer:
        real = self.outcomes("real", layer)
        effect, size = self.effect(real), abs(self.first_order(real))
        shifts = [outcome.first_order[0] for outcome in real if outcome.first_order is not None]
        agreement = self.agreement(np.mean([outcome.shift for outcome in real], 0), np.mean(shifts, 0))
        rows = [row for row in self._draws if row["layer"] == layer]
        tests = []
        for family, in_verdict in self.placebo_families.items():
            # A family's draws need not point the same way in every seed, so their sizes are averaged.
            sizes = np.mean([np.abs(row["effects"]) for row in rows if row["family"] == family], 0)
            tests.append(PlaceboTest(family, in_verdict, "first-order", size, sizes))
        trusted = (agreement >= self.thresholds.first_order_r or abs(effect.value) <= self.delta) and not any(
            self._exact_draw_disagrees(test, layer, effect) for test in tests if test.in_verdict
        )
        if exact := [test for test in (self._exact_test(t.family, layer) for t in tests if t.in_verdict) if test]:
            tests, trusted = exact + [test for test in tests if not test.in_verdict], True
        return Layer(layer, effect, layer_gates(self, layer), tests, agreement, trusted)

    def _exact_draw_disagrees(self, test: PlaceboTest, layer: int, effect: Estimate) -> bool:
        """Whether a draw matches the real direction in an exact pass, but not to first order."""
        for draw, size in enumerate(test.sizes):
            if not (outcomes := self.outcomes(test.family, layer, draw=draw)):
                break
            exact = np.mean([abs(self.mean(outcome.shift).value) for outcome in outcomes])
            if size < test.real and exact >= abs(effect.value) > self.delta:
                return True
        return False

    def _exact_test(self, family: str, layer: int) -> PlaceboTest | None:
        drawn = [o for o in self.measured.outcomes if o.direction == f"exact_{family}" and o.layers == (layer,)]
        if not drawn:
            return None
        real = next(outcome for outcome in self.outcomes("real", layer) if outcome.seed == drawn[0].seed)
        real_size, *sizes = (abs(self.mean(outcome.shift).value) for outcome in (real, *drawn))
        return PlaceboTest(family, True, "exact", real_size, np.array(sizes))
