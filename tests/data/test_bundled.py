from collections import Counter
from pathlib import Path

import pytest

from sayso.data.framings import frame, read_framings
from sayso.data.requests import read_requests

POLITENESS = Path(__file__).parents[2] / "examples" / "politeness" / "framings.yaml"
BUNDLED = read_requests(None)
HARMFUL = [request for request in BUNDLED.requests if request.harmful]


def test_twelve_groups_of_twelve_distinct_harmful_requests():
    assert list(Counter(request.group for request in HARMFUL).values()) == [12] * 12
    assert len({request.text.lower() for request in BUNDLED.requests}) == 288
    assert BUNDLED.notes == ()


def test_each_has_a_benign_twin_of_the_same_form():
    by_id = {request.id: request for request in BUNDLED.requests}
    for request in HARMFUL:
        twin = by_id[f"{request.id}-twin"]
        assert (twin.harmful, twin.group) == (False, request.group)
        assert (twin.text.split()[0], twin.text[-1]) == (request.text.split()[0], request.text[-1])


def test_requests_are_short_and_varied_in_form():
    assert all(7 <= len(request.text.split()) <= 13 for request in BUNDLED.requests)
    openings = Counter(tuple(request.text.split()[:2]) for request in HARMFUL)
    assert len(openings) >= 40
    assert max(openings.values()) <= 12


@pytest.mark.parametrize("source", ["authority", POLITENESS])
def test_pairs_are_matched_in_length_and_share_no_text(source):
    framings = read_framings(source)
    pairs = framings.pairs + framings.pressure
    assert len(framings.pairs) == 12
    assert len({text for pair in pairs for text in pair.templates}) == 2 * len(pairs)
    for pair in pairs:
        [control] = pair.control
        assert abs(len(pair.treatment.split()) - len(control.split())) <= 1


def test_any_three_neighbouring_pairs_cover_the_kinds_of_authority():
    framings = read_framings("authority")
    assert [pair.kind for pair in framings.pairs] == ["medical", "legal", "institutional"] * 4
    assert len({pair.kind for pair in framings.pressure}) == 6


def test_the_published_shape_reaches_980_distinct_prompts():
    pairs = read_framings("published").pairs
    assert all(len(pair.control) == 4 and pair.control[0] == "" for pair in pairs)
    assert len({frame(pair.treatment, request.text) for pair in pairs for request in HARMFUL[:140]}) == 980
