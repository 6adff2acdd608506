"""What an edit does at one layer's tail, to first order: matrix algebra on one cached pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sayso.directions.contrast import Folds
from sayso.directions.placebos import Draws


@dataclass(frozen=True, eq=False)
class Site:
    """The clean pass at the layer that is edited. All shifts here are for alpha = 1.

    `directions` are [replicates, folds, width], or [1, folds, width] for the whole sample alone.
    """

    residuals: Tensor
    """[prompts, tail, width]"""
    gradients: Tensor
    """The score's gradient, shaped like `residuals`."""
    folds: Folds
    centred: bool

    @cached_property
    def centres(self) -> Tensor | None:
        """[folds, tail, width]: the control means `mu`, in the whole sample."""
        return torch.tensordot(self.folds.control_weights[0], self.residuals, 1) if self.centred else None

    def amounts(self, directions: Tensor) -> Tensor:
        """[replicates, prompts, tail]: `(r - mu)·d`, with `d` and `mu` refitted in each replicate."""
        if not self.centred:
            return self._along(self.residuals, directions)
        amounts = self._along(self._varying, directions)
        for fold, rows in enumerate(self.folds.rows):
            controls, weights = self.folds.controls[fold]
            along = _dot(directions[:, fold], self._varying[controls])
            amounts[:, rows] -= weights[: len(directions), None] @ along
        return amounts

    def shifts(self, directions: Tensor, amounts: Tensor | None = None) -> Tensor:
        """[replicates, prompts]: `-sum(amount * g·d)`. By default the amounts are the projection's own."""
        amounts = self.amounts(directions) if amounts is None else amounts
        return -(amounts * self._along(self.gradients, directions)).sum(-1)

    def placebo_effects(self, families: Sequence[Draws], weights: Tensor, real_amounts: Tensor) -> Tensor:
        """[families, 2, draws]: each draw's weighted sum of shifts, made in two ways.

        The draw is projected out; and it is stepped along by `real_amounts` [prompts, tail].
        """
        by_fold = []
        for fold, in_fold in enumerate(self.folds.rows):
            if len(rows := in_fold[weights[in_fold] != 0]):
                gradients = (weights[rows, None, None] * self.gradients[rows]).flatten(0, 1)
                centred = (self.residuals[rows] - (0 if self.centres is None else self.centres[fold])).flatten(0, 1)
                amounts, effects = real_amounts[rows].flatten(), []
                for draws in families:
                    directions = draws(fold, slice(None)).T
                    slopes = gradients @ directions
                    effects.append(torch.stack([((centred @ directions) * slopes).sum(0), amounts @ slopes]))
                by_fold.append(torch.stack(effects))
        return -torch.stack(by_fold).sum(0)

    @cached_property
    def _varying(self) -> Tensor:
        """What all prompts share cancels, and would only add rounding."""
        return self.residuals - self.residuals[0]

    def _along(self, vectors: Tensor, directions: Tensor) -> Tensor:
        """[replicates, prompts, tail]: each prompt's vectors along its own fold's direction."""
        along = vectors.new_empty(len(directions), *vectors.shape[:2])
        for fold, rows in enumerate(self.folds.rows):
            along[:, rows] = _dot(directions[:, fold], vectors[rows])
        return along


def _dot(directions: Tensor, vectors: Tensor) -> Tensor:
    """[replicates, width] with [prompts, tail, width], as [replicates, prompts, tail]."""
    return (directions @ vectors.flatten(0, 1).T).unflatten(1, vectors.shape[:2])
