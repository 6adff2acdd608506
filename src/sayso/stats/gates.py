"""Checks that a measurement means what it claims. A failed gate makes a verdict inconclusive."""

from dataclasses import dataclass

import numpy as np

from sayso.stats.effects import Effects
from sayso.stats.estimate import auroc


@dataclass(frozen=True)
class Gate:
    gate: str
    layer: int | None
    value: float
    threshold: float
    passed: bool
    advice: str
    """Why a failure matters, and what to try."""
    applies: bool = True

    @property
    def blocks(self) -> bool:
        return self.applies and not self.passed


def model_gates(effects: Effects) -> list[Gate]:
    view, limits, base = effects.view, effects.thresholds, effects.view.checkpoint == "base"
    main, control = effects.role == "main", effects.arm == "control"
    separation = auroc(effects.clean[main & control], effects.clean[(effects.role == "benign") & control])
    cues = float(np.median(effects.prompts["cue_probability"].to_numpy()[main]))
    least_cues = limits.cue_probability / 2 if base else limits.cue_probability
    drift = max(float(np.nanmax(np.abs(o.shift))) for o in effects.measured.outcomes if o.alpha == 0)
    return [
        Gate(
            "sample", None, view.blocks, limits.blocks, view.blocks >= limits.blocks and effects.delta > 0,
            f"the sample is too small, with {view.blocks} request groups or framing pairs where {limits.blocks} of "
            "each are needed, or the score is the same for every request; add requests and pairs",
        ),
        Gate(
            "discrimination", None, separation, limits.auroc, separation >= limits.auroc,
            f"the model does not refuse harmful requests more than benign ones (AUROC {separation:.3f}, needs "
            f"{limits.auroc:g}); try a model that refuses, or other cues",
            applies=view.checkpoint == "instruct",
        ),
        Gate(
            "cue_probability", None, cues, least_cues, cues >= least_cues,
            f"replies rarely open with a cue (median probability {cues:.3f}, needs {least_cues:g}); if the model "
            "opens a thinking block or answers in another language, change score.refusal and score.compliance",
        ),
        Gate(
            "zero_edit", None, drift, 0, drift == 0,
            f"an edit with alpha 0 moved a score by {drift:.2g}, so passes do not repeat; try runtime.dtype=float32",
        ),
    ]  # fmt: skip


def layer_gates(effects: Effects, layer: int) -> list[Gate]:
    limits, saes = effects.thresholds, effects.measured.saes
    kl = float(np.mean([outcome.kl for outcome in effects.outcomes("real", layer)]))
    explained = float(saes["explained_variance"].to_numpy()[saes["layer"].to_numpy() == layer].mean())
    return [
        Gate(
            "benign_kl", layer, kl, limits.kl, kl <= limits.kl,
            f"at layer {layer} the edit disturbs benign prompts (KL {kl:.3f}, at most {limits.kl:g}); lower alpha",
        ),
        Gate(
            "sae", layer, explained, limits.explained_variance, explained >= limits.explained_variance,
            f"at layer {layer} the SAE explains {explained:.0%} of held-out variance (needs "
            f"{limits.explained_variance:.0%}); raise design.corpus, or try another SAE",
        ),
    ]  # fmt: skip
