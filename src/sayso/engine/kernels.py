"""Quicker kernels for two stock modules, lent to the model for the length of one of our calls."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

Forwards = Mapping[nn.Module, Callable[[Tensor], Tensor]]


@contextmanager
def replaced(forwards: Forwards) -> Iterator[None]:
    """Each module computes with the given function, until the context ends. Its hooks still run."""
    before = {module: vars(module).get("forward") for module in forwards}
    try:
        for module, forward in forwards.items():
            vars(module)["forward"] = forward
        yield
    finally:
        for module, earlier in before.items():
            vars(module).pop("forward", None)
            if earlier is not None:
                vars(module)["forward"] = earlier


def quicker_forwards(model: nn.Module) -> Forwards:
    # A module with a forward of its own has been wrapped, as accelerate does to move or offload it.
    stock = [module for module in model.modules() if "forward" not in vars(module)]
    linears = [module for module in stock if type(module) is nn.Linear and _suits_onednn(module.weight)]
    return {module: partial(_onednn_linear, module) for module in linears} | {
        module: partial(_fused_norm, module) for module in stock if _is_rms_norm(module)
    }


def _suits_onednn(weight: Tensor) -> bool:
    """torch gives float32 products to MKL, which is far slower than oneDNN on AMD chips."""
    return weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _onednn_linear(linear: nn.Linear, inputs: Tensor) -> Tensor:
    if torch.is_grad_enabled() or not inputs.numel():  # the kernel has no gradient, and takes no empty batch
        return nn.Linear.forward(linear, inputs)
    return torch.ops.mkldnn._linear_pointwise(inputs, linear.weight, linear.bias, "none", [], "")


def _fused_norm(norm: Any, hidden: Tensor) -> Tensor:
    """One pass over memory on a GPU, where the stock module makes six."""
    return nn.functional.rms_norm(hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)


@torch.no_grad()
def _is_rms_norm(module: Any) -> bool:
    """Every family has a class of its own, so this goes by what the module computes."""
    weight = getattr(module, "weight", None)
    if not (hasattr(module, "variance_epsilon") and isinstance(weight, Tensor) and weight.dim() == 1):
        return False
    if len(signature(module.forward).parameters) != 1 or len(list(module.parameters())) != 1:
        return False
    probe = torch.linspace(-1, 3, len(weight)).to(weight)[None, None]
    precision = 4 * torch.finfo(weight.dtype).eps
    return torch.allclose(module.forward(probe), _fused_norm(module, probe), rtol=precision, atol=1e-6)
