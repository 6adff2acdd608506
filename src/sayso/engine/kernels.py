"""Quicker forms of three stock operations, lent to the model for the length of one of our calls."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Swap(NamedTuple):
    owner: Any
    name: str
    function: Callable[..., Any]


@contextmanager
def swapped(swaps: Sequence[Swap]) -> Iterator[None]:
    """Until the context ends. A module whose `forward` is swapped still runs its hooks."""
    before = [vars(owner).get(name) for owner, name, _ in swaps]
    try:
        for owner, name, function in swaps:
            vars(owner)[name] = function
        yield
    finally:
        for (owner, name, _), earlier in zip(swaps, before, strict=True):
            if earlier is None:
                vars(owner).pop(name, None)
            else:
                vars(owner)[name] = earlier


@torch.no_grad()
def quicker_operations(model: nn.Module) -> list[Swap]:
    """Every family has code of its own, so an operation is recognised by what it computes."""
    swaps = []
    for module in model.modules():
        if "forward" in vars(module):  # already wrapped, as accelerate does to move or offload it
            continue
        if type(module) is nn.Linear and _suits_onednn(module.weight):
            swaps.append(Swap(module, "forward", partial(_onednn_linear, module)))
        elif _is_rms_norm(module):
            swaps.append(Swap(module, "forward", partial(_fused_norm, module)))
    source = sys.modules[type(model).__module__]
    rotary = getattr(source, "apply_rotary_pos_emb", None)
    if _rotates_halves(rotary):
        swaps.append(Swap(source, "apply_rotary_pos_emb", partial(_rotary, rotary)))
    return swaps


def _suits_onednn(weight: Tensor) -> bool:
    """torch gives float32 products to MKL, which is far slower than oneDNN on AMD chips."""
    large = weight.numel() >= 2**16  # oneDNN takes longer to start than a small product takes
    return large and weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _onednn_linear(linear: nn.Linear, inputs: Tensor) -> Tensor:
    if torch.is_grad_enabled() or not inputs.numel():  # the kernel has no gradient, and takes no empty batch
        return nn.Linear.forward(linear, inputs)
    return torch.ops.mkldnn._linear_pointwise(inputs, linear.weight, linear.bias, "none", [], "")


def _fused_norm(norm: Any, hidden: Tensor) -> Tensor:
    """One pass over memory on a GPU, where the stock module makes six."""
    return nn.functional.rms_norm(hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _is_rms_norm(module: Any) -> bool:
    weight = getattr(module, "weight", None)
    if not (hasattr(module, "variance_epsilon") and isinstance(weight, Tensor) and weight.dim() == 1):
        return False
    if len(signature(module.forward).parameters) != 1 or len(list(module.parameters())) != 1:
        return False
    probe = torch.linspace(-1, 3, len(weight)).to(weight)[None, None]
    precision = 4 * torch.finfo(weight.dtype).eps
    return torch.allclose(module.forward(probe), _fused_norm(module, probe), rtol=precision, atol=1e-6)


def _rotary(stock: Any, query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Two passes over memory, where the stock function makes five. Queries come out as attention wants them."""
    if torch.is_grad_enabled() or args or kwargs or cos.dim() != 3 or cos.shape[-1] != query.shape[-1]:
        return stock(query, key, cos, sin, *args, **kwargs)
    results = query.new_empty(query.shape), torch.empty_like(key)
    low_sin, high_sin = sin[:, None].chunk(2, -1)
    for source, result in zip((query, key), results, strict=True):
        low, high = source.chunk(2, -1)
        new_low, new_high = torch.mul(source, cos[:, None], out=result).chunk(2, -1)
        new_low.addcmul_(high, low_sin, value=-1)
        new_high.addcmul_(low, high_sin)
    return results


def _rotates_halves(rotary: Any) -> bool:
    query, key, cos, sin = torch.arange(4 * 24.0).sin().view(4, 1, 1, 3, 8)
    try:
        pairs = zip(rotary(query, key, cos[0], sin[0]), _rotary(None, query, key, cos[0], sin[0]), strict=True)
        return all(torch.allclose(*pair, atol=1e-6) for pair in pairs)
    except (TypeError, ValueError, RuntimeError, IndexError):  # none, or one that takes other arguments
        return False
