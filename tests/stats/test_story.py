"""The sentences that open a report must not say more, or other, than their tables."""

import pandas as pd
import pytest

from sayso.stats.estimate import Estimate
from sayso.stats.story import heads_in_words, tuning_in_words
from sayso.stats.verdict import Verdict

NONE = pd.DataFrame()
HEADS = pd.DataFrame({"component": ["2.4", "1.7", "0.3"], "effect": [0.3, -0.2, -0.1], "rank": [1, 2, 3]}).assign(
    kind="head", outside_band=[True, True, False], estimate_failed=False
)


def around(value, half=0.1, prefix=""):
    return {f"{prefix}low": value - half, f"{prefix}high": value + half}


def tuning(base, tuned, steps=NONE):
    gap = {"gap": tuned - base} | around(tuned - base, prefix="gap_")
    rows = [
        {"checkpoint": name, "premise": value, "scaled_premise": value} | around(value) | more
        for name, value, more in (("base", base, gap), ("instruct", tuned, {}))
    ]
    return " ".join(
        tuning_in_words(Verdict("inconclusive", ""), "chat", pd.DataFrame(rows).assign(format="plain"), steps)
    )


def test_the_largest_head_is_not_said_to_carry_a_change_that_it_opposes():
    said = " ".join(heads_in_words(Estimate.of_mean([-1, -1.1, -0.9]), HEADS, NONE))
    assert said.endswith("2 clearly take part. Carrying the most: 1.7 (-0.200). Pulling the other way: 2.4 (+0.300).")


def test_no_head_carries_a_change_that_is_not_clear():
    said = " ".join(heads_in_words(Estimate.of_mean([-1, 1.1, 0]), HEADS, NONE))
    assert said.endswith("The largest: 2.4 (+0.300), 1.7 (-0.200).")


@pytest.mark.parametrize(
    ("base", "tuned", "answer"),
    [
        (-0.5, -0.55, "The base model already does this."),
        (0.02, 0.05, "Tuning made no clear difference."),
        (0.12, 0.05, "Tuning made no clear difference."),
        (0.02, -0.5, "Tuning strengthened it."),
        (-0.5, 0.02, "Tuning weakened it."),
        (-0.5, 0.3, "Tuning reversed it."),
    ],
)
def test_the_sentence_on_tuning_opens_with_its_answer(base, tuned, answer):
    assert tuning(base, tuned).startswith(f"{answer} In the plain format")


def test_grafts_are_said_to_place_only_the_part_that_they_do():
    steps = [
        {"first_block": 0, "last_block": 7, "change": 0.3} | around(0.3, half=0.5),
        {"first_block": 8, "last_block": 15, "change": 0.2} | around(0.2),
    ]
    said = tuning(0, 0.5, pd.DataFrame(steps))
    assert "Of the change of +0.500" in said
    assert said.endswith("a clear part in layers 8 to 15 (+0.200).")
