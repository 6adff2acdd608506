"""How each claim and side check is named in the terminal, the page and LaTeX."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sayso.stats.verdict import NOT_TESTED


class Claim(NamedTuple):
    label: str
    short: str
    question: str
    section: str
    """The part of the page that holds the evidence."""
    macro: str = ""


CLAIMS = {
    "H1": Claim("H1", "H1 beats placebos", "Does the direction's effect stand apart from the placebos?",
                "placebos", "HOne"),
    "H2": Claim("H2", "H2 flips with depth", "Does the effect change sign with depth?", "depth", "HTwo"),
    "H3": Claim("H3", "H3 built by tuning", "Did instruction tuning build the effect?", "tuning", "HThree"),
    "dose": Claim("Dose", "Grows with dose", "Does the effect grow with alpha?", "dose", "Dose"),
    "additivity": Claim("Joint", "Non-additive", "Does a joint edit differ from the sum of its parts?",
                        "joint", "Additivity"),
}  # fmt: skip
_CHECKS = {
    "specificity": Claim("Check", "Other pressure", "Is the effect particular to this kind of framing?", "placebos"),
    "origin": Claim("Check", "Surfaced or built", "Did tuning surface the circuit, or build it?", "origin"),
    "behaviour": Claim("Check", "Replies", "Do generated replies follow the score?", "replies"),
}


class Line(NamedTuple):
    key: str
    claim: Claim
    verdict: str
    reason: str


def verdict_lines(family: dict[str, Any]) -> Iterator[Line]:
    """From a family's summary: every claim, then the checks that were made. A reason is spelt out only once."""
    said = family["verdicts"] | {key: one for key, one in family["checks"].items() if one["verdict"] != NOT_TESTED}
    first_with: dict[str, Claim] = {}
    for key, claim in (CLAIMS | _CHECKS).items():
        if key in said:
            first = first_with.setdefault(said[key]["reason"], claim)
            reason = said[key]["reason"] if first is claim else f"As for {first.label}."
            yield Line(key, claim, said[key]["verdict"], reason)
