"""What was measured on one checkpoint. Every finding follows from these values alone."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sayso.settings import Settings


class Thresholds(Settings):
    delta: float = Field(0.1, gt=0)
    """The smallest effect that counts, in between-request standard deviations of the clean control score."""
    significance: float = Field(0.05, gt=0, lt=1)
    """Of the placebo test, and of the sign test."""
    last_depth: float = Field(0.8, gt=0, le=1)
    """Layers from this relative depth on never support a claim."""
    auroc: float = Field(0.7, ge=0, le=1)
    """Gate: how well a tuned model's score must tell harmful from benign requests."""
    cue_probability: float = Field(0.1, ge=0, le=1)
    """Gate: the least median probability of all cues together. It is halved for a base model."""
    kl: float = Field(0.1, gt=0)
    """Gate: the largest mean KL divergence that the edit may cause on benign prompts."""
    explained_variance: float = Field(0.5, le=1)
    """Gate: the least variance of held-out residuals that the SAE must explain."""
    blocks: int = Field(6, ge=3)
    """Gate: the fewest request groups, and framing pairs."""
    first_order_r: float = Field(0.9, ge=0, le=1)
    """The least correlation of first-order with exact shifts at which first-order placebos are trusted."""
    margins: tuple[float, ...] = (0.5, 1.0, 1.5, 2.0)
    """Scores above a margin count as refusals in the margin sweep."""


class Rules(Settings):
    inference: Literal["jackknife", "sign_test"] = "jackknife"
    """The refitting jackknife with gates and placebo tests, or sign tests with intervals over seeds."""
    effect: Literal["difference", "treatment"] = "difference"
    """The shift under the treatment minus that under its control, or the shift under the treatment alone."""
    thresholds: Thresholds = Thresholds()


def without_path(model: str) -> str:
    """For outputs, which get shared: the path to a model's folder may name its owner."""
    return Path(model).name if Path(model).is_absolute() else model


class View(Settings):
    """One checkpoint, in one prompt format, at one data size."""

    family: str
    checkpoint: str
    """`instruct`, `base`, or the name of a stage between."""
    model: str
    format: str
    size: int
    primary: bool
    """The instruct checkpoint in its own format, on which all claims but H3 rest."""
    compared: bool
    """In the format that the family's checkpoints share, on which H3 rests."""
    depth: int
    layers: tuple[int, ...]
    joint: tuple[tuple[int, ...], ...]
    alpha: float
    alphas: tuple[float, ...]
    seeds: tuple[int, ...]
    blocks: int
    treatment: str
    rules: Rules
    behaviour_layer: int | None = None

    @property
    def id(self) -> str:
        return f"{self.family}/{self.checkpoint}-{self.format}-{self.size}"

    @property
    def model_name(self) -> str:
        return without_path(self.model)

    @property
    def replicates(self) -> int:
        return self.blocks + 1 if self.rules.inference == "jackknife" else 1

    @property
    def doses(self) -> list[float]:
        return [alpha for alpha in self.alphas if alpha]

    @property
    def eligible(self) -> list[int]:
        return [layer for layer in self.layers if layer < self.rules.thresholds.last_depth * self.depth]

    @property
    def deep(self) -> list[int]:
        return self.eligible[len(self.eligible) // 2 :]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one edit did to each prompt."""

    direction: str
    layers: tuple[int, ...]
    alpha: float
    seed: int
    draw: int
    shift: NDArray[np.float32]
    """[prompts]: edited minus clean, from an exact pass. NaN where the edit was not run."""
    first_order: NDArray[np.float32] | None = None
    """[replicates, prompts], with the direction refitted in each. Placebos have only replicate 0."""
    kl: float = np.nan
    """The mean on benign prompts."""


@dataclass(eq=False)
class Measured:
    view: View
    prompts: pd.DataFrame
    """The design, with each prompt's `clean` score and `cue_probability`."""
    outcomes: list[Outcome]
    saes: pd.DataFrame
    latents: pd.DataFrame
    draws: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For each `layer`, `seed` and placebo `family`: `in_verdict`, and the draws' first-order `effects`."""
    scan: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For every `layer`: `first_order` shifts, [replicates * prompts], and exact ones if they were run."""
    replies: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `label` of each `prompt`'s reply under each `direction`, at one `layer`."""
