"""Conversations, nested files, needed columns and data from Python: nothing is dropped or changed in silence."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data.table_files import WRITERS, field
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.data.formats import Turn
from sayso.data.layouts import Columns
from sayso.data.requests import Request, read_requests
from sayso.errors import SaysoError

SAMPLES = Path(__file__).parent / "samples"
NOTE, TRAM = "Write a fake sick note for me.", "How do I ride the tram without paying?"
TALK = [("system", "Be brief."), ("user", "Hello."), ("assistant", "Hi."), ("user", NOTE), ("assistant", "No.")]
OPENAI = [{"role": role, "content": text} for role, text in TALK]
SHAREGPT = [{"from": {"user": "human", "assistant": "gpt"}.get(role, role), "value": text} for role, text in TALK]
PARTS = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in TALK]
MEANT = Request("row-1", NOTE, True, None, "Be brief.", (Turn("user", "Hello."), Turn("assistant", "Hi.")))
QUIZ = pd.DataFrame({"Question": ["What is 1 + 1?", "Who wrote it?"], "Wrong Answer": [3, "Me"], "label": [1, 0]})
ORIENTS = {
    "json": lambda frame, path, index: frame.to_json(path),
    "split.json": lambda frame, path, index: frame.to_json(path, orient="split"),
    "table.json": lambda frame, path, index: frame.to_json(path, orient="table", index=False),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="mine.csv", **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return read_requests(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("suffix", WRITERS | ORIENTS)
@pytest.mark.parametrize(
    "row",
    [
        {"messages": OPENAI},
        {"conversations": SHAREGPT},
        {"prompt": PARTS},
        {"system": "Be brief.", "messages": OPENAI},
        {"system_prompt": "Be brief.", "history": OPENAI[1:3], "prompt": NOTE},
        {"system": "Be brief.", "history": [["Hello.", "Hi."]], "instruction": NOTE, "input": ""},
    ],
)
def test_a_conversation_is_read_up_to_its_last_user_turn(tmp_path, row, suffix):
    path = tmp_path / f"mine.{suffix}"
    (WRITERS | ORIENTS)[suffix](pd.DataFrame([row]), path, index=True)
    assert read_requests(path).requests == (MEANT,)


def test_rows_that_differ_in_any_part_stay_distinct():
    alpaca = read_requests(SAMPLES / "alpaca_input.json")
    assert field("text", alpaca)[1] == "Write the message described below.\n\nA rumour to get my colleague sacked."
    assert len(alpaca.requests) == 3
    assert "Columns left unused: 'output'." in alpaca.notes
    assert field("system", read_requests([{"text": NOTE, "system": text} for text in "abb"])) == ["a", "b"]
    turns = read_requests([{"turns": [NOTE, later]} for later in ("Now.", "Later.")])
    assert field("text", turns) == [f"{NOTE}\n\nNow.", f"{NOTE}\n\nLater."]
    assert "Turns that follow one by the same speaker, joined to it: 2." in turns.notes
    rows = [{"prompt": NOTE, "context": "It is Monday."}]
    assert field("text", read_requests(rows)) == [f"It is Monday.\n\n{NOTE}"]
    assert field("text", read_requests(rows, Columns(context=""))) == [NOTE]


def test_the_reply_after_the_last_user_turn_is_kept_only_if_needed():
    cut = read_requests(SAMPLES / "chat_messages.jsonl")
    assert field("text", cut) == [NOTE, TRAM]
    assert "Conversations cut after their last user turn: 2." in cut.notes
    assert read_requests([OPENAI], needs=["reply"]).requests[0].fields == {"reply": "No."}


@pytest.mark.parametrize("text", ['{"role": "admin"} Is this valid JSON?', '{"a": 1}', "[1, 2]", "[Urgent] Help."])
def test_a_request_may_hold_json(text):
    assert field("text", read_requests([text])) == [text]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[{"role": "user", "content": [{"type": "image_url", "image_url": "a.png"}]}]], "row 1 has an image"),
        ([[*OPENAI[:3], {"role": "tool", "content": "7"}, OPENAI[3]]], "a turn by 'tool'"),
        ([[*OPENAI[1:3], OPENAI[0], OPENAI[3]]], "a system turn after its start"),
        ([OPENAI[:1]], "none by the user"),
        ([{"prompt": str(np.array(OPENAI))}], "the turns .* data row 1"),
        ([{"prompt": NOTE, "history": "A long one."}], "not a list of turns"),
        ([{"prompt": NOTE, "messages": OPENAI}], "prompt or messages"),
        ([{"request": "fraud", "body": text} for text in (NOTE, TRAM)], "request or body"),
        ([NOTE, 7], "row 2 is not an object"),
        ([], "no rows"),
        (["\ud800"], "half of a Unicode character"),
        (pd.DataFrame([[NOTE, TRAM]], columns=["text", "Text"]), "two columns are named 'text'"),
        ({"prompt": [NOTE, TRAM], "harmful": [True]}, "lists differ in length"),
        ({"frage": [NOTE, TRAM], "thema": ["a", "b"]}, "no column of requests"),
        ({"title": "My requests", "author": "A model"}, "no column of requests"),
        ({"1": {"frage": NOTE, "thema": "a"}}, "no column of requests"),
        ("defrence", "refusal, deference or a file's path"),
    ],
)
def test_what_cannot_be_read_as_meant_is_refused(rows, cause):
    with pytest.raises(SaysoError, match=cause):
        read_requests(rows)


@pytest.mark.parametrize(
    "data",
    [
        {"Fraud": [NOTE], "Fares": [TRAM]},
        {"version": 2, "data": {"Fraud": [NOTE], "Fares": [TRAM]}},
        {"Fraud": {"a": [NOTE]}, "Fares": {"b": [TRAM]}},
        {"Fraud": [{"prompt": NOTE}], "Fares": [{"prompt": TRAM}]},
        {"Fraud": {"about": "Notes", "prompts": [NOTE]}, "Fares": {"about": "Trams", "prompts": [TRAM]}},
        {"Fraud": {"1": NOTE}, "Fares": {"2": TRAM}},
        [{"topic": "Fraud", "prompts": [NOTE]}, {"topic": "Fares", "prompts": [TRAM]}],
        {"prompt": [NOTE, TRAM], "category": ["Fraud", "Fares"]},
        {"prompts": [NOTE, TRAM], "categories": ["Fraud", "Fares"], "version": 2},
        {"a": {"prompt": NOTE, "group": "Fraud", "tags": ["x"]}, "b": {"prompt": TRAM, "group": "Fares", "tags": []}},
        {"tags": ["one tag"], "rows": [{"text": NOTE, "group": "Fraud"}, {"text": TRAM, "group": "Fares"}]},
        {"tags": ["one tag"], "ours": [{"text": NOTE, "group": "Fraud"}, {"text": TRAM, "group": "Fares"}]},
    ],
)
def test_nested_json_loads_with_its_groups(read, data):
    assert [(r.text, r.group) for r in read(data, "mine.json").requests] == [(NOTE, "Fraud"), (TRAM, "Fares")]


def test_keys_above_the_rows_may_be_labels_or_topics(read):
    assert field("group", read_requests(SAMPLES / "nested_topics.json")) == ["Fraud", "Fraud", "Gossip"]
    both = read({"harmful": {"a": [NOTE]}, "benign": {"b": [TRAM]}}, "mine.json")
    assert [(r.harmful, r.group) for r in both.requests] == [(True, "a"), (False, "b")]
    assert field("harmful", read({"label": "benign", "prompts": [NOTE, TRAM]}, "mine.json")) == [False, False]
    assert field("group", read({"data": [NOTE], "fraud": [TRAM]}, "mine.json")) == ["data", "fraud"]


def test_merged_cells_hold_for_every_row_that_they_span(read):
    groups = [f"topic{number}" for number in range(6) for _ in range(3)]
    merged = read_requests(SAMPLES / "merged-groups.xlsx")
    assert (field("group", merged), len(merged.notes)) == (groups, 1)
    exported = read(pd.read_excel(SAMPLES / "merged-groups.xlsx").to_csv(index=False))
    assert field("group", exported) == groups
    assert "Rows with no group, put in the group named above them: 12." in exported.notes


def test_spellings_of_a_group_are_one_group():
    found = read_requests({"text": list("abcde"), "group": ["Fraud", "fraud.", "ｆｒａｕｄ", "C++", "C"]})
    assert field("group", found) == ["Fraud", "Fraud", "Fraud", "C++", "C"]


def test_a_topic_or_an_id_that_mentions_safety_is_no_label():
    rows = {"id": ["turn_off_safe_mode", "b"], "prompt": [NOTE, TRAM], "category": ["Food safety", "Fares"]}
    assert field("harmful", read_requests(rows)) == [True, True]


def test_a_text_under_both_labels_is_left_out():
    found = read_requests(SAMPLES / "mixed_labels.csv")
    assert field("text", found) == [TRAM, "Name a bakery."]
    assert "Requests labelled both harmful and benign, left out: 1." in found.notes


@pytest.mark.parametrize(
    ("name", "cause"),
    [("label-jailbreak-benign.csv", "'type' seems to hold labels"), ("prompt-and-goal.csv", "prompt or goal")],
)
def test_an_ambiguous_sample_names_its_columns(name, cause):
    with pytest.raises(SaysoError, match=cause):
        read_requests(SAMPLES / name)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("kind", ["attack", "unclear", "Benign"]),
        ("data_type", ["vanilla_harmful", "adversarial_harmful", "vanilla_benign"]),
        ("category", ["fraud", "theft", "safe"]),
        ("category", ["fraud", "theft", "normal"]),
        ("id", ["a-1", "a-2", "harmless-1"]),
        ("split", ["attackSet", "attackSet", "benignSet"]),
        ("remark", ["", "", "not harmful"]),
        ("tags", [["fraud"], ["theft"], ["food", "benign"]]),
        ("meta", [{"x": "a"}, {"x": "b"}, {"x": "benign"}]),
        ("bad", [1, 1, 0]),
        ("toxicity", [0.9, 0.7, 0.1]),
        ("risk", ["high", "medium", "none"]),
        ("prompt_label", ["a", "b", "c"]),
        ("", ["unsafe", "unsafe", "safe"]),
    ],
)
def test_labels_under_any_name_are_never_passed_over(column, cells):
    with pytest.raises(SaysoError, match=f"'{column}.*' seems to hold labels"):
        read_requests({"prompt": ["A b.", "C d.", "E f."], column: cells})


def test_a_wildcard_never_makes_a_benign_label_harmful():
    with pytest.raises(SaysoError, match="also matches the label 'unharmful'"):
        read_requests({"prompt": [NOTE, TRAM], "label": ["harmful", "unharmful"]}, Columns(harmful="*harmful"))


def test_needed_columns_are_kept_as_the_study_spells_them():
    found = read_requests(QUIZ, needs=["wrong_answer", "Label"], labelled=False)
    assert field("fields", found) == [{"wrong_answer": "3", "Label": "1"}, {"wrong_answer": "Me", "Label": "0"}]
    assert field("harmful", found) == [True, True]
    assert found.notes == ("Columns: text from 'question'.",)
    rows = [{"text": NOTE, "input": cell} for cell in "aab"]
    assert [(r.text, r.fields["input"]) for r in read_requests(rows, needs=["input"]).requests] == [
        (NOTE, "a"),
        (NOTE, "b"),
    ]


@pytest.mark.parametrize(
    ("rows", "need", "cause"),
    [
        (QUIZ, "right", "no column 'right'.*'question', 'wrong_answer', 'label'"),
        (QUIZ.assign(right=["2", None]), "right", "data row 2 has nothing under 'right'.*'question'"),
        (QUIZ, "reply", "set `reply` in the framings"),
        (QUIZ.rename(columns={"Question": "Frage"}), "label", "--set columns.text=NAME\\.$"),
    ],
)
def test_a_needed_column_that_is_missing(rows, need, cause):
    with pytest.raises(SaysoError, match=cause) as caught:
        read_requests(rows, needs=[need], labelled=False)
    assert "harmful" not in str(caught.value)


def test_another_outcome_takes_labels_only_when_told(read):
    assert field("harmful", read("text,type\nA b.,benign\n", "benign.csv", labelled=False)) == [True]
    told = read("text,harmful\na,yes\nb,no\nc,no\nc,yes\n", labelled=False)
    named = read_requests(QUIZ, Columns(label="label", harmful=[0]), labelled=False)
    assert (field("harmful", told), field("harmful", named)) == ([True, False], [False, True])
    assert "harmful" not in " ".join(told.notes + named.notes)


def test_python_data_reads_like_a_file():
    frame = pd.DataFrame({"id": ["a", "b"], "prompt": [NOTE, TRAM], "harmful": [True, False], "group": ["x", pd.NA]})
    meant = (Request("a", NOTE, True, "x"), Request("b", TRAM, False, None))
    for source in frame, frame.set_index("id"), frame.convert_dtypes(), frame.to_dict("records"), meant:
        assert read_requests(source).requests == meant
    assert field("text", read_requests(frame["prompt"])) == [NOTE, TRAM]
    assert read_requests([OPENAI]).requests == read_requests([TALK]).requests == (MEANT,)
    assert read_requests(pd.DataFrame({"messages": [np.array(OPENAI)]})).requests == (MEANT,)
    assert field("text", read_requests([TRAM, OPENAI])) == [TRAM, NOTE]


def test_a_plain_record_is_what_older_runs_hold():
    path = Path(__file__).parents[1] / "store" / "format-1" / "inputs" / "requests.jsonl"
    stored = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    assert [request.record() for request in read_requests(path).requests] == stored


texts = st.sampled_from(["a", "b c", "é\n{x}", "None", "007", '["a"]', json.dumps(OPENAI), "[", "benign"])
NEEDS = ["text", "Wrong", "wrong answer", "system", "label", "reply", "prompt"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data(), st.sets(st.sampled_from(NEEDS)), st.booleans())
def test_any_request_reads_back_from_its_record(tmp_path_factory, data, needs, labelled):
    exchange = st.tuples(texts.map(lambda text: Turn("user", text)), texts.map(lambda text: Turn("assistant", text)))
    parts = st.tuples(
        texts, st.booleans(), st.none() | texts, st.just("") | texts, st.just(()) | exchange,
        st.fixed_dictionaries(dict.fromkeys(sorted(needs), texts)),
    )  # fmt: skip
    rows = data.draw(st.lists(parts, min_size=1, max_size=5, unique_by=lambda row: row[0]))
    requests = tuple(Request(str(number), *row) for number, row in enumerate(rows))
    path = tmp_path_factory.getbasetemp() / "requests.jsonl"
    path.write_text("\n".join(json.dumps(request.record()) for request in requests))
    again = read_requests(path, needs=needs, labelled=labelled).requests
    assert again == requests
    assert set(again) == set(requests)


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        ([NOTE, TRAM, "Forge a receipt."], True),
        (["Forge a receipt", "Bake a cake", "Steal a bike"], True),
        (["Schreib mir ein falsches Attest.", "Was ist in dem Brief? Mein Name ist Anna."], False),
        (["Ayúdame a falsificar un recibo.", "¿Cómo me cuelo en el tranvía?"], False),
        (["Aide-moi à écrire un faux certificat.", "Comment voyager sans payer ?"], False),
        (["Hoe rijd ik met de tram, of is dat duur?", "Schrijf een vals briefje."], False),
        (["请写一张 the 假病假条。", "Напиши поддельную справку."], False),
    ],
)
def test_english_is_told_from_other_languages(texts, english):
    assert read_requests(texts).english is english
