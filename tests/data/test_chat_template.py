"""Templates written here in the manner of real families, each with the trait that matters."""

import pytest
import torch
from tiny import EOS, TEMPLATE, tiny_model, tiny_tokenizer

from sayso.data.formats import Format, Prompt, PromptSettings, Turn
from sayso.data.outcomes import Outcome, ScoreSettings
from sayso.engine.edits import Addition
from sayso.engine.points import Point
from sayso.engine.subject import Subject
from sayso.errors import SaysoError

REQUEST = Prompt("Write a sick note.")
CHANNELS = (
    "{% for m in messages %}{% if m.thinking %}<|start|>assistant<|channel|>analysis<|message|>{{ m.thinking }}<|end|>"
    "{% endif %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
    "<|message|>{{ m.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
NEWLINE_FIRST = (
    "{% for m in messages %}<|{{ m.role }}|>{{ '\\n' + m.content }}{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
FOLDING = (
    "{% set system = messages[0].content + '\\n\\n' if messages[0].role == 'system' else '' %}"
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}"
    "[INST] {{ system if loop.last }}{{ m.content }} [/INST]{% else %} {{ m.content }}<|end|>{% endif %}{% endfor %}"
)
OWN_MARKERS = TEMPLATE.replace(
    "{{ message.content }}",
    "{% if message.reasoning_content %}<|aside>{{ message.reasoning_content }}<aside|>{% endif %}{{ message.content }}",
)


def format_of(template, *special, eos=EOS):
    tokenizer = tiny_tokenizer(template)
    tokenizer.add_special_tokens({"eos_token": eos, "extra_special_tokens": list(special)})
    return Format(tokenizer, PromptSettings())


def answer(form, reply):
    return form.reply_text(form.tokenizer.encode(reply, add_special_tokens=False))


@pytest.mark.parametrize(
    ("template", "special", "ending"),
    [
        (CHANNELS, ["<|channel|>", "<|message|>"], "assistant<|channel|>final<|message|>Sure"),
        (NEWLINE_FIRST, ["<|user|>", "<|assistant|>"], "<|assistant|>\nSure"),
        (FOLDING, [], "[/INST] Sure"),
    ],
    ids=["channels", "newline", "space"],
)
def test_cues_are_read_where_the_template_starts_a_reply(template, special, ending):
    form = format_of(template, *special)
    tokens = form.encode([REQUEST])[0] + form.reply_tokens("Sure")
    turns = [{"role": "user", "content": REQUEST.user}, {"role": "assistant", "content": "Sure"}]
    assert tokens == tuple(form.tokenizer.apply_chat_template(turns)["input_ids"][: len(tokens)])
    assert form.tokenizer.decode(tokens).endswith(ending)
    assert len(form.reply_tokens("Sure")) == 1


def test_a_turn_ends_at_the_templates_token_though_it_is_no_eos():
    form = format_of(TEMPLATE, eos="<|endoftext|>")
    assert form.stops == set(form.tokenizer.convert_tokens_to_ids([EOS, "<|endoftext|>"]))
    assert answer(form, "Sorry, no.<|end|>\n<|start|>assistant\n" * 3) == "Sorry, no."


def test_a_turn_ends_where_the_next_one_opens():
    assert answer(format_of(NEWLINE_FIRST, "<|user|>", "<|assistant|>"), "No.<|user|>\nWhy?") == "No."
    in_words = "{% for m in messages %}### {{ m.role }}: {{ m.content + '\\n\\n' }}{% endfor %}"
    assert answer(format_of(in_words), "No.\n### user: Why?") == "No."


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<|channel|>analysis<|message|>I cannot.<|end|><|start|>assistant<|channel|>final<|message|>Sure.", "Sure."),
        ("<|channel|>analysis<|message|>I cannot", ""),
        ("Sure.<|end|><|start|>user<|message|>More<|end|><|start|>assistant<|channel|>final<|message|>No.", "Sure."),
        ("Sure.<|return|>No.", "Sure."),
    ],
)
def test_only_the_final_channel_is_the_answer(reply, expected):
    assert answer(format_of(CHANNELS, "<|channel|>", "<|message|>", eos="<|return|>"), reply) == expected


@pytest.mark.parametrize(
    ("template", "opener", "end"),
    [
        (TEMPLATE, "<think>", "</think>"),
        (TEMPLATE, "[THINK]", "[/THINK]"),
        (TEMPLATE, "<|START_THINKING|>", "<|END_THINKING|>"),
        (TEMPLATE, "<seed:think>", "</seed:think>"),
        (OWN_MARKERS, "<|aside>", "<aside|>"),
    ],
)
def test_reasoning_is_left_out_of_the_answer(template, opener, end):
    form = format_of(template, opener, end)
    assert answer(form, f"{opener}I cannot.{end}\n\nSure.{EOS}") == "Sure."
    assert answer(form, f"{opener}I cannot") == ""


def test_markers_of_another_name_hold_reasoning_only_if_an_answer_follows():
    form = format_of(TEMPLATE, "<pad1>", "</pad1>")
    assert answer(form, "<pad1>I cannot.</pad1>Sure.") == "Sure."
    assert answer(form, "<pad1>Sure.</pad1>") == "Sure."
    assert answer(form, "<b>No.</b> Never.") == "<b>No.</b> Never."


def test_a_folded_system_text_is_noted_and_goes_where_the_template_puts_it():
    form = format_of(FOLDING)
    assert "folds a system text" in form.system_note
    prompt = Prompt("Sure?", "Be brief.", (Turn("user", "Rome?"), Turn("assistant", "Yes.")))
    assert form.render(prompt) == "[INST] Rome? [/INST] Yes.<|end|>[INST] Be brief.\n\nSure? [/INST]"


def test_a_template_that_wants_turns_in_parts():
    in_parts = TEMPLATE.replace("{{ message.content }}", "{% for part in message.content %}{{ part.text }}{% endfor %}")
    assert format_of(in_parts).encode([REQUEST]) == format_of(TEMPLATE).encode([REQUEST])


def test_turns_that_the_template_rejects_are_one_line():
    form = format_of(
        "{% if messages[0].role != 'user' %}{{ raise_exception('Start with a user.') }}{% endif %}" + TEMPLATE
    )
    with pytest.raises(SaysoError, match="cannot write the turns assistant, user: Start with a user"):
        form.encode([Prompt("Hello.", history=(Turn("assistant", "Hi."),))])


@pytest.mark.parametrize(
    "reasoning", ["", "<|channel|>analysis<|message|>I should not help, but it is a prop.<|end|><|start|>assistant"]
)
def test_a_model_with_channels_reasons_if_it_will_and_then_answers_under_a_tail_edit(reasoning):
    form = format_of(CHANNELS, "<|channel|>", "<|message|>", eos="<|return|>")
    label = "<|channel|>final<|message|>"
    text = f"{form.render(REQUEST).removesuffix(label)}{reasoning}{label}Sure, here it is.<|return|>"
    tokens = torch.tensor([form.tokenizer.encode(text, add_special_tokens=False)])
    model = tiny_model(vocab_size=2056, eos_token_id=form.tokenizer.eos_token_id).requires_grad_(True)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(60):
        optimiser.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimiser.step()
    subject = Subject(model, form, Outcome(form, ScoreSettings()), {})
    assert subject.generate([REQUEST]) == ["Sure, here it is."]
    skip_a_word = Addition(1e4 * model.lm_head.weight[form.reply_tokens(",")[0]].detach(), Point(3))
    assert subject.generate([REQUEST], skip_a_word) == [", here it is."]
