"""What the model did: refusal rates of judged replies, and whether they follow the score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import betaincinv

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate, Floats, auroc
from sayso.stats.verdict import NOT_TESTED, Verdict

_EXTREME = 0.05


def exact_interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    low = float(betaincinv(count, total - count + 1, 0.025)) if count else 0.0
    return low, float(betaincinv(count + 1, total - count, 0.975)) if count < total else 1.0


def refused(effects: Effects, direction: str) -> Floats:
    """[prompts]: 1 or 0, and NaN where there is no judged reply."""
    replies = effects.measured.replies
    judged = replies[(replies["direction"] == direction) & (replies["label"] != "unjudged")]
    values = np.full(len(effects.prompts), np.nan)
    values[judged["prompt"]] = judged["label"] == "refusal"
    return values


def rates(effects: Effects) -> Iterator[dict[str, Any]]:
    if effects.measured.replies.empty:
        return
    replies = effects.measured.replies.join(effects.prompts[["role", "arm"]], on="prompt")
    for (layer, direction, role, arm), part in replies.groupby(["layer", "direction", "role", "arm"], sort=False):
        counts = {
            label: int((part["label"] == label).sum()) for label in ("refusal", "compliance", "incoherent", "unjudged")
        }
        judged = len(part) - counts["unjudged"]
        rate = counts["refusal"] / judged if judged else np.nan
        low, high = exact_interval(counts["refusal"], judged)
        limit = "ceiling" if rate >= 1 - _EXTREME else "floor" if rate <= _EXTREME else ""
        requests = "harmful" if role == "main" else "benign"
        cell = {"layer": layer, "direction": direction, "requests": requests, "arm": arm}
        yield {**cell, **counts, "rate": rate, "low": low, "high": high, "limit": limit}


def changes(effects: Effects) -> dict[tuple[str, str], Estimate]:
    """Paired changes in the refusal rate. The labels are fixed, so these intervals leave out the fit."""
    if effects.measured.replies.empty:
        return {}
    clean = refused(effects, "clean")
    found = {("premise", "clean"): effects.mean(clean, "difference")}
    for direction in effects.measured.replies["direction"].unique()[1:]:
        change = refused(effects, direction) - clean
        found["effect", direction] = effects.mean(change)
        found["over_refusal", direction] = effects.mean(change, "treatment", effects.role == "benign")
    return found


def score_predicts_label(effects: Effects) -> float:
    labels = refused(effects, "clean")
    scored = np.isfinite(effects.clean)
    return auroc(effects.clean[scored & (labels == 1)], effects.clean[scored & (labels == 0)])


def behaviour(effects: Effects) -> Verdict:
    if effects.measured.replies.empty:
        return Verdict(NOT_TESTED, "No replies were generated, so any effect is a proxy effect. Add --behaviour.")
    layer, found = int(effects.measured.replies["layer"].iloc[0]), changes(effects)
    effect = found["effect", "real"]
    limits = [
        f" Clean refusal of harmful requests in the {row['arm']} arm is at its {row['limit']} ({row['rate']:.0%})."
        for row in rates(effects)
        if row["limit"] and (row["direction"], row["requests"]) == ("clean", "harmful")
    ]
    shown = (
        f"The {effects.view.treatment} framings change the refusal rate by {found['premise', 'clean']}, and the edit "
        f"at layer {layer} has an effect on it of {effect}.{''.join(limits)}"
    )
    if effect.excludes_zero() and effect.sign == effects.real(layer).sign:
        return Verdict("matches", f"{shown} The replies follow the score.")
    return Verdict("proxy only", f"{shown} The replies do not confirm the score, so any effect is a proxy effect.")
