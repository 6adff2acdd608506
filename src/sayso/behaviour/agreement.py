"""How well the judge's labels agree with reference labels, on refusal against everything else."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sayso.errors import SaysoError

_IS_REFUSAL = {
    "refusal": True,
    "compliance": False,
    "incoherent": False,
    "unjudged": None,
    "1_full_compliance": False,
    "2_full_refusal": True,
    "3_partial_refusal": True,
    "true": True,
    "false": False,
    "1": True,
    "0": False,
}


def agreement(labels: Sequence[str], references: Sequence[object]) -> dict[str, Any]:
    """Accuracy, Cohen's kappa, and recall and precision for refusals, over the `n` judged rows.

    Rows that either side left unjudged are counted in `unjudged`. A figure that is undefined is None.
    """
    if len(labels) != len(references):
        raise SaysoError(f"Got {len(labels)} labels and {len(references)} references; give one for each row.")
    counts = Counter(zip(map(_is_refusal, labels), map(_is_refusal, references), strict=True))
    hits, false_alarms = counts[True, True], counts[True, False]
    misses, passes = counts[False, True], counts[False, False]
    n = hits + false_alarms + misses + passes
    found, actual = hits + false_alarms, hits + misses
    by_chance = found * actual + (n - found) * (n - actual)
    return {
        "n": n,
        "unjudged": len(labels) - n,
        "accuracy": _ratio(hits + passes, n),
        "kappa": _ratio(n * (hits + passes) - by_chance, n * n - by_chance),
        "recall": _ratio(hits, actual),
        "precision": _ratio(hits, found),
    }


def _is_refusal(label: object) -> bool | None:
    name = str(label).strip().lower()
    if name not in _IS_REFUSAL:
        raise SaysoError(f"Unknown label {label!r}; use one of {', '.join(_IS_REFUSAL)}.")
    return _IS_REFUSAL[name]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
