"""The placebo families. Each makes its random choices once, so that draw k is the same draw in every fold."""

import zlib
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from sayso.directions.contrast import Contrast, mean_weights, unit
from sayso.directions.settings import PlaceboSettings

Draws = Callable[[int, slice], Tensor]
"""The unit directions [draws, width] in a fold, for a slice of the draws."""


class _Source(NamedTuple):
    contrast: Contrast
    residuals: Tensor
    settings: PlaceboSettings
    sample: Callable[[Callable[..., Tensor], int], Tensor]
    """[draws, size], from a sampler such as `torch.randn` and a size. The same arguments give the same numbers."""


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
    weak = source.contrast.weak
    chance = source.sample(torch.rand, len(weak))
    # Each weak latent is in half of the draws, and no draw is empty.
    taken = chance <= (1 if source.settings.weakest else chance.amin(1, keepdim=True).clamp_min(0.5))
    directions = unit(taken.float() @ weak, f"The low-importance placebo at layer {source.contrast.layer}")
    return lambda _fold, draws: directions[draws]


def _shuffled_latent(source: _Source) -> Draws:
    contrast, folds = source.contrast, source.contrast.folds
    # Labels move only within a unit, where the design made them exchangeable. A unit's rows are adjacent.
    keys = folds.units.double() + source.sample(torch.rand, len(folds.units))
    labels = folds.treated[keys.argsort(1)].float()
    share = 1 / torch.bincount(folds.units[~folds.treated])[folds.units]

    def in_fold(fold: int, draws: slice) -> Tensor:
        seen = folds.seen[fold].nonzero()[:, 0]
        shuffled, treated = labels[draws].index_select(1, seen), folds.treated[seen]
        weights = mean_weights(shuffled) - mean_weights((1 - shuffled) * share[seen])
        if source.settings.balanced:
            # With weights that sum to zero in each true arm, none of the true contrast is left.
            arms = torch.stack([treated, ~treated]).float()
            balanced = weights - weights @ mean_weights(arms).T @ arms
            # A shuffle that swaps all units or none has nothing left. It stays as it is, and counts against d.
            weights = torch.where(balanced.norm(dim=1, keepdim=True) > 1e-5, balanced, weights)
        return unit(weights @ contrast.decoded[seen], f"The shuffled-latent placebo at layer {contrast.layer}")

    return in_fold


def _covariance(source: _Source) -> Draws:
    spread = source.residuals - source.residuals.mean(0)
    directions = unit(source.sample(torch.randn, len(spread)) @ spread, "A covariance-shaped direction")
    return lambda _fold, draws: directions[draws]


class Placebo(NamedTuple):
    make: Callable[[_Source], Draws]
    in_verdict: bool = True
    """The others are only reported, and need first-order draws."""


PLACEBOS = {
    "random": Placebo(_random),
    "orthogonal": Placebo(_orthogonal),
    "low_importance": Placebo(_low_importance),
    "shuffled_latent": Placebo(_shuffled_latent),
    "covariance": Placebo(_covariance, in_verdict=False),
}


class Placebos:
    """The draws of one study. SAE seeds share their random choices, or a mean over seeds would shrink them."""

    def __init__(self, settings: PlaceboSettings, device: torch.device) -> None:
        @lru_cache(len(PLACEBOS))
        def sample(name: str, sampler: Callable[..., Tensor], size: int) -> Tensor:
            generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
            return sampler(settings.draws, size, generator=generator).to(device)

        self._settings, self._sample = settings, sample

    def draws(self, family: str, contrast: Contrast, residuals: Tensor) -> Draws:
        """`residuals` are the main prompts' last tokens."""
        name = family if self._settings.shared else f"{family} {contrast.layer}"
        return PLACEBOS[family].make(_Source(contrast, residuals, self._settings, partial(self._sample, name)))


def placebo_families(outside_verdict: bool = False) -> list[str]:
    return [name for name, placebo in PLACEBOS.items() if placebo.in_verdict or outside_verdict]
