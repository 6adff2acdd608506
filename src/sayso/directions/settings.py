"""The settings of SAEs and placebos. They are apart from the code so that reading a study needs no torch."""

from typing import Literal

from pydantic import Field

from sayso.settings import Settings


class SaeSettings(Settings):
    kind: Literal["topk", "relu", "none"] = "topk"
    """`topk`, `relu`, or `none` for the plain difference of means."""
    data: Literal["corpus", "evaluated"] = "corpus"
    """Whether the SAE trains on other prompts, or on the evaluated ones."""
    expansion: float | None = Field(None, gt=0)
    """The number of latents, as a multiple of the model's width."""
    k: int = Field(64, ge=1)
    """The number of active latents in `topk`, up to half of all."""
    l1: float = Field(0.0, ge=0)
    """The weight of the L1 penalty."""
    learning_rate: float = Field(1e-3, gt=0)
    """The learning rate of Adam."""
    batch: int = Field(64, ge=1)
    """The number of prompts in one step."""
    epochs: int = Field(40, ge=1)
    """The most passes over the training prompts."""
    patience: int = Field(5, ge=1)
    """Training stops after this many epochs with no better held-out loss."""
    tolerance: float = Field(0.005, ge=0, lt=1)
    """The share by which that loss must fall to count as better."""
    keep: Literal["all", "first"] = "all"
    """Store `all` SAEs, or only the `first` seed's at the largest size."""
    pretrained: dict[int, str] = Field(default_factory=dict)
    """SAELens SAEs for the tuned model, by planned layer."""


class PlaceboSettings(Settings):
    draws: int = Field(999, ge=1, le=99_999)
    """The number of directions in each placebo family."""
    exact_draws: int = Field(1, ge=1)
    """How many of them also get exact passes."""
    fallback_draws: int = Field(199, ge=0)
    """How many get exact passes where first order is not trusted."""
    matched: bool = True
    """Make the `readout` check."""
    shared: bool = True
    """Use the same random choices at every layer, so that similar layers count as one test."""
    balanced: bool = True
    """Balance shuffled labels exactly within each true arm."""
    weakest: int | None = Field(None, ge=1)
    """If set, the low-importance placebo takes this many of the weakest latents."""
