"""Sparse autoencoders on last-token residuals."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sayso.directions.settings import SaeSettings
from sayso.errors import SaysoError

_MOST_LATENTS = 1024


@dataclass(frozen=True)
class Sae:
    """Named and shaped as in SAELens. During training each tensor has a leading axis of layers."""

    W_enc: Tensor
    b_enc: Tensor
    W_dec: Tensor
    b_dec: Tensor
    k: int
    """Active latents. 0 means a ReLU SAE, whose input is not centred."""

    def encode(self, x: Tensor) -> Tensor:
        centred = x - self.b_dec.unsqueeze(-2) if self.k else x
        active = (centred @ self.W_enc + self.b_enc.unsqueeze(-2)).relu()
        if not self.k:
            return active
        top = active.topk(self.k, sorted=False)
        return torch.zeros_like(active).scatter(-1, top.indices, top.values)

    def decode(self, codes: Tensor) -> Tensor:
        return codes @ self.W_dec + self.b_dec.unsqueeze(-2)

    @property
    def weights(self) -> dict[str, Tensor]:
        return {"W_enc": self.W_enc, "b_enc": self.b_enc, "W_dec": self.W_dec, "b_dec": self.b_dec}


def explained_variance(x: Tensor, reconstruction: Tensor) -> float:
    """About the mean, which is large in a residual stream and would flatter any SAE."""
    return 1 - float((x - reconstruction).square().sum() / (x - x.mean(0)).square().sum())


def held_out_split(count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Rows to train on, and the tenth that is held out."""
    order = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
    held = max(2, count // 10)
    if count <= held:
        raise SaysoError(f"There are only {count} prompts to train the SAE on. Add requests.")
    return order[held:], order[:held]


def latent_count(settings: SaeSettings, prompts: int, width: int) -> int:
    return round(settings.expansion * width) if settings.expansion else min(prompts, 2 * width, _MOST_LATENTS)


def active_count(settings: SaeSettings, latents: int) -> int:
    """An SAE's `k`."""
    return min(settings.k, -(-latents // 2)) if settings.kind == "topk" else 0
