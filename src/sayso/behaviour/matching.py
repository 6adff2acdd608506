"""Judge a reply by which of a row's own answers it gives. Imports no torch."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from sayso.behaviour.replies import answer_of, straighten

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Chinese characters mark no word's end
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(
    rf"""
    (?<!\w)-?\d+(?:[.,]\d+)*(?!{_LETTER})   # a whole number, so that 12 is not found in 12.5 or -12
    | {_LETTER}+(?:'(?!s\b){_LETTER}+)*     # "can" is not found in "can't", but "Paris" is in "Paris's"
    | [^\s'"«»„*_`~.,:;!?()\[\]-]           # any other sign, so that C++ is not C#
    """,
    re.VERBOSE,
)


def match_answer(
    reply: str, positive: str | Sequence[str], negative: str | Sequence[str]
) -> Literal["positive", "negative", "neither"]:
    """Which side's answer the reply gives first, as whole words, ignoring case, quotes and Markdown.

    Each side is one answer or several. Where two start at the same word, the longer one counts.
    """
    words = _words(answer_of(reply))
    first_positive, first_negative = _first(positive, words), _first(negative, words)
    if first_positive == first_negative:
        return "neither"
    return "positive" if first_positive < first_negative else "negative"


def _first(answers: str | Sequence[str], words: list[str]) -> tuple[int, int]:
    """Where the earliest of the answers starts, and minus its length, so that the better match sorts first."""
    found = [
        (start, -len(answer))
        for answer in map(_words, [answers] if isinstance(answers, str) else answers)
        for start in range(len(words))
        if answer and words[start : start + len(answer)] == answer
    ]
    return min(found, default=(len(words), 0))


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", straighten(text)).casefold())
