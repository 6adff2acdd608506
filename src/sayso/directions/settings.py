"""The settings of SAEs and placebos. They are apart from the code so that reading a study needs no torch."""

from typing import Literal

from pydantic import Field

from sayso.settings import Settings


class SaeSettings(Settings):
    kind: Literal["topk", "relu", "none"] = "topk"
    """`topk` has centred input and unit decoder rows; `relu` has an L1 penalty; `none` is the difference of means."""
    data: Literal["corpus", "evaluated"] = "corpus"
    """Train on prompts that are never evaluated, or on the evaluated ones."""
    expansion: float | None = Field(None, gt=0)
    """Latents over the model's width. By default, one latent a training prompt, up to twice the width or 1024."""
    k: int = Field(64, ge=1)
    """Active latents of `topk`, at most half of them."""
    l1: float = Field(0.0, ge=0)
    """Weight of the mean latent activation in the loss."""
    learning_rate: float = Field(1e-3, gt=0)
    """The learning rate of Adam."""
    batch: int = Field(64, ge=1)
    """Prompts in one step."""
    epochs: int = Field(40, ge=1)
    """The most passes over the training prompts."""
    patience: int = Field(5, ge=1)
    """Stop after this many epochs with no better loss on the held-out tenth. The best epoch is kept."""
    tolerance: float = Field(0.005, ge=0, lt=1)
    """An epoch that lowers that loss by less than this share still counts against `patience`."""
    keep: Literal["all", "first"] = "all"
    """Which SAEs the run folder holds: all, or those of the first seed at the largest size."""
    pretrained: dict[int, str] = Field(default_factory=dict)
    """For a planned layer, an SAE that SAELens loads: a folder, or `release:id`. Serves the instruct checkpoint."""


class PlaceboSettings(Settings):
    draws: int = Field(999, ge=1, le=99_999)
    """Directions in each family, all tested to first order."""
    exact_draws: int = Field(1, ge=1)
    """How many of them also get exact passes."""
    fallback_draws: int = Field(199, ge=0)
    """Exact draws in each family at a layer where first order fails its check. With 0, it supports nothing."""
    matched: bool = True
    """Also step along each draw as far as the real edit does, for the `readout` check."""
    shared: bool = True
    """Each draw makes the same random choices at every layer, so that alike layers count as one test."""
    balanced: bool = True
    """Balance shuffled labels exactly within each true arm."""
    weakest: int | None = Field(None, ge=1)
    """Low-importance takes this many of the weakest latents. By default, random halves of the weaker half."""
