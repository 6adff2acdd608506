"""The published study's statistics, and its criteria as we read them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sayso.stats.claims import dose_in_words
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate, Floats
from sayso.stats.results import ConditionKey, Direction, Operation
from sayso.stats.verdict import DOES_NOT_MEET, MEETS, NO_JOINT, ONE_ALPHA, ONE_LAYER, Verdict, joined


def sign_test(differences: Floats) -> float:
    """Exact and two-sided. Ties are left out."""
    from scipy.stats import binomtest  # slow to import

    up, down = int((differences > 0).sum()), int((differences < 0).sum())
    return float(binomtest(up, up + down).pvalue) if up + down else 1.0


def sign_p(effects: Effects, keys: Sequence[ConditionKey]) -> float:
    return sign_test(effects.by_unit(effects.exact(keys)))


class SignTests(Effects):
    """A view whose intervals are over seeds, or over units if there is one seed."""

    def unit_mean(self, values: Floats) -> Estimate:
        return Estimate.of_mean(values[np.isfinite(values)])

    def effect(self, keys: Sequence[ConditionKey], arm: str | None = None, role: str = "main") -> Estimate:
        each = [self.mean(self.exact([key]), arm, self.role == role) for key in keys]
        return Estimate.of_mean([estimate.value for estimate in each]) if len(each) > 1 else each[0]

    @cached_property
    def spread(self) -> Estimate:
        return Estimate.of_mean(self.spreads(np.ones((1, len(self.units)), bool)))

    def layer_columns(self, layer: int) -> dict[str, Any]:
        return self.effect_columns(self.keys(layer), "main")

    def effect_columns(self, keys: Sequence[ConditionKey], role: str) -> dict[str, Any]:
        return {"sign_p": sign_p(self, keys)}

    def reversal(self) -> tuple[int, int] | None:
        return self.first_turn([layer for layer in self.view.eligible if self.significant(layer)])

    def significant(self, layer: int) -> bool:
        steady = len(self.view.seeds) == 1 or self.real(layer).excludes_zero()
        return steady and sign_p(self, self.keys(layer)) <= self.thresholds.significance

    def shown(self, layer: int) -> str:
        return f"{self.real(layer)} at layer {layer} (sign test p = {sign_p(self, self.keys(layer)):.2g})"


def _verdict(met: bool, reason: str, layer: int | None = None) -> Verdict:
    return Verdict(MEETS if met else DOES_NOT_MEET, reason, layer)


def beats_placebos(tests: SignTests) -> Verdict:
    def largest_placebo(layer: int) -> float:
        compared = tests.compared_directions(layer).values()
        return max(abs(tests.effect(keys).value) for keys in compared if keys[0].direction is Direction.PLACEBO)

    def separates(layer: int) -> bool:
        return tests.significant(layer) and abs(tests.real(layer).value) > largest_placebo(layer)

    layer = max(tests.view.eligible, key=lambda layer: (separates(layer), abs(tests.real(layer).value)))
    reason = f"The shift is {tests.shown(layer)}; the largest placebo's is {largest_placebo(layer):.3f} in size."
    return _verdict(separates(layer), reason, layer)


def reverses_with_depth(tests: SignTests) -> Verdict:
    if len(tests.view.eligible) < 2:
        return ONE_LAYER
    if pair := tests.reversal():
        return _verdict(True, f"The shift is {tests.shown(pair[0])} and {tests.shown(pair[1])}.", pair[1])
    return _verdict(False, "No two layers have significant shifts of opposite sign.")


def built_by_tuning(tuned: SignTests, base: SignTests) -> Verdict:
    layer = tuned.strongest(tuned.view.deep)
    reason = f"The deep shift is {tuned.shown(layer)} in the tuned model and {base.shown(layer)} in the base."
    return _verdict(tuned.significant(layer) and not base.significant(layer), reason, layer)


def grows_with_dose(tests: SignTests) -> Verdict:
    layer, alphas = tests.headline, tests.view.doses
    if len(alphas) < 2:
        return ONE_ALPHA
    curve = [tests.real(layer, alpha).value for alpha in alphas]
    monotone = bool((np.diff([0, *curve]) * tests.real(layer).sign > 0).all())
    return _verdict(monotone, f"{dose_in_words(tests, layer)}.", layer)


def is_non_additive(tests: SignTests) -> Verdict:
    def p(layers: tuple[int, ...]) -> float:
        parts = sum(tests.exact(tests.keys(layer)) for layer in layers)
        return sign_test(tests.by_unit(tests.exact(tests.keys(*layers)) - parts))

    if not tests.joints:
        return NO_JOINT
    layers = min(tests.joints, key=p)
    return _verdict(
        p(layers) <= tests.thresholds.significance,
        f"The joint edit at layers {joined(layers)} differs from the sum of its parts by "
        f"{tests.interaction(layers, Operation.PROJECT)} (sign test p = {p(layers):.2g}).",
    )._replace(joint=joined(layers))
