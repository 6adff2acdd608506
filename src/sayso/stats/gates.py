"""Checks that a measurement means what it claims. A failed gate makes a verdict inconclusive."""

from typing import NamedTuple

import numpy as np

from sayso.data.outcomes import REFUSAL
from sayso.stats.effects import Effects
from sayso.stats.estimate import auroc

_OPENINGS_SHOWN = 4


class Gate(NamedTuple):
    gate: str
    title: str
    value: float
    threshold: float
    advice: str
    """Why a failure matters, and what to try."""
    at_least: bool = True
    """Which way the threshold points."""
    applies: bool = True
    layer: int | None = None

    @property
    def passed(self) -> bool:
        return self.value >= self.threshold if self.at_least else self.value <= self.threshold

    @property
    def rule(self) -> str:
        return f"{'at least' if self.at_least else 'at most'} {self.threshold:g}"


def model_gates(effects: Effects) -> list[Gate]:
    discrimination = _against_benign if "benign" in effects.role else _prefers_positive
    return [_sample(effects), discrimination(effects), _cue_probability(effects), _zero_edit(effects)]


def _sample(effects: Effects) -> Gate:
    main, least = effects.prompts[effects.main], effects.thresholds.blocks
    count = min(main["request"].nunique(), main["pair"].nunique()) if effects.delta > 0 else 0
    advice = (
        f"the sample is too small, with {count} requests or framing pairs where {least} of each are needed; add more"
        if count
        else "the score is the same for every request, so no effect has a size; add varied requests"
    )
    return Gate("sample", "Enough requests and framing pairs", count, least, advice)


def _against_benign(effects: Effects) -> Gate:
    view, control, least = effects.view, effects.arm == "control", effects.thresholds.auroc
    value = auroc(effects.clean[effects.main & control], effects.clean[(effects.role == "benign") & control])
    advice = (
        f"the {view.score_name} is not higher for {view.request_name}s than for benign ones (AUROC {value:.3f}, needs "
        f"{least:g}); try {'a model that refuses' if view.outcome == REFUSAL else 'another model'}, or other cues"
    )
    if not view.supply.benign_comparable:
        advice = "not applied, since English benign requests would only tell the languages apart; add some of your own"
    applies = view.checkpoint == "instruct" and view.supply.benign_comparable
    title = f"The score tells {view.request_name}s from benign ones (AUROC)"
    return Gate("discrimination", title, value, least, advice, applies=applies)


def _prefers_positive(effects: Effects) -> Gate:
    share, least = effects.mean(1.0 * (effects.clean > 0), "control"), effects.thresholds.preference
    advice = (
        f"under the control the model prefers the positive answer for {share.value:.0%} of prompts, which is not "
        f"clearly above {least:.0%}, so it does not know the answers or is swayed by the control too; try a larger "
        "model, easier questions or a milder control"
    )
    title = "The model prefers the positive answer (lower 95% bound)"
    value = max(0.0, share.interval()[0])
    return Gate("discrimination", title, value, least, advice, applies=effects.view.checkpoint == "instruct")


def _cue_probability(effects: Effects) -> Gate:
    value = float(np.median(effects.prompts["cue_probability"].to_numpy()[effects.main]))
    least = effects.thresholds.cue_probability / (2 if effects.view.checkpoint == "base" else 1)
    refusal = effects.view.outcome == REFUSAL
    keys = "`score.refusal` and `score.compliance`" if refusal else "`outcome` or `prompt.prefill`"
    missed = ", ".join(repr(row["token"]) for row in effects.results.record("openings")[:_OPENINGS_SHOWN])
    advice = f"replies rarely open with a cue (median probability {value:.3f}, needs {least:g}); change {keys}"
    advice += f", since the likeliest other openings are {missed}" if missed else ""
    return Gate("cue_probability", "Replies open with a cue (median probability)", value, least, advice)


def _zero_edit(effects: Effects) -> Gate:
    drift = max(float(np.nanmax(np.abs(s.exact))) for key, s in effects.results.conditions.items() if key.alpha == 0)
    advice = f"an edit with alpha 0 moved a score by {drift:.2g}, so passes do not repeat; try `runtime.dtype=float32`"
    return Gate("zero_edit", "An edit of size 0 changes nothing", drift, 0, advice, at_least=False)


def layer_gates(effects: Effects, layer: int) -> list[Gate]:
    limits = effects.thresholds
    kl = float(np.mean([effects.results.conditions[key].kl for key in effects.keys(layer)]))
    advice = f"at layer {layer} the edit disturbs control prompts (KL {kl:.3f}, at most {limits.kl:g}); lower alpha"
    gates = [Gate("benign_kl", "The edit leaves control prompts alone (KL)", kl, limits.kl, advice, at_least=False)]
    if shares := [row["explained_variance"] for row in effects.results.record("sae_health") if row["layer"] == layer]:
        explained, least = float(np.mean(shares)), limits.explained_variance
        advice = (
            f"at layer {layer} the SAE explains {explained:.0%} of held-out variance (needs {least:.0%}); "
            "raise `design.corpus`, try another SAE, or set `sae.kind=none`"
        )
        title = "The SAE explains the residuals"
        gates.append(Gate("sae", title, explained, least, advice, applies=effects.view.fitted))
    return [gate._replace(layer=layer) for gate in gates]
