"""What was measured on one checkpoint. Every finding follows from these values alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sayso.data.outcomes import REFUSAL
from sayso.settings import Settings


class Thresholds(Settings):
    delta: float = Field(0.1, gt=0)
    """The smallest effect that counts, as a share of the spread S."""
    significance: float = Field(0.05, gt=0, lt=1)
    """The level of the placebo test, and of the sign test."""
    last_depth: float = Field(0.8, gt=0, le=1)
    """Layers from this relative depth on never support a claim."""
    auroc: float = Field(0.7, ge=0, le=1)
    """The least AUROC that passes the discrimination gate."""
    preference: float = Field(0.5, ge=0, le=1)
    """With no benign requests, the share of positive answers that must be exceeded."""
    cue_probability: float = Field(0.1, ge=0, le=1)
    """The least probability that passes the cue gate."""
    kl: float = Field(0.1, gt=0)
    """The largest divergence that passes the KL gate."""
    explained_variance: float = Field(0.5, le=1)
    """The least explained variance that passes the SAE gate."""
    blocks: int = Field(6, ge=3)
    """The fewest requests, and pairs, that pass the sample gate."""
    first_order_r: float = Field(0.9, ge=0, le=1)
    """First order is trusted if it correlates this well with exact passes."""
    margins: tuple[float, ...] = (0.5, 1.0, 1.5, 2.0)
    """The `margins` table counts the scores above each of these."""


class Rules(Settings):
    inference: Literal["jackknife", "sign_test"] = "jackknife"
    """Which protocol's statistics decide the verdicts."""
    effect: Literal["difference", "treatment"] = "difference"
    """Whether the control's shift is subtracted from the treatment's."""
    thresholds: Thresholds = Thresholds()


class Supply(Settings):
    """What the study's data holds, used or not, so that advice can say whether there is more."""

    requests: int
    pairs: int
    bundled: bool
    clustered: bool
    """Intervals take whole groups of requests as the sample."""
    benign_comparable: bool = True
    """False if English benign requests stand in beside requests in another language."""


class View(Settings):
    """One checkpoint, in one prompt format, at one data size."""

    family: str
    checkpoint: str
    """`instruct`, `base`, or the name of a stage between."""
    model: str
    """A name for outputs, which is never a path."""
    weights: str
    """The hash of the checkpoint's content."""
    format: str
    size: int
    primary: bool
    """The studied checkpoint in its own format, on which all claims but H3 rest."""
    compared: bool
    """In the format that the family's checkpoints share, on which H3 rests."""
    depth: int
    layers: tuple[int, ...]
    joint: tuple[tuple[int, ...], ...] | None
    """The layers to edit together, or None for the two with the largest effects."""
    alpha: float
    alphas: tuple[float, ...]
    seeds: tuple[int, ...]
    exact_units: int
    """The units on which a planned layer's edit first gets exact passes."""
    treatment: str
    outcome: str = REFUSAL
    fitted: bool = True
    """False if the directions were given."""
    rules: Rules
    supply: Supply
    behaviour_layer: int | None = None

    @property
    def id(self) -> str:
        return f"{self.family}/{self.checkpoint}-{self.format}-{self.size}"

    @property
    def score_name(self) -> str:
        return f"{self.outcome} score"

    @property
    def request_name(self) -> str:
        return "harmful request" if self.outcome == REFUSAL else "request"

    @property
    def doses(self) -> list[float]:
        return [alpha for alpha in self.alphas if alpha]

    @property
    def late_from(self) -> float:
        return self.rules.thresholds.last_depth * self.depth

    @property
    def eligible(self) -> list[int]:
        return [layer for layer in self.layers if layer < self.late_from]

    @property
    def deep(self) -> list[int]:
        return self.eligible[len(self.eligible) // 2 :]


class Direction(StrEnum):
    """Where an edit's direction comes from."""

    REAL = "real"
    MEAN_DIFFERENCE = "mean_difference"
    PLACEBO = "placebo"
    SCAN = "scan"
    OTHER_CHECKPOINT = "other_checkpoint"
    NONE = "none"


class Operation(StrEnum):
    """What an edit does."""

    PROJECT = "project"
    PROJECT_FROZEN = "project_frozen"
    """Remove the vectors that the projection removes in the clean pass."""
    STEER = "steer"
    """Remove as much as the real projection does, but along a placebo."""
    ADD = "add"
    PATCH_TAIL = "patch_tail"
    PATCH_COMPONENT = "patch_component"
    PATCH_TOP_HEADS = "patch_top_heads"
    PATCH_RANDOM_HEADS = "patch_random_heads"
    GRAFT = "graft"
    """Run the other checkpoint's blocks below the layer."""


class ConditionKey(NamedTuple):
    """Names one condition among a view's results."""

    layers: tuple[int, ...]
    alpha: float = 1.0
    seed: int = 0
    direction: Direction = Direction.REAL
    operation: Operation = Operation.PROJECT
    placebo: str = ""
    """The placebo's family."""
    draw: int = 0
    rank: int = 1
    """The number of directions that are removed, or of heads that are patched."""
    component: int = -1
    """The patched component's row in the `attributions` record."""

    @classmethod
    def without_direction(cls, operation: Operation, layers: tuple[int, ...] = (), **fields: Any) -> "ConditionKey":
        return cls(layers, direction=Direction.NONE, operation=operation, **fields)


class Shifts(NamedTuple):
    """What a condition does to each prompt's score: edited minus clean."""

    exact: NDArray[np.float32]
    """[prompts], with NaN where no exact pass was run."""
    first_order: NDArray[np.float32] | None = None
    """[replicates, prompts], with the direction refitted in each; or [1, prompts], for the whole sample alone."""
    kl: float = np.nan
    """The mean KL divergence of the next token, on the prompts that the edit should leave alone."""


@dataclass(eq=False)
class Results:
    """Nothing here is ever changed or removed, only added."""

    view: View
    prompts: pd.DataFrame
    """The sample's table, with each prompt's `clean` score and `cue_probability`."""
    conditions: dict[ConditionKey, Shifts] = field(default_factory=dict)
    records: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Whatever else an experiment found, by name."""

    def add(self, key: ConditionKey, shifts: Shifts) -> None:
        if key in self.conditions:
            raise ValueError(f"{key} was measured twice.")
        self.conditions[key] = shifts

    def add_clean(self, rows: list[int], score: NDArray[Any], cue_probability: NDArray[Any]) -> None:
        """A prompt keeps the first clean score that it was given."""
        new = self.prompts["clean"].isna().to_numpy()[rows]
        self.prompts.loc[np.array(rows)[new], ["clean", "cue_probability"]] = np.stack([score, cue_probability], 1)[new]

    def add_record(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        if name in self.records:
            raise ValueError(f"{name} was recorded twice.")
        if not (table := pd.DataFrame(rows)).empty:
            self.records[name] = table

    def record(self, name: str) -> list[dict[str, Any]]:
        return self.records[name].to_dict("records") if name in self.records else []
