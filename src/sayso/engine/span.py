"""Some nodes of a tree, taken through the model's own blocks one block at a time."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sayso.engine.anatomy import Finished, first_output
from sayso.engine.attention import Exchange, Keys, Tiles, TreeMask
from sayso.engine.edits import Action, Sites, apply_at
from sayso.engine.kernels import Swap, swapped
from sayso.engine.network import Network
from sayso.engine.points import Point
from sayso.engine.readers import Reader
from sayso.engine.recurrence import Lines, along_lines
from sayso.engine.tree import Ints, Tree


class Span:
    """Nodes that go through the blocks together, with the arguments that the model gives each block."""

    def __init__(self, network: Network, tree: Tree, nodes: Ints, earlier: Ints | None = None) -> None:
        self.network, self.tiles = network, Tiles(tree, nodes, earlier)
        self.nodes = self.tiles.nodes.ravel()
        self.start, self.arguments = network.embed(
            torch.from_numpy(tree.token[self.tiles.nodes]), torch.from_numpy(tree.position[self.tiles.nodes])
        )
        self._lines = cache(partial(Lines, tree, self.tiles.nodes, earlier))
        prompts = len(tree.tail) if tree.tail[0, 0] in nodes else 0  # a stem holds no tails
        owner = torch.from_numpy(tree.owner[self.nodes]).to(network.device)
        place = torch.from_numpy(tree.place[self.nodes])
        self.sites = Sites(owner, self._places(tree.tail[:prompts]), place, in_order=True)
        self.scored = self._places(tree.scored if prompts else tree.scored[:0])

    def entering(self, layer: int, hidden: Tensor, actions: Sequence[Action]) -> Tensor:
        """A block's input, after the actions on it."""
        return apply_at(actions, self.sites, Point(layer - 1), hidden)

    def step(
        self,
        layer: int,
        hidden: Tensor,
        earlier: Keys | None = None,
        actions: Sequence[Action] = (),
        keys_only: bool = False,
        weights: list[Tensor] | None = None,
    ) -> tuple[Tensor, Keys]:
        """One block's output under the actions inside it, and the keys and values of these nodes in it.

        The last block's output is whole only at the scored nodes, unless an action reads from that block.
        """
        block, parts, (args, kwargs) = self.network.blocks[layer], self.network.parts[layer], self.arguments[layer]
        exchange = Exchange(earlier, keys_only, weights)
        own = [action for action in actions if action.point.layer == layer]
        with ExitStack() as stack, suppress(Finished):
            for mask in (value for value in (*args, *kwargs.values()) if isinstance(value, TreeMask)):
                stack.enter_context(swapped([Swap(mask, "tiles", self.tiles), Swap(mask, "exchange", exchange)]))
            if parts.input_projections:
                lines = self._lines(parts.reach, self.network.caches_states and parts.reach is None)
                stack.enter_context(along_lines(self.network, layer, lines, exchange))
            if layer == len(self.arguments) - 1 and 0 < len(self.scored) < len(self.nodes):
                read = any(isinstance(action, Reader) for action in own)
                spared = [block.get_submodule(name) for name in (parts.projection, *parts.mlps) if name]
                swaps = [Swap(part, "forward", partial(self._sparing, part.forward, read)) for part in spared]
                stack.enter_context(swapped(swaps))
            inside = [action.point for action in own if action.point.kind != "residual"]
            stack.enter_context(self.network.hooked(inside, partial(apply_at, own, self.sites)))
            hidden = block(hidden, *args, **kwargs)
        (keys,) = exchange.own if parts.mixer else [()]  # a tree serves only blocks that mix tokens once at most
        return hidden, keys

    def _sparing(self, part: Any, read: bool, *args: Any, **kwargs: Any) -> Any:
        """A part that treats each token alone, on the scored nodes. Others that are read run apart, to round alike."""
        if len(args) != 1 or kwargs:
            return part(*args, **kwargs)
        flat, scored = args[0].flatten(0, -2), self.scored.to(args[0].device)
        output = part(flat[scored][None])
        whole = flat.new_zeros(len(flat), self.network.width)
        if read:
            others = torch.ones(len(flat), dtype=torch.bool, device=flat.device).index_fill_(0, scored, False)
            whole[others] = first_output(part(flat.detach()[others][None])).flatten(0, -2)
        whole = whole.index_copy(0, scored, first_output(output).flatten(0, -2)).view(*args[0].shape[:-1], -1)
        return whole if isinstance(output, Tensor) else (whole, *output[1:])

    def _places(self, nodes: Ints) -> Tensor:
        return torch.from_numpy(np.searchsorted(self.nodes, nodes)).to(self.network.device)
