"""A transformers model taken apart into embedding, blocks and unembedding, using only its own forward pass."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from sayso.engine.anatomy import TRACED_TOKENS, Arguments, Change, Parts, find_parts
from sayso.engine.edits import Edit
from sayso.engine.hooks import on_input, on_output, on_sum, without_hooks
from sayso.engine.kernels import Swap, quicker_operations, swapped, without_cudnn_attention
from sayso.engine.points import EMBEDDING, Point
from sayso.engine.stack import find_stack, input_device
from sayso.errors import SaysoError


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
        name = find_stack(model)
        self.blocks: nn.ModuleList = model.get_submodule(name)
        parent, _, self._stack_name = name.rpartition(".")
        self._parent = model.get_submodule(parent)
        self._stand_ins = nn.ModuleList(_StandIn(block) for block in self.blocks)
        self.dtype: torch.dtype = model.dtype
        self.device = input_device(model)
        self.caches_states = False
        """Recurrent mixers go on from a cached state. The probe of the tree sets this."""
        self._quicker = quicker_operations(model)

    @cached_property
    def parts(self) -> list[Parts]:
        tokens = torch.arange(TRACED_TOKENS, device=self.device)[None] + 3
        with without_hooks(self.model), self.running(), self.attending("eager"):
            return find_parts(list(self.blocks), self.width, lambda: self.model(input_ids=tokens, use_cache=False))

    @property
    def heads(self) -> list[int]:
        """The number of heads in each block: 1 for a mixer that has none to split, and 0 without a mixer."""
        return [parts.heads for parts in self.parts]

    @property
    def components(self) -> list[Point]:
        """Every single head and MLP, in order of computation."""
        found = []
        for layer, parts in enumerate(self.parts):
            found += [Point(layer, "head", head) for head in range(parts.heads)]
            found += [Point(layer, "mlp")] * bool(parts.mlps)
        return found

    def part(self, layer: int, name: str) -> nn.Module:
        return self.blocks[layer].get_submodule(name)

    def width_at(self, point: Point) -> int:
        """The width of the activation at `point`. A point that the model lacks is an error."""
        layer, kind, head = point
        if layer not in range(len(self.blocks)):
            raise SaysoError(f"Layer {layer} is out of range: the model has layers 0 to {len(self.blocks) - 1}.")
        if kind not in ("residual", "head", "mlp") or (kind != "head" and head is not None):
            raise SaysoError(f"{point}: the kind is 'residual', 'head' or 'mlp', and only 'head' takes a number.")
        if kind == "residual":
            return self.width
        parts = self.parts[layer]
        if not (parts.heads if kind == "head" else parts.mlps):
            raise SaysoError(f"Block {layer} has no {'heads' if kind == 'head' else 'MLP'}.")
        if head is not None and head not in range(parts.heads):
            raise SaysoError(f"Head {head} is out of range: block {layer} has heads 0 to {parts.heads - 1}.")
        return self.width if kind == "mlp" else parts.head_width * (parts.heads if head is None else 1)

    def check_edits(self, edits: Iterable[Edit], tail_length: int, prompts: int | None = None) -> None:
        for edit in edits:
            width, (layer, kind, head) = self.width_at(edit.point), edit.point
            edit.check(width, self.parts[layer].heads if (kind, head) == ("head", None) else 1, tail_length, prompts)

    def check_length(self, prompt: int, reply: int) -> None:
        context = context_length(self.config)
        if context is not None and prompt + reply > context:
            raise SaysoError(
                f"A prompt of {prompt} tokens and {reply} more of its reply exceed the model's context of {context}."
            )

    @contextmanager
    def running(self, gradients: bool = False, quick: bool = True) -> Iterator[None]:
        """Set the model up for one of our passes, and put it back as it was when the context ends."""
        no_dropout = [Swap(module, "training", False) for module in self.model.modules() if module.training]
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.set_grad_enabled(gradients))
            stack.enter_context(swapped(no_dropout + self._quicker * quick))
            if self.device.type == "cuda":
                stack.enter_context(without_cudnn_attention())
            for weight in self.model.parameters() if gradients else ():
                if weight.requires_grad:  # torch would keep every product's input, for the weight's gradient
                    stack.callback(weight.requires_grad_(False).requires_grad_)
            yield

    @contextmanager
    def attending(self, implementation: str) -> Iterator[None]:
        stock, self.config._attn_implementation = self.config._attn_implementation, implementation
        try:
            yield
        finally:
            self.config._attn_implementation = stock

    @contextmanager
    def hooked(self, points: Iterable[Point], act: Callable[[Point, Tensor], Tensor]) -> Iterator[None]:
        """Pass the whole activation at each point through `act(point, hidden)`, until the context ends."""
        with ExitStack() as stack:
            for point in {point.whole for point in points}:
                stack.enter_context(self._hook(point, partial(act, point)))
            yield

    def _hook(self, point: Point, change: Change) -> AbstractContextManager[Any]:
        if point == EMBEDDING:
            return on_input(self.blocks[0], change)
        if point.kind == "residual":
            return on_output(self.blocks[point.layer], change)
        parts, part = self.parts[point.layer], partial(self.part, point.layer)
        if point.kind == "mlp":
            return on_sum([part(name) for name in parts.mlps], change)
        return on_input(part(parts.projection), change) if parts.projection else on_output(part(parts.mixer), change)

    def embed(self, tokens: Tensor, positions: Tensor) -> tuple[Tensor, list[Arguments]]:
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

    def unembed(self, hidden: Tensor) -> Tensor:
        """Logits from the last block's output, [..., width], with the model's own final norm, scale and cap."""
        rows = hidden.reshape(-1, 1, self.width)
        blank = torch.zeros(rows.shape[:2], dtype=torch.long, device=self.device)
        return self._without_blocks(self.model, lambda *_: rows, blank, blank).logits.view(*hidden.shape[:-1], -1)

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
