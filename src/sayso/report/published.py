"""The published study's figures, beside what a run of its grid measured."""

import re
from math import nan
from typing import Any

import pandas as pd

from sayso.report.run import Run
from sayso.stats.effects import Effects
from sayso.stats.findings import VIEW_COLUMNS
from sayso.stats.published import p_value

_THE_PAPERS_MODEL = re.compile(r"llama-3-8b-instruct", re.IGNORECASE)


def _compared_family(run: Run) -> Effects | None:
    same_model = next((e for e in run.families if _THE_PAPERS_MODEL.search(e.view.model)), None)
    name = run.manifest["name"]
    # With another model or protocol, the preset's runs are named paper-MODEL or paper-PROTOCOL.
    if name == "paper" or (name.startswith("paper-") and (same_model or not run.jackknife)):
        return same_model or run.lead
    return None if run.jackknife else same_model


def beside_the_paper(run: Run) -> pd.DataFrame:
    if not (family := _compared_family(run)):
        return pd.DataFrame()
    sizes = {e.view.size: e for e in run.findings.primaries if e.view.family == family.view.family}

    def shift(layer: int, effects: Effects | None = family) -> dict[str, float]:
        return effects.real(layer).columns("measured") if effects and layer in effects.view.layers else {}

    def deep_p(checkpoint: str) -> dict[str, float]:
        found = run.findings.checkpoints(family.view)
        if checkpoint not in found:
            return {}
        return {"measured": p_value(found[checkpoint], found["instruct"].strongest_deep_layer)}

    joint: dict[str, Any] = next(
        iter(run.rows("additivity", family, layers="8+14", edit="live").to_dict("records")), {}
    )
    together = {"measured": joint.get("joint"), "low": joint.get("joint_low"), "high": joint.get("joint_high")}
    rows: list[tuple[str, str, float, dict[str, Any]]] = [
        ("H1", "Effect at layer 8", -0.234, shift(8) | {"paper_low": -0.245, "paper_high": -0.224}),
        ("H2", "Effect at layer 12", 0.20, shift(12)),
        ("H2", "Effect at layer 14, n = 70", 0.23, shift(14, sizes.get(70))),
        ("H2", "Effect at layer 14, n = 980", 0.252, shift(14, sizes.get(980))),
        ("H3", "Sign test p, deep layer, instruct", 3e-21, deep_p("instruct")),
        ("H3", "Sign test p, deep layer, base", 0.65, deep_p("base")),
        ("Additivity", "Joint edit at layers 8+14", -0.066, together),
        ("Additivity", "Sum of layers 8 and 14", 0.018, {"measured": joint.get("sum")}),
    ]
    label = {column: run.summary["families"][family.view.family][column] for column in VIEW_COLUMNS}
    blank = dict.fromkeys(("paper_low", "paper_high", "measured", "low", "high"), nan)
    return pd.DataFrame(
        label | {"claim": claim, "quantity": quantity, "paper": paper} | blank | measured
        for claim, quantity, paper, measured in rows
    )
