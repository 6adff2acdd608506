"""Quicker forms of stock operations, lent to the model for the length of one of our calls."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

_WIDE_VECTORS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class Swap(NamedTuple):
    owner: Any
    name: str
    value: Any


@contextmanager
def swapped(swaps: Sequence[Swap]) -> Iterator[None]:
    """Until the context ends. A module whose `forward` is swapped still runs its hooks."""
    before = [vars(owner).get(name) for owner, name, _ in swaps]
    try:
        for owner, name, value in swaps:
            vars(owner)[name] = value
        yield
    finally:
        for (owner, name, _), earlier in zip(swaps, before, strict=True):
            if earlier is None:
                vars(owner).pop(name, None)
            else:
                vars(owner)[name] = earlier


def without_cudnn_attention() -> AbstractContextManager[Any]:
    """It takes longer to plan for each new shape than it then saves."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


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
    return swaps


def _suits_onednn(weight: Tensor) -> bool:
    """torch gives float32 products to MKL, which leaves an AMD chip's AVX-512 unused. Without that, MKL is as quick."""
    large = weight.numel() >= 2**16  # oneDNN takes longer to start than a small product takes
    return _WIDE_VECTORS and large and weight.is_cpu and weight.dtype == torch.float32


class _FrozenProduct(torch.autograd.Function):
    """A linear layer through oneDNN, whose kernel has no gradient of its own."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        return torch.ops.mkldnn._linear_pointwise(slope, context.weight.T, None, "none", [], ""), None, None


def _onednn_linear(linear: nn.Linear, inputs: Tensor) -> Tensor:
    if not inputs.numel() or not _suits_onednn(linear.weight):  # an idle expert, or a model that has since moved
        return nn.Linear.forward(linear, inputs)
    return _FrozenProduct.apply(inputs, linear.weight, linear.bias)


def _fused_norm(norm: Any, hidden: Tensor) -> Tensor:
    """One pass over memory on a GPU, where the stock module makes six."""
    if hidden.dtype != norm.weight.dtype:  # a residual that is kept in float32
        return type(norm).forward(norm, hidden)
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
