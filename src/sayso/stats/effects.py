"""The premise and the effects of one view, each with its interval."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sayso.data.design import kept_by_jackknife
from sayso.stats.estimate import Estimate, Floats, correlation
from sayso.stats.measured import Measured, Outcome


def arm_weights(prompts: pd.DataFrame, arm: str) -> Floats:
    """Each prompt's weight within its unit, for `treatment`, `control` or their `difference`."""
    treated, unit = (prompts["arm"] == "treatment").to_numpy(), prompts["unit"].to_numpy()
    control = ~treated / np.bincount(unit, ~treated)[unit]
    return {"treatment": 1.0 * treated, "control": control, "difference": treated - control}[arm]


class Effects:
    def __init__(self, measured: Measured) -> None:
        self.measured, self.view, self.prompts = measured, measured.view, measured.prompts
        self.rules, self.thresholds = self.view.rules, self.view.rules.thresholds
        self.clean = self.prompts["clean"].to_numpy(float)
        self.role, self.arm = self.prompts["role"].to_numpy(), self.prompts["arm"].to_numpy()
        unit = self.prompts["unit"].to_numpy()
        self._firsts = np.unique(unit, return_index=True)[1]
        self._kept = kept_by_jackknife(self.prompts, self.view.replicates)[:, self._firsts]
        self._by_unit = {}
        for arm in ("treatment", "control", "difference"):
            weights = arm_weights(self.prompts, arm)
            (rows,) = weights.nonzero()
            self._by_unit[arm] = csr_array((weights[rows], (unit[rows], rows)), (len(self._firsts), len(unit)))
        self._outcomes: dict[tuple[Any, ...], list[Outcome]] = defaultdict(list)
        for outcome in measured.outcomes:
            self._outcomes[outcome.direction, outcome.layers, outcome.alpha, outcome.draw].append(outcome)

    def outcomes(self, direction: str, *layers: int, alpha: float | None = None, draw: int = 0) -> list[Outcome]:
        """One for each seed."""
        return self._outcomes.get((direction, layers, self.view.alpha if alpha is None else alpha, draw), [])

    def by_unit(self, values: NDArray[Any], arm: str | None = None, among: NDArray[np.bool_] | None = None) -> Floats:
        """[..., units]: NaN for units outside `among`, which by default is the main prompts."""
        chosen = (self.role == "main" if among is None else among)[self._firsts]
        return np.where(chosen, (self._by_unit[arm or self.rules.effect] @ values.T).T, np.nan)

    def mean(self, values: NDArray[Any], arm: str | None = None, among: NDArray[np.bool_] | None = None) -> Estimate:
        """Of `values`, which are [prompts], or [replicates, prompts] if they depend on the fit."""
        units = self.by_unit(values, arm, among)
        if self.rules.inference == "sign_test":
            return Estimate.of_mean(units[np.isfinite(units)])
        counted = self._kept & np.isfinite(units)
        with np.errstate(invalid="ignore"):
            return Estimate(np.where(counted, units, 0).sum(1) / counted.sum(1))

    def effect(self, outcomes: Sequence[Outcome], arm: str | None = None, role: str = "main") -> Estimate:
        """Averaged over seeds, which under the jackknife are not samples."""
        if self.rules.inference == "sign_test" and len(outcomes) > 1:
            return Estimate.of_mean([self.effect([outcome], arm, role).value for outcome in outcomes])
        return self.mean(np.mean([_refitted(outcome) for outcome in outcomes], 0), arm, self.role == role)

    def real(self, layer: int, alpha: float | None = None) -> Estimate:
        return self.effect(self.outcomes("real", layer, alpha=alpha))

    def first_order(self, outcomes: Sequence[Outcome]) -> float:
        shifts = [outcome.first_order[0] for outcome in outcomes if outcome.first_order is not None]
        return self.mean(np.mean(shifts, 0)).value if shifts else np.nan

    def agreement(self, exact: NDArray[Any], first_order: NDArray[Any]) -> float:
        """The correlation of exact with first-order shifts, over the main prompts."""
        rows = (self.role == "main") & np.isfinite(exact)
        return correlation(exact[rows], first_order[rows])

    @cached_property
    def placebo_families(self) -> dict[str, bool]:
        """Whether each is in the verdict."""
        return dict(zip(self.measured.draws["family"], self.measured.draws["in_verdict"], strict=True))

    @cached_property
    def premise(self) -> Estimate:
        return self.mean(self.clean, "difference")

    @cached_property
    def spread(self) -> Estimate:
        """S: the standard deviation, between requests, of the clean control score."""
        control = self.by_unit(self.clean, "control")
        request = pd.factorize(self.prompts["request"].to_numpy()[self._firsts])[0]
        spreads = []
        for kept in self._kept & np.isfinite(control):
            counts = np.bincount(request[kept])
            means = np.bincount(request[kept], control[kept])[counts > 0] / counts[counts > 0]
            spreads.append(means.std(ddof=1) if len(means) > 1 else np.nan)
        return Estimate(np.array(spreads))

    @property
    def delta(self) -> float:
        return self.thresholds.delta * self.spread.value

    @cached_property
    def strongest_layer(self) -> int:
        return max(self.view.eligible, key=lambda layer: abs(self.real(layer).value))

    @property
    def strongest_deep_layer(self) -> int:
        return max(self.view.deep, key=lambda layer: abs(self.real(layer).value))


def _refitted(outcome: Outcome) -> Floats:
    """Each replicate's first-order refit, plus what first order missed in the whole sample."""
    if outcome.first_order is None:
        return outcome.shift.astype(float)
    return outcome.shift + (outcome.first_order.astype(float) - outcome.first_order[0])
