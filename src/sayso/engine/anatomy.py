"""Finding each block's mixer, heads and MLP from what its modules do in a short pass, whatever their names."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Change = Callable[[Tensor], Tensor]

TRACED_TOKENS = 5
# A mixer that shows no attention weights, such as a gated delta net, may still say how many heads it has.
_HEAD_COUNTS = ("num_v_heads", "num_heads", "num_attention_heads")


class Parts(NamedTuple):
    """The modules of one block, by their names within it. An empty name means that it has no such part."""

    mixer: str = ""
    """What passes information between tokens: attention, a convolution or a recurrence."""
    projection: str = ""
    """The mixer's output projection. Without one, the mixer's output is its only head."""
    heads: int = 0
    head_width: int = 0
    mlps: tuple[str, ...] = ()
    """One module, or several whose outputs add up, as with routed and shared experts."""
    mixer_norm: str = ""
    """A norm on the mixer's output, before it joins the residual."""
    mlp_norm: str = ""
    input_projections: tuple[str, ...] = ()
    """Named only for a mixer that convolves or recurs, in place of attending."""
    reach: int | None = None
    """At most how many tokens such a mixer looks back, if that is only a few."""


class Finished(Exception):
    """Ends a pass early: all that was wanted of it has been seen."""


class _Call(NamedTuple):
    name: str
    module: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    input: Tensor
    output: Tensor
    weights: Tensor | None

    @property
    def size(self) -> int:
        """The number of values in the module's matrices. A norm has none."""
        return sum(values.numel() for values in self.module.state_dict().values() if values.dim() > 1)


def activations_in(*values: Any) -> Iterator[Tensor]:
    return (value for value in values if isinstance(value, Tensor) and value.is_floating_point())


def with_input(args: tuple[Any, ...], kwargs: dict[str, Any], change: Change) -> Arguments:
    """A module's arguments, with the first activation among them passed through `change`."""
    old = next(activations_in(*args, *kwargs.values()))
    new = change(old)
    args = tuple(new if value is old else value for value in args)
    return args, {name: new if value is old else value for name, value in kwargs.items()}


def first_output(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) else output


def attention_weights(output: Any, tokens: int) -> Tensor | None:
    """[rows, heads, tokens, tokens], if they are among what a mixer returned."""
    others = activations_in(*output[1:]) if isinstance(output, tuple | list) else ()
    return next((values for values in others if values.dim() == 4 and values.shape[2:] == (tokens, tokens)), None)


@torch.no_grad()
def find_parts(blocks: Sequence[nn.Module], width: int, run: Callable[[], Any]) -> list[Parts]:
    """`run` passes one row of `TRACED_TOKENS` through the model, with eager attention."""
    builds = [
        (*map(type, block.modules()), *((name, values.shape) for name, values in block.named_parameters()))
        for block in blocks
    ]
    examples = [builds.index(build) for build in builds]  # blocks of one build are looked at once
    calls: dict[int, list[_Call]] = {layer: [] for layer in examples}

    def record(layer: int, name: str, module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        if module is blocks[max(calls)]:
            raise Finished
        given, result = next(activations_in(*args, *kwargs.values()), None), first_output(output)
        if name and given is not None and isinstance(result, Tensor):
            weights = attention_weights(output, TRACED_TOKENS)
            calls[layer].append(_Call(name, module, args, kwargs, given.clone(), result.clone(), weights))

    with ExitStack() as hooks, suppress(Finished):
        for layer in calls:
            for name, module in blocks[layer].named_modules():
                hooks.enter_context(module.register_forward_hook(partial(record, layer, name), with_kwargs=True))
        run()
    found = {layer: _Block(made, width).parts() for layer, made in calls.items()}
    return [found[layer] for layer in examples]


class _Block:
    """The calls that one block made, in the order in which they ended."""

    def __init__(self, calls: list[_Call], width: int) -> None:
        self.calls, self.width = calls, width

    def parts(self) -> Parts:
        top = self._children("")
        while len(top) == 1 and (inner := self._children(top[0].name)):  # a wrapper around the real block
            top = inner
        branches = self._writers(top)
        mixing = [call.name for call in branches if _mixes_tokens(call)]
        mixers = [call for call in branches if call.name in mixing]
        mixer = max(mixers, key=lambda call: call.weights is not None, default=None)
        parts = Parts() if mixer is None else self._heads(mixer, top)
        others = [call for call in branches if call is not mixer]
        if not others:
            return parts
        mlp = max(others, key=lambda call: (call.name not in mixing, call.size))
        beside = [call for call in others if call.name not in mixing and torch.equal(call.input, mlp.input)]
        if sum(given.shape == mlp.input.shape for given in activations_in(*mlp.args, *mlp.kwargs.values())) > 1:
            # It is handed the residual too, and adds that itself, as in BLOOM.
            beside = self._writers(self._children(mlp.name))[-1:]
        mlps = beside or [mlp]
        return parts._replace(mlps=tuple(call.name for call in mlps), mlp_norm=_norm_after(mlps[-1], top))

    def _heads(self, mixer: _Call, top: list[_Call]) -> Parts:
        last = self._writers(self._children(mixer.name))[-1:]
        if not last:
            return Parts(mixer.name, "", 1, self.width, mixer_norm=_norm_after(mixer, top))
        if _mixes_tokens(last[0]):
            return self._heads(last[0], top)
        shown = () if mixer.weights is None else (mixer.weights.shape[1],)
        counts = (*shown, *(getattr(mixer.module, name, None) for name in _HEAD_COUNTS), 1)
        joined = last[0].input.shape[-1]
        heads = next(count for count in counts if isinstance(count, int) and joined % count == 0)
        parts = Parts(mixer.name, last[0].name, heads, joined // heads, mixer_norm=_norm_after(last[0], top))
        if shown or not any(isinstance(module, nn.Conv1d) for module in mixer.module.modules()):
            return parts
        firsts = [call for call in self._children(mixer.name) if call.size and torch.equal(call.input, mixer.input)]
        reach = None if _mixes_tokens(mixer, source=0) else TRACED_TOKENS - 2
        return parts._replace(input_projections=tuple(call.name for call in firsts), reach=reach)

    def _children(self, parent: str) -> list[_Call]:
        inside = [call for call in self.calls if not parent or call.name.startswith(f"{parent}.")]
        return [call for call in inside if not any(call.name.startswith(f"{other.name}.") for other in inside)]

    def _writers(self, calls: list[_Call]) -> list[_Call]:
        """Those with matrices whose output has the residual's shape."""
        return [
            call
            for call in calls
            if call.size and call.output.shape in ((1, TRACED_TOKENS, self.width), (TRACED_TOKENS, self.width))
        ]


def _mixes_tokens(call: _Call, source: int = -2) -> bool:
    """Whether a NaN in one token reaches the last, which it does however small the weights are."""
    spoilt = call.input.clone()
    spoilt[..., source, :] = torch.nan
    args, kwargs = with_input(call.args, call.kwargs, lambda _: spoilt)
    return bool(first_output(call.module(*args, **kwargs))[..., -1, :].isnan().any())


def _norm_after(branch: _Call, siblings: list[_Call]) -> str:
    readers = (call for call in siblings if not call.size and torch.equal(call.input, branch.output))
    return next((call.name for call in readers if not torch.equal(call.input, call.output)), "")
