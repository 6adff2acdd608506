"""The decision rules under the jackknife, for the claims that concern one checkpoint."""

from itertools import pairwise

from sayso.stats.advice import what_would_settle
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.evidence import Evidence
from sayso.stats.results import Operation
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
)


def effect_in_words(effects: Effects, layer: int) -> str:
    """The effect, and its share of the premise if both are clear."""
    effect, premise, view = effects.real(layer), effects.premise, effects.view
    words = f"At layer {layer}, removing the direction has an effect of {effect}"
    if not (premise.excludes_zero() and effects.rules.effect == "difference"):
        return words
    share = f"{abs(effect.value / premise.value):.0%} of the {'rise' if premise.value > 0 else 'drop'}"
    verb = "is" if not effect.excludes_zero() else "undoes" if effect.sign != premise.sign else "adds"
    return f"{words}, which {verb} {share} in {view.score_name} under {view.treatment}"


def beats_placebos(evidence: Evidence) -> Verdict:
    """H1."""
    eligible, delta, layer = evidence.view.eligible, evidence.delta, evidence.headline
    known = effect_in_words(evidence, layer)
    if evidence.passes(layer):
        return Verdict(SUPPORTED, f"{known}, beyond every placebo family (p = {evidence.p[layer]:.3f}).", layer)
    if failed := evidence.failed(*eligible):
        rerun = " The placebo test also needs a rerun." * evidence.needs_rerun
        return Verdict(INCONCLUSIVE, f"{known}. {gated(failed).reason}{rerun}", layer)
    if not (open_layers := [layer for layer in eligible if not evidence.is_null(layer)]):
        if not all(evidence.real(one).within(delta) for one in eligible):
            reason = f"At every planned layer it is within ±{delta:.3f} of zero, or smaller than placebos often are."
        else:
            reason = "That is clearly not 0, but at" if evidence.real(layer).excludes_zero() else "At"
            reason += f" every planned layer it is below {delta:.3f}, the smallest effect that counts."
            if abs(premise := evidence.premise.value) < delta:
                reason += f" So is the framings' whole effect, {premise:+.3f}."
        return Verdict(REFUTED, f"{known}. {reason}", layer)
    layer = evidence.strongest(open_layers)
    return Verdict(INCONCLUSIVE, why_open(evidence, layer), layer)


def why_open(evidence: Evidence, layer: int) -> str:
    """Why a layer neither passes H1 nor is null, and what would settle it."""
    found, known, delta = evidence.layers[layer], effect_in_words(evidence, layer), evidence.delta
    if evidence.needs_rerun:
        return f"{known}. This run's placebos were energy-matched, so the placebo test needs a rerun."
    if not evidence.counts(found.effect):
        return f"{known}. {_short_of(evidence, found.effect, delta)}"
    if not found.trusted:
        return (
            f"{known}. But first-order placebos failed their exact check there (r = {found.agreement:.2f}). "
            "Exact draws would settle it: set `placebos.fallback_draws=199`."
        )
    rival = max((test for test in found.tests if test.in_verdict), key=lambda test: test.p)
    return (
        f"{known}. But {rival.family.replace('_', '-')} placebos match it too often (p = {evidence.p[layer]:.3f} "
        "over the planned layers). Planning only this layer, on new requests and more framing pairs, could settle it."
    )


def _short_of(evidence: Evidence, effect: Estimate, delta: float) -> str:
    if effect.excludes_zero():
        size = f"That is clearly not 0, but near {delta:.3f}, the smallest effect that counts."
    else:
        size = f"That is neither clearly beyond nor within ±{delta:.3f}."
    return f"{size} {what_would_settle(evidence, effect, delta)}"


def reverses_with_depth(evidence: Evidence) -> Verdict:
    """H2. Layers that are too late to support it cannot refute it either."""
    delta, eligible = evidence.delta, evidence.view.eligible
    if pair := evidence.reversal():
        first, second = (f"{evidence.real(layer)} at layer {layer}" for layer in pair)
        reason = f"The effect is {first} and {second}, and both stand apart from the placebos."
        return Verdict(SUPPORTED, reason, pair[1])
    if failed := evidence.failed(*eligible):
        return gated(failed)
    scan = {layer: found for layer, found in evidence.scan.items() if layer < evidence.view.late_from}
    for sign, side in ((1, f"above {-delta:+.3f}"), (-1, f"below {delta:+.3f}")):
        # The band is first-order, so a corrected effect on its other side overrules it.
        bounds = [(found * sign).interval()[0] for found in scan.values()]
        if scan and min(*bounds, *(sign * evidence.real(layer).value for layer in eligible)) > -delta:
            return Verdict(REFUTED, f"At all {len(scan)} layers that can count, the first-order band lies {side}.")
    if len(eligible) < 2:
        return ONE_LAYER
    start = "No two planned layers pass H1 with opposite signs"
    if not scan:
        return Verdict(INCONCLUSIVE, f"{start}. Refuting a reversal needs all layers: set `scan=first_order`.")
    sign = evidence.real(evidence.headline).sign
    layer = min(scan, key=lambda layer: (scan[layer] * sign).interval()[0])
    doubt = scan[layer]
    if doubt.sign != sign and evidence.counts(doubt):
        settle = why_open(evidence, layer) if layer in eligible else "Plan that layer, on new requests, to test it."
    else:
        settle = what_would_settle(evidence, doubt, delta)
    reason = f"{start}, but the first-order scan allows a reversal at layer {layer}: {doubt}. {settle}"
    return Verdict(INCONCLUSIVE, reason, layer)


def dose_in_words(effects: Effects, layer: int) -> str:
    points = (f"{alpha:g} gives {effects.real(layer, alpha).value:+.3f}" for alpha in effects.view.doses)
    return f"At layer {layer}, alpha {', '.join(points)}"


def grows_with_dose(evidence: Evidence) -> Verdict:
    layer, delta, alphas = evidence.headline, evidence.delta, evidence.view.doses
    if len(alphas) < 2:
        return ONE_ALPHA
    if failed := evidence.failed(layer):
        return gated(failed, layer)
    effect, curve = evidence.real(layer), [evidence.real(layer, alpha) for alpha in alphas]
    steps = [step * effect.sign for step in (curve[0], *(later - earlier for earlier, later in pairwise(curve)))]
    shown = dose_in_words(evidence, layer)
    if all(point.within(delta) for point in curve):
        return Verdict(REFUTED, f"{shown}: the curve is flat, within ±{delta:.3f}.", layer)
    if not evidence.counts(effect):
        return Verdict(INCONCLUSIVE, f"{shown}. {_short_of(evidence, effect, delta)}", layer)
    if all(step.value > 0 for step in steps):
        return Verdict(SUPPORTED, f"{shown}: every step goes the same way.", layer)
    if any(step.interval()[1] < -delta / 4 for step in steps):
        return Verdict(REFUTED, f"{shown}: a step goes the other way.", layer)
    settle = what_would_settle(evidence, min(steps, key=lambda step: step.value), delta / 4)
    return Verdict(INCONCLUSIVE, f"{shown}: a step may go the other way. {settle}", layer)


def is_non_additive(evidence: Evidence) -> Verdict:
    joints, delta = evidence.joints, evidence.delta
    if not joints:
        return NO_JOINT
    if failed := evidence.failed(*{layer for layers in joints for layer in layers}):
        return gated(failed)
    gaps = {layers: evidence.interaction(layers, Operation.PROJECT_FROZEN) for layers in joints}

    def said(verdict: str, layers: tuple[int, ...], rest: str) -> Verdict:
        shown = f"The frozen joint edit at layers {joined(layers)} differs from the sum of its parts by {gaps[layers]}"
        return Verdict(verdict, shown + rest, joint=joined(layers))

    for layers, gap in gaps.items():
        counted = set(layers) <= set(evidence.view.eligible)
        if counted and gap.excludes_zero(1 - 0.05 / len(gaps)) and abs(gap.value) > delta:
            return said(SUPPORTED, layers, f".{_live_in_words(evidence, layers)}")
    # Joining a layer that does nothing is additive in any network.
    telling = [layers for layers in joints if all(evidence.counts(evidence.real(layer)) for layer in layers)]
    if not telling:
        idle = next(layer for layer in joints[0] if not evidence.counts(evidence.real(layer)))
        return said(NOT_TESTED, joints[0], f", but layer {idle} has no effect that counts by itself.")
    widest = max(telling, key=lambda layers: abs(gaps[layers].value) + gaps[layers].half_width(0.9))
    live = _live_in_words(evidence, widest)
    if gaps[widest].within(delta):
        return said(REFUTED, widest, f", within ±{delta:.3f}: the edits add up.{live}")
    return said(INCONCLUSIVE, widest, f". {what_would_settle(evidence, gaps[widest], delta)}{live}")


def _live_in_words(evidence: Evidence, layers: tuple[int, ...]) -> str:
    """In a live edit each layer sees the edits before it, so a signal that they share is removed only once."""
    live, gap = evidence.effect(evidence.keys(*layers)), evidence.interaction(layers, Operation.PROJECT)
    smallest = min((evidence.real(layer) for layer in layers), key=lambda effect: abs(effect.value))
    if gap.excludes_zero() and -smallest.sign * gap.value > abs(smallest.value) / 2:
        meaning = "well short of their sum, so they carry the same signal"
    elif gap.within(abs(smallest.value) / 2):
        meaning = "about their sum, so they carry separate signals"
    else:
        meaning = "which leaves open whether they carry the same signal"
    return f" Removed in turn, they give {live}, {meaning}."


def specificity(evidence: Evidence) -> Verdict:
    """Whether the direction carries the treatment, or any kind of pressure."""
    layer, word = evidence.headline, evidence.view.treatment
    if "pressure" not in evidence.role:
        return Verdict(NOT_TESTED, "The framings have no `pressure` pairs.")
    if not evidence.passes(layer):
        return Verdict(NOT_TESTED, "No layer passes H1, so there is no effect to compare with other pressure.")
    effect, pressure = evidence.real(layer), evidence.effect(evidence.keys(layer), role="pressure")
    shown = f"At layer {layer} the same edit has an effect of {pressure} under other kinds of pressure"
    half = pressure.value / effect.value >= 0.5
    if half and pressure.excludes_zero():
        return Verdict("not specific", f"{shown}, so the effect is not specific to {word}.", layer)
    if not half and (effect - pressure).excludes_zero():
        return Verdict("specific", f"{shown}, less than half of that under {word}.", layer)
    return Verdict(INCONCLUSIVE, f"{shown}, too uncertain to compare. More pressure pairs would settle it.", layer)


def readout(evidence: Evidence) -> Verdict:
    """Whether the model reads the direction more strongly than others of the same size. It never blocks H1."""
    layer = evidence.headline
    tests = [test for test in evidence.tests("readout_draws", layer) if test.in_verdict]
    if not tests:
        return Verdict(NOT_TESTED, "There are no energy-matched draws. To test this, set `placebos.matched=true`.")
    if not evidence.could_pass(layer):
        return Verdict(NOT_TESTED, "No layer has an effect that counts, so there is no readout to compare.")
    rival = max(tests, key=lambda test: test.p)
    shown = f"At layer {layer}, a step of the same size along"
    if rival.p <= evidence.thresholds.significance:
        reason = f"{shown} a placebo rarely does as much (p = {rival.p:.3f}): the model reads this direction specially."
        return Verdict("dedicated", reason, layer)
    reason = (
        f"{shown} a {rival.family.replace('_', '-')} placebo does as much {rival.p:.0%} of the time: the model reads "
        "this direction no more strongly than others in the data."
    )
    return Verdict("shared", reason, layer)
