"""Convolutions and recurrences over a prefix tree, for hybrid models.

Such a mixer takes its tokens in rows. Nearly all of its cost, though, lies in the projections at its two ends, which
treat each token alone. So those run once for each node, and only what lies between them runs along the tree's paths.
"""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sayso.engine.anatomy import Finished, Parts, activations_in
from sayso.engine.attention import Exchange, TreeMask
from sayso.engine.kernels import Swap, swapped
from sayso.engine.tree import Ints, Tree


class Lines:
    """Paths that cover some nodes, as the rows of a batch. Padding is on the right."""

    def __init__(self, tree: Tree, tiles: Ints, earlier: Ints | None, reach: int | None) -> None:
        """`tiles` are the nodes as the block sees them. A path starts at the root, or `reach` nodes before them."""
        nodes, count = np.unique(tiles), len(tree.token)
        ends = nodes[np.append(nodes[1:], count) >= tree.end[nodes]][:, None]
        by_position = np.sort(tree.position * count + np.arange(count))

        def ancestors(positions: Ints) -> Ints:
            """In depth-first order, an ancestor is the last node of its position to come no later."""
            wanted = np.minimum(positions, tree.position[ends]) * count + ends
            return by_position[np.searchsorted(by_position, wanted, side="right") - 1] % count

        paths = ancestors(np.arange(tree.position[ends].max() + 1))
        if reach is not None:
            starts = np.maximum(0, np.isin(paths, nodes).argmax(1)[:, None] - reach)
            paths = ancestors(starts + np.arange((tree.position[ends] - starts).max() + 1))
        self.columns = _first_places(tiles if earlier is None else np.append(earlier, tiles), paths)
        """[lines, length]: where each token lies among the earlier nodes followed by the tiles."""
        self.places = _first_places(paths, tiles)
        """[tiles, size]: where each node lies among the lines' tokens."""


def _first_places(held: Ints, wanted: Ints) -> Tensor:
    nodes, places = np.unique(held, return_index=True)
    return torch.from_numpy(places[np.searchsorted(nodes, wanted)])


def along_lines(block: nn.Module, parts: Parts, lines: Lines, exchange: Exchange) -> AbstractContextManager[None]:
    """Let the block's mixer take tiles. The outputs of its input projections play the part of keys and values."""
    mixer, last = block.get_submodule(parts.mixer), block.get_submodule(parts.projection)
    firsts, stock = [block.get_submodule(name) for name in parts.input_projections], mixer.forward

    def at_nodes(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0].flatten(0, 1)[lines.places.to(inputs[0].device)]

    def forward(*args: Any, **kwargs: Any) -> Any:
        hidden = next(activations_in(*args, *kwargs.values()))
        own = tuple(first(hidden).flatten(0, 1) for first in firsts)
        exchange.own.append(own)
        if exchange.keys_only:
            raise Finished
        held = own if exchange.earlier is None else map(torch.cat, zip(exchange.earlier, own, strict=True))
        given = [part[lines.columns.to(part.device)] for part in held]
        swaps = [Swap(first, "forward", lambda _, part=part: part) for first, part in zip(firsts, given, strict=True)]
        # Any other use of the input would show as NaN when the tree is probed.
        blank = hidden.new_full((), torch.nan).expand(*lines.columns.shape, hidden.shape[-1])

        def for_lines(value: Any) -> Any:
            """Masks and positions describe the tiles, and lines need none."""
            return blank if value is hidden else None if isinstance(value, Tensor | TreeMask) else value

        with swapped(swaps), last.register_forward_pre_hook(at_nodes, prepend=True):
            return stock(*map(for_lines, args), **{name: for_lines(value) for name, value in kwargs.items()})

    return swapped([Swap(mixer, "forward", forward)])
