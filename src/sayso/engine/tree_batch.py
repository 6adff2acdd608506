"""The fast path: one prefix tree through the model's blocks, resuming at each edit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from sayso.engine.attention import Keys, KeysKept, Tiles, TreeMask
from sayso.engine.edits import Condition, Sites, apply_edits
from sayso.engine.network import Network
from sayso.engine.tree import Ints, Tree

_SHORT_PROMPT = 128


class _Span:
    """Nodes that go through the blocks together, with the arguments that the model gives each block."""

    def __init__(self, network: Network, tree: Tree, nodes: Ints, earlier: Ints | None = None) -> None:
        self.blocks, self.device = network.blocks, network.device
        tiles = Tiles(tree, nodes, earlier)
        self.nodes = tiles.nodes.ravel()
        self.start, self.arguments = network.enter(
            torch.from_numpy(tree.token[tiles.nodes]), torch.from_numpy(tree.position[tiles.nodes])
        )
        self.masks = [
            next(value for value in (*args, *kwargs.values()) if isinstance(value, TreeMask))
            for args, kwargs in self.arguments
        ]
        for mask in self.masks:
            mask.tiles = tiles
        tail = tree.tail if tree.tail[0, 0] in nodes else tree.tail[:0]
        self.sites = Sites(torch.from_numpy(tree.owner[self.nodes]).to(self.device), self.places(tail))

    def places(self, nodes: Ints) -> Tensor:
        return torch.from_numpy(np.searchsorted(self.nodes, nodes)).to(self.device)

    def step(
        self, layer: int, hidden: Tensor, earlier: Keys | None = None, keys_only: bool = False
    ) -> tuple[Tensor, Keys]:
        """One block's output, and the keys and values of these nodes in it."""
        mask, (args, kwargs) = self.masks[layer], self.arguments[layer]
        mask.earlier, mask.keys_only, mask.own = earlier, keys_only, []
        with suppress(KeysKept):
            hidden = self.blocks[layer](hidden, *args, **kwargs)
        (keys,) = mask.own  # a tree serves only blocks that attend exactly once
        return hidden, keys


def _take(hidden: Tensor, places: Tensor) -> Tensor:
    return hidden.flatten(0, 1)[places.to(hidden.device)]


class TreeBatch:
    """Use within `network.tree_attention()`.

    The stem runs apart from the leaves, which read its keys and values: a tail edit then reruns the leaves
    alone. Every condition takes the same steps on the same shapes, so none can change another's rounding.
    """

    def __init__(self, network: Network, tree: Tree) -> None:
        self.network, self.tree = network, tree
        self.last = len(network.blocks) - 1

    def logits(self, conditions: Sequence[Condition]) -> Iterator[Tensor]:
        """[prompts, cue contexts, vocabulary] for each condition."""
        stem, leaves = self._split()
        scored = leaves.places(self.tree.scored)
        starts = [min((edit.layer for edit in condition), default=self.last) for condition in conditions]
        stem_is_clean = [all(edit.positions == "tail" for edit in condition) for condition in conditions]

        clean_keys: dict[int, Keys] = {}
        clean_stem, clean_leaves = {}, {}
        of_stem, hidden = None if stem is None else stem.start, leaves.start
        for layer in range(self.last + 1 if any(stem_is_clean) else max(starts) + 1):
            keys = None
            if stem is not None and of_stem is not None:
                of_stem, keys = stem.step(layer, of_stem, keys_only=layer == self.last)
                if any(stem_is_clean) and layer > min(starts):
                    clean_keys[layer] = keys
            if layer <= max(starts):
                hidden, _ = leaves.step(layer, hidden, keys)
            if layer in starts:
                clean_stem[layer], clean_leaves[layer] = of_stem, hidden

        for condition, start, untouched in zip(conditions, starts, stem_is_clean, strict=True):
            of_stem = None if untouched else clean_stem[start]
            hidden = apply_edits(condition, start, clean_leaves[start], leaves.sites)
            for layer in range(start + 1, self.last + 1):
                keys = clean_keys.get(layer)
                if stem is not None and of_stem is not None:
                    of_stem = apply_edits(condition, layer - 1, of_stem, stem.sites)
                    of_stem, keys = stem.step(layer, of_stem, keys_only=layer == self.last)
                hidden = apply_edits(condition, layer, leaves.step(layer, hidden, keys)[0], leaves.sites)
            yield self.network.leave(_take(hidden, scored))

    def residuals(self, layers: Sequence[int]) -> list[Tensor]:
        """[prompts, tail length, width] for each layer. No deeper block runs."""
        span = self._whole()
        hidden, found = span.start, {}
        for layer in range(max(layers) + 1):
            hidden, _ = span.step(layer, hidden)
            if layer in layers:
                found[layer] = _take(hidden, span.sites.tail)
        return [found[layer] for layer in layers]

    def traced(self, layers: Sequence[int]) -> tuple[Tensor, list[Tensor], Tensor]:
        """Logits, the layers' outputs that they were computed from, and each prompt's tail among those."""
        stem, leaves = self._split()
        of_stem, hidden = None if stem is None else stem.start, leaves.start
        found, keys = {}, None
        for layer in range(self.last + 1):
            if stem is not None and of_stem is not None:
                with torch.no_grad():
                    of_stem, keys = stem.step(layer, of_stem, keys_only=layer == self.last)
            hidden, _ = leaves.step(layer, hidden, keys)
            if layer in layers:
                found[layer] = hidden.requires_grad_()
        logits = self.network.leave(_take(hidden, leaves.places(self.tree.scored)))
        return logits, [found[layer] for layer in layers], leaves.sites.tail[None]

    def _whole(self) -> _Span:
        return _Span(self.network, self.tree, np.arange(len(self.tree.token)))

    def _split(self) -> tuple[_Span | None, _Span]:
        leaves = self.tree.leaves.ravel()
        nodes = np.setdiff1d(np.arange(len(self.tree.token)), leaves, assume_unique=True)
        # One short prompt is bound by reading the weights, and two spans would read them twice.
        if not len(nodes) or (len(self.tree.leaves) == 1 and len(nodes) < _SHORT_PROMPT):
            return None, self._whole()
        stem = _Span(self.network, self.tree, nodes)
        return stem, _Span(self.network, self.tree, leaves, stem.nodes)
