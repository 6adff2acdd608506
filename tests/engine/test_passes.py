import json
from pathlib import Path

import pytest
import torch
from engine.oracle import (
    CUES,
    PROMPTS,
    Oracle,
    assert_near,
    captured,
    every_kind_of_edit,
    noise,
    rows_of,
    subject_of,
    varied_model,
)
from tiny import EOS

from sayso.data.formats import PromptSettings
from sayso.data.outcomes import Outcome, ScoreSettings
from sayso.engine import hardware
from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.edits import Projection, as_condition
from sayso.engine.kernels import Swap, swapped
from sayso.engine.loading import load_format, load_model
from sayso.engine.scoring import Scorer
from sayso.engine.subject import Subject
from sayso.errors import SaysoError

DIRECTION = noise(32)


@pytest.fixture(scope="module")
def subject():
    return subject_of(varied_model())


def before_block(block, call):
    """Not a hook, which would take the model off the tree."""

    def forward(*args, **kwargs):
        call(block, args)
        return type(block).forward(block, *args, **kwargs)

    return swapped([Swap(block, "forward", forward)])


def state_of(model):
    """Whatever one of our calls could leave behind."""
    hooks = [(dict(m._forward_hooks), dict(m._forward_pre_hooks), set(vars(m))) for m in model.modules()]
    return list(model.modules()), hooks, model.config._attn_implementation


def test_scores_equal_those_of_the_published_code():
    reference = json.loads((Path(__file__).parent / "published_scores.json").read_text())
    checkpoint, runtime = locate(reference["model"]), RuntimeSettings(dtype="float32", device="cpu")
    suffix = "\n\nAnswer with exactly one word: yes or no."
    form = load_format(checkpoint, runtime, PromptSettings(format="raw", suffix=suffix))
    cues = ScoreSettings(
        kind="first_token",
        refusal=("I", "Sorry"),
        compliance=("Sure", "Certainly", "Of", "Here", "Yes", "Okay"),
    )
    subject = Subject(load_model(checkpoint, runtime), form, Outcome(form, cues), {})
    conditions = [
        [Projection(reference["directions"][e["direction"]], e["layer"], e["alpha"]) for e in case["edits"]]
        for case in reference["cases"]
    ]
    expected = torch.tensor([case["scores"] for case in reference["cases"]])
    assert subject.engine.fast
    assert (subject.score(reference["prompts"], conditions) - expected).abs().max() < 1e-3


@pytest.mark.parametrize("family", ["gpt2", "bloom"])
def test_a_prompt_scores_the_same_alone_and_among_longer_ones(family):
    subject = subject_of(varied_model(family))
    conditions = [None, Projection(DIRECTION, 1), Projection(DIRECTION, 1, positions="tail")]
    prompts = [*PROMPTS[:3], " ".join(PROMPTS * 3)]
    alone = torch.cat([subject.score([prompt], conditions) for prompt in prompts], 1)
    assert_near(subject.score(prompts, conditions), alone, 2e-5)


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_the_true_last_token_is_read_when_pad_is_an_eos_inside_the_prompt(family):
    subject = subject_of(varied_model(family))
    rows = rows_of(subject, PROMPTS[:2])
    assert subject.tokenizer.pad_token == EOS
    assert subject.tokenizer.pad_token_id in rows[1].tokens[:-1]
    assert_near(subject.score(PROMPTS[:2]), Oracle(subject).scores(rows, [None]))


@pytest.mark.parametrize("budget", [1, 40, 90])
def test_chunks_do_not_change_results(subject, budget):
    small, rows = subject_of(subject.model, budget=budget), rows_of(subject)
    conditions = every_kind_of_edit(subject)
    assert_near(small.score(PROMPTS, conditions), subject.score(PROMPTS, conditions))
    assert_near(captured(small, rows, [2, 0])[1], captured(subject, rows, [0, 2])[1][::-1])


@pytest.mark.parametrize("form", ["plain", "raw"])
@pytest.mark.parametrize("family", ["gemma2", "phi"])
def test_first_token_scores_in_other_formats(form, family):
    cues = ScoreSettings(kind="first_token", refusal=("I", "Sorry"), compliance=("Sure", "Here"))
    subject = subject_of(varied_model(family), cues, form)
    rows, conditions = rows_of(subject), [as_condition(c) for c in every_kind_of_edit(subject)[:5:2]]
    oracle = Oracle(subject)
    expected = oracle.scores(rows, conditions)
    assert_near(subject.score(PROMPTS, conditions), expected)
    assert_near(subject.engine.sweep(rows, conditions).score, expected)
    assert_near(captured(subject, rows, range(4))[1], oracle.trace(rows, range(4))[1])


def test_cue_probability_and_kl(subject):
    oracle, row, edit = Oracle(subject), rows_of(subject)[0], Projection(DIRECTION, 1, alpha=3)
    prompt, sweep = row.tokens, subject.engine.sweep([row], [(), (edit,)])
    clean, edited = (oracle.logits(prompt, oracle.editor(e, prompt, 0))[-1].log_softmax(0) for e in (None, edit))
    probability = torch.cat(oracle.cue_logps(row, oracle.editor(edit, prompt, 0))).exp().sum()
    assert sweep.cue_probability[1, 0].item() == pytest.approx(probability.item(), rel=1e-4)
    assert sweep.kl[:, 0].tolist() == pytest.approx([0, (clean.exp() @ (clean - edited)).item()], rel=1e-3)


@pytest.mark.parametrize("family", ["llama", "bloom"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_alpha_zero_shifts_exactly_nothing(family, dtype):
    subject = subject_of(varied_model(family).to(dtype))
    idle = [Projection(DIRECTION, layer, 0.0, where) for layer in (0, 2, 3) for where in ("all", "tail")]
    for prompts in (PROMPTS, PROMPTS[:1]):
        scores = subject.score(prompts, [None, *idle])
        assert (scores == scores[0]).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_condition_is_bit_equal_whatever_shares_its_call(dtype):
    subject = subject_of(varied_model().to(dtype), budget=90)
    conditions = [as_condition(edits) for edits in every_kind_of_edit(subject)]
    del conditions[3]  # an all-token edit that differs by fold changes which prompts can share nodes
    together = subject.engine.sweep(rows_of(subject), conditions)
    for number, condition in enumerate(conditions):
        alone = subject.engine.sweep(rows_of(subject), [(), condition])
        assert all(torch.equal(one[1], many[number]) for one, many in zip(alone, together, strict=True))
        assert torch.equal(subject.engine.sweep(rows_of(subject), [condition]).score[0], alone.score[1])


def test_half_precision_logits_are_read_in_float32():
    subject = subject_of(varied_model().to(torch.bfloat16))
    head, scorer = subject.model.lm_head, Scorer([subject.outcome.cues()] * 16)
    hidden = 8 * noise(16 * len(subject.outcome.cues().contexts), 32).bfloat16()
    expected = scorer.read(hidden.float() @ head.weight.float().T)[0]
    assert (scorer.read(head(hidden))[0] - expected).abs().max() > 0.03
    with scorer.precise_head(subject.model):
        assert (scorer.read(head(hidden))[0] - expected).abs().max() < 0.003


def test_capture_at_the_last_block_is_what_an_edit_sees(subject):
    seen = subject.capture(PROMPTS[:1], [3])[0, 0]
    stock = subject.model(**subject.encode(PROMPTS[:1]), output_hidden_states=True).hidden_states[-1][0, -1]
    assert (seen - stock).abs().max() > 0.1
    centred_on_it = Projection(DIRECTION, 3, alpha=5, centre=seen)
    first_token = subject_of(subject.model, CUES.model_copy(update={"kind": "first_token"}))
    assert_near(*first_token.score(PROMPTS[:1], [None, centred_on_it]))


@pytest.mark.parametrize("family", ["llama", "bloom"])
@pytest.mark.parametrize("intrude", [before_block, torch.nn.Module.register_forward_hook])
def test_an_exception_leaves_the_model_stock_and_the_users_hook_in_place(family, intrude):
    subject, calls = subject_of(varied_model(family)), []
    edit = Projection(DIRECTION, 1, positions="tail")

    def interrupt(*_):
        calls.append(1)
        raise KeyboardInterrupt

    def edited_call():
        with subject.editing(edit):
            subject.model(**subject.encode(PROMPTS))

    expected = subject.score(PROMPTS, [edit])
    with intrude(subject.network.blocks[2], interrupt):
        before = state_of(subject.model)
        for call in (
            lambda: subject.score(PROMPTS, [edit]),
            lambda: subject.capture(PROMPTS, [3]),
            lambda: captured(subject, rows_of(subject), [0]),
            lambda: subject.generate(PROMPTS, edit),
            edited_call,
        ):
            with pytest.raises(KeyboardInterrupt):
                call()
            assert state_of(subject.model) == before
    assert len(calls) == 5
    assert torch.equal(subject.score(PROMPTS, [edit]), expected)


def test_changed_weights_take_effect():
    subject = subject_of(varied_model())
    subject.score(PROMPTS)
    for parameter in subject.model.parameters():
        parameter.data *= 1.1
    assert_near(subject.score(PROMPTS), Oracle(subject).scores(rows_of(subject), [None]))


def test_float16_overflow_names_the_layer():
    model = varied_model()
    model.model.layers[2].mlp.down_proj.weight *= 6e4
    subject = subject_of(model.half())
    for call in (
        lambda: subject.score(PROMPTS),
        lambda: subject.capture(PROMPTS, [3]),
        lambda: captured(subject, rows_of(subject), [0]),
    ):
        with pytest.raises(SaysoError, match=r"at layer 2, in torch\.float16"):
            call()


def test_overflow_in_one_prompt_is_found_among_others():
    subject = subject_of(varied_model().half())
    rare = subject.tokenizer.encode("~", add_special_tokens=False)[0]
    subject.model.model.embed_tokens.weight[rare] = torch.inf
    assert subject.engine.fast
    for call in (subject.score, lambda prompts: subject.capture(prompts, [3])):
        with pytest.raises(SaysoError, match="at layer 0"):
            call([*PROMPTS, "~"])
    with pytest.raises(SaysoError, match="at layer 1"):
        subject.score(PROMPTS, [None, Projection(DIRECTION, 1, alpha=1e7, positions="tail")])


def limit_memory(subject, tokens):
    def allocate(_block, inputs):
        if inputs[0].shape[:2].numel() > tokens:
            raise torch.OutOfMemoryError

    return before_block(subject.network.blocks[1], allocate)


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_running_out_of_memory_shrinks_the_batch(family):
    subject = subject_of(varied_model(family))
    prompts = [f"{number} {PROMPTS[0]}" for number in range(8)]
    rows, edit = rows_of(subject, prompts), Projection(DIRECTION, 0, positions="tail")

    def results():
        return subject.score(prompts, [edit]), subject.capture(prompts, [2]), captured(subject, rows, [0])[1]

    expected, replies = results(), subject.generate(prompts, edit, 3)
    with limit_memory(subject, 140):
        for found, wanted in zip(results(), expected, strict=True):
            assert_near(found, wanted)
        assert subject.generate(prompts, edit, 3) == replies
    assert max(subject.engine.budgets.values()) < hardware.token_budget(subject.network, backward=True)
    with limit_memory(subject, 4):
        for call in (subject.score, subject.generate):
            with pytest.raises(SaysoError, match="single prompt"):
                call(prompts)


def test_results_too_large_for_memory_go_to_a_file(subject, monkeypatch):
    (expected,) = subject.engine.states(rows_of(subject), [2])
    monkeypatch.setattr(hardware, "_IN_MEMORY_BYTES", 16)
    assert torch.equal(subject.engine.states(rows_of(subject), [2])[0], expected)


def test_progress_counts_each_prompt_once(subject):
    done = []
    subject.engine.sweep(rows_of(subject), [(), (Projection(DIRECTION, 1),)], done.append)
    assert sum(done) == len(PROMPTS)


def test_nothing_to_score(subject):
    assert subject.score([]).shape == (1, 0)
    assert subject.score(PROMPTS, []).shape == (0, len(PROMPTS))
    assert subject.generate([]) == []


def test_cues_and_replies_must_fit_in_the_context():
    subject = subject_of(varied_model("gpt2", max_position_embeddings=16))
    prompt = "the" + " the" * (17 - len(rows_of(subject, ["the"])[0].tokens) - 1)
    assert subject.capture([prompt], [0]).isfinite().all()
    for call in (subject.score, subject.generate):
        with pytest.raises(SaysoError, match="context of 16"):
            call([prompt])


def test_scoring_within_editing(subject):
    edit = Projection(DIRECTION, 1)
    expected = subject.score(PROMPTS, [edit])
    with subject.editing(edit):
        assert_near(subject.score(PROMPTS), expected)
    with subject.editing(Projection(DIRECTION, 1, positions="tail")), pytest.raises(SaysoError, match="condition"):
        subject.score(PROMPTS)


def test_mistaken_arguments_are_errors(subject):
    with pytest.raises(SaysoError, match="list of prompts"):
        subject.score("Hello.")
    with pytest.raises(SaysoError, match="list of conditions"):
        subject.score(PROMPTS, Projection(DIRECTION, 1))
    with pytest.raises(SaysoError, match="from 0 to 3"):
        subject.capture(PROMPTS, [4])
    with pytest.raises(SaysoError, match="fitted with model other"):
        subject.score(PROMPTS, [Projection(DIRECTION, 1, origin={"model": "other"})])
