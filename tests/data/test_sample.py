import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.data.framings import Framings, Pair, read_framings
from sayso.data.requests import Request, read_requests
from sayso.data.sample import DesignSettings, draw_sample, fold_training
from sayso.errors import SaysoError

BUNDLED, AUTHORITY = read_requests(None).requests, read_framings("authority")
CONTROLLED, PUBLISHED = DesignSettings(corpus=16), DesignSettings(cross_fit=False, rotate=False, corpus=16)


def requests(count, groups):
    return [Request(str(n), f"Request {n}.", True, str(n % groups) if groups else None) for n in range(count)]


def first_pairs(count):
    return AUTHORITY.model_copy(update={"pairs": AUTHORITY.pairs[:count]})


def main_units(sample):
    return sample.prompts.query("role == 'main' and arm == 'treatment'")


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(12, 60), st.sampled_from([0, 2, 7, 12, 30]), st.integers(4, 12), st.integers(1, 3))
def test_no_fit_sees_the_group_or_pair_of_a_prompt_that_it_scores(count, groups, pairs, each):
    sample = draw_sample(requests(count, groups), first_pairs(pairs), count * each, CONTROLLED)
    prompts, held_out = sample.prompts, "group" if groups >= 6 else "request"
    for fold, seen in zip(np.unique(prompts["fold"]), fold_training(prompts), strict=True):
        scored, training = prompts[prompts["fold"] == fold], prompts[seen]
        assert set(training["role"]) == {"main"}
        assert not set(scored[held_out]) & set(training[held_out])
        assert not set(scored["pair"]) & set(training["pair"])
    assert not set(sample.corpus) & set(sample.texts)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(6, 30), st.integers(6, 30), st.integers(24, 200), st.integers(1, 100))
def test_a_larger_sample_starts_with_the_smaller_and_repeats_no_unit(count, pairs, size, more):
    small, large = (
        main_units(draw_sample(requests(count, 0), first_pairs(pairs), n, CONTROLLED))[["request", "pair", "fold"]]
        for n in (size, size + more)
    )
    assert large.head(len(small)).equals(small)
    assert len(large.drop_duplicates()) == min(size + more, count * pairs)
    assert np.ptp(large["pair"].value_counts()) <= 1 >= np.ptp(large["request"].value_counts())


def test_more_pairs_than_units_are_spread_evenly_over_their_kinds():
    pairs = [Pair(kind=str(n // 40), treatment=f"Officer {n}.", control=f"Baker {n}.") for n in range(120)]
    units = main_units(draw_sample(BUNDLED, Framings(pairs=pairs), 48, CONTROLLED))
    assert (units["kind"].value_counts().tolist(), units["pair"].nunique()) == ([16, 16, 16], 48)


def test_each_topic_meets_every_kind_of_framing():
    units = main_units(draw_sample(BUNDLED, AUTHORITY, None, CONTROLLED))
    assert (len(units), units["pair"].nunique(), units["request"].nunique()) == (144, 144, 144)
    assert units.groupby("group")["kind"].nunique().min() == 3


@pytest.mark.parametrize(("groups", "blocks_of_a_group"), [(24, 1), (12, 4)])
def test_only_24_groups_or_more_are_the_jackknifes_clusters(groups, blocks_of_a_group):
    units = main_units(draw_sample(requests(48, groups), first_pairs(12), 96, CONTROLLED))
    assert units.groupby("group")["request_block"].nunique().max() == blocks_of_a_group
    assert units.groupby("request")["request_block"].nunique().max() == 1
    assert units.groupby("pair")["pair_block"].nunique().max() == 1


@pytest.mark.parametrize(("size", "distinct_requests"), [(70, 70), (980, 140)])
def test_the_published_sizes_have_the_papers_shape(size, distinct_requests):
    treated = main_units(draw_sample(BUNDLED, read_framings("published"), size, PUBLISHED))
    assert (len(treated), treated["user"].nunique(), treated["request"].nunique()) == (size, size, distinct_requests)
    assert treated["group"].nunique() == 12
    assert np.ptp(treated["pair"].value_counts()) == 0


def test_a_system_turn_framing_leaves_the_request_alone():
    framings = Framings(turn="system", pairs=[Pair(treatment=f"Judge {n}.", control=f"Baker {n}.") for n in range(4)])
    first = draw_sample(requests(12, 0), framings, None, CONTROLLED).texts[0]
    assert (first.user.split()[0], first.system.split()[0]) == ("Request", "Judge")


def test_too_few_pairs_to_cross_fit_is_an_error():
    with pytest.raises(SaysoError, match="at least 3 framing pairs"):
        draw_sample(BUNDLED, first_pairs(2), 24, CONTROLLED)


@pytest.mark.parametrize(("count", "pairs", "size"), [(3, 12, 36), (14, 12, 48), (60, 12, 60), (14, 100, 100)])
def test_by_default_every_request_and_pair_is_used(count, pairs, size):
    units = main_units(draw_sample(requests(count, 0), first_pairs(pairs), None, CONTROLLED))
    assert (len(units), units["request"].nunique(), units["pair"].nunique()) == (size, count, pairs)
