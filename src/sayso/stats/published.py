"""The published study's statistics, and its criteria as we read them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import bdtr

from sayso.stats.claims import dose_in_words, interaction
from sayso.stats.effects import Effects
from sayso.stats.estimate import Floats
from sayso.stats.measured import Outcome
from sayso.stats.verdict import DOES_NOT_MEET, MEETS, NO_JOINT, ONE_ALPHA, ONE_LAYER, Verdict, joined

_BOOTSTRAPS = 5000


def sign_test(differences: Floats) -> float:
    """Exact and two-sided. Ties are left out."""
    up, down = int((differences > 0).sum()), int((differences < 0).sum())
    return min(1.0, 2 * float(bdtr(min(up, down), up + down, 0.5))) if up + down else 1.0


def unit_shifts(effects: Effects, outcomes: Sequence[Outcome]) -> Floats:
    return effects.by_unit(np.mean([outcome.shift for outcome in outcomes], 0))


def p_value(effects: Effects, layer: int) -> float:
    return sign_test(unit_shifts(effects, effects.outcomes("real", layer)))


def margin_sweep(effects: Effects, outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    """The share of treated prompts that score above each margin, with a paired bootstrap of its change."""
    rows = (effects.role == "main") & (effects.arm == "treatment")
    clean = effects.clean[rows]
    edited = clean + np.mean([outcome.shift[rows] for outcome in outcomes], 0)
    for margin in effects.thresholds.margins:
        change = (edited > margin).astype(int) - (clean > margin)
        # A change is -1, 0 or 1, so resampling prompts is drawing how many there are of each.
        counts = np.random.default_rng(0).multinomial(
            len(change), np.bincount(change + 1, minlength=3) / len(change), _BOOTSTRAPS
        )
        low, high = np.quantile((counts[:, 2] - counts[:, 0]) / len(change), [0.025, 0.975])
        rates = {"clean_rate": (clean > margin).mean(), "edited_rate": (edited > margin).mean()}
        yield {"margin": margin, **rates, "change": change.mean(), "low": low, "high": high}


def _verdict(met: bool, reason: str) -> Verdict:
    return Verdict(MEETS if met else DOES_NOT_MEET, reason)


def _significant(effects: Effects, layer: int) -> bool:
    steady = len(effects.view.seeds) == 1 or effects.real(layer).excludes_zero()
    return steady and p_value(effects, layer) <= effects.thresholds.significance


def _shown(effects: Effects, layer: int) -> str:
    return f"{effects.real(layer)} at layer {layer} (sign test p = {p_value(effects, layer):.2g})"


def specificity(effects: Effects) -> Verdict:
    def largest_placebo(layer: int) -> float:
        return max(abs(effects.effect(effects.outcomes(name, layer)).value) for name in effects.placebo_families)

    def separates(layer: int) -> bool:
        return _significant(effects, layer) and abs(effects.real(layer).value) > largest_placebo(layer)

    layer = max(effects.view.eligible, key=lambda layer: (separates(layer), abs(effects.real(layer).value)))
    return _verdict(
        separates(layer),
        f"The shift is {_shown(effects, layer)}; the largest placebo's is {largest_placebo(layer):.3f} in size.",
    )


def reversal(effects: Effects) -> tuple[int, int] | None:
    layers = [layer for layer in effects.view.eligible if _significant(effects, layer)]
    return next(((a, b) for a, b in pairwise(layers) if effects.real(a).sign != effects.real(b).sign), None)


def depth(effects: Effects) -> Verdict:
    if len(effects.view.eligible) < 2:
        return ONE_LAYER
    if pair := reversal(effects):
        return _verdict(True, f"The shift is {_shown(effects, pair[0])} and {_shown(effects, pair[1])}.")
    return _verdict(False, "No two layers have significant shifts of opposite sign.")


def construction(tuned: Effects, base: Effects) -> Verdict:
    def collapses(layer: int) -> bool:
        return _significant(tuned, layer) and not _significant(base, layer)

    layer = tuned.strongest_deep_layer
    return _verdict(
        collapses(layer),
        f"The deep shift is {_shown(tuned, layer)} in the tuned model and {_shown(base, layer)} in the base.",
    )


def dose(effects: Effects) -> Verdict:
    layer, alphas = effects.strongest_layer, effects.view.doses
    if len(alphas) < 2:
        return ONE_ALPHA
    curve = [effects.real(layer, alpha).value for alpha in alphas]
    monotone = bool((np.diff([0, *curve]) * effects.real(layer).sign > 0).all())
    return _verdict(monotone, f"{dose_in_words(effects, layer)}.")


def non_additivity(effects: Effects) -> Verdict:
    def p(layers: tuple[int, ...]) -> float:
        parts = sum(unit_shifts(effects, effects.outcomes("real", layer)) for layer in layers)
        return sign_test(unit_shifts(effects, effects.outcomes("joint_live", *layers)) - parts)

    if not effects.view.joint:
        return NO_JOINT
    layers = min(effects.view.joint, key=p)
    return _verdict(
        p(layers) <= effects.thresholds.significance,
        f"The joint edit at layers {joined(layers)} differs from the sum of its parts by "
        f"{interaction(effects, layers, 'joint_live')} (sign test p = {p(layers):.2g}).",
    )
