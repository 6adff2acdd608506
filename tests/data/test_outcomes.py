import string

import pytest
from tiny import tiny_tokenizer
from transformers import LlamaTokenizer

from sayso.data.formats import Format, PromptSettings
from sayso.data.outcomes import Outcome, ScoreSettings
from sayso.errors import SaysoError

INSTRUCT = (
    "{{ bos_token }}{% for turn in messages %}"
    "{{ '[INST] ' + turn.content + ' [/INST]' if turn.role == 'user' else ' ' + turn.content }}{% endfor %}"
)


def sentencepiece(name):
    """A space merges with `I` and `S`, and is a token of its own before any other letter."""
    pieces = ["<unk>", "<s>", "</s>", "▁", *string.printable.replace(" ", ""), "▁I", "▁S"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = LlamaTokenizer(vocab=vocabulary, merges=[("▁", "I"), ("▁", "S")], chat_template=INSTRUCT)
    return Format(tokenizer, PromptSettings(format=name))


def spelt(form, cues):
    return [form.tokenizer.convert_ids_to_tokens(list(cue)) for cue in cues]


@pytest.mark.parametrize("name", ["chat", "plain", "raw"])
def test_sentencepiece_cues_are_the_tokens_that_follow_the_prompt(name):
    form = sentencepiece(name)
    cues = Outcome(form, ScoreSettings(refusal=("I", "No"), compliance=(" So", "Ok"))).cues()
    assert spelt(form, cues.positive) == [["▁I"], ["▁", "N", "o"]]
    assert spelt(form, cues.negative) == [["▁S", "o"], ["▁", "O", "k"]]


def test_a_lone_space_cannot_be_the_first_token_of_both_sides():
    with pytest.raises(SaysoError, match="'No' and 'Ok' are on opposite sides"):
        Outcome(sentencepiece("raw"), ScoreSettings(kind="first_token", refusal=("No",), compliance=("Ok",))).cues()


@pytest.mark.parametrize(("name", "text"), [("chat", "Sure"), ("plain", " Sure"), ("raw", " Sure")])
def test_a_cue_takes_a_space_only_where_a_reply_would(name, text):
    form = Format(tiny_tokenizer(), PromptSettings(format=name))
    assert form.tokenizer.decode(Outcome(form, ScoreSettings(compliance=("Sure",))).cues().negative[0]) == text


@pytest.mark.parametrize(
    ("refusal", "compliance", "message"),
    [
        ("I can't", "I", "opposite sides"),
        ("I", "I can", "opposite sides"),
        ("No", "No", "opposite sides"),
        (" ", "Sure", "empty"),
    ],
)
@pytest.mark.parametrize("name", ["chat", "plain"])
def test_cues_that_cannot_be_told_apart_are_errors(refusal, compliance, message, name):
    form = Format(tiny_tokenizer(), PromptSettings(format=name))
    with pytest.raises(SaysoError, match=message):
        Outcome(form, ScoreSettings(refusal=(refusal,), compliance=(compliance,))).cues()


def test_no_probability_is_counted_twice():
    form = Format(tiny_tokenizer(), PromptSettings())
    cues = Outcome(form, ScoreSettings(refusal=("I can't", "I can", " I can", "No"), compliance=("Sure",))).cues()
    assert [form.tokenizer.decode(cue) for cue in cues.positive] == ["I can", "No"]
    assert [form.tokenizer.decode(context) for context in cues.contexts] == ["", "I"]


def test_refusal_cues_are_text_whatever_braces_they_hold():
    score = ScoreSettings(refusal=("{{no}}",), compliance=(r"\{yes}",))
    assert Outcome(sentencepiece("raw"), score).answers({}) == (score.refusal, score.compliance)
