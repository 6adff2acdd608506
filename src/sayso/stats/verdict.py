"""A verdict, and the words that several rules share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sayso.stats.gates import Gate

SUPPORTED, REFUTED, INCONCLUSIVE, NOT_TESTED = "supported", "refuted", "inconclusive", "not tested"
MEETS, DOES_NOT_MEET = "meets", "does not meet"


class Verdict(NamedTuple):
    verdict: str
    reason: str
    layer: int | None = None
    """The layer that the reason quotes."""
    view: str | None = None
    gates: tuple[dict[str, Any], ...] = ()
    """Those that can make it inconclusive."""
    joint: str | None = None
    """The joint edit that the reason quotes, such as `8+14`."""


NO_BASE = Verdict(NOT_TESTED, "No base checkpoint was given. To test this, add `--base MODEL` to `sayso run`.")
ONE_ALPHA = Verdict(NOT_TESTED, "There is only one alpha. To test this, list more in `alphas`.")
NO_JOINT = Verdict(NOT_TESTED, "There is no joint edit. To test this, plan two or more layers, and see `joint`.")
ONE_LAYER = Verdict(NOT_TESTED, "Only one layer can support a claim. To test this, list more in `layers`.")


def gated(failed: Sequence[Gate], layer: int | None = None, whose: str = "") -> Verdict:
    """Gates of the whole model come first; once one of those fails, a layer's gates add nothing."""
    causes = [gate for gate in failed if gate.layer is None] or failed[:2]
    return Verdict(INCONCLUSIVE, f"A gate failed{whose}: {'. Also, '.join(gate.advice for gate in causes)}.", layer)


def joined(layers: Sequence[int]) -> str:
    return "+".join(map(str, layers))
