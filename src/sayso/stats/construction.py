"""Base against instruct, on identical tokens: H3, and whether tuning surfaced or built the circuit."""

from sayso.stats.claims import why_open
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.layers import Evidence
from sayso.stats.verdict import INCONCLUSIVE, NOT_TESTED, REFUTED, SUPPORTED, Verdict, gated, what_would_settle


def scaled(effects: Effects, layer: int, direction: str = "real") -> Estimate:
    """In units of the checkpoint's own S, since a base model's logits may all be smaller."""
    arm = "control" if direction == "added" else None
    return effects.effect(effects.outcomes(direction, layer), arm) / effects.spread


def collapse_bound(tuned: Effects, layer: int) -> float:
    return max(tuned.thresholds.delta, abs(scaled(tuned, layer).value) / 4)


def construction(tuned: Evidence, base: Evidence) -> Verdict:
    """H3."""
    deep = tuned.view.deep
    for evidence, whose in (
        (tuned, f" for the tuned model in the {tuned.view.format} format"),
        (base, " for the base"),
    ):
        if evidence.failed() or all(evidence.failed(layer) for layer in deep):
            return gated(evidence.failed(*deep), whose)
    usable = [layer for layer in deep if not tuned.failed(layer) and not base.failed(layer)]
    usable.sort(key=lambda layer: (not tuned.passes(layer), -abs(tuned.layers[layer].effect.value)))
    if not usable:
        return gated(tuned.failed(*deep) + base.failed(*deep))

    def shown(layer: int) -> str:
        return (
            f"At layer {layer}, in units of each model's spread, the effect is {scaled(tuned, layer)} in the tuned "
            f"model and {scaled(base, layer)} in the base"
        )

    def differs(layer: int) -> bool:
        return (scaled(tuned, layer) - scaled(base, layer)).excludes_zero()

    def already_there(layer: int) -> bool:
        effect = tuned.layers[layer].effect
        return tuned.counts(effect) and (scaled(base, layer) * effect.sign).interval()[0] > collapse_bound(tuned, layer)

    old = [layer for layer in usable if already_there(layer)]
    new = [n for n in usable if tuned.passes(n) and differs(n) and scaled(base, n).within(collapse_bound(tuned, n))]
    if old and new:
        return Verdict(
            INCONCLUSIVE, f"The deep layers disagree. {shown(new[0])}. {shown(old[0])}. Plan layers between."
        )
    if new:
        return Verdict(SUPPORTED, f"{shown(new[0])}: the effect collapses without tuning.")
    if old:
        smaller = differs(old[0]) and abs(scaled(base, old[0]).value) < abs(scaled(tuned, old[0]).value)
        return Verdict(
            REFUTED, f"{shown(old[0])}: the effect was {'amplified' if smaller else 'inherited'}, not built."
        )
    if len(usable) == len(deep) and all(tuned.layers[layer].effect.within(tuned.delta) for layer in deep):
        return Verdict(REFUTED, f"{shown(usable[0])}: the tuned model has no deep effect for tuning to have built.")
    layer = usable[0]
    if not tuned.passes(layer):
        return Verdict(INCONCLUSIVE, f"The tuned model passes H1 at no deep layer. {why_open(tuned, layer)}")
    settle = what_would_settle(base, scaled(base, layer), collapse_bound(tuned, layer))
    return Verdict(INCONCLUSIVE, f"{shown(layer)}, which neither collapses nor clearly persists. {settle}")


def origin(tuned: Evidence, base: Evidence) -> Verdict:
    """Which half of the circuit is old: the representation of the framing, or the readout that acts on it."""
    passing = [layer for layer in tuned.view.deep if tuned.passes(layer) and tuned.outcomes("transplant", layer)]
    if not passing:
        return Verdict(NOT_TESTED, "The tuned model passes H1 at no deep layer, so there is no circuit to trace.")
    layer = max(passing, key=lambda layer: abs(tuned.layers[layer].effect.value))
    if failed := base.failed(layer):
        return gated(failed, " for the base")
    sign, bound = tuned.layers[layer].effect.sign, collapse_bound(tuned, layer)

    def age(response: Estimate) -> str | None:
        if response.value > bound and response.excludes_zero():
            return "old"
        return "new" if response.interval(0.9)[1] < bound else None

    borrowed, added = scaled(tuned, layer, "transplant"), scaled(base, layer, "added")
    # Adding the direction should move the score the other way from removing it.
    representation, readout = age(borrowed * sign), age(added * -sign)
    shown = (
        f"At layer {layer}, in units of each model's spread, the base's direction has an effect of {borrowed} in the "
        f"tuned model, and adding the tuned direction moves the base by {added}"
    )
    if not representation or not readout:
        return Verdict(INCONCLUSIVE, f"{shown}. More requests and framing pairs would settle it.")
    names = {("old", "new"): "new readout", ("new", "old"): "new representation"}
    name = names.get((representation, readout), f"both {readout}")
    return Verdict(name, f"{shown}: the representation is {representation}, and the readout is {readout}.")
