"""What an edit does at one layer's tail, to first order: matrix algebra on one cached pass."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sayso.directions.placebos import Draws


@dataclass(frozen=True, eq=False)
class Site:
    """The clean pass at the layer that is edited. All shifts here are for alpha = 1."""

    residuals: Tensor
    """[prompts, tail, width]"""
    gradients: Tensor
    """Of the score; shaped like `residuals`."""
    fold: Tensor
    """[prompts]"""
    control_weights: Tensor | None
    """[replicates, folds, prompts]: weights that give each fit's centre. None if edits are not centred."""

    @cached_property
    def centres(self) -> Tensor | None:
        """[folds, tail, width], in the whole sample."""
        if self.control_weights is None:
            return None
        return (self.control_weights[0] @ self.residuals.flatten(1)).unflatten(1, self.residuals.shape[1:])

    def amounts(self, directions: Tensor) -> Tensor:
        """[replicates, prompts, tail]: `(r - mu)·d`, with `d` and `mu` refitted in each replicate."""
        if self.control_weights is None:
            return self._own_fold(self._along(self.residuals, directions))
        along = self._along(self.residuals - self.residuals[0], directions)
        return self._own_fold(along - (self.control_weights[:, :, None] @ along))

    def shifts(self, directions: Tensor, amounts: Tensor) -> Tensor:
        """[replicates, prompts]: `-sum(amount * g·u)`, for directions `u` [replicates, folds, width]."""
        return -(amounts * self._own_fold(self._along(self.gradients, directions))).sum(-1)

    def placebo_effects(self, draws: Draws, weights: Tensor, amounts: Tensor | None) -> Tensor:
        """[draws]: the weighted sum of shifts. Without `amounts`, each draw measures along itself."""
        effects = []
        for fold in self.fold[weights != 0].unique().tolist():
            rows = ((self.fold == fold) & (weights != 0)).nonzero()[:, 0]
            directions, slopes = draws(fold, slice(None)), weights[rows, None, None] * self.gradients[rows]
            if amounts is not None:
                effects.append(-directions @ (amounts[rows, :, None] * slopes).sum((0, 1)))
            else:
                centred = self.residuals[rows] - (0 if self.centres is None else self.centres[fold])
                effects.append(-((centred @ directions.T) * (slopes @ directions.T)).sum((0, 1)))
        return torch.stack(effects).sum(0)

    @staticmethod
    def _along(vectors: Tensor, directions: Tensor) -> Tensor:
        """[replicates, folds, prompts, tail]"""
        return (directions @ vectors.flatten(0, 1).T).unflatten(-1, vectors.shape[:2])

    def _own_fold(self, by_fold: Tensor) -> Tensor:
        return by_fold[:, self.fold, torch.arange(len(self.fold), device=self.fold.device)]
