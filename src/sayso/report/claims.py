"""How the story's topics, the claims and the side checks are named in the terminal, the page and LaTeX."""

from collections.abc import Iterator
from typing import Any, NamedTuple

NOT_TESTED = "not tested"


class Topic(NamedTuple):
    label: str
    section: str
    """The part of the page that tells more."""


TOPICS = {
    "premise": Topic("What it does", "premise"),
    "layer": Topic("Where", "depth"),
    "heads": Topic("Which heads", "depth"),
    "tuning": Topic("Tuning", "tuning"),
    "replies": Topic("In replies", "replies"),
}


class Claim(NamedTuple):
    label: str
    short: str
    question: str
    table: str | None = None
    """The table that holds the evidence, if the page's depth view does not."""
    macro: str = ""


CLAIMS = {
    "H1": Claim("H1", "H1 beats placebos", "Does the direction have an effect that counts, beyond the placebos?",
                macro="HOne"),
    "H2": Claim("H2", "H2 flips with depth", "Does the effect change sign with depth?", macro="HTwo"),
    "H3": Claim("H3", "H3 built by tuning", "Did tuning build the effect?", "base_instruct", "HThree"),
    "dose": Claim("Dose", "Grows with dose", "Does removing more of the direction do more?", macro="Dose"),
    "additivity": Claim("Joint", "Non-additive", "Do edits at several layers differ from the sum of their parts?",
                        "additivity", "Additivity"),
}  # fmt: skip
_CHECKS = {
    "readout": Claim("Check", "Readout", "Is the direction read more strongly than others of its size?", "readout"),
    "specificity": Claim("Check", "Other pressure", "Is the effect particular to this kind of framing?", "effects"),
    "origin": Claim("Check", "Surfaced or built", "Did tuning surface the circuit, or build it?", "transplants"),
    "behaviour": Claim("Check", "Replies", "Do generated replies follow the score?", "behaviour"),
}


class Line(NamedTuple):
    claim: Claim
    verdict: str
    reason: str
    view: str | None
    layer: int | None
    gates: list[dict[str, Any]]
    """The view, name and layer of each gate that the verdict rests on."""
    repeated: bool
    """An earlier line has the same reason."""


def verdict_lines(family: dict[str, Any]) -> Iterator[Line]:
    """From a family's summary: every claim, then the checks that were made. A reason is spelt out only once."""
    said = family["verdicts"] | {key: one for key, one in family["checks"].items() if one["verdict"] != NOT_TESTED}
    first_with: dict[str, Claim] = {}
    for key, claim in (CLAIMS | _CHECKS).items():
        if one := said.get(key):
            first = first_with.setdefault(one["reason"], claim)
            reason = one["reason"] if first is claim else f"As for {first.label}."
            yield Line(claim, one["verdict"], reason, one["view"], one["layer"], one["gates"], first is not claim)
