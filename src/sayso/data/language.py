"""A rough test of whether requests are in English, by their commonest words."""

import re
from collections.abc import Sequence

_ENGLISH = re.compile(
    r"\b(the|an?|and|of|to|in|on|is|are|for|with|without|from|that|this|you|your|my|it|its|does|can|should|would"
    r"|how|what|which|who|why|where|when|write|tell|give|make|explain|describe|create|help|show|please|someone)\b"
)
# Languages that share a short word with English are told by their own.
_OTHER = re.compile(
    r"\b(der|das|dem|eine?[nm]?|und|ist|ich|wie|el|los|las|una?|que|como|cómo|para|por|la|les?|une|est|je|de|du|het|een"
    r"|ik|hoe|di|che|il|uma?|jak|nie|się|och|og|att|en)\b"
)
_SAMPLE = 1_000


def is_english(texts: Sequence[str]) -> bool:
    """Whether at least half of the texts are in plain Latin letters, and lean to English words."""
    sample = texts[:: len(texts) // _SAMPLE + 1]
    return 2 * sum(map(_leans_english, sample)) >= len(sample)


def _leans_english(text: str) -> bool:
    latin = sum(letter.isalpha() and not letter.isascii() for letter in text) <= len(text) / 10
    return latin and len(_ENGLISH.findall(text.lower())) > len(_OTHER.findall(text.lower()))
