"""Convolutions and recurrences over a prefix tree, for hybrid models.

Such a mixer takes its tokens in rows. The projections at its two ends treat each token alone, though, so those run
once for each node, and only what lies between them runs along the tree's paths. Leaves go on from the stem's last few
tokens if the mixer sees no further, or else from the state that the stem left in the model's own cache. Where neither
will do, their paths start at the root.
"""

from contextlib import AbstractContextManager
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map
from transformers import DynamicCache

from sayso.engine.anatomy import Finished, activations_in, first_output
from sayso.engine.attention import Exchange, TreeMask
from sayso.engine.kernels import Swap, swapped
from sayso.engine.network import Network
from sayso.engine.tree import Ints, Tree

_CPU_CHUNK = 64


class Lines:
    """Paths that cover some nodes, as the rows of a batch."""

    def __init__(self, tree: Tree, tiles: Ints, earlier: Ints | None, reach: int | None, cached: bool = False) -> None:
        """`tiles` are the nodes as a block sees them. A path starts at the root, or `reach` nodes before them.

        With `cached`, a stem has a line for each prompt, padded on the left so that the cache ends up with the
        prompt's state, and the leaves' lines start from there. All other padding is on the right.
        """
        nodes, count, position = np.unique(tiles), len(tree.token), tree.position
        is_stem = tree.tail[0, 0] not in nodes
        self.cached = cached and (is_stem or earlier is not None)
        ends = (
            tree.tail[:, :1] if self.cached and is_stem else nodes[np.append(nodes[1:], count) >= tree.end[nodes], None]
        )
        by_position = np.sort(position * count + np.arange(count))

        def ancestors(positions: Ints) -> Ints:
            """In depth-first order, an ancestor is the last node of its position to come no later."""
            wanted = positions.clip(0, position[ends]) * count + ends
            return by_position[np.searchsorted(by_position, wanted, side="right") - 1] % count

        positions, reach = np.arange(position[ends].max() + 1), 0 if self.cached else reach
        if self.cached and is_stem:
            positions = position[ends] + np.arange(-max(2, position[ends].max()), 0)
        elif reach is not None:
            starts = np.maximum(0, np.isin(ancestors(positions), nodes).argmax(1)[:, None] - reach)
            # A single token would take the model's decoding step, which has no gradient.
            positions = starts + np.arange(max(2, (position[ends] - starts).max() + 1))
        paths = np.where(positions >= 0, ancestors(positions), -1)
        held = tiles if earlier is None or self.cached else np.append(earlier, tiles)
        self.real = torch.from_numpy(paths >= 0)
        self.owners = torch.from_numpy(tree.owner[ends[:, 0]])
        self.columns = _first_places(held, paths)
        """[lines, length]: where each token lies among the tiles, which follow any earlier nodes that are used."""
        self.places = _first_places(paths, tiles)
        """[tiles, size]: where each node lies among the lines' tokens."""


def _first_places(held: Ints, wanted: Ints) -> Tensor:
    nodes, places = np.unique(held, return_index=True)
    return torch.from_numpy(places[np.searchsorted(nodes, wanted)])


def along_lines(network: Network, layer: int, lines: Lines, exchange: Exchange) -> AbstractContextManager[None]:
    """Let a block's mixer take tiles. Its state, or its projected inputs, play the part of keys and values."""
    parts = network.parts[layer]
    mixer: Any = network.part(layer, parts.mixer)
    last, *firsts = (network.part(layer, name) for name in (parts.projection, *parts.input_projections))
    stock = mixer.forward

    def at_nodes(_module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        if exchange.keys_only:
            raise Finished
        return inputs[0].flatten(0, 1)[lines.places.to(inputs[0].device)]

    def forward(*args: Any, **kwargs: Any) -> Any:
        hidden = next(activations_in(*args, *kwargs.values()))
        held = tuple(first(hidden).flatten(0, 1) for first in firsts)
        # Any other use of the input would show as NaN when the tree is probed.
        blank = hidden.new_full((), torch.nan).expand(*lines.columns.shape, hidden.shape[-1])

        def for_lines(value: Any) -> Any:
            """Masks and positions describe the tiles, not the lines."""
            return blank if value is hidden else None if isinstance(value, Tensor | TreeMask) else value

        options = {name: for_lines(value) for name, value in kwargs.items()}
        if lines.cached:
            cache = DynamicCache(config=network.config)
            exchange.own.append(_resumed(cache.layers[layer], exchange.earlier, lines))
            options[_cache_argument(mixer)] = cache
        else:
            exchange.own.append(held)
            if exchange.keys_only:
                raise Finished
            held = held if exchange.earlier is None else tuple(map(torch.cat, zip(exchange.earlier, held, strict=True)))
        given = [part[lines.columns.to(part.device)] for part in held]
        if not lines.real.all():
            options["attention_mask"] = lines.real.to(hidden.device)
            given = [part * lines.real[..., None].to(part.device) for part in given]
        swaps = [Swap(first, "forward", lambda _, part=part: part) for first, part in zip(firsts, given, strict=True)]
        # A scan pads its lines to whole chunks, whose size changes nothing else. GPU kernels fix their own.
        chunk = min(_CPU_CHUNK, lines.columns.shape[1])
        if hidden.is_cpu and hasattr(mixer, "chunk_size"):
            swaps.append(Swap(mixer, "chunk_size", min(chunk, mixer.chunk_size)))
        elif hidden.is_cpu and hasattr(mixer, "num_v_heads") and "kwargs" in signature(stock).parameters:
            options["chunk_size"] = chunk
        with swapped(swaps), last.register_forward_pre_hook(at_nodes, prepend=True):
            return stock(*map(for_lines, args), **options)

    return swapped([Swap(mixer, "forward", forward)])


def keeps_state(network: Network) -> bool:
    """Whether the recurrent mixers go on from their cached state when given several tokens, as not all do."""
    layers = [layer for layer, parts in enumerate(network.parts) if parts.input_projections and parts.reach is None]
    if not layers:
        return False
    mixer, cache = network.part(layers[0], network.parts[layers[0]].mixer), DynamicCache(config=network.config)
    tokens = torch.ones(1, 18, network.width, device=network.device, dtype=network.dtype)
    tokens[:, 0] = torch.nan  # too far back for a convolution to carry
    *_, output = (mixer(part, **{_cache_argument(mixer): cache}) for part in tokens.split(16, 1))
    return bool(first_output(output).isnan().any())


def _cache_argument(mixer: nn.Module) -> str:
    return next(name for name in signature(type(mixer).forward).parameters if name.startswith(("cache", "past_key")))


def _resumed(state: Any, earlier: Any, lines: Lines) -> Any:
    """Give a block's new cache each line's earlier state, if there is one. The result is what the cache holds."""
    if earlier is not None:
        vars(state).update(tree_map(lambda value: value, earlier))  # new containers, so that `earlier` stays whole
        state.reorder_cache(lines.owners)
        # No later call reads the leaves' state, and writing it in place would spoil their gradients.
        state.update_recurrent_state = lambda new, *_, **__: new
    return vars(state)
