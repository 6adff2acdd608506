"""From the layers that a study names to the blocks of one model."""

from typing import Any

from sayso.errors import SaysoError
from sayso.schema import Study
from sayso.stats.inference import INFERENCES


def resolve_layers(study: Study, depth: int, model: str) -> dict[str, Any]:
    """A view's `layers`, `joint` and `behaviour_layer`."""
    inference = INFERENCES[study.inference]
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
    least_draws = inference.least_draws(len(layers), study.thresholds)
    if study.placebos.draws < least_draws:
        raise SaysoError(
            f"With {len(layers)} layers, no placebo test can pass unless placebos.draws is {least_draws} or more."
        )
    for layer in study.sae.pretrained:
        planned("sae.pretrained", layer)
    joint: Any = inference.default_joint(eligible) if study.joint is None else study.joint
    if joint is not None:
        distinct = dict.fromkeys(tuple(sorted({planned("joint", layer) for layer in edit})) for edit in joint)
        joint = [edit for edit in distinct if len(edit) > 1]
    behaviour_layer = None if study.behaviour.layer is None else planned("behaviour.layer", study.behaviour.layer)
    return {"layers": layers, "joint": joint, "behaviour_layer": behaviour_layer}
