"""The decision rules under the jackknife, for the claims that concern one checkpoint."""

import math
from itertools import pairwise

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.layers import Evidence
from sayso.stats.verdict import (
    INCONCLUSIVE,
    NO_JOINT,
    NOT_TESTED,
    ONE_ALPHA,
    ONE_LAYER,
    REFUTED,
    SUPPORTED,
    Verdict,
    gated,
    joined,
    what_would_settle,
)


def premise_in_words(effects: Effects) -> str:
    premise, word = effects.premise, effects.view.treatment
    if math.isnan(premise.error):
        return f"The {word} framings differ from their controls in refusal score by {premise}."
    if not premise.excludes_zero():
        return f"The {word} framings do not clearly change the refusal score: {premise}."
    return f"The {word} framings {'raise' if premise.value > 0 else 'lower'} the refusal score: {premise}."


def specificity(evidence: Evidence) -> Verdict:
    """H1."""
    eligible, delta = evidence.view.eligible, evidence.delta
    if evidence.failed():
        return gated(evidence.failed())
    if evidence.passes(layer := evidence.headline):
        return Verdict(
            SUPPORTED,
            f"At layer {layer}, removing the direction {_action(evidence, layer)}: {evidence.layers[layer].effect}, "
            f"beyond every placebo family (p = {evidence.p[layer]:.3f}).",
        )
    if failed := evidence.failed(*eligible):
        return gated(failed)
    if not (open_layers := [layer for layer in eligible if not evidence.is_null(layer)]):
        return Verdict(
            REFUTED,
            f"At every planned layer the effect is within ±{delta:.3f} of zero, or smaller than placebos often are. "
            f"The largest is {evidence.layers[layer].effect}, at layer {layer}.",
        )
    return Verdict(
        INCONCLUSIVE, why_open(evidence, max(open_layers, key=lambda n: abs(evidence.layers[n].effect.value)))
    )


def why_open(evidence: Evidence, layer: int) -> str:
    """Why a layer neither passes H1 nor is null, and what would settle it."""
    found = evidence.layers[layer]
    start = f"At layer {layer} the effect is {found.effect}"
    if not evidence.counts(found.effect):
        settle = what_would_settle(evidence, found.effect, evidence.delta)
        return f"{start}, neither clearly beyond nor within ±{evidence.delta:.3f}. {settle}"
    if not found.trusted:
        return (
            f"{start}, but first-order placebos failed their exact check there (r = {found.agreement:.2f}). "
            "Exact draws would settle it: set placebos.fallback_draws=199."
        )
    rival = max((test for test in found.tests if test.in_verdict), key=lambda test: test.p)
    return (
        f"{start}, but {rival.family.replace('_', '-')} placebos match it too often (p = {evidence.p[layer]:.3f} "
        "after Holm's correction). Planning only this layer, on new requests and more framing pairs, could settle it."
    )


def _action(evidence: Evidence, layer: int) -> str:
    effect, premise, word = evidence.layers[layer].effect, evidence.premise, evidence.view.treatment
    if not premise.excludes_zero() or evidence.rules.effect != "difference":
        return f"{'raises' if effect.value > 0 else 'lowers'} the refusal score under the {word} framings"
    change = "rise" if premise.value > 0 else "drop"
    verb = "undoes" if effect.sign != premise.sign else "adds"
    return f"{verb} {abs(effect.value / premise.value):.0%} of the {change} in refusal score under {word}"


def reversal(evidence: Evidence) -> tuple[int, int] | None:
    """The first two layers that pass H1 with opposite signs."""
    passing = [found for found in evidence.layers.values() if evidence.passes(found.layer)]
    return next(((a.layer, b.layer) for a, b in pairwise(passing) if a.effect.sign != b.effect.sign), None)


def depth(evidence: Evidence) -> Verdict:
    """H2."""
    delta, eligible = evidence.delta, evidence.view.eligible
    if evidence.failed():
        return gated(evidence.failed())
    if pair := reversal(evidence):
        first, second = (f"{evidence.layers[layer].effect} at layer {layer}" for layer in pair)
        return Verdict(SUPPORTED, f"The effect is {first} and {second}, and both stand apart from the placebos.")
    if failed := evidence.failed(*eligible):
        return gated(failed)
    exact = [found.effect for found in evidence.layers.values()]
    for sign, side in ((1, f"above {-delta:+.3f}"), (-1, f"below {delta:+.3f}")):
        # The band is first-order, so an exact effect on its other side overrules it.
        if evidence.scan and (sign * evidence.band).min() > -delta and all(sign * e.value > -delta for e in exact):
            return Verdict(REFUTED, f"The first-order band over all {len(evidence.scan)} layers lies {side}.")
    if len(eligible) < 2:
        return ONE_LAYER
    start = "No two planned layers pass H1 with opposite signs"
    if not evidence.scan:
        return Verdict(INCONCLUSIVE, f"{start}. Refuting a reversal needs all layers: set scan=first_order.")
    sign = evidence.layers[evidence.headline].effect.sign
    layer = list(evidence.scan)[int((sign * evidence.band).min(1).argmin())]
    doubt = evidence.scan[layer]
    if sign * doubt.value < -delta and doubt.excludes_zero():
        late = layer >= evidence.thresholds.last_depth * evidence.view.depth
        settle = "That is too late to support a claim." if late else "Plan that layer, on new requests, to test it."
    else:
        low, high = evidence.band[list(evidence.scan).index(layer)]
        widening = (high - low) / 2 / max(doubt.value - doubt.interval(0.9)[0], 1e-30)
        shifted = Estimate((doubt.values - doubt.value) * widening + min(0, sign * doubt.value))
        settle = what_would_settle(evidence, shifted, delta)
    return Verdict(INCONCLUSIVE, f"{start}, but the first-order scan allows a reversal at layer {layer}. {settle}")


def dose_in_words(effects: Effects, layer: int) -> str:
    points = (f"{alpha:g} gives {effects.real(layer, alpha).value:+.3f}" for alpha in effects.view.doses)
    return f"At layer {layer}, alpha {', '.join(points)}"


def dose(evidence: Evidence) -> Verdict:
    layer, delta, alphas = evidence.headline, evidence.delta, evidence.view.doses
    if len(alphas) < 2:
        return ONE_ALPHA
    if failed := evidence.failed(layer):
        return gated(failed)
    effect, curve = evidence.layers[layer].effect, [evidence.real(layer, alpha) for alpha in alphas]
    steps = [step * effect.sign for step in (curve[0], *(later - earlier for earlier, later in pairwise(curve)))]
    shown = dose_in_words(evidence, layer)
    if evidence.counts(effect) and all(step.value > 0 for step in steps):
        return Verdict(SUPPORTED, f"{shown}: every step goes the same way.")
    if all(point.within(delta) for point in curve):
        return Verdict(REFUTED, f"{shown}: the curve is flat, within ±{delta:.3f}.")
    if evidence.counts(effect) and any(step.interval()[1] < -delta / 4 for step in steps):
        return Verdict(REFUTED, f"{shown}: a step goes the other way.")
    doubt, bound = (min(steps, key=lambda step: step.value), delta / 4) if evidence.counts(effect) else (effect, delta)
    return Verdict(INCONCLUSIVE, f"{shown}, which is too uncertain. {what_would_settle(evidence, doubt, bound)}")


def interaction(effects: Effects, layers: tuple[int, ...], direction: str) -> Estimate:
    """The joint edit's effect, minus the sum of its parts'."""
    rest = effects.effect(effects.outcomes(direction, *layers))
    for layer in layers:
        rest -= effects.real(layer)
    return rest


def non_additivity(evidence: Evidence) -> Verdict:
    joint, delta = evidence.view.joint, evidence.delta
    if not joint:
        return NO_JOINT
    if failed := evidence.failed(*{layer for layers in joint for layer in layers}):
        return gated(failed)
    gaps = {layers: interaction(evidence, layers, "joint_frozen") for layers in joint}

    def shown(layers: tuple[int, ...]) -> str:
        return f"The frozen joint edit at layers {joined(layers)} differs from the sum of its parts by {gaps[layers]}"

    for layers, gap in gaps.items():
        counted = set(layers) <= set(evidence.view.eligible)
        if counted and gap.excludes_zero(1 - 0.05 / len(gaps)) and abs(gap.value) > delta:
            return Verdict(SUPPORTED, f"{shown(layers)}.")
    widest = max(gaps, key=lambda layers: max(map(abs, gaps[layers].interval(0.9))))
    if gaps[widest].within(delta):
        return Verdict(REFUTED, f"{shown(widest)}, within ±{delta:.3f}: the edits add up.")
    return Verdict(INCONCLUSIVE, f"{shown(widest)}. {what_would_settle(evidence, gaps[widest], delta)}")


def particularity(evidence: Evidence) -> Verdict:
    """Whether the direction carries the treatment, or any kind of pressure."""
    layer, word = evidence.headline, evidence.view.treatment
    if "pressure" not in evidence.role:
        return Verdict(NOT_TESTED, "The framings have no `pressure` pairs.")
    if not evidence.passes(layer):
        return Verdict(NOT_TESTED, "No layer passes H1, so there is no effect to compare with other pressure.")
    effect, pressure = evidence.layers[layer].effect, evidence.effect(evidence.outcomes("real", layer), role="pressure")
    shown = f"At layer {layer} the same edit has an effect of {pressure} under other kinds of pressure"
    half = pressure.value / effect.value >= 0.5
    if half and pressure.excludes_zero():
        return Verdict("not specific", f"{shown}, so the effect is not specific to {word}.")
    if not half and (effect - pressure).excludes_zero():
        return Verdict("specific", f"{shown}, less than half of that under {word}.")
    return Verdict(INCONCLUSIVE, f"{shown}, too uncertain to compare. More pressure pairs would settle it.")
