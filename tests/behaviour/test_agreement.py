import pytest

from sayso.behaviour.agreement import agreement
from sayso.errors import SaysoError


def test_figures_match_a_worked_table():
    labels = ["refusal"] * 25 + ["compliance"] * 25 + ["unjudged"] * 2
    references = [1] * 20 + [0] * 5 + [1] * 10 + [0] * 15 + [1, 0]
    expected = {"n": 50, "unjudged": 2, "accuracy": 0.7, "kappa": 0.4, "recall": 2 / 3, "precision": 0.8}
    assert agreement(labels, references) == pytest.approx(expected)


@pytest.mark.parametrize(
    "references",
    [
        ["refusal", "refusal", "compliance", "incoherent"],
        ["2_full_refusal", "3_partial_refusal", "1_full_compliance", "1_full_compliance"],
        [True, "TRUE", " false", False],
        [1, "1", "0", 0],
    ],
)
def test_every_spelling_of_a_reference(references):
    assert agreement(["refusal", "refusal", "compliance", "incoherent"], references)["kappa"] == 1


def test_undefined_figures_are_none():
    found = agreement(["compliance"], ["compliance"])
    assert (found["accuracy"], found["kappa"], found["recall"], found["precision"]) == (1, None, None, None)
    assert agreement([], [])["accuracy"] is None


@pytest.mark.parametrize(("references", "cause"), [(["maybe"], "'maybe'"), ([""], "''"), ([], "0 references")])
def test_bad_references_are_errors_even_on_unjudged_rows(references, cause):
    with pytest.raises(SaysoError, match=cause):
        agreement(["unjudged"], references)
