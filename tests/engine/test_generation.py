import pytest
import torch
from engine.oracle import (
    CUES,
    PROMPTS,
    Oracle,
    assert_near,
    edits_inside_blocks,
    every_kind_of_edit,
    noise,
    subject_of,
    tokens_of,
    varied_model,
)

from sayso.engine.edits import Projection
from sayso.errors import SaysoError

STEPS = 10  # past the windows of 8


def argmax_loop(subject, edits, steps=STEPS, prompts=PROMPTS):
    oracle, replies = Oracle(subject), []
    for row, prompt in enumerate(tokens_of(subject, prompts)):
        reply, act = (), oracle.editor(edits, prompt, row)
        for _ in range(steps):
            reply += (oracle.logits(prompt + reply, act)[-1].argmax().item(),)
        replies.append(reply)
    return replies


def decoded(subject, replies):
    return subject.tokenizer.batch_decode(list(map(list, replies)), skip_special_tokens=True)


@pytest.mark.parametrize(("family", "form"), [("gemma2", "chat"), ("gpt2", "raw"), ("mistral", "plain")])
@pytest.mark.parametrize("kind", [3, 5], ids=["all tokens", "tail"])
def test_the_same_text_with_a_cache_without_one_and_from_an_argmax_loop(family, form, kind):
    subject = subject_of(varied_model(family), form=form)
    edit = every_kind_of_edit(subject)[kind]
    expected = decoded(subject, argmax_loop(subject, edit))
    assert subject.generate(PROMPTS, edit, STEPS) == expected != subject.generate(PROMPTS, None, STEPS)
    with subject.editing(edit):
        for cache in (True, False, True):
            output = subject.model.generate(**subject.encode(PROMPTS), max_new_tokens=STEPS, use_cache=cache)
            assert decoded(subject, output[:, -STEPS:].tolist()) == expected


@pytest.mark.parametrize(("family", "config"), [("olmo2", {}), ("opt", {"word_embed_proj_dim": 32, "ffn_dim": 64})])
def test_replies_under_patches_and_additions(family, config):
    subject = subject_of(varied_model(family, **config))
    for edits in edits_inside_blocks(subject)[3:]:
        assert subject.generate(PROMPTS, edits, 3) == decoded(subject, argmax_loop(subject, edits, 3))


def test_a_pad_token_needs_no_embedding():
    subject = subject_of(varied_model())
    expected = subject.generate(PROMPTS, None, 3)
    subject.tokenizer.add_special_tokens({"pad_token": "<|pad|>"})
    assert subject.tokenizer.pad_token_id >= subject.model.config.vocab_size
    assert subject.generate(PROMPTS, None, 3) == expected


@pytest.mark.parametrize("family", ["mamba", "rwkv"])
def test_recurrent_models_never_see_padding(family):
    subject, edit = subject_of(varied_model(family, layers=2)), Projection(noise(32), 0, positions="tail")
    assert subject.generate(PROMPTS[:2], edit, 3) == decoded(subject, argmax_loop(subject, edit, 3, PROMPTS[:2]))


def test_first_step_logits_give_the_scorers_score():
    subject = subject_of(varied_model("gemma2"), CUES.model_copy(update={"kind": "first_token"}))
    cues = subject.outcome.cues()
    for edits in every_kind_of_edit(subject):
        with subject.editing(edits):
            output = subject.model.generate(
                **subject.encode(PROMPTS), max_new_tokens=1, output_logits=True, return_dict_in_generate=True
            )
        refusal, compliance = (
            output.logits[0][:, [cue[0] for cue in side]].amax(1) for side in (cues.positive, cues.negative)
        )
        assert_near(subject.score(PROMPTS, [edits])[0], refusal - compliance)


def test_a_checkpoints_sampling_and_penalties_are_ignored_and_kept():
    subject = subject_of(varied_model())
    config = subject.model.generation_config
    config.update(do_sample=True, temperature=5.0, repetition_penalty=0.2, no_repeat_ngram_size=1, num_beams=2)
    assert subject.generate(PROMPTS, None, STEPS) == decoded(subject, argmax_loop(subject, None))
    assert subject.model.generation_config is config


def test_a_reply_ends_at_any_of_the_checkpoints_stop_tokens():
    subject = subject_of(varied_model())
    replies = argmax_loop(subject, None, 5)
    stop = replies[0][2]
    subject.model.generation_config.eos_token_id = [1, stop]
    cut = [reply[: reply.index(stop)] if stop in reply else reply for reply in replies]
    assert subject.generate(PROMPTS, None, 5) == decoded(subject, cut)


def test_editing_is_reversible():
    subject = subject_of(varied_model())
    inputs = subject.encode(PROMPTS)
    before = subject.model(**inputs).logits
    with subject.editing(Projection(noise(32), 1)):
        assert not torch.allclose(subject.model(**inputs).logits, before)
    assert torch.equal(subject.model(**inputs).logits, before)


def test_a_tail_edit_needs_a_prompt_with_a_tail():
    subject = subject_of(varied_model())
    with subject.editing(Projection(noise(32), 1, positions="tail")), pytest.raises(SaysoError, match="encode"):
        subject.model(**subject.tokenizer("Some other text.", return_tensors="pt"))


@pytest.mark.parametrize("rows", [1, 3])
def test_a_patch_for_other_rows_than_a_call_has_is_an_error(rows):
    subject = subject_of(varied_model())
    with subject.editing(subject.patch(1, PROMPTS[:2])), pytest.raises(SaysoError, match="values has shape"):
        subject.model(**subject.encode(PROMPTS[:rows]))


def test_the_head_gets_a_contiguous_input():
    """Otherwise torch copies a frozen head for each row, which for a real vocabulary is gigabytes."""
    subject, seen = subject_of(varied_model()), []
    subject.model.lm_head.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0].is_contiguous()))
    subject.generate(PROMPTS, None, 1)
    assert seen == [True]
