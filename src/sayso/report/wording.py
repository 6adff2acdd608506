"""How numbers and names read, the same in the page, the tables and the figures."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from sayso.stats.measured import View

MISSING = "–"
SIGNED, PLAIN, WHOLE, SHARE, P_VALUE = "+.3f", ".3f", ".0f", ".0%", "p"

_NAMES = {
    "real": "real direction",
    "covariance": "covariance-shaped",
    "mean_difference": "difference of means",
    "pressure": "real, other pressure",
    "sample": "sample size",
    "discrimination": "harmful against benign (AUROC)",
    "cue_probability": "cue probability",
    "zero_edit": "drift at alpha 0",
    "benign_kl": "KL on benign prompts",
    "sae": "SAE variance explained",
}


def named(key: str) -> str:
    """A direction, gate or quantity in words."""
    return _NAMES.get(key, key.replace("_", "-"))


def number(value: Any, style: str = SIGNED) -> str:
    if pd.isna(value):
        return MISSING
    if style == P_VALUE:
        style = ".1e" if value < 0.001 else PLAIN
    return format(value, re.sub(r"^\+?", r"\g<0>z", style)).replace("-", "−")  # z: no minus before a rounded zero


def interval(low: float, high: float, style: str = SIGNED) -> str:
    return "" if pd.isna(low) else f"[{number(low, style)}, {number(high, style)}]"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[object], most: int = 6) -> str:
    names = [str(item) for item in dict.fromkeys(items)]
    *first, last = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(first)} and {last}" if first else last


def clipped(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


def code_point(character: str) -> str:
    """What stands for a character that a font lacks."""
    return f"[U+{ord(character):04X}]"


def view_title(view: View) -> str:
    own_name = "" if view.checkpoint == "instruct" else f" ({clipped(view.model_name.rpartition('/')[2], 24)})"
    return f"{view.family}: {view.checkpoint}{own_name}, {view.format} format, n = {view.size}"
