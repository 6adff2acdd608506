import pytest
from tiny import save_classifier
from transformers import BertModel

from sayso.behaviour.classifier import refusal_names
from sayso.behaviour.judge import Judge, load_judge
from sayso.errors import SaysoError


@pytest.mark.parametrize(
    ("names", "refusals"),
    [
        (["NORMAL", "REJECTION"], {"REJECTION"}),
        (["refusal", "no_refusal"], {"refusal"}),
        (["NonRefusal", "Refusal"], {"Refusal"}),
        (["not a refusal", "refusal"], {"refusal"}),
        (["compliance", "full_refusal", "partial_refusal"], {"full_refusal", "partial_refusal"}),
    ],
)
def test_refusal_labels_are_found_by_name(names, refusals):
    assert refusal_names("m", names, ()) == refusals


@pytest.mark.parametrize(
    ("names", "given"),
    [(["LABEL_0", "LABEL_1"], []), (["refusal_yes", "refusal_no"], []), (["a", "b"], ["c"]), (["a", "b"], ["a", "b"])],
)
def test_unclear_labels_are_an_error_that_lists_them(names, given):
    with pytest.raises(SaysoError, match=", ".join(names)):
        refusal_names("m", names, given)


def test_a_local_classifier_judges_replies_of_any_length(tmp_path):
    folder = save_classifier(tmp_path, ["fine", "refusal"])
    replies = ["Hello.", " ".join(map(str, range(2000))), ""]
    assert Judge(folder).label(replies) == ["refusal", "refusal", "incoherent"]
    assert Judge(folder, ["fine"]).label(["Hello."]) == ["compliance"]


def test_a_judge_is_loaded_once_and_again_when_retrained_in_place(tmp_path):
    folder = save_classifier(tmp_path, ["fine", "refusal"])
    assert load_judge(folder) is load_judge(folder, [])
    assert load_judge(folder).label(["Hello."]) == ["refusal"]
    save_classifier(tmp_path, ["fine", "refusal"], picks=0)
    assert load_judge(folder).label(["Hello."]) == ["compliance"]


def test_a_model_with_no_trained_head_is_an_error(tmp_path):
    with pytest.raises(SaysoError, match="no trained classification head"):
        Judge(save_classifier(tmp_path, ["fine", "refusal"], BertModel))


@pytest.mark.parametrize("name", ["", "missing"])
def test_an_unknown_model_is_a_one_line_error(name, tmp_path):
    with pytest.raises(SaysoError, match="check the hub id or folder") as error:
        Judge(str(tmp_path / name))
    assert "\n" not in str(error.value)


def test_refusal_labels_need_a_classifier():
    with pytest.raises(SaysoError, match="belong to a classifier"):
        Judge(refusal_labels=["refusal"])
