"""The direction: the mean latent contrast, treatment minus control, decoded and normalised."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from sayso.data.sample import fold_training
from sayso.errors import SaysoError


def unit(vectors: Tensor, what: str) -> Tensor:
    length = vectors.norm(dim=-1, keepdim=True)
    if not (length.isfinite() & (length > 0)).all():
        raise SaysoError(f"{what} is zero or not finite: the two arms do not differ there. Try other layers.")
    return vectors / length


def mean_weights(rows: Tensor) -> Tensor:
    """Weights that average the chosen rows."""
    return rows / rows.sum(-1, keepdim=True)


class Folds:
    """Which prompts each fit sees. Tensors over prompts cover the main and pressure ones, which come first."""

    def __init__(self, prompts: pd.DataFrame, kept: NDArray[np.bool_], device: torch.device) -> None:
        """`kept` is [replicates, prompts]: what each jackknife replicate keeps, the whole sample first."""
        count = int((prompts["role"] != "benign").sum())
        self.of_prompt = torch.tensor(np.unique(prompts["fold"], return_inverse=True)[1])
        """Each prompt's fold, benign ones included."""
        self.treated, self.main, self.units = (
            torch.tensor(column.to_numpy()[:count], device=device)
            for column in (prompts["arm"] == "treatment", prompts["role"] == "main", prompts["unit"])
        )
        self.control_share = ~self.treated / torch.bincount(self.units[~self.treated])[self.units]
        """One over the unit's number of controls, so that every unit weighs the same in both arms."""
        self.seen = torch.tensor(fold_training(prompts)[:, :count], device=device)
        """[folds, prompts]"""
        self.rows = [(self.of_prompt[:count] == fold).nonzero()[:, 0].to(device) for fold in range(len(self.seen))]
        """The prompts that each fold's fit is used on."""
        refits = self.seen & torch.tensor(kept[:, None, :count], device=device)
        # In a tiny study a replicate can empty a fold. Such a study also fails the sample gate.
        refits = torch.where(refits.any(-1, keepdim=True), refits, self.seen)
        self.control_weights = mean_weights(refits * self.control_share)
        """[replicates, folds, prompts]: they give each fit's control mean."""
        seen_controls = (weights[0].nonzero()[:, 0] for weights in self.control_weights.unbind(1))
        self.controls = [(rows, self.control_weights[:, fold, rows]) for fold, rows in enumerate(seen_controls)]
        """For each fold, the controls that it sees, and their columns of `control_weights`."""
        self.weights = mean_weights(refits & self.treated) - self.control_weights
        """[replicates, folds, prompts]: they give each fit's contrast."""
        self.whole_controls = mean_weights(self.main * self.control_share)
        self.whole = mean_weights(self.main & self.treated) - self.whole_controls
        """[prompts]: the weights of the contrast over all main prompts."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """All that the direction and its placebos need of an SAE. Decoding is linear, so it can come before the mean."""

    layer: int
    decoded: Tensor
    """[prompts, width]: each prompt's latents through the decoder's weights, less the first prompt's."""
    weak: Tensor
    """[latents, width]: the decoded contrast of each weak latent, the weakest first."""
    folds: Folds
    given: Tensor | None = None
    """[width]: a direction from elsewhere, which takes the place of the fitted one."""

    @cached_property
    def directions(self) -> Tensor:
        """[replicates, folds, width]"""
        if self.given is not None:
            return self.whole.expand(*self.folds.weights.shape[:2], -1)
        return unit(self.folds.weights @ self.decoded, f"The direction at layer {self.layer}")

    @property
    def whole(self) -> Tensor:
        """[width]: one fit on all main prompts, for use on others."""
        vector = self.folds.whole @ self.decoded if self.given is None else self.given
        return unit(vector, f"The direction at layer {self.layer}")


def decode_contrast(codes: Tensor, decoder: Tensor | None, folds: Folds, weakest: int | None) -> tuple[Tensor, Tensor]:
    """A `Contrast`'s `decoded` and `weak`. With no decoder the codes are residuals, and each coordinate is a latent.

    The decoder's bias is left out: it belongs to every prompt, not to the contrast.
    """
    codes = codes - codes[0]  # any shared part cancels, so keep it out of the rounding
    contrast = folds.whole[folds.main] @ codes[folds.main]
    live = contrast.nonzero()[:, 0]
    weak = live[contrast[live].abs().argsort()][: weakest or max(1, len(live) // 2)]
    if decoder is None:
        return codes, contrast[weak, None] * torch.nn.functional.one_hot(weak, len(contrast))
    return codes @ decoder, contrast[weak, None] * decoder[weak]


def mean_difference(layer: int, residuals: Tensor, folds: Folds) -> Contrast:
    """The contrast of the residuals themselves. It has no placebos."""
    return Contrast(layer, residuals - residuals[0], residuals[:0], folds)
