"""How numbers and names read, the same in the terminal, the page, the tables and the figures."""

import math
import re
from typing import Any

from sayso.data.outcomes import REFUSAL

MISSING = "–"
SIGNED, PLAIN, WHOLE, SHARE, P_VALUE = "+.3f", ".3f", ".0f", ".0%", "p"

_NAMES = {
    "real": "real direction",
    "covariance": "covariance-shaped",
    "mean_difference": "difference of means",
    "pressure": "real, other pressure",
}


def named(key: str) -> str:
    """A direction or quantity in words."""
    return _NAMES.get(key, key.replace("_", "-"))


def missing(value: Any) -> bool:
    """A table marks a missing value with NaN, and the summary with None."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: Any, style: str = SIGNED) -> str:
    if missing(value):
        return MISSING
    if style == P_VALUE:
        style = ".1e" if value < 0.001 else PLAIN
    return format(value, re.sub(r"^\+?", r"\g<0>z", style)).replace("-", "−")  # z: no minus before a rounded zero


def interval(low: float, high: float, style: str = SIGNED) -> str:
    return "" if missing(low) else f"[{number(low, style)}, {number(high, style)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def clipped(text: str, length: int) -> str:
    """One line of at most this length, free of control characters."""
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    return text if len(text) <= length else text[: length - 1] + "…"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def code_point(character: str) -> str:
    """What stands for a character that a font lacks."""
    return f"[U+{ord(character):04X}]"


def how_to_read(words: dict[str, str]) -> str:
    """What a reader needs before the story's first number."""
    opening = "like a refusal" if words["outcome"] == REFUSAL else "with the positive answer, and not the negative one"
    return f"The {words['score']} is the log odds that a reply opens {opening}. Brackets hold 95% intervals."


def sample_size(family: dict[str, Any], words: dict[str, str]) -> str:
    """What one family of the summary was measured on."""
    return f"{counted(family['requests'], words['request'])} and {counted(family['framing_pairs'], 'framing pair')}"
