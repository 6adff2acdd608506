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

from sayso.engine.tree import Ints, Tree

NAME = "sayso_tree"
_TILE = 64

Memory = dict[nn.Module, tuple[Tensor, Tensor]]
"""Each attention module's keys and values, [nodes, heads, head width], of nodes that ran earlier."""


class KeysKept(Exception):
    """Ends a block early: only its keys and values were wanted."""


class Tiles:
    """Nodes that run together, cut into tiles. A tile attends to the few nodes on its own paths."""

    def __init__(self, tree: Tree, nodes: Ints, earlier: Ints | None = None) -> None:
        """`earlier` lists the nodes, in order, whose keys and values are in memory."""
        # Every tile repeats its path's keys, so long prompts need larger tiles.
        count = -(-len(nodes) // max(_TILE, int(tree.position.max()) // 2))
        queries = np.pad(nodes, (0, -len(nodes) % count), mode="edge").reshape(count, -1)
        self.nodes = queries.ravel()
        self.reads_memory = earlier is not None
        self.adds_keys = earlier is None or not np.isin(nodes[0], earlier)
        held = np.concatenate(
            [*([] if earlier is None else [earlier]), *([self.nodes] if self.adds_keys else [])]
        )
        keys, columns = np.unique(held, return_index=True)
        needed = (keys <= queries[:, -1:]) & (tree.end[keys] > queries[:, :1])
        sizes = needed.sum(1)
        # GPU attention kernels want a multiple of 8 keys.
        real = np.arange(-(-sizes.max() // 8) * 8) < sizes[:, None]
        chosen = np.zeros(real.shape, dtype=np.int64)
        chosen[real] = needed.nonzero()[1]
        self.columns = torch.from_numpy(columns[chosen])
        self._query, self._key = (
            torch.from_numpy(queries)[:, :, None],
            torch.from_numpy(keys[chosen])[:, None],
        )
        self._end = torch.from_numpy(np.where(real, tree.end[keys[chosen]], 0))[:, None]
        self._position = torch.from_numpy(tree.position)

    def visible(self, rule: Callable[..., Tensor], device: torch.device) -> Tensor:
        """[tiles, 1, queries, keys]"""
        query, key, end, position = (
            x.to(device) for x in (self._query, self._key, self._end, self._position)
        )
        zero = query.new_zeros(())
        return ((key <= query) & (query < end) & rule(zero, zero, position[query], position[key]))[:, None]


@dataclass(eq=False)
class TreeMask:
    """What a block receives as its attention mask."""

    rule: Callable[..., Tensor]
    tiles: Tiles = field(init=False)
    memory: Memory = field(init=False)
    keep: bool = False
    stop: bool = False
    _on_device: dict[torch.device, tuple[Tensor, Tensor]] = field(default_factory=dict)

    def columns_and_bias(self, like: Tensor) -> tuple[Tensor, Tensor]:
        if like.device not in self._on_device:
            visible = self.tiles.visible(self.rule, like.device)
            bias = like.new_zeros(visible.shape).masked_fill_(~visible, torch.finfo(like.dtype).min)
            self._on_device[like.device] = self.tiles.columns.to(like.device).ravel(), bias
        return self._on_device[like.device]


def _describe_mask(mask_function: Callable[..., Tensor], **_: Any) -> TreeMask:
    return TreeMask(mask_function)


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: TreeMask, **options: Any
) -> tuple[Tensor, None]:
    mask, tiles = attention_mask, attention_mask.tiles
    query, key, value = (x[0].transpose(0, 1) for x in (query, key, value))
    if not tiles.adds_keys:
        key, value = mask.memory.pop(module)
    elif tiles.reads_memory:
        key, value = (torch.cat(pair) for pair in zip(mask.memory[module], (key, value), strict=True))
    if mask.keep:
        mask.memory[module] = key, value
    if mask.stop:
        raise KeysKept
    columns, bias = mask.columns_and_bias(query)
    query, key, value = (
        x.unflatten(0, (len(bias), -1)).transpose(1, 2)
        for x in (query, key.index_select(0, columns), value.index_select(0, columns))
    )
    if options.get("softcap") is None and options.get("s_aux") is None:
        output = nn.functional.scaled_dot_product_attention(
            query, key, value, bias, scale=options.get("scaling"), enable_gqa=True
        ).transpose(1, 2)
    else:  # soft caps and sinks exist only in the model's own eager attention
        eager = sys.modules[type(module).__module__].eager_attention_forward
        output, _ = eager(module, query, key, value, bias, **options)
    return output.flatten(0, 1)[None].contiguous(), None


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, _describe_mask)
