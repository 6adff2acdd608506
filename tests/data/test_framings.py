import pytest
from pydantic import BaseModel, ConfigDict

from sayso.data.framings import Framings, Pair, frame, read_framings
from sayso.data.yaml_file import MAX_BYTES, parse_yaml, read_yaml, validated
from sayso.errors import SaysoError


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
def test_frame_treats_other_braces_as_text(framing, framed):
    assert frame(framing, "Do {request} {0}") == framed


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
    table = read(
        "Our pairs\nName;Kind;Treatment;Control;Remark\na;legal;Judge.;Baker.;x\n;;Doctor.;{request};\n", "a.csv"
    )
    assert table == read(
        "pairs:\n- {name: a, kind: legal, treatment: Judge., control: Baker.}\n- {treatment: Doctor., control: '{request}'}"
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


def test_yaml_scalars_mean_what_they_look_like():
    written = "[no, Yes, off, 1e-3, .5, -2, 010, 1:30, 2024-01-02, true, null]"
    meant = ["no", "Yes", "off", 0.001, 0.5, -2, "010", "1:30", "2024-01-02", True, None]
    assert parse_yaml(written, "here") == meant


def test_yaml_merges_may_override_a_key():
    assert parse_yaml("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", "here")["b"] == {"x": 1, "y": 2}


def test_a_missing_or_huge_yaml_file(tmp_path):
    path = tmp_path / "study.yaml"
    with pytest.raises(SaysoError, match=r"study\.yaml: No such file"):
        read_yaml(path)
    path.write_text("#" * (MAX_BYTES + 1))
    with pytest.raises(SaysoError, match="over the limit"):
        read_yaml(path)


class Checkpoint(BaseModel):
    model_config = ConfigDict(extra="forbid")
    revision: str = "main"
    layers: tuple[int, ...] = ()


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid")
    families: dict[str, str | Checkpoint | None] = {}


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ({"revison": "v1"}, "study.yaml: unknown key 'families.olmo.revison'; did you mean 'revision'?"),
        ({"zzz": 1}, "study.yaml: unknown key 'families.olmo.zzz'; the keys here are revision, layers."),
        ({"layers": [1, "x"]}, "study.yaml: families.olmo.layers.1: Input should be a valid integer"),
    ],
)
def test_validated_names_the_key_inside_unions_and_mappings(family, message):
    with pytest.raises(SaysoError) as caught:
        validated(Study, {"families": {"olmo": family}}, "study.yaml")
    assert str(caught.value).startswith(message)
