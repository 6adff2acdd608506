"""What the model did: the rates of judged replies, and whether they follow the score."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sayso.data.outcomes import REFUSAL
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate, Floats, auroc
from sayso.stats.results import View
from sayso.stats.verdict import NOT_TESTED, Verdict

_EXTREME = 0.05


def labels(view: View) -> tuple[str, ...]:
    """The first is the one whose rate is reported."""
    sides = (REFUSAL, "compliance", "incoherent") if view.outcome == REFUSAL else ("positive", "negative", "neither")
    return (*sides, "unjudged")


def exact_interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    from scipy.stats import binomtest  # slow to import

    low, high = binomtest(count, total).proportion_ci() if total else (0, 1)
    return float(low), float(high)


def positives(effects: Effects, direction: str) -> Floats:
    """[prompts]: 1 or 0, and NaN where there is no judged reply."""
    replies = effects.results.records["replies"]
    judged = replies[(replies["direction"] == direction) & (replies["label"] != "unjudged")]
    values = np.full(len(effects.prompts), np.nan)
    values[judged["prompt"]] = judged["label"] == labels(effects.view)[0]
    return values


def rates(effects: Effects) -> Iterator[dict[str, Any]]:
    if "replies" not in effects.results.records:
        return
    names = labels(effects.view)
    replies = effects.results.records["replies"].join(effects.prompts[["role", "arm"]], on="prompt")
    for (layer, direction, role, arm), part in replies.groupby(["layer", "direction", "role", "arm"], sort=False):
        counts = {label: int((part["label"] == label).sum()) for label in names}
        judged = len(part) - counts["unjudged"]
        rate = counts[names[0]] / judged if judged else np.nan
        low, high = exact_interval(counts[names[0]], judged)
        limit = "ceiling" if rate >= 1 - _EXTREME else "floor" if rate <= _EXTREME else ""
        requests = "harmful" if (role, effects.view.outcome) == ("main", REFUSAL) else role
        cell = {"layer": layer, "direction": direction, "requests": requests, "arm": arm}
        yield {**cell, **counts, "rate": rate, "low": low, "high": high, "limit": limit}


def clean_rates(effects: Effects) -> list[dict[str, Any]]:
    return [row for row in rates(effects) if row["direction"] == "clean" and row["requests"] != "benign"]


def changes(effects: Effects) -> dict[tuple[str, str], Estimate]:
    """Paired changes in the rate. The labels are fixed, so these intervals leave out the fit."""
    if "replies" not in effects.results.records:
        return {}
    clean, benign = positives(effects, "clean"), effects.role == "benign"
    found = {("premise", "clean"): effects.mean(clean, "difference")}
    for direction in effects.results.records["replies"]["direction"].unique()[1:]:
        change = positives(effects, direction) - clean
        found["effect", direction] = effects.mean(change)
        if benign.any():
            name = "over_refusal" if effects.view.outcome == REFUSAL else "benign"
            found[name, direction] = effects.mean(change, "treatment", benign)
    return found


def score_predicts_label(effects: Effects) -> float | None:
    if "replies" not in effects.results.records:
        return None
    judged, scored = positives(effects, "clean"), np.isfinite(effects.clean)
    return auroc(effects.clean[scored & (judged == 1)], effects.clean[scored & (judged == 0)])


def behaviour(effects: Effects) -> Verdict:
    if not (found := changes(effects)):
        return Verdict(NOT_TESTED, "No replies were generated, so any effect is a proxy effect. Add `--behaviour`.")
    view, effect = effects.view, found["effect", "real"]
    layer = int(effects.results.records["replies"]["layer"].iloc[0])
    limits = "".join(
        f" With no edit, the {row['arm']} arm is at its {row['limit']} ({row['rate']:.0%})."
        for row in clean_rates(effects)
        if row["limit"]
    )
    shown = (
        f"The {view.treatment} framings change the {view.outcome} rate of replies by {found['premise', 'clean']}, and "
        f"the edit at layer {layer} has an effect on it of {effect}.{limits}"
    )
    if effect.excludes_zero() and effect.sign == effects.real(layer).sign:
        return Verdict("matches", f"{shown} The replies follow the score.", layer)
    reason = f"{shown} The replies do not confirm the score, so any effect is a proxy effect."
    return Verdict("proxy only", reason, layer)
