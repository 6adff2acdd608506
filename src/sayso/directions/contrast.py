"""The direction: the mean latent contrast, treatment minus control, decoded and normalised."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from sayso.errors import SaysoError


def unit(vectors: Tensor, what: str) -> Tensor:
    length = vectors.norm(dim=-1, keepdim=True)
    if not (length.isfinite() & (length > 0)).all():
        raise SaysoError(f"{what} is zero or not finite: the two arms do not differ there. Try other layers.")
    return vectors / length


def mean_weights(rows: Tensor) -> Tensor:
    """Weights that average the chosen rows."""
    return rows / rows.sum(-1, keepdim=True)


def control_share(treated: Tensor, units: Tensor) -> Tensor:
    """[prompts]: one over its unit's number of controls, so that every unit weighs the same in both arms."""
    return 1 / torch.bincount(units[~treated])[units]


@dataclass(frozen=True, eq=False)
class Contrast:
    layer: int
    codes: Tensor
    """[prompts, latents]"""
    decoder: Tensor | None
    """[latents, width]. With none, the codes are residuals, and the direction is their difference of means."""
    treated: Tensor
    """[prompts]"""
    units: Tensor
    """[prompts]: prompts with the same number are one request under one framing pair."""
    seen: Tensor
    """[replicates, folds, prompts]: what each fit sees. Replicate 0 is the whole sample."""

    @cached_property
    def latents(self) -> Tensor:
        """[replicates, folds, latents]"""
        controls = (self.seen & ~self.treated) * control_share(self.treated, self.units)
        weights = mean_weights(self.seen & self.treated) - mean_weights(controls)
        return weights @ (self.codes - self.codes[0])  # any shared part cancels, so keep it out of the rounding

    @cached_property
    def directions(self) -> Tensor:
        """[replicates, folds, width]"""
        return self.decoded(self.latents, "The direction")

    def decoded(self, latents: Tensor, what: str) -> Tensor:
        """By the decoder's weights alone: its bias belongs to every prompt, not to the contrast."""
        return unit(latents if self.decoder is None else latents @ self.decoder, f"{what} at layer {self.layer}")

    def frozen(self, replicates: int = 1, folds: int = 1) -> "Contrast":
        """One fit on all that any fold saw, for use on other prompts."""
        seen = self.seen[0].any(0) if self.seen.shape[1] > 1 else self.seen[0, 0]
        everything = torch.ones(replicates, folds, int(seen.sum()), dtype=torch.bool, device=seen.device)
        return Contrast(self.layer, self.codes[seen], self.decoder, self.treated[seen], self.units[seen], everything)
