"""Which list of modules holds a model's blocks."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from sayso.errors import SaysoError


def find_stack(model: Any) -> str:
    """The module path of the ModuleList that text passes through."""
    depth = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    stacks: dict[str, nn.ModuleList] = {}
    for name, module in model.named_modules():
        within_a_block = any(name.startswith(f"{outer}.") for outer in stacks)
        if isinstance(module, nn.ModuleList) and len(module) == depth and not within_a_block:
            stacks[name] = module
    # A vision tower may be as deep as the text stack, and larger.
    used = _used_by_text(model, stacks) if len(stacks) > 1 else list(stacks)
    if len(used) != 1:
        raise SaysoError(f"{type(model).__name__} has no single stack of blocks to edit.")
    return used[0]


def input_device(model: Any) -> torch.device:
    """Where tokens go. Offloaded weights have no device, and their hooks move the inputs."""
    return model.device if model.device.type != "meta" else torch.device("cpu")


def _used_by_text(model: Any, stacks: dict[str, nn.ModuleList]) -> list[str]:
    used: set[nn.Module] = set()
    with ExitStack() as hooks, torch.no_grad():
        for stack in stacks.values():
            hooks.enter_context(stack[0].register_forward_pre_hook(lambda block, _: used.add(block)))
        model(input_ids=torch.arange(2, 6, device=input_device(model))[None], use_cache=False)
    return [name for name, stack in stacks.items() if stack[0] in used]
