"""The placebo families. Each makes its random choices once, so that draw k is the same draw in every fold."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from sayso.directions.contrast import Contrast, control_share, mean_weights, unit
from sayso.directions.settings import PlaceboSettings

Draws = Callable[[int, slice], Tensor]
"""The unit directions [draws, width] in a fold, for a slice of the draws."""


class _Source(NamedTuple):
    contrast: Contrast
    residuals: Tensor
    settings: PlaceboSettings
    generator: torch.Generator

    def sample(self, sampler: Callable[..., Tensor], size: int) -> Tensor:
        return sampler(self.settings.draws, size, generator=self.generator).to(self.residuals.device)


def _random(source: _Source) -> Draws:
    directions = unit(source.sample(torch.randn, source.residuals.shape[-1]), "A random direction")
    return lambda _fold, draws: directions[draws]


def _orthogonal(source: _Source) -> Draws:
    noise = source.sample(torch.randn, source.residuals.shape[-1])

    def in_fold(fold: int, draws: slice) -> Tensor:
        real = source.contrast.directions[0, fold]
        return unit(torch.addr(noise[draws], noise[draws] @ real, real, alpha=-1), "An orthogonal direction")

    return in_fold


def _low_importance(source: _Source) -> Draws:
    # From the whole sample: weak latents are mostly noise, so each fold's own would cancel across folds.
    latents, weakest = source.contrast.frozen().latents[0, 0], source.settings.weakest
    live = latents.nonzero()[:, 0]
    weak = live[latents[live].abs().argsort()][: weakest or max(1, len(live) // 2)]
    chance = source.sample(torch.rand, len(weak))
    # Each weak latent is in half of the draws, and no draw is empty.
    taken = chance <= (1 if weakest else chance.amin(1, keepdim=True).clamp_min(0.5))
    chosen = latents.new_zeros(len(chance), len(latents)).index_copy_(1, weak, taken * latents[weak])
    directions = source.contrast.decoded(chosen, "The low-importance placebo")
    return lambda _fold, draws: directions[draws]


def _shuffled_latent(source: _Source) -> Draws:
    contrast = source.contrast
    # Labels move only within a unit, where the design made them exchangeable. A unit's rows are adjacent.
    keys = contrast.units.double() + source.sample(torch.rand, len(contrast.units))
    labels = contrast.treated[keys.argsort(1)].float()
    codes, share = contrast.codes - contrast.codes[0], control_share(contrast.treated, contrast.units)

    def in_fold(fold: int, draws: slice) -> Tensor:
        seen = contrast.seen[0, fold].nonzero()[:, 0]
        shuffled, treated = labels[draws].index_select(1, seen), contrast.treated[seen]
        weights = mean_weights(shuffled) - mean_weights((1 - shuffled) * share[seen])
        if source.settings.balanced:
            # With weights that sum to zero in each true arm, none of the true contrast is left.
            arms = torch.stack([treated, ~treated]).float()
            balanced = weights - weights @ mean_weights(arms).T @ arms
            # A shuffle that swaps all units or none has nothing left. It stays as it is, and counts against d.
            weights = torch.where(balanced.norm(dim=1, keepdim=True) > 1e-5, balanced, weights)
        return contrast.decoded(weights @ codes[seen], "The shuffled-latent placebo")

    return in_fold


def _covariance(source: _Source) -> Draws:
    spread = source.residuals - source.residuals.mean(0)
    directions = unit(source.sample(torch.randn, len(spread)) @ spread, "A covariance-shaped direction")
    return lambda _fold, draws: directions[draws]


class Family(NamedTuple):
    make: Callable[[_Source], Draws]
    in_verdict: bool = True


FAMILIES = {
    "random": Family(_random),
    "orthogonal": Family(_orthogonal),
    "low_importance": Family(_low_importance),
    "shuffled_latent": Family(_shuffled_latent),
    "covariance": Family(_covariance, in_verdict=False),
}


def placebo_draws(family: str, contrast: Contrast, residuals: Tensor, settings: PlaceboSettings) -> Draws:
    """`residuals` are the last tokens'. SAE seeds share their draws, or a mean over seeds would shrink them."""
    generator = torch.Generator().manual_seed(zlib.crc32(f"{family} {contrast.layer}".encode()))
    return FAMILIES[family].make(_Source(contrast, residuals, settings, generator))
