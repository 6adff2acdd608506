"""A verdict, and the words that several rules share."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.gates import Gate

SUPPORTED, REFUTED, INCONCLUSIVE, NOT_TESTED = "supported", "refuted", "inconclusive", "not tested"
MEETS, DOES_NOT_MEET = "meets", "does not meet"

_LARGEST_PRACTICAL_FACTOR = 50


class Verdict(NamedTuple):
    verdict: str
    reason: str
    layer: int | None = None
    """The layer that the reason quotes."""
    view: str | None = None
    gates: tuple[dict[str, Any], ...] = ()
    """Those that can make it inconclusive."""


NO_BASE = Verdict(NOT_TESTED, "No base checkpoint was given. To test this, use `sayso run` with --base MODEL.")
ONE_ALPHA = Verdict(NOT_TESTED, "There is only one alpha. To test this, list more in `alphas`.")
NO_JOINT = Verdict(NOT_TESTED, "There is no joint edit. To test this, plan two or more layers, and see `joint`.")
ONE_LAYER = Verdict(NOT_TESTED, "Only one layer can support a claim. To test this, list more in `layers`.")


def gated(failed: Sequence[Gate], layer: int | None = None, whose: str = "") -> Verdict:
    """Gates of the whole model come first; once one of those fails, a layer's gates add nothing."""
    causes = [gate for gate in failed if gate.layer is None] or failed[:2]
    return Verdict(INCONCLUSIVE, f"A gate failed{whose}: {'. Also, '.join(gate.advice for gate in causes)}.", layer)


def what_would_settle(effects: Effects, estimate: Estimate, bound: float) -> str:
    """Names the largest source of variance, and how much more it needs if the estimate stays put."""
    size = abs(estimate.value)
    half, room = (estimate.half_width(), size) if size > bound else (estimate.half_width(0.9), bound - size)
    if not math.isfinite(half):
        return "There are too few requests or framing pairs for an interval."
    factor, gain = max(1.5, (1.3 * half / room) ** 2) if room > 0 else math.inf, "settle it"
    if factor > _LARGEST_PRACTICAL_FACTOR:
        if half < bound / 2:
            return "It lies so near the threshold that no practical sample would settle it."
        # So rough an estimate will not stay put.
        factor, gain = max(1.5, (2 * half / bound) ** 2), f"narrow it to ±{bound / 2:.3f}"
    main, supply = effects.units[effects.units["role"] == "main"], effects.view.supply
    requests, pairs, units = estimate.variances
    if estimate.subsampling > estimate.error**2 / 2:
        return "Most of its error comes from the few exact passes: raise exact_units, or set it to all."
    _, noun, used, held = max(
        (units - estimate.subsampling, "units", len(main), supply.requests * supply.pairs),
        (pairs - units, "framing pairs", main["pair"].nunique(), supply.pairs),
        (requests - units, "requests", main["request"].nunique(), supply.requests),
    )
    # A larger size takes up unused pairs and requests first.
    wanted, size_wanted = math.ceil(factor * used), math.ceil(factor * len(main))
    data = "The bundled data" if supply.bundled else "The study's data"
    has = f"has enough: set sizes={size_wanted}" if wanted <= held else f"has only {held}"
    return f"Most of its error comes from the {noun}; about {wanted} should {gain}. {data} {has}."


def joined(layers: Sequence[int]) -> str:
    return "+".join(map(str, layers))
