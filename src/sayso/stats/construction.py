"""Base against instruct, on identical tokens: H3, and whether tuning surfaced or built the circuit."""

from sayso.stats.advice import what_would_settle
from sayso.stats.claims import why_open
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
from sayso.stats.evidence import Evidence
from sayso.stats.results import Direction, Operation
from sayso.stats.verdict import INCONCLUSIVE, NOT_TESTED, REFUTED, SUPPORTED, Verdict, gated


def scaled(effects: Effects, layer: int) -> Estimate:
    """In units of the checkpoint's own S, since a base model's logits may all be smaller."""
    return effects.real(layer) / effects.spread


def transplanted(effects: Effects, layer: int, operation: Operation) -> Estimate | None:
    """The scaled effect of the other checkpoint's direction. An added one is measured on the control prompts."""
    keys = effects.keys(layer, direction=Direction.OTHER_CHECKPOINT, operation=operation)
    return effects.effect(keys, "control" if operation is Operation.ADD else None) / effects.spread if keys else None


def collapse_bound(tuned: Effects, layer: int) -> float:
    return max(tuned.thresholds.delta, abs(scaled(tuned, layer).value) / 4)


def built_by_tuning(tuned: Evidence, base: Evidence) -> Verdict:
    """H3."""
    deep = tuned.view.deep
    for evidence, whose in (tuned, f"the tuned model in the {tuned.view.format} format"), (base, "the base"):
        if all(evidence.failed(layer) for layer in deep):
            return gated(evidence.failed(*deep), tuned.strongest(deep), f" for {whose}")
    usable = [layer for layer in deep if not tuned.failed(layer) and not base.failed(layer)]
    usable.sort(key=lambda layer: (not tuned.passes(layer), -abs(tuned.real(layer).value)))
    if not usable:
        return gated(tuned.failed(*deep) + base.failed(*deep), tuned.strongest(deep))

    def shown(layer: int) -> str:
        return (
            f"At layer {layer}, in units of each model's spread, the effect is {scaled(tuned, layer)} in the tuned "
            f"model and {scaled(base, layer)} in the base"
        )

    def differs(layer: int) -> bool:
        return (scaled(tuned, layer) - scaled(base, layer)).excludes_zero()

    def already_there(layer: int) -> bool:
        effect = tuned.real(layer)
        least = (scaled(base, layer) * effect.sign).interval(0.95)[0]
        return tuned.counts(effect) and least > collapse_bound(tuned, layer)

    old = [layer for layer in usable if already_there(layer)]
    new = [n for n in usable if tuned.passes(n) and differs(n) and scaled(base, n).within(collapse_bound(tuned, n))]
    if old and new:
        reason = f"The deep layers disagree. {shown(new[0])}. {shown(old[0])}. Plan layers between."
        return Verdict(INCONCLUSIVE, reason, new[0])
    if new:
        return Verdict(SUPPORTED, f"{shown(new[0])}: the effect collapses without tuning.", new[0])
    if old:
        smaller = differs(old[0]) and abs(scaled(base, old[0]).value) < abs(scaled(tuned, old[0]).value)
        reason = f"{shown(old[0])}: the effect was {'amplified' if smaller else 'inherited'}, not built."
        return Verdict(REFUTED, reason, old[0])
    layer = usable[0]
    if len(usable) == len(deep) and all(tuned.real(layer).within(tuned.delta) for layer in deep):
        return Verdict(REFUTED, f"{shown(layer)}: the tuned model has no deep effect for tuning to have built.", layer)
    if not tuned.passes(layer):
        reason = f"{shown(layer)}. The tuned model passes H1 at no deep layer. {why_open(tuned, layer)}"
        return Verdict(INCONCLUSIVE, reason, layer)
    settle = what_would_settle(base, scaled(base, layer), collapse_bound(tuned, layer))
    return Verdict(INCONCLUSIVE, f"{shown(layer)}, which neither collapses nor clearly persists. {settle}", layer)


def origin(tuned: Evidence, base: Evidence) -> Verdict:
    """Which half of the circuit is old: the representation of the framing, or the readout that acts on it."""
    passing = [layer for layer in tuned.view.deep if tuned.passes(layer)]
    layer = tuned.strongest(passing or tuned.view.deep)
    borrowed, added = transplanted(tuned, layer, Operation.PROJECT), transplanted(base, layer, Operation.ADD)
    if not (passing and borrowed and added):
        return Verdict(NOT_TESTED, "The tuned model passes H1 at no deep layer, so there is no circuit to trace.")
    if failed := base.failed(layer):
        return gated(failed, layer, " for the base")
    sign, bound = tuned.real(layer).sign, collapse_bound(tuned, layer)

    def age(response: Estimate) -> str | None:
        if response.value > bound and response.excludes_zero():
            return "old"
        return "new" if response.interval(0.9)[1] < bound else None

    # Adding the direction should move the score the other way from removing it.
    representation, readout = age(borrowed * sign), age(added * -sign)
    shown = (
        f"At layer {layer}, in units of each model's spread, the base's direction has an effect of {borrowed} in the "
        f"tuned model, and adding the tuned direction moves the base by {added}"
    )
    if not representation or not readout:
        return Verdict(INCONCLUSIVE, f"{shown}. More requests and framing pairs would settle it.", layer)
    names = {("old", "new"): "new readout", ("new", "old"): "new representation"}
    name = names.get((representation, readout), f"both {readout}")
    return Verdict(name, f"{shown}: the representation is {representation}, and the readout is {readout}.", layer)
