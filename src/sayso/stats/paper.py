"""The published study's figures, beside what a run on its model measured."""

import re
from collections.abc import Iterator, Mapping
from math import nan
from typing import Any

from sayso.data.outcomes import REFUSAL
from sayso.stats.effects import Effects
from sayso.stats.results import View
from sayso.stats.sign_test import sign_p

_THE_PAPERS_MODEL = re.compile(r"(^|/)(meta-)?llama-3-8b-instruct$", re.IGNORECASE)


def is_the_papers_model(view: View) -> bool:
    return view.outcome == REFUSAL and _THE_PAPERS_MODEL.search(view.model) is not None


def beside_the_paper(sizes: Mapping[int, Effects], checkpoints: Mapping[str, Effects]) -> Iterator[dict[str, Any]]:
    largest = sizes[max(sizes)]

    def shift(layer: int, effects: Effects | None = largest) -> dict[str, float]:
        return effects.real(layer).columns("measured") if effects and layer in effects.view.layers else {}

    def deep_p(name: str) -> dict[str, float]:
        if name not in checkpoints:
            return {}
        layer = checkpoints["instruct"].strongest(largest.view.deep)
        return {"measured": sign_p(checkpoints[name], checkpoints[name].keys(layer))}

    joint, parts = {}, {}
    if keys := largest.keys(8, 14):
        joint = largest.effect(keys).columns("measured")
        parts = {"measured": largest.real(8).value + largest.real(14).value}
    rows = [
        ("H1", "Effect at layer 8", -0.234, shift(8) | {"paper_low": -0.245, "paper_high": -0.224}),
        ("H2", "Effect at layer 12", 0.20, shift(12)),
        ("H2", "Effect at layer 14, n = 70", 0.23, shift(14, sizes.get(70))),
        ("H2", "Effect at layer 14, n = 980", 0.252, shift(14, sizes.get(980))),
        ("H3", "Sign test p, deep layer, instruct", 3e-21, deep_p("instruct")),
        ("H3", "Sign test p, deep layer, base", 0.65, deep_p("base")),
        ("Additivity", "Joint edit at layers 8+14", -0.066, joint),
        ("Additivity", "Sum of layers 8 and 14", 0.018, parts),
    ]
    blank = dict.fromkeys(("paper_low", "paper_high", "measured", "low", "high"), nan)
    for claim, quantity, paper, measured in rows:
        yield {"claim": claim, "quantity": quantity, "paper": paper} | blank | measured
