"""Attention over a prefix tree, plugged into the model's own blocks through transformers' interfaces.

The model builds its masks by calling `_describe_mask`, and hands the result to `_attend`. So windows and
chunks come from the model's own rule, applied to positions in the prompt instead of places in the batch.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from sayso.engine.anatomy import Finished, activations_in
from sayso.engine.tree import Ints, Tree

NAME = "sayso_tree"
_REACH = 64

Keys = Any
"""One block's keys and values, each [tiles, heads, nodes, head width], or what a recurrent mixer has instead."""


class Tiles:
    """Nodes that run together, cut into the rows of a batch. A tile attends to the nodes on its own paths."""

    def __init__(self, tree: Tree, nodes: Ints, earlier: Ints | None = None) -> None:
        """`earlier` lists the nodes, in order, whose keys and values are already known."""
        # A tile covers a short stretch of the tree. Each repeats its path's keys, so longer for long prompts.
        reach = max(_REACH, int(tree.position[tree.tail].max()) // 2)
        # Cue nodes are not counted, so that a stem is cut alike, and rounds alike, whatever its cues.
        stretches = max(1, (len(tree.token) - len(tree.leaves) + tree.tail.size) // reach)
        smallest = 1 if earlier is None else min(reach, len(tree.leaves) // len(tree.tail))
        size = max(smallest, -(-len(nodes) // stretches))
        size = min(range(size, size + size // 2 + 1), key=lambda size: -len(nodes) % size)  # the least padding
        self.nodes = queries = np.pad(nodes, (0, -len(nodes) % size), mode="edge").reshape(-1, size)
        held = queries if earlier is None else np.append(earlier, queries)
        keys, columns = np.unique(held, return_index=True)
        needed = (keys <= queries[:, -1:]) & (tree.end[keys] > queries[:, :1])
        tile, key = np.divmod(np.flatnonzero(needed), len(keys))
        sizes = np.bincount(tile)
        real = np.arange(sizes.max()) < sizes[:, None]
        # Padding is spread over the keys, because a GPU adds up the gradients of a repeated key one after another.
        chosen = np.arange(real.size).reshape(real.shape) % len(keys)
        chosen[real] = key
        self.columns = torch.from_numpy(columns[chosen].ravel())
        self.key_positions = torch.from_numpy(tree.position[keys[chosen]])
        end = np.where(real, tree.end[keys[chosen]], 0)
        self._arrays = queries[:, :, None], keys[chosen][:, None], end[:, None], tree.position

    def visible(self, rule: Callable[..., Tensor], device: torch.device) -> Tensor:
        """[tiles, queries, keys]"""
        query, key, end, position = (torch.from_numpy(array).to(device) for array in self._arrays)
        zero = query.new_zeros(())
        return (key <= query) & (query < end) & rule(zero, zero, position[query], position[key])


@dataclass
class Exchange:
    """Carries keys and values into one call of a block, and out of it."""

    earlier: Keys | None
    keys_only: bool
    weights: list[Tensor] | None
    """Where to put the attention weights, [tiles, heads, nodes, keys], if they are wanted."""
    own: list[Keys] = field(default_factory=list)


@dataclass(eq=False)
class TreeMask:
    """What a block receives as its attention mask."""

    rule: Callable[..., Tensor]
    tiles: Tiles = field(init=False)
    exchange: Exchange = field(init=False)
    _built: dict[tuple[torch.device, int], tuple[Tensor, Tensor]] = field(default_factory=dict)

    def columns_and_bias(self, like: Tensor, copies: int) -> tuple[Tensor, Tensor]:
        """Each tile's keys, and its additive mask: [tiles, 1, copies * queries, keys]."""
        if (like.device, copies) not in self._built:
            visible = self.tiles.visible(self.rule, like.device)[:, None].repeat(1, 1, copies, 1)
            *rows, keys = visible.shape  # GPU kernels want each row to start at a multiple of 8
            bias = like.new_full((*rows, keys + -keys % 8), torch.finfo(like.dtype).min)[..., :keys]
            bias.masked_fill_(visible, 0)
            self._built[like.device, copies] = self.tiles.columns.to(like.device), bias
        return self._built[like.device, copies]


def _describe_mask(mask_function: Callable[..., Tensor], **_: Any) -> TreeMask:
    return TreeMask(mask_function)


def _gather(columns: Tensor, tiles: int, *parts: Tensor) -> Tensor:
    """Each tile's keys or values, out of those of all nodes."""
    by_node = [part.transpose(1, 2).flatten(0, 1) for part in parts]
    held = torch.cat(by_node) if len(parts) > 1 else by_node[0]
    return held.index_select(0, columns).unflatten(0, (tiles, -1)).transpose(1, 2)


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: TreeMask, **options: Any
) -> tuple[Tensor, None]:
    """From [tiles, heads, nodes, head width] to [tiles, nodes, heads, head width]."""
    exchange, (tiles, heads, size, _), groups = attention_mask.exchange, query.shape, key.shape[1]
    exchange.own.append((key, value))
    if exchange.keys_only:
        raise Finished
    # Soft caps, sinks and any other tensor that bears on the weights are left to the model's own attention.
    unusual = options.get("softcap") is not None or list(activations_in(*options.values()))
    plain = exchange.weights is None and not unusual
    columns, bias = attention_mask.columns_and_bias(query, heads // groups if plain else 1)
    if exchange.earlier is not None:
        key, value = (_gather(columns, tiles, *parts) for parts in zip(exchange.earlier, (key, value), strict=True))
    elif tiles > 1:
        key, value = _gather(columns, tiles, key), _gather(columns, tiles, value)
    if not plain:
        eager = sys.modules[type(module).__module__].eager_attention_forward
        output, weights = eager(module, query, key, value, bias, **options)
        if exchange.weights is not None:
            exchange.weights.append(weights)
        return output, None
    # Heads that share keys pose as more queries, because the fused kernels take a mask or groups, not both.
    output = nn.functional.scaled_dot_product_attention(
        query.reshape(tiles, groups, -1, query.shape[-1]), key, value, bias, scale=options.get("scaling")
    )
    return output.unflatten(2, (-1, size)).permute(0, 3, 1, 2, 4).contiguous().flatten(2, 3), None


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, _describe_mask)
