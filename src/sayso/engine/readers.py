"""Actions that are no edits: reading activations out of a pass, and starting a pass from stored ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from sayso.engine.edits import Positions, Sites
from sayso.engine.points import Point


class Reader:
    """An action that leaves every value as it was."""


class TailReader(Reader):
    """Copies the tails' activations at a whole point into `values`, [prompts, tail length, width].

    With gradients on, it also adds zeros there. The gradient at that `nudge` is the one at the activations,
    summed over a tail's copies where a prompt has several.
    """

    positions: Positions = "tail"
    values: Tensor
    nudge: Tensor

    def __init__(self, point: Point, prompts: int) -> None:
        self.point, self._prompts = point, prompts

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        flat, tail = hidden.reshape(-1, hidden.shape[-1]), sites.tail.to(hidden.device)
        prompts = sites.tail_owners(hidden.device)
        if not hasattr(self, "values"):
            self.values = flat.new_empty(self._prompts, tail.shape[1], flat.shape[1])
            self.nudge = flat.new_zeros(()).expand_as(self.values).requires_grad_()
        self.values[prompts] = flat.detach()[tail]
        if not torch.is_grad_enabled():
            return hidden
        return flat.index_add(0, tail.flatten(), self.nudge[prompts].flatten(0, 1)).view(hidden.shape)


@dataclass(eq=False)
class FiniteReader(Reader):
    """Notes whether every value at a point is finite."""

    point: Point
    finite: bool = True
    positions: ClassVar[Positions] = "all"

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        self.finite &= bool(hidden.isfinite().all())
        return hidden


@dataclass(frozen=True, eq=False)
class _State:
    """The residuals of all tokens and cue branches at one point, laid out as the nodes of one tree of all prompts."""

    point: Point
    values: Tensor
    """[nodes, width], on the CPU."""
    paths: Tensor
    """[prompts, places]: the node of each of a prompt's tokens and cue branches."""
    positions: ClassVar[Positions] = "all"

    def select(self, prompts: Sequence[int]) -> Self:
        return replace(self, paths=self.paths[list(prompts)])

    def _nodes(self, sites: Sites) -> Tensor:
        return self.paths[sites.owner.cpu(), sites.place.cpu()]


class StateReader(_State, Reader):
    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        real = sites.place.cpu() >= 0
        self.values[self._nodes(sites)[real]] = hidden.flatten(0, 1).to(self.values)[real]
        return hidden


class StateWriter(_State):
    """Replaces every token's residual, so that the blocks before its point need not run."""

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        return self.values[self._nodes(sites)].to(hidden).view(hidden.shape)
