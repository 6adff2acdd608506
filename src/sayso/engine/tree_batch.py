"""The fast path: one prefix tree through the model's blocks, resuming at each edit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from sayso.engine.attention import KeysKept, Memory, Tiles, TreeMask
from sayso.engine.edits import Condition, Sites, apply_edits
from sayso.engine.network import Network
from sayso.engine.tree import Ints, Tree


class _Span:
    """Nodes that go through the blocks together, with the arguments that the model gives each block."""

    def __init__(self, network: Network, tree: Tree, nodes: Ints, earlier: Ints | None = None) -> None:
        self.blocks, self.device = network.blocks, network.device
        self.tiles = Tiles(tree, nodes, earlier)
        self.nodes = self.tiles.nodes
        self.start, self.arguments = network.enter(
            torch.from_numpy(tree.token[self.nodes]), torch.from_numpy(tree.position[self.nodes])
        )
        self.masks = [
            next(value for value in (*args, *kwargs.values()) if isinstance(value, TreeMask))
            for args, kwargs in self.arguments
        ]
        tail = tree.tail if np.isin(tree.tail[0], nodes).all() else tree.tail[:0]
        self.sites = Sites(torch.from_numpy(tree.owner[self.nodes]).to(self.device), self.places(tail))

    def places(self, nodes: Ints) -> Tensor:
        return torch.from_numpy(np.searchsorted(self.nodes, nodes)).to(self.device)

    def step(
        self, layer: int, hidden: Tensor, memory: Memory, keep: bool = False, stop: bool = False
    ) -> Tensor:
        """Run one block. `keep` puts its keys and values in memory; `stop` does no more than that."""
        mask = self.masks[layer]
        mask.tiles, mask.memory, mask.keep, mask.stop = self.tiles, memory, keep or stop, stop
        args, kwargs = self.arguments[layer]
        with suppress(KeysKept):
            return self.blocks[layer](hidden, *args, **kwargs)
        return hidden


def _take(hidden: Tensor, places: Tensor) -> Tensor:
    return hidden[0, places.to(hidden.device)]


class TreeBatch:
    """Use within `network.tree_attention()`."""

    def __init__(self, network: Network, tree: Tree) -> None:
        self.network, self.tree = network, tree
        self.last = len(network.blocks) - 1

    def logits(self, conditions: Sequence[Condition]) -> Iterator[Tensor]:
        """[prompts, cue contexts, vocabulary] for each condition."""
        on_tail = any(edit.positions == "tail" for condition in conditions for edit in condition)
        stem, leaves = self._split() if on_tail else (None, self._whole())
        # With no tail edit, the last block needs only the keys and values of unscored nodes.
        final = leaves if on_tail else _Span(self.network, self.tree, self.tree.scored.ravel(), leaves.nodes)
        into_final, scored = leaves.places(final.nodes), final.places(self.tree.scored.ravel())

        def step(
            layer: int, of_stem: Tensor | None, hidden: Tensor, memory: Memory
        ) -> tuple[Tensor | None, Tensor]:
            if stem is not None and of_stem is not None:
                of_stem = stem.step(layer, of_stem, memory, keep=True, stop=layer == self.last)
            if layer < self.last or final is leaves:
                return of_stem, leaves.step(layer, hidden, memory)
            leaves.step(layer, hidden, memory, stop=True)
            return of_stem, final.step(layer, _take(hidden, into_final)[None], memory)

        starts = [min((edit.layer for edit in condition), default=self.last) for condition in conditions]
        clean_memory: Memory = {}
        clean, state = {}, (None if stem is None else stem.start, leaves.start)
        for layer in range(self.last + 1 if on_tail else max(starts) + 1):
            state = step(layer, *state, clean_memory)
            if layer in starts:
                clean[layer] = state

        for condition, start in zip(conditions, starts, strict=True):
            of_stem, hidden = clean[start]
            memory = dict(clean_memory)
            if all(edit.positions == "tail" for edit in condition):
                of_stem = None  # the stem's clean keys and values still hold
            for layer in range(start, self.last + 1):
                if layer > start:
                    of_stem, hidden = step(layer, of_stem, hidden, memory)
                if stem is not None and of_stem is not None:
                    of_stem = apply_edits(condition, layer, of_stem, stem.sites)
                hidden = apply_edits(
                    condition, layer, hidden, (final if layer == self.last else leaves).sites
                )
            yield self._leave(_take(hidden, scored))

    def residuals(self, layers: Sequence[int]) -> list[Tensor]:
        """[prompts, tail length, width] for each layer. No deeper block runs."""
        span = self._whole()
        hidden, found = span.start, {}
        for layer in range(max(layers) + 1):
            hidden = span.step(layer, hidden, {})
            if layer in layers:
                found[layer] = _take(hidden, span.sites.tail)
        return [found[layer] for layer in layers]

    def traced(self, layers: Sequence[int]) -> tuple[Tensor, list[Tensor], Tensor]:
        """Logits, the layers' outputs that they were computed from, and each prompt's tail among those."""
        stem, leaves = self._split()
        of_stem, hidden = None if stem is None else stem.start, leaves.start
        found = {}
        for layer in range(self.last + 1):
            memory: Memory = {}
            if stem is not None and of_stem is not None:
                with torch.no_grad():
                    of_stem = stem.step(layer, of_stem, memory, keep=True, stop=layer == self.last)
            hidden = leaves.step(layer, hidden, memory)
            if layer in layers:
                found[layer] = hidden.requires_grad_()
        logits = self._leave(_take(hidden, leaves.places(self.tree.scored.ravel())))
        return logits, [found[layer] for layer in layers], leaves.sites.tail[None]

    def _whole(self) -> _Span:
        return _Span(self.network, self.tree, np.arange(len(self.tree.token)))

    def _split(self) -> tuple[_Span | None, _Span]:
        leaves = self.tree.leaves.ravel()
        nodes = np.setdiff1d(np.arange(len(self.tree.token)), leaves, assume_unique=True)
        if not len(nodes):
            return None, self._whole()
        stem = _Span(self.network, self.tree, nodes)
        return stem, _Span(self.network, self.tree, leaves, stem.nodes)

    def _leave(self, hidden: Tensor) -> Tensor:
        return self.network.leave(hidden[None]).unflatten(0, self.tree.scored.shape)
