"""What more data would settle an inconclusive verdict, worked out from the parts of its variance."""

import math
from bisect import bisect_left
from typing import NamedTuple

from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate

_LARGEST_PRACTICAL_FACTOR = 50


class _Source(NamedTuple):
    """One part of an estimate's variance."""

    variance: float
    noun: str
    used: int
    held: int
    """How many the study's data has."""

    def variance_at(self, size: int) -> float:
        """A larger size takes up unused requests and pairs first. After that it repeats them, which gains nothing."""
        return self.variance * self.used / min(size, self.held)


def what_would_settle(effects: Effects, estimate: Estimate, bound: float) -> str:
    """How much more data would put the estimate clearly beyond or within `bound`, if it stays put."""
    size = abs(estimate.value)
    half, room = (estimate.half_width(), size) if size > bound else (estimate.half_width(0.9), bound - size)
    if not math.isfinite(half):
        return "There are too few requests or framing pairs for an interval."
    factor, gain = max(1.5, (1.3 * half / room) ** 2) if room > 0 else math.inf, "settle it"
    if factor > _LARGEST_PRACTICAL_FACTOR:
        if half < bound / 2:
            return "It lies so near the threshold that no practical sample would settle it."
        # So rough an estimate will not stay put.
        factor, gain = max(1.5, (2 * half / bound) ** 2), f"narrow it to ±{bound / 2:.3f}"
    if estimate.subsampling > estimate.error**2 / 2:
        return "Most of its error comes from the few exact passes: raise `exact_units`, or set it to `all`."
    return _more_data(effects, estimate, factor, gain)


def _more_data(effects: Effects, estimate: Estimate, factor: float, gain: str) -> str:
    """What it takes to divide the variance by `factor`."""
    main, supply = effects.units[effects.units["role"] == "main"], effects.view.supply
    by_request, by_pair, by_unit = estimate.variances
    sources = units, pairs, _ = (
        _Source(by_unit, "units", len(main), supply.requests * supply.pairs),
        _Source(max(0, by_pair - by_unit), "framing pairs", main["pair"].nunique(), supply.pairs),
        _Source(max(0, by_request - by_unit), "requests", main["request"].nunique(), supply.requests),
    )

    def variance_at(size: int) -> float:
        return sum(source.variance_at(size) for source in sources)

    data = "The bundled data" if supply.bundled else "The study's data"
    sizes, goal = range(units.used, units.held + 1), sum(source.variance for source in sources) / factor
    if variance_at(units.held) > goal:
        limit = max(sources, key=lambda source: source.variance_at(units.held))
        wanted = math.ceil(factor * limit.used)
        return f"The {limit.noun} limit its precision; about {wanted} should {gain}. {data} has only {limit.held}."
    wanted = sizes[bisect_left(sizes, True, key=lambda size: variance_at(size) <= goal)]
    advice = f"About {wanted} units should {gain}, and {data.lower()} has enough: set `sizes={wanted}`."
    # With one unit for each pair, what differs between pairs cannot be told from what differs between units.
    if pairs.used == units.used and wanted > pairs.held:
        advice += f" That repeats the {pairs.held} framing pairs, so it may gain less."
    return advice
