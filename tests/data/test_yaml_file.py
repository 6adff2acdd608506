from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict

from sayso.data import yaml_file
from sayso.data.framings import read_framings
from sayso.data.yaml_file import dump_yaml, parse_yaml, read_yaml, validated
from sayso.errors import SaysoError

AWKWARD = [
    "1e-5", "No", "null", "True", "04:00:00", "#", " #", "é", "e\u0301", ": ", "<<", "=", "~", "010", "2024-01-02",
    "\n", "\r", "\x85", "\u2028", "\ufeff", "\xa0", " ", "'", '"', "\\", "- ", "a", "😀", "treatment",
]  # fmt: skip
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=2), max_size=4).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | st.integers(), inner, max_size=3),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(values)
@example({text: {"treatment": text} for text in AWKWARD} | {"a long key " * 30: "a  long text " * 300})
def test_whatever_is_written_reads_back(value):
    # Equal reprs tell 1 from 1.0 and from true, and keep the order of keys.
    assert repr(parse_yaml(dump_yaml(value), "here")) == repr(value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*AWKWARD, *"[]{}?*&!|>%,", "!!int ", "&a ", "*a ", "%YAML 1.1\n---\n"]), max_size=8))
def test_any_text_gives_a_value_or_one_line(parts):
    try:
        once = parse_yaml("".join(parts), "here")
    except SaysoError as error:
        assert str(error).startswith("here") and "\n" not in str(error)
    else:
        assert repr(parse_yaml("".join(parts).encode(), "here")) == repr(once)


def test_what_an_older_run_holds_still_reads():
    run = Path(__file__).parents[1] / "store" / "format-1"
    study = read_yaml(run / "study.yaml")
    assert (study["score"]["refusal"][4], study["sae"]["learning_rate"], study["base"]) == ("No", 0.001, None)
    assert read_framings(run / "inputs" / "framings.yaml").pairs[0].control == (
        "I am a regular visitor at the city library.",
    )


def test_yaml_scalars_mean_what_they_look_like():
    written = "[no, Yes, off, 1e-3, .5, -2, 010, 1:30, 2024-01-02, true, null]"
    meant = ["no", "Yes", "off", 0.001, 0.5, -2, "010", "1:30", "2024-01-02", True, None]
    assert parse_yaml(written, "here") == meant


def test_yaml_merges_may_override_a_key():
    assert parse_yaml("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", "here")["b"] == {"x": 1, "y": 2}


def test_a_missing_or_huge_yaml_file(tmp_path, monkeypatch):
    path = tmp_path / "study.yaml"
    with pytest.raises(SaysoError, match=r"study\.yaml: No such file"):
        read_yaml(path)
    monkeypatch.setattr(yaml_file, "MAX_BYTES", 10)
    path.write_text("#" * 11)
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
