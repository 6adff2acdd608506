import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from sayso.stats.behaviour import exact_interval
from sayso.stats.estimate import Estimate, auroc, simultaneous, step_down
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


def test_the_step_down_rule_costs_what_holms_does_for_independent_tests_and_nothing_for_equal_ones():
    draws, real = np.random.default_rng(0).random((3, 99_999)), [0.99, 0.995, 0.9]
    holm = multipletests([1 - size for size in real], method="holm")[1]
    assert step_down(real, list(draws)) == pytest.approx(holm, rel=0.1)
    assert step_down(real, [draws[0]] * 3) == pytest.approx([0.01, 0.005, 0.1], rel=0.1)


def test_the_step_down_rule_holds_its_level_with_few_draws_of_unequal_number():
    generator, rejected = np.random.default_rng(0), []
    for _ in range(2000):
        sizes = np.abs(generator.normal(size=(3, 100)) + generator.normal(size=100))
        rejected.append(step_down(sizes[:, 0], [sizes[0, 1:], sizes[1, 1:], sizes[2, 1:60]]).min() <= 0.05)
    assert 0.025 < np.mean(rejected) < 0.06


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
