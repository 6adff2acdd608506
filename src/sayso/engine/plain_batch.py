"""The plain path: rows through the stock forward pass, where a tree cannot serve the model or a user's hooks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sayso.data.formats import Tokens
from sayso.data.outcomes import Cues, Row
from sayso.engine.anatomy import Finished, attention_weights
from sayso.engine.edits import Action, Sites, apply_at
from sayso.engine.hooks import on_input
from sayso.engine.network import Network
from sayso.engine.points import Point
from sayso.engine.scoring import readings


class _Line(NamedTuple):
    """A prompt followed by one of its cue branches."""

    owner: int
    tokens: Tokens
    places: list[int]
    prompt_length: int
    reads: list[tuple[int, int]]
    """The index among all readings, and the depth, of each reading that this line serves."""


class _Pass(NamedTuple):
    tokens: Tensor
    sites: Sites
    scored: Tensor


def branches_of(cues: Cues, apart: bool) -> list[Tokens]:
    """For each reading, the continuation that it is taken from. Unless `apart`, they are as few as can be."""
    own = [reading.branch for reading in readings(cues, apart)]
    return own if apart else [max(other for other in own if other[: len(one)] == one) for one in own]


class PlainBatch:
    """One line for each prompt and cue branch. Padding is on the right, where no earlier token can see it.

    With `apart`, there is no padding and each cue has its own line, so that a user's hook sees just what it would
    in a forward pass of the user's own.
    """

    def __init__(self, network: Network, rows: Sequence[Row], tail_length: int, apart: bool = False) -> None:
        self.network, self._apart, self._prompts = network, apart, len(rows)
        # The bare prompts go last, so that readers keep their activations.
        lines = sorted(_lines(rows, apart), key=lambda line: -len(line.tokens))
        groups = groupby(lines, key=lambda line: len(line.tokens) if apart else 0)
        self._passes = [self._stacked(list(group), tail_length) for _, group in groups]
        self._order = torch.tensor([index for line in lines for index, _ in line.reads]).argsort()

    def run(self, conditions: Sequence[Sequence[Action]], depth: int | None = None) -> Iterator[Tensor]:
        """[readings, vocabulary] for each condition. With `depth`, only that many blocks run, for their readers."""
        for actions in conditions:
            found = [self._forward(one, actions, depth) for one in self._passes]
            yield found[0] if depth is not None else torch.cat(found)[self._order.to(found[0].device)]

    def attention(self, layers: Sequence[int]) -> dict[int, Tensor]:
        """[prompts, heads, longest prompt] for each layer that attends: the weights of each prompt's last token."""
        found: dict[int, Tensor] = {}

        def read(layer: int, one: _Pass, _mixer: Any, _args: Any, output: Any) -> None:
            length, last = one.tokens.shape[1], one.sites.tail[:, -1]
            if (weights := attention_weights(output, length)) is not None:
                shape = (self._prompts, weights.shape[1], self._passes[0].tokens.shape[1])
                by_prompt = found.setdefault(layer, torch.zeros(shape))
                by_prompt[one.sites.owner[last], :, :length] = weights[last // length, :, last % length].float().cpu()

        for one in self._passes:
            with self.network.attending("eager"), ExitStack() as hooks:
                for layer in layers:
                    mixer = self.network.part(layer, self.network.parts[layer].mixer)
                    hooks.enter_context(mixer.register_forward_hook(partial(read, layer, one)))
                self._forward(one, (), max(layers) + 1)
        return found

    def _stacked(self, lines: list[_Line], tail_length: int) -> _Pass:
        tokens = pad_sequence([torch.tensor(line.tokens) for line in lines], batch_first=True)
        places = pad_sequence([torch.tensor(line.places) for line in lines], batch_first=True, padding_value=-1)
        length = tokens.shape[1]
        ends = [number * length + line.prompt_length for number, line in enumerate(lines)]
        owner = torch.tensor([line.owner for line in lines]).repeat_interleave(length)
        sites = Sites(owner, torch.tensor(ends)[:, None] + torch.arange(-tail_length, 0), places.flatten())
        scored = [end - 1 + depth for end, line in zip(ends, lines, strict=True) for _, depth in line.reads]
        return _Pass(tokens.to(self.network.device), sites, torch.tensor(scored))

    def _forward(self, one: _Pass, actions: Sequence[Action], depth: int | None) -> Tensor:
        model, last = self.network.model, [] if depth is None else [Point(depth - 1)]

        def act(point: Point, hidden: Tensor) -> Tensor:
            hidden = apply_at(actions, one.sites, point, hidden)
            if point in last:
                raise Finished
            return hidden

        def scored(values: Tensor) -> Tensor:
            return values.flatten(0, 1)[one.scored.to(values.device)]

        with suppress(Finished), self.network.hooked([action.point for action in actions] + last, act):
            if self._apart:
                return scored(model(input_ids=one.tokens, use_cache=False).logits)
            with on_input(model.get_output_embeddings(), lambda hidden: scored(hidden)[None]):
                return model(input_ids=one.tokens, use_cache=False).logits[0]
        return one.tokens


def _lines(rows: Sequence[Row], apart: bool) -> Iterator[_Line]:
    first = 0
    for owner, (prompt, cues) in enumerate(rows):
        reads: dict[Tokens, list[tuple[int, int]]] = {}
        for reading, branch in zip(readings(cues, apart), branches_of(cues, apart), strict=True):
            reads.setdefault(branch, []).append((first, reading.depth))
            first += 1
        for branch, own in reads.items():
            after = [len(prompt) - 1 + cues.contexts.index(branch[: end + 1]) for end in range(len(branch))]
            yield _Line(owner, prompt + branch, [*range(len(prompt)), *after], len(prompt), own)
