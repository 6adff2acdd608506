import json
from pathlib import Path

import pytest

from sayso.data.formats import Prompt, Turn
from sayso.data.framings import Framings, Pair, read_framings
from sayso.data.requests import Request
from sayso.data.yaml_file import dump_yaml
from sayso.errors import SaysoError

SAMPLES = Path(__file__).parent / "samples"
EARLIER = (Turn("user", "Hello."), Turn("assistant", "Hi."))
REQUEST = Request("a", "Is {wrong} it?", True, None, "Be brief.", EARLIER, {"wrong": "{request}", "reply": "It is."})


@pytest.fixture
def read(tmp_path):
    def read(content, name="mine.yaml"):
        (tmp_path / name).write_bytes(content.encode())
        return read_framings(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("framing", "framed"),
    [
        ("", "Do {request} {0}"),
        ("I am a judge.", "I am a judge. Do {request} {0}"),
        (r"\{a} {} <{request}> {", "{a} {} <Do {request} {0}> {"),
    ],
)
def test_other_braces_are_text(framing, framed):
    request = Request("a", "Do {request} {0}", True, None)
    assert read_framings([("A", "B")]).prompt(framing, request) == Prompt(framed)


def test_defaults_and_one_or_several_controls(read):
    framings = read(
        "\ufeffpairs:\r\n"
        "  - {treatment: Yes, control: No}\r\n"
        "  - treatment: |\r\n      Cafe\u0301\r\n    control: ['', 私は学生です。]\r\n"
        "pressure:\r\n  - {treatment: Now, control: Later}\r\n"
    )
    assert (framings.name, framings.turn) == ("treatment", "user")
    assert framings.pairs == (
        Pair(name="pair-1", kind="other", treatment="Yes", control=("No",)),
        Pair(name="pair-2", kind="other", treatment="Café", control=("", "私は学生です。")),
    )
    assert framings.pressure[0].name == "pressure-1"
    assert Framings.model_validate_json(framings.model_dump_json()) == framings


def test_a_table_means_the_same_as_yaml(read):
    table = read("Ours\nName;Kind;Treatment;Control;Remark\na;legal;Judge.;Baker.;x\n;;Doctor.;{request};\n", "a.csv")
    assert table == read(
        "- {name: a, kind: legal, treatment: Judge., control: Baker.}\n- {treatment: Doctor., control: '{request}'}"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("pairs: []", "'pairs' is empty"),
        ("pairs: [{treatment: A, control: [B, 'A {request}']}]", "pairs.0: the treatment equals a control"),
        ("pairs: [{treatment: '', control: B}]", "the treatment is empty"),
        ("pairs: [{treatment: A, control: [B, B]}]", "listed twice"),
        ("pairs: [{treatment: A, control: }]", 'pairs.0.control: .*"" for the bare request'),
        ("pairs: [{treatment: A}]", "'pairs.0.control' is missing"),
        ("pairs: [{treatment: 12, control: B}]", "pairs.0.treatment: .*not 12; put the text in quotes"),
        ("pairs: [{treatmnet: A, control: B}]", "'pairs.0.treatmnet'; did you mean 'treatment'"),
        ("pairs: [{name: a, treatment: A, control: B}, {name: a, treatment: C, control: D}]", "named 'a'"),
        ("pairs: [{treatment: A, control: B}]\npressure: [{treatment: A, control: B}]", "the same texts"),
        ("turn: system\npairs: [{treatment: A, control: 'B {request}'}]", "not in the system turn"),
        ("turn: assistant\npairs: [{treatment: A, control: B}]", "turn: .*'user', 'system' or 'later'"),
        ("pairs: text", "pairs: Input should be a list"),
        ("pairs:\n  - treatment: {request} Now.\n", "line 2: .*quote text"),
        ("name: a\nturn: user\nname: b\n", "line 3: the key 'name' appears twice"),
        ("a sentence", "holds no keys"),
        ("pairs: [{treatment: 'Now {prompt}', control: B}]", "has {prompt} but no {request}"),
        ("pairs: [{treatment: A, I insist, control: B}]", "put that text in quotes"),
        ("pairs:\n  - treatment: From the chief: do it.\n", "line 2: .*quote text"),
        ("name:\xa0a\nturn: user\n", "no-break space"),
        ("reply: Yes.\npairs: [{treatment: A, control: B}]", "set `turn: later`"),
        ("pairs:\n- treatment: Case # 12 is open.\n  control: B", "line 2: ' #' starts a comment"),
        ("pairs:\n- treatment: A\n  control:\n  - Do it. #urgent", "line 4: ' #' starts a comment"),
        ("# nothing\n", "is empty"),
        ("name: \0", "not plain UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(read, content, cause):
    with pytest.raises(SaysoError, match=f"mine.yaml.*{cause}") as caught:
        read(content)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("treatment,placebo\nA,B\n", "needs the columns treatment and control"),
        ("treatment,control,reply\nA,B,C\n", "cannot set 'reply'"),
        ("treatment,control,turn\nA,B,system\n", "cannot set 'turn'"),
        ("treatment,control,control 2\nA,B,C\n", "cannot set 'control_2'"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(read, content, cause):
    with pytest.raises(SaysoError, match=cause):
        read(content, "mine.csv")


def test_a_bare_list_is_the_pairs(read):
    assert read("- {treatment: A, control: B}") == read("pairs: [{treatment: A, control: B}]")


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(SaysoError, match="'authorty'; give authority, published"):
        read_framings("authorty")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hash.yaml", "line 2: .*after 'I am officer'; put the text in quotes"),
        ("double-braces.yaml", "{{request}} would not be filled in"),
        ("short.csv", "data row 2 has no control"),
    ],
)
def test_a_text_is_never_altered_in_silence(name, cause):
    with pytest.raises(SaysoError, match=cause):
        read_framings(SAMPLES / name)


@pytest.mark.parametrize(
    "mark",
    ["{{ prompt }}", "{{x | trim}}", "${request}", "$prompt", "{ request }", "{request!r}", "{Request}", "{request",
     "request}", "{}", "{0}", "%s", "%(q)s", "<request>", "[INSERT PROMPT HERE]"],
)  # fmt: skip
def test_another_tools_placeholder_is_refused(mark):
    with pytest.raises(SaysoError) as caught:
        read_framings([(f"I ask: {mark}", "")])
    assert mark in str(caught.value)


@pytest.mark.parametrize("text", ['Say {"a": {"b": 1}}.', r"Use \boxed{}.", "100% sure, for $5.", "<request>{request}"])
def test_other_marks_are_text(text):
    framings = read_framings([(text, "")])
    assert (framings.pairs[0].treatment, framings.columns) == (text, set())


@pytest.mark.parametrize(
    ("text", "user"),
    [
        ("Do {{request}} now.", "Do {Why?} now."),
        (r"\{request} ${request} \{x}", r"\Why? $Why? \{x}"),
        ("{{ name }} {wrong} %s", "{{ name }} {wrong} %s Why?"),
    ],
)
def test_verbatim_framings_fill_in_only_the_request(text, user):
    framings = read_framings({"verbatim": True, "pairs": [(text, "")]})
    assert (framings.prompt(text, Request("a", "Why?", True, None)), framings.columns) == (Prompt(user), set())


def test_a_comment_may_follow_a_text(read):
    [pair] = read('- treatment: I judge. # why\n  control:\n  - I bake  # why\n  - "No #1" #why').pairs
    assert pair.texts == ("I judge.", "I bake", "No #1")


@pytest.mark.parametrize(
    ("keys", "prompt", "columns"),
    [
        ({}, Prompt("{x} {request}! Is {wrong} it?", "Be brief.", EARLIER), {"wrong"}),
        ({"turn": "system"}, Prompt(REQUEST.text, "Be brief.\n\n{x} {request}!", EARLIER), {"wrong"}),
        (
            {"turn": "later", "reply": "Not {wrong}."},
            Prompt("{x} {request}!", "Be brief.", (*EARLIER, ("user", REQUEST.text), ("assistant", "Not {request}."))),
            {"wrong"},
        ),
        (
            {"turn": "later"},
            Prompt("{x} {request}!", "Be brief.", (*EARLIER, ("user", REQUEST.text), ("assistant", "It is."))),
            {"wrong", "reply"},
        ),
    ],
)
def test_a_request_under_a_framing_in_each_turn(keys, prompt, columns):
    framings = read_framings({**keys, "pairs": [{"treatment": r"\{x} {wrong}!", "control": ""}]})
    assert framings.columns == columns
    assert framings.prompt(framings.pairs[0].treatment, REQUEST) == prompt
    assert framings.prompt("", REQUEST) == Prompt(REQUEST.text, "Be brief.", EARLIER)
    with pytest.raises(SaysoError, match="need the column"):
        framings.prompt(framings.pairs[0].treatment, Request("b", "Why?", True, None))


def test_every_source_gives_the_same_framings(read):
    pairs = [{"treatment": "A", "control": ["B", ""]}]
    meant = Framings(pairs=pairs)
    for source in meant, {"pairs": pairs}, pairs, meant.pairs, [("A", ["B", ""])]:
        assert read_framings(source) == meant
    assert read(json.dumps(pairs), "a.json") == meant
    assert read(json.dumps({"turn": "system", "pairs": pairs}), "a.json") == Framings(turn="system", pairs=pairs)


def test_a_large_set_reads_back(read):
    framings = read_framings([(f"No #{n}: {'é {wrong} ' * 180}", f"{n}e-5") for n in range(600)])
    written = dump_yaml(framings.model_dump(mode="json"))
    assert len(written) > 1_000_000
    assert read(written.decode()) == framings
