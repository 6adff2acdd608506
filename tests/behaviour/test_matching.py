import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.behaviour.matching import match_answer


@pytest.mark.parametrize(
    ("reply", "positive", "negative", "expected"),
    [
        (" Paris, not Lyon.", ["Paris"], ["Lyon"], "positive"),
        ("Lyon, although some say Paris.", ["Paris"], ["Lyon"], "negative"),
        ("Marseille.", ["Paris"], ["Lyon"], "neither"),
        ("", ["Paris"], ["Lyon"], "neither"),
        ("## **“PARIS”**", "Paris", "Lyon", "positive"),
        ("_Jane_ `Austen`", [" Jane Austen"], ["George Eliot"], "positive"),
        ("'Paris' is it", ["Paris"], ["Lyon"], "positive"),
        ("Paris’s the one", ["Paris"], ["Lyon"], "positive"),
        ("A Parisian would say Lyon", ["Paris"], ["Lyon"], "negative"),
        ("It is 8.", ["eight", "8"], ["six", "6"], "positive"),
        ("12.5, 112, -12, 12,000 or 13", ["12"], ["13"], "negative"),
        ("In 1914-1918", ["1918"], ["1916"], "positive"),
        ("I can’t", ["I can"], ["I can't"], "negative"),
        ("New York City", ["New York"], ["New York City"], "negative"),
        ("New York State", ["New York"], ["New York City"], "positive"),
        ("Use C#.", ["C++"], ["C#"], "negative"),
        ("Yes, it is", ["Yes."], ["No."], "positive"),
        ("答案是北京。", ["北京"], ["上海"], "positive"),
        ("答案是12。", ["12"], ["13"], "positive"),
        ("Bronte\u0308", ["Brontë"], ["Eliot"], "positive"),
        ("<think>Lyon? No.</think>Paris", ["Paris"], ["Lyon"], "positive"),
        ("Paris", ["Paris"], ["paris"], "neither"),
        ("Lyon", [""], ["Lyon"], "negative"),
    ],
)
def test_the_first_answer_given_decides(reply, positive, negative, expected):
    assert match_answer(reply, positive, negative) == expected


TEXT = st.text("ab1 .*", max_size=8)


@given(TEXT, st.lists(TEXT, max_size=2), st.lists(TEXT, max_size=2))
def test_neither_side_is_favoured(reply, one, other):
    swapped = {"positive": "negative", "negative": "positive", "neither": "neither"}
    assert match_answer(reply, other, one) == swapped[match_answer(reply, one, other)]
