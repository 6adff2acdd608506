"""Hooks at the model's hook points, and telling them from a user's own."""

from collections import OrderedDict
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as every_module

from sayso.engine.anatomy import Change, first_output, with_input
from sayso.engine.kernels import Swap, swapped


def on_input(module: nn.Module, change: Change) -> AbstractContextManager[Any]:
    """Pass the first activation that `module` is given through `change`, until the context ends."""
    return module.register_forward_pre_hook(lambda _, args, kwargs: with_input(args, kwargs, change), with_kwargs=True)


def on_output(module: nn.Module, change: Change) -> AbstractContextManager[Any]:
    def hook(_module: nn.Module, _args: Any, output: Any) -> Any:
        new = change(first_output(output))
        return new if isinstance(output, Tensor) else (new, *output[1:])

    return module.register_forward_hook(hook)


def on_sum(modules: list[nn.Module], change: Change) -> AbstractContextManager[Any]:
    """For modules whose outputs the block adds up. The last one gives the changed sum, and the others zero."""
    held: list[Tensor] = []

    def hold(output: Tensor) -> Tensor:
        held.append(output)
        return torch.zeros_like(output)

    def release(output: Tensor) -> Tensor:
        while held:
            output = output + held.pop()
        return change(output)

    hooks = ExitStack()
    for module in modules:
        hooks.enter_context(on_output(module, release if module is modules[-1] else hold))
    return hooks


def has_users_hooks(model: nn.Module) -> bool:
    """transformers leaves hooks of its own on a model, which only read."""
    tables = [table for module in model.modules() for table in (module._forward_hooks, module._forward_pre_hooks)]
    tables += [every_module._global_forward_hooks, every_module._global_forward_pre_hooks]
    homes = (getattr(hook, "__module__", None) or "" for table in tables for hook in table.values())
    return not all(home.startswith(("sayso.engine.", "transformers.")) for home in homes)


def without_hooks(model: nn.Module) -> AbstractContextManager[None]:
    """For trial passes, which a user's hooks should neither see nor bend."""
    names = ("_forward_hooks", "_forward_pre_hooks")
    return swapped([Swap(module, name, OrderedDict()) for module in model.modules() for name in names])
