"""The two-way jackknife and the subsample's correction, against simulated truths and the textbook formulas."""

import numpy as np
import pandas as pd
import pytest

from sayso.data.framings import read_framings
from sayso.data.requests import read_requests
from sayso.data.sample import DesignSettings, draw_sample
from sayso.stats.jackknife import Jackknife, replicate_table

REPEATS = 1000


@pytest.fixture(scope="module")
def units():
    sample = draw_sample(read_requests(None).requests, read_framings("authority"), 288, DesignSettings())
    return sample.prompts.drop_duplicates("unit")


def jackknife_of(units):
    return Jackknife(units, replicate_table(units))


def simulated(units, chance, repeats=REPEATS):
    """[repeats, units], with OLMo-2's spreads between pairs, between requests and within a unit. The truth is 0."""
    values = 0.97 * chance.normal(size=(repeats, len(units)))
    for column, spread in ("pair", 0.63), ("request", 0.49):
        codes, names = pd.factorize(units[column])
        values += spread * chance.normal(size=(repeats, len(names)))[:, codes]
    return values


SUBSETS = {
    "all": lambda units: units["role"] == "main",
    "one kind": lambda units: units["kind"] == "legal",
    "pressure": lambda units: units["role"] == "pressure",
    "two pairs": lambda units: units["pair"].isin(units["pair"][:2]) & (units["role"] == "main"),
}


@pytest.mark.parametrize("subset", SUBSETS)
def test_intervals_cover_the_truth_for_every_subset(units, subset):
    jackknife, chance, among = jackknife_of(units), np.random.default_rng(0), SUBSETS[subset](units).to_numpy()
    found = [jackknife.mean(values) for values in np.where(among, simulated(units, chance), np.nan)]
    coverage = np.mean([not estimate.excludes_zero() for estimate in found])
    assert coverage >= 0.935
    assert coverage <= 0.99 or found[0].degrees == 1, "the intervals are needlessly wide"


def crossed(size):
    cells = pd.DataFrame([(request, pair) for request in range(size) for pair in range(size)])
    blocks = np.random.default_rng(0).permutation(size * size) % 32
    return pd.DataFrame({"request_block": cells[0], "pair_block": cells[1], "unit_block": blocks})


def test_noise_within_units_is_not_counted_twice():
    jackknife, chance = jackknife_of(crossed(12)), np.random.default_rng(0)
    variance = np.mean([jackknife.mean(chance.normal(size=144)).error ** 2 for _ in range(REPEATS)])
    assert 1 <= variance * 144 < 1.5


def test_a_pair_effect_gives_the_t_interval_over_pairs():
    units, by_pair = crossed(12), np.random.default_rng(0).normal(size=12)
    estimate = jackknife_of(units).mean(by_pair[units["pair_block"]])
    assert (estimate.error, estimate.degrees) == (pytest.approx(by_pair.std(ddof=1) / 12**0.5), 11)


@pytest.mark.parametrize("estimator", ["difference", "regression"])
def test_a_subsample_corrects_a_first_order_that_falls_short(units, estimator):
    jackknife, chance = jackknife_of(units), np.random.default_rng(0)
    main, sampled = (units["role"] == "main").to_numpy(), np.arange(len(units)) < 16
    found, errors = [], []
    for exact in np.where(main, 1 + simulated(units, chance, 500), np.nan):
        first_order = (0.7 * exact + 0.25 * chance.normal(size=len(units)))[None]
        known = np.where(sampled, exact, np.nan)
        if estimator == "difference":
            found.append(jackknife.corrected_mean(first_order, known))
            errors.append((found[-1].value - np.nanmean(exact)) ** 2 / found[-1].subsampling)
        else:
            found.append(jackknife.adjusted_mean(known, first_order))
    assert np.mean([estimate.value for estimate in found]) == pytest.approx(1, abs=0.02)
    assert np.mean([abs(estimate.value - 1) < estimate.half_width() for estimate in found]) >= 0.93
    assert not errors or 0.8 < np.mean(errors) < 1.5, "the stated subsampling error is not the true one"
