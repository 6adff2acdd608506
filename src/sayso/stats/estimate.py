"""An estimate with its jackknife replicates, and the procedures that need only those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

_SIGN_FLIPS = 4096


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arithmetic works replicate by replicate, so a difference of two estimates is paired."""

    values: Floats
    """The whole sample's value, then one for each part left out."""

    @classmethod
    def of_mean(cls, sample: ArrayLike) -> "Estimate":
        """Leaving one out at a time gives the ordinary t interval."""
        x = np.asarray(sample, dtype=float)
        return cls(np.append(x.mean(), (x.sum() - x) / (len(x) - 1)) if len(x) > 1 else np.append(x, np.nan)[:1])

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def sign(self) -> int:
        return 1 if self.value > 0 else -1

    @property
    def error(self) -> float:
        parts = self.values[1:]
        return float(np.sqrt((len(parts) - 1) * parts.var())) if len(parts) > 1 else np.nan

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        half = float(stdtrit(len(self.values) - 2, (1 + level) / 2)) * self.error
        return self.value - half, self.value + half

    def excludes_zero(self, level: float = 0.95) -> bool:
        low, high = self.interval(level)
        return low > 0 or high < 0

    def within(self, bound: float) -> bool:
        """Two one-sided tests of equivalence, each at 5%."""
        low, high = self.interval(0.90)
        return -bound < low and high < bound

    def columns(self, name: str = "effect", prefix: str = "") -> dict[str, float]:
        low, high = self.interval()
        return {name: self.value, f"{prefix}low": low, f"{prefix}high": high}

    def __str__(self) -> str:
        low, high = self.interval()
        return f"{self.value:+z.3f} " + (
            f"[{low:+z.3f}, {high:+z.3f}]" if np.isfinite(low) else "(too few pairs for an interval)"
        )

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.values - other.values)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.values * factor)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        with np.errstate(divide="ignore", invalid="ignore"):
            return Estimate(self.values / other.values)


def simultaneous_band(estimates: Sequence[Estimate], level: float = 0.95) -> Floats:
    """[estimates, 2]: bounds that hold together, from max |t| under joint sign flips of the pseudo-values."""
    parts = np.array([estimate.values[1:] for estimate in estimates])
    deviations = parts - parts.mean(1, keepdims=True)  # the centred pseudo-values, but for a factor
    count = parts.shape[1]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, _SIGN_FLIPS))
    means = deviations @ signs / count
    variances = np.maximum(np.mean(deviations**2, 1, keepdims=True) - means**2, 1e-300) / (count - 1)
    critical = np.quantile((np.abs(means) / np.sqrt(variances)).max(0), level)
    # Few flips are distinct in a small sample, and the band must never be narrower than one interval.
    half = max(critical, stdtrit(count - 1, (1 + level) / 2)) * np.array([e.error for e in estimates])
    return np.array([[e.value] for e in estimates]) + half[:, None] * [-1, 1]


def holm(p_values: ArrayLike) -> Floats:
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def auroc(positives: ArrayLike, negatives: ArrayLike) -> float:
    above, below = np.asarray(positives), np.sort(negatives)
    if not len(above) or not len(below):
        return np.nan
    return float(
        (np.searchsorted(below, above, "left") + np.searchsorted(below, above, "right")).mean() / 2 / len(below)
    )


def correlation(x: Floats, y: Floats) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.corrcoef(x, y)[0, 1])
