"""The two-way jackknife: means over units, with requests and framing pairs as two samples."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sayso.stats.estimate import AXES, UNITS, Estimate, Floats, Mask

BLOCKS = ["request_block", "pair_block", "unit_block"]


def replicate_table(prompts: pd.DataFrame) -> pd.DataFrame:
    """A row for each replicate: its axis, and the block that it deletes on each axis, or -1."""
    return pd.DataFrame(
        {"axis": axis, **dict.fromkeys(BLOCKS, -1), column: block}
        for axis, column in zip(AXES, BLOCKS, strict=True)
        for block in sorted(prompts[column].unique())
    )


def kept_in_replicates(rows: pd.DataFrame, replicates: pd.DataFrame | None) -> Mask:
    """[1 + replicates, rows]. The first is the whole sample."""
    whole = np.ones((1, len(rows)), bool)
    if replicates is None:
        return whole
    return np.vstack([whole, (rows[BLOCKS].to_numpy() != replicates[BLOCKS].to_numpy()[:, None]).all(-1)])


class _Subset(NamedTuple):
    weights: Floats
    """[1 + replicates, units of the subset]: they give each replicate's mean."""
    scale: Floats
    degrees: int


class Jackknife:
    """Values are given for every unit, with NaN for those outside the subset that is meant."""

    def __init__(self, units: pd.DataFrame, replicates: pd.DataFrame) -> None:
        self.kept, self._axes = kept_in_replicates(units, replicates), replicates["axis"].to_numpy()
        self._subsets: dict[bytes, _Subset] = {}

    def estimate(self, statistics: Floats, among: Mask) -> Estimate:
        """From a statistic of the units `among`, in the whole sample and then in each replicate."""
        _, scale, degrees = self._subset(among)
        return Estimate(float(statistics[0]), (statistics[1:] - statistics[0]) * scale, self._axes, degrees)

    def mean(self, values: Floats) -> Estimate:
        """`values` is [units], or [1 + replicates, units] if it depends on the fit."""
        among = np.isfinite(np.atleast_2d(values)[0])
        if not among.any():
            return self.estimate(np.full(len(self.kept), np.nan), among)
        return self.estimate((self._subset(among).weights * values[..., among]).sum(1), among)

    def corrected_mean(self, first_order: Floats, exact: Floats) -> Estimate:
        """The first-order mean over all units, plus the mean of what it misses on those with an exact pass."""
        remainder = exact - first_order[0]
        known, units = remainder[np.isfinite(remainder)], np.isfinite(first_order[0]).sum()
        if len(known) == units:
            return self.mean(first_order + remainder)
        if not len(known):
            return self.mean(first_order)
        subsampling = float(known.var(ddof=1)) * (1 / len(known) - 1 / units) if len(known) > 1 else np.nan
        return replace(self.mean(first_order) + self.mean(remainder), subsampling=subsampling)

    def adjusted_mean(self, exact: Floats, predictors: Floats) -> Estimate:
        """The regression estimator, for `predictors` [k, units] that follow `exact` but not on its scale."""
        known, everyone = np.isfinite(exact), np.isfinite(predictors[0])
        if known.sum() == everyone.sum() or known.sum() < len(predictors) + 3:
            return self.mean(exact)
        weights, x, y = self._subset(known).weights, predictors[:, known].T, exact[known]
        weights = np.nan_to_num(weights)
        centred = x - (weights @ x)[:, None]
        weighted = (centred * weights[..., None]).transpose(0, 2, 1)
        slopes = np.linalg.pinv(weighted @ centred, rcond=1e-10) @ (weighted @ y)[..., None]
        gap = self._subset(everyone).weights @ predictors[:, everyone].T - weights @ x
        return self.estimate(weights @ y + (gap * slopes[..., 0]).sum(1), known)

    def _subset(self, among: Mask) -> _Subset:
        """A subset has as many degrees of freedom as the blocks that it touches give it."""
        if (name := among.tobytes()) not in self._subsets:
            kept = self.kept[:, among]
            touched = np.bincount(self._axes, ~kept[1:].all(1), len(AXES))
            degrees = min(touched[axis] for axis in set(self._axes.tolist()) - {UNITS}) - 1
            with np.errstate(invalid="ignore"):
                weights = kept / kept.sum(1, keepdims=True)
            scale = np.sqrt(1 - 1 / np.maximum(touched, 1))[self._axes]
            self._subsets[name] = _Subset(weights, scale, int(degrees))
        return self._subsets[name]
