"""What the engine remembers between calls, and what it leaves of a user's model and hooks."""

from contextlib import ExitStack

import pytest
import torch
from engine.oracle import (
    PROMPTS,
    Oracle,
    assert_near,
    captured,
    edits_inside_blocks,
    every_kind_of_edit,
    noise,
    rows_of,
    subject_of,
    varied_model,
)

from sayso.engine.edits import Projection, as_condition
from sayso.engine.kernels import Swap, swapped
from sayso.engine.points import Point

DELTA_NET = {"layer_types": ["full_attention", "linear_attention"] * 2, "linear_num_value_heads": 2}
DELTA_NET |= {"linear_num_key_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}


def tokens_through_blocks(subject, call):
    counts = [0] * len(subject.network.blocks)

    def counting(layer, block):
        def forward(hidden, *args, **kwargs):
            counts[layer] += hidden.shape[:2].numel()
            return type(block).forward(block, hidden, *args, **kwargs)

        return Swap(block, "forward", forward)

    with swapped([counting(*pair) for pair in enumerate(subject.network.blocks)]):
        call()
    return counts


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("family", "config"), [("olmo2", {}), ("lfm2", {"full_attn_idxs": [2]}), ("qwen3_5_text", DELTA_NET)]
)
def test_memory_changes_no_bit(dtype, family, config):
    model = varied_model(family, intermediate_size=2048, **config).to(dtype)
    fresh, keeping = subject_of(model), subject_of(model, remember=True)
    rows, points = rows_of(fresh), [Point(0, "head"), Point(2, "mlp"), Point(3)]
    conditions = [as_condition(edits) for edits in edits_inside_blocks(fresh) + every_kind_of_edit(fresh)[4:]]

    def results(subject):
        found = captured(subject, rows, [1], gradients=False)[0]
        found += captured(subject, rows, points, together=[0, 0, 1, 1, 2, 2])[1]
        found += subject.engine.sweep(rows, conditions)
        found += captured(subject, rows, points[1:], edits=conditions[2])[1]
        found += captured(subject, rows, points, gradients=False)[0]
        return found + subject.engine.attention(rows, [Point(2, "head", 1)])

    expected = results(fresh)
    assert not fresh.engine.memory.passes
    for _ in range(2):
        assert all(torch.equal(*pair) for pair in zip(results(keeping), expected, strict=True))


@pytest.mark.parametrize("form", ["chat", "raw"])
def test_a_recurrence_gives_the_same_from_its_cached_state_as_from_the_root(form):
    subject = subject_of(varied_model("qwen3_5_text", **DELTA_NET), form=form)
    rows, edits = rows_of(subject, [*PROMPTS[:4], "I"]), [(), (Projection(noise(32), 0, positions="tail"),)]
    rows.append(rows[0]._replace(tokens=rows[0].tokens[-subject.format.tail_length :]))  # it has no stem

    def results():
        return [subject.engine.score(rows, edits), *captured(subject, rows, [0])[1]]

    found, subject.network.caches_states = results(), False
    assert_near(found, results())


def test_after_a_gradient_pass_only_leaves_run_from_the_edit_on():
    subject = subject_of(varied_model(), remember=True)
    rows, edit = rows_of(subject), Projection(noise(32), 1, positions="tail")
    captured(subject, rows, [Point(0, "head"), Point(2)], together=[0, 1, 2, 0, 1, 2])
    counts = tokens_through_blocks(subject, lambda: subject.engine.sweep(rows, [(), (edit,)]))
    leaves = len(rows) * (subject.format.tail_length + len(rows[0].cues.contexts) - 1)
    assert counts == [0, 0, leaves, leaves]


def test_memory_keeps_the_latest_passes_that_fit():
    subject = subject_of(varied_model(), remember=True)
    memory, lists = subject.engine.memory, [rows_of(subject, [f"{n} {p}" for p in PROMPTS]) for n in range(3)]
    subject.engine.sweep(lists[0], [()])
    memory.limit = 2.1 * sum(clean.size for clean in memory.passes.values())
    for rows in (lists[1], lists[0], lists[2]):
        subject.engine.sweep(rows, [()])
    ran = [any(tokens_through_blocks(subject, lambda n=n: subject.engine.sweep(lists[n], [()]))) for n in (0, 2, 1)]
    assert ran == [False, False, True]


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_a_users_hooks_give_the_scores_of_a_plain_forward_pass(family):
    subject = subject_of(varied_model(family))
    oracle, rows, conditions = Oracle(subject), rows_of(subject), every_kind_of_edit(subject)[:5:4]
    clean = subject.score(PROMPTS, conditions)

    def steer(_block, inputs):
        hidden = inputs[0].clone()
        hidden[:, -1] += noise(32)
        hidden[:, 2] = hidden.mean(1)
        return hidden, *inputs[1:]

    with ExitStack() as hooks:
        for model, blocks in ((subject.model, subject.network.blocks), (oracle.model, oracle.blocks)):
            hooks.enter_context(blocks[1].register_forward_pre_hook(steer))
            hooks.enter_context(model.lm_head.register_forward_hook(lambda _, __, logits: logits.cumsum(1) / 8))
        expected = oracle.scores(rows, conditions)
        assert_near(subject.score(PROMPTS, conditions), expected)
        assert_near(subject_of(subject.model).score(PROMPTS, conditions), expected)
    assert (expected - clean).abs().min() > 1e-3
    assert torch.equal(subject.score(PROMPTS, conditions), clean)


def test_a_users_model_is_as_it_was_whenever_the_user_has_control():
    model = varied_model("gpt2")
    expected = captured(subject_of(model), rows_of(subject_of(model)), [1])
    model.train().requires_grad_()

    def state():
        modules = [
            (m.training, set(vars(m)), len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()
        ]
        weights = [(weight.requires_grad, weight.grad) for weight in model.parameters()]
        return modules, weights, model.config._attn_implementation, torch.is_grad_enabled()

    before, subject = state(), subject_of(model, budget=60)
    for gradients in (False, True):
        for _ in subject.engine.capture(rows_of(subject), [Point(1, "head")], gradients=gradients):
            assert state() == before
    with torch.inference_mode():
        assert_near(captured(subject, rows_of(subject), [1]), expected)
    assert subject.generate(PROMPTS, None, 3) == subject.generate(PROMPTS, None, 3)
    assert state() == before
