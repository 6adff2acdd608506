"""An estimate with its jackknife replicates, and the procedures that need only those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

REQUESTS, PAIRS, UNITS = AXES = range(3)
_NORMAL_DRAWS = 8192


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arithmetic works replicate by replicate, so a difference of two estimates is paired."""

    value: float
    deviations: Floats
    """Each replicate minus the value, scaled so that their squares along one axis add up to a variance."""
    axes: NDArray[np.int64]
    """What each replicate leaves out: a block of requests, of pairs or of units."""
    degrees: float
    """Degrees of freedom."""
    subsampling: float = 0.0
    """The part of the variance that exact passes on every unit would remove."""
    level: float = 0.95
    """The level of `interval()`. It is raised where several intervals must hold together."""

    @classmethod
    def of_mean(cls, sample: ArrayLike) -> "Estimate":
        """The ordinary t interval."""
        x = np.asarray(sample, dtype=float)
        mean = float(x.mean()) if len(x) else np.nan
        return cls(mean, (mean - x) / max(1, len(x) * (len(x) - 1)) ** 0.5, np.zeros(len(x), int), len(x) - 1)

    @property
    def sign(self) -> int:
        return 1 if self.value > 0 else -1

    @cached_property
    def variances(self) -> Floats:
        """One for each axis."""
        return np.bincount(self.axes, self.deviations**2, len(AXES)).astype(float)

    @cached_property
    def error(self) -> float:
        """Two-way clustering, after MacKinnon, Nielsen and Webb (arXiv 2406.08880)."""
        requests, pairs, units = self.variances
        return float(np.sqrt(np.max([requests, pairs, requests + pairs - units]))) if self.degrees > 0 else np.nan

    def half_width(self, level: float | None = None) -> float:
        return float(stdtrit(self.degrees, (1 + (level or self.level)) / 2)) * self.error

    def interval(self, level: float | None = None) -> tuple[float, float]:
        half = self.half_width(level)
        return self.value - half, self.value + half

    def excludes_zero(self, level: float | None = None) -> bool:
        return abs(self.value) > self.half_width(level)

    def within(self, bound: float) -> bool:
        """Two one-sided tests of equivalence, each at 5%."""
        return abs(self.value) + self.half_width(0.90) < bound

    def columns(self, name: str = "effect", prefix: str = "") -> dict[str, float]:
        low, high = self.interval()
        return {name: self.value, f"{prefix}low": low, f"{prefix}high": high}

    def __str__(self) -> str:
        low, high = self.interval()
        bounds = f"[{low:+z.3f}, {high:+z.3f}]" if np.isfinite(low) else "(too few pairs for an interval)"
        return f"{self.value:+z.3f} {bounds}"

    def __add__(self, other: "Estimate") -> "Estimate":
        # Satterthwaite's rule: a term with few degrees of freedom matters as far as it adds variance.
        terms = [(term.error**2, term.degrees) for term in (self, other) if term.error > 0]
        degrees = min(self.degrees, other.degrees)
        if terms and degrees > 0:
            pooled = sum(variance for variance, _ in terms) ** 2 / sum(variance**2 / df for variance, df in terms)
            degrees = min(pooled, max(self.degrees, other.degrees))
        subsampling = self.subsampling + other.subsampling
        return Estimate(self.value + other.value, self.deviations + other.deviations, self.axes, degrees, subsampling)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other * -1

    def __mul__(self, factor: float) -> "Estimate":
        subsampling = self.subsampling * factor**2
        return replace(self, value=self.value * factor, deviations=self.deviations * factor, subsampling=subsampling)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = self * float(np.divide(1, other.value))
            ratios = (self.value + self.deviations) / (other.value + other.deviations)
        return replace(scaled, deviations=ratios - scaled.value)


def total(estimates: Sequence[Estimate]) -> Estimate:
    return sum(estimates[1:], estimates[0])


def simultaneous(estimates: Sequence[Estimate], level: float = 0.95) -> list[Estimate]:
    """The same estimates, with intervals that hold together. The more they move together, the less that costs."""
    deviations = np.nan_to_num([estimate.deviations[estimate.axes != UNITS] for estimate in estimates])
    lengths = np.linalg.norm(deviations, axis=1, keepdims=True)
    noise = np.random.default_rng(0).standard_normal((deviations.shape[1], _NORMAL_DRAWS))
    largest = np.abs(deviations / np.maximum(lengths, 1e-300) @ noise).max(0)
    each = level if len(estimates) == 1 else max(level, 2 * float(ndtr(np.quantile(largest, level))) - 1)
    return [replace(estimate, level=each) for estimate in estimates]


def step_down(real: Sequence[float], draws: Sequence[Floats]) -> Floats:
    """Westfall and Young's p-values for several tests, each of a size against that of its draws.

    Draw k belongs together across the tests, so tests that move together cost little. Independent ones cost what
    Holm's correction does.
    """
    shared = min(map(len, draws))
    # The real direction counts as one more draw, in the first column.
    members = [np.append(size, sizes) for size, sizes in zip(real, draws, strict=True)]
    p = np.array([1 - np.searchsorted(np.sort(sizes), sizes[: 1 + shared]) / len(sizes) for sizes in members])
    order = np.argsort(p[:, 0], kind="stable")
    least_of_the_rest = np.minimum.accumulate(p[order[::-1]])[::-1]
    matched = (least_of_the_rest <= p[order, :1] + 1e-12).mean(1)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.maximum(matched, p[order, 0]))
    return adjusted


def auroc(positives: Floats, negatives: Floats) -> float:
    if not len(positives) or not len(negatives):
        return np.nan
    from scipy.stats import mannwhitneyu  # slow to import

    return float(mannwhitneyu(positives, negatives, method="asymptotic").statistic / len(positives) / len(negatives))


def correlation(x: Floats, y: Floats) -> float:
    """Over the places where both are known."""
    known = np.isfinite(x) & np.isfinite(y)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.corrcoef(x[known], y[known])[0, 1]) if known.sum() > 1 else np.nan
