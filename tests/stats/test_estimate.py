import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from sayso.stats.behaviour import exact_interval
from sayso.stats.estimate import Estimate, auroc, holm, simultaneous
from sayso.stats.sign_test import sign_test

seeded = settings(derandomize=True, deadline=None, max_examples=40)
seeds = st.integers(0, 10_000)


@seeded
@given(seeds, st.integers(2, 30))
def test_the_jackknife_of_a_mean_is_the_t_interval(seed, count):
    sample = np.random.default_rng(seed).normal(1, 2, count)
    assert Estimate.of_mean(sample).interval() == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())


@seeded
@given(seeds)
def test_a_difference_is_paired(seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 12))
    difference = Estimate.of_mean(first) - Estimate.of_mean(second)
    assert difference.interval() == pytest.approx(stats.ttest_rel(first, second).confidence_interval())


@seeded
@given(seeds, st.floats(0.1, 1.5))
def test_equivalence_is_two_one_sided_tests(seed, bound):
    sample = np.random.default_rng(seed).normal(size=12)
    assert Estimate.of_mean(sample).within(bound) == (DescrStatsW(sample).ttost_mean(-bound, bound)[0] < 0.05)


@seeded
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_auroc_is_the_share_of_pairs_in_the_right_order_with_ties_as_halves():
    assert auroc(np.array([3, 2, 1]), np.array([2, 0])) == pytest.approx((2 + 1.5 + 1) / 6)


def test_the_sign_test_leaves_out_ties_and_missing_values():
    assert sign_test(np.array([1.0] * 5 + [0.0, np.nan])) == pytest.approx(2 / 2**5)
    assert sign_test(np.zeros(3)) == 1


def test_a_rate_of_none_still_has_an_interval():
    assert exact_interval(0, 10) == pytest.approx((0, 1 - 0.025**0.1))


def test_the_band_covers_all_layers_at_once_where_single_intervals_do_not():
    generator, band_covers, singles_cover = np.random.default_rng(0), [], []
    for _ in range(300):
        estimates = [Estimate.of_mean(layer) for layer in generator.normal(size=(16, 12))]
        band_covers.append(not any(estimate.excludes_zero() for estimate in simultaneous(estimates)))
        singles_cover.append(not any(estimate.excludes_zero() for estimate in estimates))
    assert 0.91 < np.mean(band_covers) < 0.99
    assert np.mean(singles_cover) < 0.6


def test_the_band_does_not_pay_for_layers_that_move_together():
    sample = np.random.default_rng(0).normal(size=12)
    estimate = Estimate.of_mean(sample)
    assert simultaneous([estimate] * 30)[0].interval() == pytest.approx(estimate.interval(), rel=0.1)
