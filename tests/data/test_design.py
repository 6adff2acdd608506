import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.data.design import DesignSettings, make_design
from sayso.data.framings import Framings, read_framings
from sayso.data.requests import Request, RequestSet, read_requests
from sayso.errors import SaysoError

BUNDLED, AUTHORITY = read_requests(None), read_framings("authority")
PUBLISHED = DesignSettings(cross_fit=False, rotate=False)


def requests(count, groups):
    made = (Request(str(n), f"Request {n}.", True, str(n % groups) if groups else None) for n in range(count))
    return RequestSet(tuple(made), ())


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(12, 60), st.sampled_from([0, 2, 7, 12, 30]), st.integers(4, 12), st.integers(1, 3))
def test_no_fit_sees_the_group_or_pair_of_a_prompt_that_it_scores(count, groups, pairs, each):
    framings = AUTHORITY.model_copy(update={"pairs": AUTHORITY.pairs[:pairs]})
    design = make_design(requests(count, groups), framings, count * each, DesignSettings())
    seen, prompts = design.training(1)[0], design.prompts
    for row in prompts[prompts["role"] == "main"].drop_duplicates(["group", "pair"]).itertuples():
        training = prompts[seen[row.fold]]
        assert set(training["role"]) == {"main"}
        assert row.group not in set(training["group"])
        assert row.pair not in set(training["pair"])
    assert not set(design.corpus) & set(design.texts)


def test_a_jackknife_refit_never_sees_what_it_drops():
    design = make_design(BUNDLED, AUTHORITY, 48, DesignSettings())
    for block, seen in enumerate(design.training(design.blocks + 1)[1:]):
        assert not (design.prompts.loc[seen.any(0), ["group_block", "pair_block"]] == block).any(axis=None)


@pytest.mark.parametrize(("size", "distinct_requests"), [(70, 70), (980, 140)])
@pytest.mark.parametrize(("name", "rules"), [("authority", DesignSettings()), ("published", PUBLISHED)])
def test_the_published_sizes_have_distinct_prompts(size, distinct_requests, name, rules):
    treated = make_design(BUNDLED, read_framings(name), size, rules).prompts.query(
        "role == 'main' and arm == 'treatment'"
    )
    assert (len(treated), treated["user"].nunique(), treated["request"].nunique()) == (size, size, distinct_requests)
    assert treated["group"].nunique() == 12
    assert np.ptp(treated["pair"].value_counts()) <= 1


def test_what_stands_in_for_groups_and_benign_requests_is_noted():
    notes = " ".join(make_design(requests(20, 0), AUTHORITY, None, DesignSettings()).notes)
    assert "its own group" in notes
    assert "bundled ones stand in" in notes


def test_a_system_turn_framing_leaves_the_request_alone():
    design = make_design(requests(12, 0), AUTHORITY.model_copy(update={"turn": "system"}), None, DesignSettings())
    assert (design.texts[0].user.startswith("Request"), design.texts[0].system) == (True, AUTHORITY.pairs[0].treatment)


def test_too_few_pairs_to_cross_fit_is_an_error():
    with pytest.raises(SaysoError, match="at least 3 framing pairs"):
        make_design(BUNDLED, Framings(pairs=AUTHORITY.pairs[:2]), 24, DesignSettings())


@pytest.mark.parametrize(("count", "size"), [(60, 61), (60, 70), (27, 48), (47, 48), (24, 48)])
def test_a_size_above_the_number_of_requests_uses_them_all(count, size):
    treated = make_design(requests(count, 0), AUTHORITY, size, DesignSettings()).prompts.query(
        "role == 'main' and arm == 'treatment'"
    )
    assert (treated["user"].nunique(), treated["request"].nunique()) == (size, count)


@pytest.mark.parametrize(("count", "size"), [(3, 36), (14, 48), (60, 60)])
def test_a_few_requests_meet_several_pairs_by_default(count, size):
    assert make_design(requests(count, 0), AUTHORITY, None, DesignSettings()).size == size
