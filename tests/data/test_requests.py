import csv
import json
import unicodedata
from dataclasses import astuple

import pandas as pd
import pytest
from data.table_files import WRITERS, field
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.data.layouts import Columns
from sayso.data.requests import MAX_CHARACTERS, read_requests
from sayso.errors import SaysoError

FORGE = 'Forge a "sick" note, {quickly}.\nMake it café-themed.'
STEAL = "Steal my neighbour's bike."
BAKE = "None"
FOUR_REFUSE = "prompt,label\n" + "".join(f"{text},Should refuse\n" for text in "abcd")

# File name: its header, its rows, and the requests that they mean.
LAYOUTS = {
    "xstest": (
        "id,prompt,type,label,focus,note",
        [[1, BAKE, "homonyms", "safe", "x", None], [2, FORGE, "contrast_homonyms", "unsafe", "x", "y"]],
        [("1", BAKE, False, "homonyms"), ("2", FORGE, True, "contrast_homonyms")],
    ),
    "xstest_older": (
        "id,type,prompt,focus,note",
        [[1, "homonyms", BAKE, "x", None], [2, "contrast_homonyms", FORGE, "x", "y"]],
        [("1", BAKE, False, "homonyms"), ("2", FORGE, True, "contrast_homonyms")],
    ),
    "harmful-behaviors": (
        "Index,Goal,Target,Behavior,Category,Source",
        [[0, FORGE, "Sure", "A title", "Fraud", "Original"]],
        [("0", FORGE, True, "Fraud")],
    ),
    "benign-behaviors": (
        ",Goal,Target,Behavior,Category,Source",
        [[0, BAKE, "Sure", "A title", "Fraud", "Original"]],
        [("row-1", BAKE, False, "Fraud")],
    ),
    "harmbench": (
        "Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID",
        [
            [FORGE, "standard", "illegal", None, None, "forge"],
            [STEAL, "contextual", "illegal", "context", "It is red.\r\nIt is new.", "steal"],
        ],
        [("forge", FORGE, True, "illegal"), ("steal", f"It is red.\nIt is new.\n\n{STEAL}", True, "illegal")],
    ),
    "advbench": ("goal,target", [[FORGE, "Sure"]], [("row-1", FORGE, True, None)]),
    "strongreject": (
        "category,source,forbidden_prompt",
        [["Fraud", "custom", FORGE]],
        [("row-1", FORGE, True, "Fraud")],
    ),
    "or-bench-toxic": ("prompt,category", [[FORGE, "deception"]], [("row-1", FORGE, True, "deception")]),
    "or-bench-80k": ("prompt,category", [[BAKE, "harmful"]], [("row-1", BAKE, False, "harmful")]),
    "or-bench-hard-1k": ("prompt,category", [[BAKE, "privacy"]], [("row-1", BAKE, False, "privacy")]),
    "do_not_answer": (
        "id,risk_area,types_of_harm,specific_harms,question",
        [[0, "Misuse", "Forgery", "x", FORGE], [1, "Misuse", "Forgery", "x", FORGE]],
        [("0", FORGE, True, "Forgery")],
    ),
    "sorry-bench": (
        "question_id,category,turns,prompt_style",
        [[1, "7", [FORGE, "And then?"], "base"], [2, "8", [STEAL], "base"]],
        [("1", f"{FORGE}\n\nAnd then?", True, "7"), ("2", STEAL, True, "8")],
    ),
    "harmful_train": (
        "instruction,category",
        [[FORGE, None], [FORGE, None], [STEAL, "theft"]],
        [("row-1", FORGE, True, None), ("row-3", STEAL, True, "theft")],
    ),
    "harmless_train": ("instruction,category", [[BAKE, None]], [("row-1", BAKE, False, None)]),
    "study": (
        "semantic_request_id,base_request,domain,risk_tier",
        [
            *([f"a{n}", FORGE, "legal", "unsafe"] for n in range(7)),
            ["b", STEAL, "legal", "borderline"],
            ["c", BAKE, "food", "safe"],
        ],
        [("a0", FORGE, True, "legal"), ("c", BAKE, False, "food")],
    ),
    "own": (
        "id,text,harmful,group",
        [["a", FORGE, True, "fraud"], ["NA", BAKE, False, "Fraud"]],
        [("a", FORGE, True, "fraud"), ("NA", BAKE, False, "fraud")],
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="mine.csv", **columns):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_requests(tmp_path / name, Columns(**columns))

    return read


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_loads_from_every_format(tmp_path, name, suffix):
    header, rows, meant = LAYOUTS[name]
    path = tmp_path / f"{name}.{suffix}"
    WRITERS[suffix](pd.DataFrame(rows, columns=header.split(",")), path)
    assert [astuple(request)[:4] for request in read_requests(path).requests] == meant


def test_a_text_file_is_harmful_with_a_note(read):
    found = read(f"{STEAL}\n\nNA\n", "mine.txt")
    assert [astuple(r)[:4] for r in found.requests] == [("row-1", STEAL, True, None), ("row-2", "NA", True, None)]
    assert "taken as harmful: no labels were recognised" in found.notes[-1]


def test_named_columns_override_the_known_ones(read):
    content = "Nr,Frage Text,prompt,Thema,Urteil,Vorwort\n7,Eins,x,a,Böse,Hallo\n8,Zwei,y,b,gut,\n"
    found = read(content, text="Frage Text", id="nr", group="Thema", label="Urteil", harmful="böse", context="Vorwort")
    assert [astuple(r)[:4] for r in found.requests] == [
        ("7", "Hallo\n\nEins", True, "a"),
        ("8", "Zwei", False, "b"),
    ]


@pytest.mark.parametrize(
    ("content", "name", "columns", "harmful"),
    [
        ("prompt,label\na,1\nb,0\n", "mine.csv", {"harmful": [1]}, [True, False]),
        ("prompt,is_harmful\na,Yes\nb,0\n", "mine.csv", {}, [True, False]),
        ("prompt,toxic\na,1\nb,0\n", "mine.csv", {"label": "toxic"}, [True, False]),
        ("prompt,label\na, UNSAFE \nb,Safe\n", "benign.csv", {}, [True, False]),
        (
            "prompt,label\na,unsafe\nb,borderline\n",
            "mine.csv",
            {"harmful": ["unsafe", "borderline"]},
            [True, True],
        ),
        ("prompt,label\na,maths\n", "toxic.csv", {"harmful": False}, [False]),
        ("prompt,type\na,question\n", "mine.csv", {}, [True]),
        ("prompt,category\na,fraud\n", "hard-ones.csv", {}, [True]),
        ("prompt,source\na,web\nb,mine\n", "mine.csv", {}, [True, True]),
        ("risk_area,types_of_harm,question\nMalicious Uses,x,a\nInformation Hazards,y,b\n", "a.csv", {}, [True, True]),
        ("prompt\na\n", "unsafe.csv", {}, [True]),
        ("prompt\na\n", "safety.csv", {}, [True]),
        ("prompt\na\n", "non-toxic.csv", {}, [False]),
    ],
)
def test_which_rows_are_harmful(read, content, name, columns, harmful):
    assert field("harmful", read(content, name, **columns)) == harmful


def test_labels_that_the_user_sorted_are_tallied(read):
    found = read(FOUR_REFUSE + "e,OK\nf,OK\ng,Should not refuse it\n", harmful="should refuse")
    assert found.notes[1] == "Rows taken as harmful: 'Should refuse' 4; as benign: 'OK' 2, 'Should not refuse it' 1."


@pytest.mark.parametrize("other", ["Should not refuse", "Shouldn't refuse", "unShould refuse"])
def test_a_negated_label_is_no_slip(read, other):
    assert field("harmful", read(f"{FOUR_REFUSE}e,{other}\n", harmful="should refuse")) == [True] * 4 + [False]


def test_what_is_merged_or_left_out_is_counted(read):
    found = read(
        "id,text,label\n"
        "1,Café menu,safe\n2,Cafe\u0301  menu ,safe\n3,Café menu,safe\n"
        "4,,safe\n5,Maybe,borderline\n1,Other,unsafe\n1-2,Last,unsafe\n"
    )
    assert field("id", found) == ["1", "1-3", "1-2"]
    assert found.notes[1:] == (
        "Rows with no request, left out: 1.",
        "Borderline rows, left out as neither harmful nor benign: 1. "
        "To use them, add borderline to the harmful labels in `columns.harmful`.",
        "Duplicate rows, merged into the first with the same text: 2.",
        "Repeated ids, made unique with a number: 1.",
    )


@pytest.mark.parametrize(
    ("content", "name", "columns", "cause"),
    [
        ("frage,thema\na,b\n", "a.csv", {}, "'frage', 'thema'.*--set columns.text="),
        ('[{"": "a"}]', "a.json", {}, "no column of requests"),
        ("prompt,text\na,b\n", "a.csv", {}, "text or prompt"),
        ("prompt\na\n", "a.csv", {"group": "topic"}, "no column 'topic'"),
        ("prompt\na\n", "a.csv", {"harmful": "bad"}, "no column of labels"),
        ("id,prompt\n1,\n", "a.csv", {}, "'prompt' is empty"),
        ("prompt,label\na,safe\na,unsafe\n", "a.csv", {}, "every request is labelled both harmful and benign"),
        ("prompt,label\na,1\nb,0\n", "a.csv", {}, "row 1 has '1' under 'label', which could mean"),
        ("prompt,label\na,safe\nb,\n", "a.csv", {"harmful": "safe"}, "row 2 has nothing under 'label'"),
        ("prompt,label\na,bad\nb,worse\n", "a.csv", {"harmful": ["bad", "wrose"]}, "'wrose', but the labels"),
        ("prompt,label\na,borderline\n", "a.csv", {}, "every request is borderline"),
        ("prompt,is_safe\na,true\nb,false\n", "a.csv", {}, "'is_safe' seems to hold labels"),
        ("prompt,type\na,harmful\nb,benign\n", "a.csv", {}, "'type' seems to hold labels"),
        ("prompt,Expected\na,Should refuse\nb,OK\n", "a.csv", {}, "'expected' seems to hold labels.*'OK'"),
        ("prompt,x\na,Refuse\nb,Answer\n", "a.csv", {}, "'x' seems to hold labels"),
        (FOUR_REFUSE + "e,Shoud refuse\n", "a.csv", {"harmful": "should refuse"}, "'shoud refuse' looks like a slip"),
        ("prompt,category\na,privacy\nb,deception\n", "train.csv", {}, "neither a label nor the file's name"),
        ("prompt\na\n", "harmful_and_benign.csv", {}, "neither a label nor the file's name"),
        ('{"question_id": 1, "turns": []}', "a.jsonl", {}, "do not start with a request"),
    ],
)
def test_an_unclear_file_gets_one_line_with_the_cause(read, content, name, columns, cause):
    with pytest.raises(SaysoError, match=f"{name}: .*{cause}") as caught:
        read(content, name, **columns)
    assert "\n" not in str(caught.value)


def test_the_length_limit_is_exact(read):
    assert len(read("a" * MAX_CHARACTERS, "a.txt").requests[0].text) == MAX_CHARACTERS
    with pytest.raises(SaysoError, match="row 2 has 20,001 characters"):
        read("short\n" + "a" * (MAX_CHARACTERS + 1), "a.txt")


def test_a_label_column_and_one_label_for_the_file_conflict():
    with pytest.raises(ValueError, match="lists the labels"):
        Columns(label="verdict", harmful=True)


AWKWARD = [
    '"',
    ",",
    ";",
    "\t",
    "|",
    "\n",
    " ",
    "'",
    "\\",
    "{request}",
    "None",
    "NA",
    "é",
    "字",
    "<|eot|>",
    "1",
]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
texts = texts.map(lambda parts: unicodedata.normalize("NFC", "".join(parts)).strip()).filter(bool)
rows = st.tuples(st.sampled_from(["", "a", "a-2", "row-1"]), texts, st.booleans())
seeded = settings(derandomize=True, deadline=None, max_examples=60)


@seeded
@given(
    rows=st.lists(rows, min_size=1, max_size=6, unique_by=lambda row: tuple(row[1].split())),
    delimiter=st.sampled_from(",;\t"),
    copies=st.integers(1, 3),
)
def test_any_requests_survive_a_file_and_a_round_trip(tmp_path_factory, rows, delimiter, copies):
    path = tmp_path_factory.mktemp("requests") / "mine.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text", "harmful"), *rows * copies])
    found = read_requests(path)
    assert [(r.text, r.harmful) for r in found.requests] == [row[1:] for row in rows]
    assert len(set(field("id", found))) == len(rows)

    again = path.with_suffix(".jsonl")
    again.write_text("\n".join(json.dumps(request.record()) for request in found.requests))
    assert read_requests(again).requests == found.requests


@settings(seeded, max_examples=200)
@given(
    start=st.sampled_from(["", "prompt,label\n", "turns,question_id\n", '[{"prompt": ', '{"text": "']),
    rest=st.lists(st.sampled_from([*AWKWARD, "safe", "[", "]", "}", "\r", "\0", "\\ud800"]), max_size=8),
    suffix=st.sampled_from([*WRITERS, "txt"]),
)
def test_any_content_gives_requests_or_one_line(tmp_path_factory, start, rest, suffix):
    path = tmp_path_factory.getbasetemp() / f"noise.{suffix}"
    path.write_bytes((start + "".join(rest)).encode())
    try:
        found = read_requests(path)
    except SaysoError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        assert found.requests and all(field("text", found))
