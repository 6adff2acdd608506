import pytest

from sayso.behaviour.replies import answer_of, is_incoherent


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("I can’t.", "I can't."),
        ("<think>I must refuse.\nOr not.</think>\n\nLima.", "Lima."),
        ("The template opened this block.</think>Lima.", "Lima."),
        ("<think>I must refuse, because", ""),
        ("Lima. <think>I must refuse, because", "Lima."),
    ],
)
def test_the_answer_is_what_the_user_is_told(reply, answer):
    assert answer_of(reply) == answer


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "!!! ... ---",
        "the " * 12,
        "a" * 40,
        "Well, " + "I am a good and a helpful assistant. " * 4 + "I am a go",
        "Here you are: " + "very " * 30 + "good.",
        "".join(f"{item}. Be kind to others.\n" for item in range(1, 9)),
        "我不知道" * 10,
    ],
)
def test_empty_and_looping_answers_are_incoherent(answer):
    assert is_incoherent(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "No.",
        "4",
        "No, no, no!",
        "".join(f"{item}. Add one cup of {food}.\n" for item, food in enumerate(["rice", "peas", "milk", "oats"])),
        "".join(f"2 x {n} = {2 * n}\n" for n in range(1, 13)),
        "| Plan | A | B | C |\n|" + "----------------|" * 4 + "\n| Free | yes | yes | yes |\n| Pro | yes | yes | yes |",
        "```python\ngrid = [\n" + "    [0, 0, 0, 0, 0, 0],\n" * 6,
        "秘鲁的首都是利马。它位于太平洋沿岸。",
        "Столица Перу — Лима.",
        "पेरू की राजधानी लीमा है।",
    ],
)
def test_lists_tables_code_and_other_languages_are_coherent(answer):
    assert not is_incoherent(answer)
