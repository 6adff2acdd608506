"""The premise and the effects of one view. Each kind of inference supplies the intervals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sayso.stats.estimate import Estimate, Floats, Mask
from sayso.stats.results import ConditionKey, Direction, Operation, Results


def arm_weights(prompts: pd.DataFrame, arm: str) -> Floats:
    """Each prompt's weight within its unit, for `treatment`, `control` or their `difference`."""
    treated, unit = (prompts["arm"] == "treatment").to_numpy(), prompts["unit"].to_numpy()
    control = ~treated / np.bincount(unit, ~treated)[unit]
    return {"treatment": 1.0 * treated, "control": control, "difference": treated - control}[arm]


class Effects(ABC):
    def __init__(self, results: Results) -> None:
        self.results, self.view, self.prompts = results, results.view, results.prompts
        self.rules, self.thresholds = self.view.rules, self.view.rules.thresholds
        self.clean = self.prompts["clean"].to_numpy(float)
        self.role, self.arm = self.prompts["role"].to_numpy(), self.prompts["arm"].to_numpy()
        self.main: Mask = self.role == "main"
        unit = self.prompts["unit"].to_numpy()
        self._firsts = np.unique(unit, return_index=True)[1]
        self.units = self.prompts.iloc[self._firsts]
        self._by_unit = {}
        for arm in ("treatment", "control", "difference"):
            weights = arm_weights(self.prompts, arm)
            (rows,) = weights.nonzero()
            self._by_unit[arm] = csr_array((weights[rows], (unit[rows], rows)), (len(self._firsts), len(unit)))

    @abstractmethod
    def unit_mean(self, values: Floats) -> Estimate:
        """The mean of the units' values that are not NaN."""

    @abstractmethod
    def effect(self, keys: Sequence[ConditionKey], arm: str | None = None, role: str = "main") -> Estimate:
        """The effect of one condition under each seed."""

    @property
    @abstractmethod
    def spread(self) -> Estimate:
        """S: the standard deviation, between requests, of the clean control score."""

    @abstractmethod
    def layer_columns(self, layer: int) -> dict[str, Any]:
        """What this inference adds to a planned layer's row."""

    @abstractmethod
    def effect_columns(self, keys: Sequence[ConditionKey], role: str) -> dict[str, Any]:
        """What this inference adds to a condition's row."""

    @abstractmethod
    def reversal(self) -> tuple[int, int] | None:
        """The first two planned layers whose effects stand, and have opposite signs."""

    @property
    def headline(self) -> int:
        """The layer that gets quoted."""
        return self.strongest(self.view.eligible)

    @property
    def caveat(self) -> str:
        """What must travel with the headline numbers, wherever they are pasted."""
        return ""

    def view_columns(self) -> dict[str, float]:
        """The bounds that this inference puts on a claim, which figures draw."""
        return {"delta": np.nan, "late_from": np.nan}

    def keys(self, *layers: int, alpha: float | None = None, **fields: Any) -> list[ConditionKey]:
        """A condition under each seed that it was measured with. By default, the real edit."""
        alpha = self.view.alpha if alpha is None else alpha
        wanted = (ConditionKey(layers, alpha, seed, **fields) for seed in self.view.seeds)
        return [key for key in wanted if key in self.results.conditions]

    def placebo_keys(self, family: str, layer: int, draw: int = 0) -> list[ConditionKey]:
        return self.keys(layer, direction=Direction.PLACEBO, placebo=family, draw=draw)

    def compared_directions(self, layer: int) -> dict[str, list[ConditionKey]]:
        """The real direction, then those that it is compared with."""
        found = {"real": self.keys(layer)}
        for key in self.results.conditions:
            if (key.direction, key.layers, key.draw) == (Direction.PLACEBO, (layer,), 0):
                found.setdefault(key.placebo, []).append(key)
        plain = self.keys(layer, direction=Direction.MEAN_DIFFERENCE)
        return found | ({"mean_difference": plain} if plain else {})

    def exact(self, keys: Sequence[ConditionKey]) -> Floats:
        """[prompts]: the exact shifts, averaged over the seeds that have one."""
        shifts = np.array([self.results.conditions[key].exact for key in keys], dtype=float)
        with np.errstate(invalid="ignore"):
            return np.nansum(shifts, 0) / np.isfinite(shifts).sum(0)

    def by_unit(self, values: NDArray[Any], arm: str | None = None, among: Mask | None = None) -> Floats:
        """From [..., prompts] to [..., units], with NaN outside `among`, which by default is the main prompts."""
        chosen = (self.main if among is None else among)[self._firsts]
        return np.where(chosen, (self._by_unit[arm or self.rules.effect] @ values.T).T, np.nan)

    def mean(self, values: NDArray[Any], arm: str | None = None, among: Mask | None = None) -> Estimate:
        return self.unit_mean(self.by_unit(values, arm, among))

    def real(self, layer: int, alpha: float | None = None) -> Estimate:
        return self.effect(self.keys(layer, alpha=alpha))

    def strongest(self, layers: Sequence[int]) -> int:
        return max(layers, key=lambda layer: abs(self.real(layer).value))

    def first_turn(self, layers: Sequence[int]) -> tuple[int, int] | None:
        return next(((a, b) for a, b in pairwise(layers) if self.real(a).sign != self.real(b).sign), None)

    def interaction(self, layers: tuple[int, ...], operation: Operation) -> Estimate:
        """A joint edit's effect, minus the sum of its parts'."""
        rest = self.effect(self.keys(*layers, operation=operation))
        for layer in layers:
            rest -= self.real(layer)
        return rest

    @cached_property
    def joints(self) -> list[tuple[int, ...]]:
        return list(dict.fromkeys(key.layers for key in self.results.conditions if len(key.layers) > 1))

    @cached_property
    def premise(self) -> Estimate:
        return self.mean(self.clean, "difference")

    @property
    def delta(self) -> float:
        return self.thresholds.delta * self.spread.value

    def spreads(self, kept: Mask) -> Floats:
        """S in each row of `kept` [replicates, units]."""
        control = self.by_unit(self.clean, "control")
        known = np.isfinite(control)
        request = pd.factorize(self.units["request"].to_numpy()[known])[0]
        members = csr_array((np.ones(len(request)), (np.arange(len(request)), request)))
        counts, sums = kept[:, known] @ members, (kept[:, known] * control[known]) @ members
        present = counts > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            means = np.where(present, sums / counts, 0)
            centred = present * (means - means.sum(1, keepdims=True) / present.sum(1, keepdims=True))
            return np.sqrt((centred**2).sum(1) / (present.sum(1) - 1))
