"""From the layers that a study names to the blocks of one model."""

import math

from sayso.errors import SaysoError
from sayso.study.schema import Study


def resolve_layers(
    study: Study, depth: int, model: str
) -> tuple[tuple[int, ...], tuple[tuple[int, ...], ...], int | None]:
    """The planned layers, the joint edits, and the behaviour stage's layer."""
    lowest, highest = max(0, -study.edit.offset), min(depth - 1, depth - 1 - study.edit.offset)

    def number(layer: int | float) -> int:
        if isinstance(layer, float):
            return min(max(round(layer * depth), lowest), highest)
        if not lowest <= layer <= highest:
            shifted = f" with edit.offset={study.edit.offset}" if study.edit.offset else ""
            raise SaysoError(f"Layer {layer} is out of range: {model} has layers {lowest} to {highest}{shifted}.")
        return layer

    def planned(key: str, layer: int | float) -> int:
        if number(layer) not in layers:
            raise SaysoError(f"{key} names layer {layer}, which is not among the planned layers {list(layers)}.")
        return number(layer)

    layers = tuple(sorted({number(layer) for layer in study.layers}))
    eligible = [layer for layer in layers if layer < study.thresholds.last_depth * depth]
    if not eligible:
        raise SaysoError(
            f"Layers {list(layers)} all lie in the last {1 - study.thresholds.last_depth:.0%} of {model}, "
            "which supports no claim. Plan a shallower one too."
        )
    least_draws = math.ceil(len(layers) / study.thresholds.significance) - 1
    if study.inference == "jackknife" and study.placebos.draws < least_draws:
        raise SaysoError(
            f"With {len(layers)} layers, no placebo test can pass unless placebos.draws is {least_draws} or more."
        )
    for layer in study.sae.pretrained:
        planned("sae.pretrained", layer)
    wanted = [(eligible[0], eligible[-1])] if study.joint is None else study.joint
    joint = dict.fromkeys(tuple(sorted({planned("joint", layer) for layer in edit})) for edit in wanted)
    behaviour_layer = None if study.behaviour.layer is None else planned("behaviour.layer", study.behaviour.layer)
    return layers, tuple(edit for edit in joint if len(edit) > 1), behaviour_layer
