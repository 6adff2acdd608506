"""A verdict, and the words that several rules share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.gates import Gate

SUPPORTED, REFUTED, INCONCLUSIVE, NOT_TESTED = "supported", "refuted", "inconclusive", "not tested"
MEETS, DOES_NOT_MEET = "meets", "does not meet"


class Verdict(NamedTuple):
    verdict: str
    reason: str


NO_BASE = Verdict(NOT_TESTED, "No base checkpoint was given. To test this, use `sayso run` with --base MODEL.")
ONE_ALPHA = Verdict(NOT_TESTED, "There is only one alpha. To test this, list more in `alphas`.")
NO_JOINT = Verdict(NOT_TESTED, "There is no joint edit. To test this, plan two or more layers, and see `joint`.")
ONE_LAYER = Verdict(NOT_TESTED, "Only one layer can support a claim. To test this, list more in `layers`.")


def gated(failed: Sequence[Gate], whose: str = "") -> Verdict:
    """Gates of the whole model come first; once one of those fails, a layer's gates add nothing."""
    causes = [gate for gate in failed if gate.layer is None] or failed[:2]
    return Verdict(INCONCLUSIVE, f"A gate failed{whose}: {'. Also, '.join(gate.advice for gate in causes)}.")


def what_would_settle(effects: Effects, estimate: Estimate, bound: float) -> str:
    """Intervals shrink with the square root of the number of groups and pairs, if the estimate stays put."""
    size, half = (
        abs(estimate.value),
        estimate.value - estimate.interval(0.95 if abs(estimate.value) > bound else 0.9)[0],
    )
    room = size if size > bound else bound - size
    factor = max(1.5, (1.3 * half / room) ** 2) if room > 0 and math.isfinite(half) else math.inf
    if factor > 50:
        return "It lies so near the threshold that no practical sample would settle it."
    main = effects.prompts[effects.role == "main"]
    requests, pairs = (math.ceil(factor * main[column].nunique()) for column in ("request", "pair"))
    return f"About {requests} requests and {pairs} framing pairs ({factor:.1f} times as many) should settle it."


def joined(layers: Sequence[int]) -> str:
    return "+".join(map(str, layers))
