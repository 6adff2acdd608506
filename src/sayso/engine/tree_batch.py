"""The fast path: one prefix tree through the model's blocks, resuming at each edit."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from sayso.data.outcomes import Row
from sayso.engine.attention import Keys
from sayso.engine.edits import Action
from sayso.engine.memory import Memory
from sayso.engine.network import Network
from sayso.engine.readers import Reader, StateWriter
from sayso.engine.span import Span
from sayso.engine.tree import pack

_SHORT_PROMPT = 128


def _first_block(actions: Sequence[Action], depth: int) -> int:
    """The first block that has to run again under these actions."""
    return min([depth, *(action.point.layer + (action.point.kind == "residual") for action in actions)])


class TreeBatch:
    """Use while the network is attending over a tree.

    The stem runs apart from the leaves, which read its keys and values: a tail edit then reruns the leaves
    alone. Every condition takes the same steps on the same shapes, so none can change another's rounding.
    """

    def __init__(
        self,
        network: Network,
        rows: Sequence[Row],
        tail_length: int,
        kinds: Sequence[Hashable] = (),
        memory: Memory | None = None,
    ) -> None:
        self.network, memory = network, memory or Memory()
        self.tree = tree = pack(rows, tail_length, kinds)
        every = np.arange(len(tree.token))
        nodes = np.setdiff1d(every, tree.leaves, assume_unique=True)
        # One short prompt is bound by reading the weights, and two spans would read them twice.
        if not len(nodes) or (len(rows) == 1 and len(nodes) < _SHORT_PROMPT):
            self._stem, self._leaves = None, Span(network, tree, every)
        else:
            self._stem = Span(network, tree, nodes)
            self._leaves = Span(network, tree, tree.leaves, self._stem.nodes)
        stems = (tuple(row.tokens for row in rows), tail_length, tuple(kinds))
        self._clean_stem = memory.recall(stems)
        self._clean_leaves = memory.recall((stems, tuple(row.cues for row in rows)))
        self._stem_starts = {0}

    def run(self, conditions: Sequence[Sequence[Action]], depth: int | None = None) -> Iterator[Tensor]:
        """[readings, vocabulary] for each condition. With `depth`, only that many blocks run, for their readers."""
        blocks = len(self.network.blocks) if depth is None else depth
        on_stem = [[action for action in actions if action.positions == "all"] for actions in conditions]
        self._stem_starts |= {_first_block(actions, blocks) for actions in on_stem if actions}
        leaves, scored = self._leaves, self._leaves.scored
        for actions, stem_actions in zip(conditions, on_stem, strict=True):
            start, stem = _first_block(actions, blocks), self._stem_keys(stem_actions, blocks)
            if any(isinstance(action, Reader) for action in actions):  # a clean pass leaves out part of the last block
                start = min(start, len(self.network.blocks) - 1)
            clean = all(isinstance(action, Reader) for action in actions)
            hidden = leaves.start if _replaces(actions) else self._clean_input(start, blocks)
            for layer in range(start, blocks):
                keys = next(stem) if layer >= _first_block(stem_actions, blocks) else self._clean_keys(layer, blocks)
                hidden, _ = leaves.step(layer, leaves.entering(layer, hidden, actions), keys, actions)
                if clean:
                    self._clean_leaves.inputs[layer + 1] = hidden.detach()
            next(stem, None)
            hidden = leaves.entering(blocks, hidden, actions).flatten(0, 1)
            yield hidden if depth is not None else self.network.unembed(hidden[scored.to(hidden.device)])

    def attention(self, layers: Sequence[int]) -> dict[int, Tensor]:
        """[prompts, heads, longest prompt] for each layer that attends: the weights of each prompt's last token."""
        leaves, found, depth = self._leaves, {}, max(layers) + 1
        tile, place = torch.unravel_index(leaves.sites.tail[:, -1].cpu(), leaves.tiles.nodes.shape)
        positions, longest = leaves.tiles.key_positions[tile, None], self.tree.position[self.tree.tail].max() + 1
        for layer in layers:
            seen: list[Tensor] = []
            leaves.step(layer, self._clean_input(layer, depth), self._clean_keys(layer, depth), weights=seen)
            for weights in seen:
                last = weights[tile, :, place].float().cpu()  # keys on other paths have no weight
                by_position = last.new_zeros(*last.shape[:2], longest)
                found[layer] = by_position.scatter_add_(-1, positions.expand_as(last), last)
        return found

    def _stem_keys(self, actions: Sequence[Action], depth: int) -> Iterator[Keys | None]:
        """The stem's keys and values under the actions, from the first block that they change."""
        start, read = _first_block(actions, depth), any(isinstance(action, Reader) for action in actions)
        if self._stem is None:
            yield from [None] * (depth - start)
        elif start < depth or read:  # nothing else needs what the stem is after the last block
            hidden = self._stem.start if _replaces(actions) else self._clean_stem_input(start)
            for layer in range(start, depth):
                with torch.no_grad():
                    hidden = self._stem.entering(layer, hidden, actions)
                    hidden, keys = self._stem.step(layer, hidden, None, actions, layer == depth - 1 and not read)
                yield keys
            self._stem.entering(depth, hidden, actions)

    @torch.no_grad()
    def _clean_input(self, block: int, depth: int) -> Tensor:
        inputs = self._clean_leaves.inputs
        inputs.setdefault(0, self._leaves.start)
        for layer in range(max(known for known in inputs if known <= block), block):
            inputs[layer + 1], _ = self._leaves.step(layer, inputs[layer], self._clean_keys(layer, depth))
        return inputs[block]

    @torch.no_grad()
    def _clean_keys(self, layer: int, depth: int) -> Keys | None:
        """In the last of `depth` blocks, the stem stops as soon as it has them."""
        keys = self._clean_stem.keys
        if self._stem is not None and layer not in keys:
            if layer == depth - 1:
                _, keys[layer] = self._stem.step(layer, self._clean_stem_input(layer), keys_only=True)
            else:
                self._clean_stem_input(layer + 1)
        return keys.get(layer)

    @torch.no_grad()
    def _clean_stem_input(self, block: int) -> Tensor:
        """Of the inputs on the way, only those at which an edit starts are kept."""
        assert self._stem is not None
        inputs, keys = self._clean_stem.inputs, self._clean_stem.keys
        inputs.setdefault(0, self._stem.start)
        for layer in range(max(known for known in inputs if known <= block), block):
            hidden = inputs[layer] if layer in self._stem_starts else inputs.pop(layer)
            inputs[layer + 1], keys[layer] = self._stem.step(layer, hidden)
        return inputs[block]


def _replaces(actions: Sequence[Action]) -> bool:
    return any(isinstance(action, StateWriter) for action in actions)
