"""A transformers model taken apart into entry, blocks and exit, using only its own forward pass."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from sayso.engine import attention
from sayso.engine.kernels import quicker_operations, swapped
from sayso.errors import SaysoError

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class _StandIn(nn.Module):
    """Takes a block's place while the model's forward pass runs for the sake of what lies around the blocks."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.__dict__["block"] = block

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__["block"], name)

    def __call__(self, hidden: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.act(hidden, (args, kwargs))


def context_length(config: Any) -> int | None:
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":  # past this, a batch's longest prompt changes the angles of all
        return rope["original_max_position_embeddings"]
    length = getattr(config, "max_position_embeddings", None)
    return length if length and length > 0 else None


class Network:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.config = model.config.get_text_config()
        self.width: int = self.config.hidden_size
        stacks = [
            (name, module)
            for name, module in model.named_modules()
            if isinstance(module, nn.ModuleList) and len(module) == self.config.num_hidden_layers
        ]
        if not stacks:
            raise SaysoError(f"{type(model).__name__} has no single stack of blocks to edit.")
        name, self.blocks = max(stacks, key=lambda stack: sum(p.numel() for p in stack[1].parameters()))
        parent, _, self._stack_name = name.rpartition(".")
        self._parent = model.get_submodule(parent)
        self._stand_ins = nn.ModuleList(_StandIn(block) for block in self.blocks)
        self.dtype: torch.dtype = model.dtype
        # Offloaded weights have no device, and their hooks move the inputs.
        self.device = model.device if model.device.type != "meta" else torch.device("cpu")
        self._quicker = quicker_operations(model)

    def check_length(self, prompt: int, reply: int) -> None:
        context = context_length(self.config)
        if context is not None and prompt + reply > context:
            raise SaysoError(
                f"A prompt of {prompt} tokens and {reply} more of its reply exceed the model's context of {context}."
            )

    @contextmanager
    def quick_kernels(self) -> Iterator[None]:
        # cuDNN's attention is left out: it takes longer to plan for each new shape than it then saves.
        backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with swapped(self._quicker), sdpa_kernel(backends):
            yield

    @contextmanager
    def hooked(self, act: Callable[[int, Tensor], Tensor]) -> Iterator[None]:
        """Pass each block's output through `act(layer, hidden)`, until the context ends."""

        def hook(layer: int, _block: nn.Module, _inputs: Any, output: Any) -> Any:
            return act(layer, output) if isinstance(output, Tensor) else (act(layer, output[0]), *output[1:])

        with ExitStack() as stack:
            for layer, block in enumerate(self.blocks):
                stack.enter_context(block.register_forward_hook(partial(hook, layer)))
            yield

    @contextmanager
    def tree_attention(self) -> Iterator[None]:
        stock, self.config._attn_implementation = self.config._attn_implementation, attention.NAME
        try:
            yield
        finally:
            self.config._attn_implementation = stock

    def enter(self, tokens: Tensor, positions: Tensor) -> tuple[Tensor, list[Arguments]]:
        """The first block's input, and every block's other arguments, as the model passes them for a batch."""
        inputs: list[Tensor] = []
        arguments: list[Arguments] = []

        def record(hidden: Tensor, others: Arguments) -> Tensor:
            inputs.append(hidden)
            arguments.append(others)
            return hidden

        self._without_blocks(self._parent, record, tokens, positions)
        if len(inputs) != len(self.blocks) or any(hidden is not inputs[0] for hidden in inputs):
            raise NotImplementedError("The model does more than hand each block's output to the next.")
        return inputs[0], arguments

    def leave(self, hidden: Tensor) -> Tensor:
        """Logits from the last block's output, with the model's own final norm, scale and cap."""
        blank = torch.zeros(hidden.shape[:2], dtype=torch.long, device=self.device)
        return self._without_blocks(self.model, lambda *_: hidden, blank, blank).logits

    def _without_blocks(
        self, module: nn.Module, act: Callable[[Tensor, Arguments], Tensor], tokens: Tensor, positions: Tensor
    ) -> Any:
        for stand_in in self._stand_ins:
            stand_in.__dict__["act"] = act
        self._parent._modules[self._stack_name] = self._stand_ins
        try:
            tokens, positions = tokens.to(self.device), positions.to(self.device)
            # Without a padding mask, transformers would take each jump in position for a new sequence.
            return module(
                input_ids=tokens,
                position_ids=positions,
                attention_mask=torch.ones_like(tokens),
                use_cache=False,
            )
        finally:
            self._parent._modules[self._stack_name] = self.blocks
            for stand_in in self._stand_ins:
                del stand_in.__dict__["act"]
