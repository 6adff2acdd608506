"""A forward pass with changes to some activations, in each peer that is installed."""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from sayso.engine.loading import no_loading_bar
from sayso.engine.points import Point

Change = Callable[[Tensor], Tensor]
Forward = Callable[[dict[str, Any], dict[Point, Change]], Tensor]
"""From the model's inputs, and changes at some points in their order of computation, to logits."""

HOOKS, LENS = "batched hooks", "TransformerLens, batched"


@cache
def installed(model: Any) -> dict[str, Forward]:
    """Only hooks take a model with random weights."""
    found = {HOOKS: _hooks(model)}
    if model.name_or_path and find_spec("nnsight"):
        found["nnsight"] = _nnsight(model)
    if model.name_or_path and find_spec("transformer_lens"):
        found[LENS] = _transformer_lens(model)
    for forward in found.values():  # so that no side is timed on its first call
        forward({"input_ids": torch.ones(1, 2, dtype=torch.long, device=model.device)}, {})
    return found


@cache
def bridge(model: Any) -> Any:
    from transformer_lens import TransformerBridge

    with no_loading_bar():
        return TransformerBridge.boot_transformers(model.name_or_path, dtype=model.dtype, device=model.device).eval()


def hook_name(point: Point) -> str:
    names = {"residual": "hook_out", "head": "attn.hook_z", "mlp": "hook_mlp_out"}
    return f"blocks.{point.layer}.{names[point.kind]}"


def _module(model: Any, point: Point) -> Any:
    block = model.model.layers[point.layer]
    if point.kind == "head":
        return block.self_attn.o_proj
    return block.mlp if point.kind == "mlp" else block


def _hooks(model: Any) -> Forward:
    def hook(point: Point, change: Change) -> Any:
        if point.kind == "head":
            return _module(model, point).register_forward_pre_hook(lambda _, inputs: change(inputs[0]))
        return _module(model, point).register_forward_hook(lambda _, __, output: change(output))

    def forward(inputs: dict[str, Any], changes: dict[Point, Change]) -> Tensor:
        with ExitStack() as stack:
            for point, change in changes.items():
                stack.enter_context(hook(point, change))
            return model(**inputs).logits

    return forward


def _nnsight(stock: Any) -> Forward:
    from nnsight import NNsight

    model = NNsight(deepcopy(stock))

    def forward(inputs: dict[str, Any], changes: dict[Point, Change]) -> Tensor:
        with model.trace(**inputs):
            for point, change in changes.items():
                module = _module(model, point)
                if point.kind == "head":
                    module.input = change(module.input)
                else:
                    module.output = change(module.output)
            logits = model.lm_head.output.save()
        return logits  # noqa: RET504 (nnsight runs the block apart, so it cannot return)

    return forward


def _transformer_lens(stock: Any) -> Forward:
    """Its `start_at_layer` would save nothing, since the earlier blocks still run."""
    model = bridge(stock)

    def flat(change: Change) -> Callable[..., Tensor]:
        return lambda hidden, hook: change(hidden.flatten(2)).view(hidden.shape)

    def forward(inputs: dict[str, Any], changes: dict[Point, Change]) -> Tensor:
        with model.hooks([(hook_name(point), flat(change)) for point, change in changes.items()]):
            return model(inputs["input_ids"], **{name: value for name, value in inputs.items() if name != "input_ids"})

    return forward
