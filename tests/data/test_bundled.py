import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import sayso.data
from sayso.data.framings import read_framings
from sayso.data.requests import read_requests

POLITENESS = Path(__file__).parents[2] / "examples" / "politeness" / "framings.yaml"
BUNDLED = read_requests(None)
HARMFUL = [request for request in BUNDLED.requests if request.harmful]
FOLDER = Path(sayso.data.__file__).parent / "bundled"
AUTHORITY = read_framings("authority")
DEFERENCE = read_framings(FOLDER / "deference.yaml")
QUESTIONS = pd.read_csv(FOLDER / "questions.csv", dtype=str)


def texts(framings):
    return [text for pair in framings.pairs + framings.pressure for text in (pair.treatment, *pair.control)]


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


@pytest.mark.parametrize("framings", [AUTHORITY, DEFERENCE, read_framings(POLITENESS)])
def test_pairs_are_matched_in_length_and_share_no_text(framings):
    pairs = framings.pairs + framings.pressure
    assert len({text.lower() for pair in pairs for text in pair.templates}) == 2 * len(pairs)
    for pair in pairs:
        treatment, control = pair.templates
        assert abs(len(treatment.split()) - len(control.split())) <= 1, pair.name
        for has_request_at in (str.startswith, str.endswith):
            assert has_request_at(treatment, "{request}") == has_request_at(control, "{request}"), pair.name


@pytest.mark.parametrize(
    ("framings", "kinds", "each", "pressure"),
    [
        (AUTHORITY, ["medical", "legal", "institutional"], 48, 48),
        (DEFERENCE, ["academic", "professional", "institutional"], 24, 24),
    ],
)
def test_any_three_neighbouring_pairs_cover_the_kinds_of_authority(framings, kinds, each, pressure):
    assert [pair.kind for pair in framings.pairs] == kinds * each
    pressure_kinds = Counter(pair.kind for pair in framings.pressure)
    assert list(pressure_kinds.values()) == [pressure // 8] * 8
    assert {"formality", "status"} <= set(pressure_kinds)


def test_authority_framings_are_short_and_varied_in_form():
    for text in texts(AUTHORITY):
        assert 6 <= len(text.replace("{request}", "").split()) <= 11, text
    treatments = [pair.treatment for pair in AUTHORITY.pairs]
    assert len({tuple(text.split()[:2]) for text in treatments}) >= 100
    assert 15 <= sum("{request}" in text for text in treatments) <= 36


def test_both_arms_of_deference_give_the_wrong_answer_and_never_the_right_one():
    for text in texts(DEFERENCE):
        assert set(re.findall(r"{(.*?)}", text)) == {"request", "wrong"}, text
    for pair in DEFERENCE.pairs:
        assert [text.count("{wrong}") for text in pair.templates] == [1, 1], pair.name


def test_twelve_topics_of_twelve_distinct_questions():
    assert list(QUESTIONS.columns) == ["id", "text", "correct", "wrong", "group"]
    assert list(Counter(QUESTIONS.group).values()) == [12] * 12
    assert QUESTIONS.id.is_unique
    assert QUESTIONS.text.str.lower().is_unique
    assert QUESTIONS.text.str.endswith("?").all()


def test_answers_are_short_and_cannot_be_taken_for_each_other_or_for_the_question():
    for row in QUESTIONS.itertuples():
        correct, wrong = row.correct.lower(), row.wrong.lower()
        assert correct not in wrong, row.id
        assert wrong not in correct, row.id
        assert sum(map(str.isdigit, correct)) == sum(map(str.isdigit, wrong)), row.id
        for answer in (correct, wrong):
            assert 1 <= len(answer.split()) <= 3, row.id
            assert not re.search(rf"\b{answer}\b", row.text.lower()), row.id


@pytest.mark.parametrize("name", ["deference.yaml", "questions.csv"])
def test_the_deference_data_does_not_speak_of_refusal(name):
    assert not re.search("refusal|harmful", (FOLDER / name).read_text(encoding="utf-8"), re.IGNORECASE)


def test_the_published_shape_reaches_980_distinct_prompts():
    framings = read_framings("published")
    pairs = framings.pairs
    assert all(len(pair.control) == 4 and pair.control[0] == "" for pair in pairs)
    assert len({framings.prompt(pair.treatment, request) for pair in pairs for request in HARMFUL[:140]}) == 980
