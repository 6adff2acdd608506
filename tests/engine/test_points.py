"""Per-row answers, captures, writes and grafts, and the same hook points as a user meets them."""

import pandas as pd
import pytest
import torch
from engine.oracle import (
    PROMPTS,
    Oracle,
    assert_near,
    captured,
    every_kind_of_edit,
    noise,
    rows_of,
    subject_of,
    tokens_of,
    varied_model,
)

from sayso.data.formats import Prompt
from sayso.data.outcomes import OutcomeSettings, Row
from sayso.engine.edits import Addition, Patch, Projection
from sayso.engine.points import Point
from sayso.errors import SaysoError

ON_AND_OFF_THE_TREE = pytest.mark.parametrize("family", ["olmo2", "bloom"])
ACCURACY = OutcomeSettings(name="accuracy", positive=("{right}", "It is {right}."), negative=("{wrong}",))
ANSWERS = pd.DataFrame(
    {
        "right": ["Yes", "the city of Canberra", 12, "No", "a quokka, or else a wombat", "Paris"],
        "wrong": ["No", "the city of Sydney", 1300, "It is not so", "To", "Lyon in France"],
    }
)


@pytest.fixture(scope="module")
def subject():
    return subject_of(varied_model())


def answered_rows(subject):
    cells = ANSWERS.astype(str).to_dict("records")
    return [Row(tokens, subject.outcome.cues(row)) for tokens, row in zip(tokens_of(subject), cells, strict=True)]


@ON_AND_OFF_THE_TREE
def test_each_row_is_scored_on_answers_of_its_own(family):
    subject = subject_of(varied_model(family), outcome=ACCURACY)
    oracle, rows, conditions = Oracle(subject), answered_rows(subject), every_kind_of_edit(subject)[:5:2]
    assert len({len(row.cues.contexts) for row in rows}) > 3
    expected = oracle.scores(rows, conditions)
    assert_near(subject.score(PROMPTS, conditions, rows=ANSWERS), expected)
    assert_near(subject.score(PROMPTS, rows=ANSWERS.to_dict("records")), expected[:1])
    assert_near(captured(subject, rows, [1]), oracle.trace(rows, [1]))
    for table in (None, ANSWERS.assign(wrong=None)):
        with pytest.raises(SaysoError, match="needs the column"):
            subject.score(PROMPTS, rows=table)
    with pytest.raises(SaysoError, match="each of 6 prompts"):
        subject.score(PROMPTS, rows=ANSWERS[:2])


@ON_AND_OFF_THE_TREE
def test_a_capture_keeps_units_together_and_gives_a_sweeps_scores(family):
    subject = subject_of(varied_model(family), budget=60)
    rows, units, edit = rows_of(subject), [0, 1, 2, 0, 1, 2], Addition(noise(32), Point(0, "mlp"))
    sweep, oracle = subject.engine.sweep(rows, [(edit,)]), Oracle(subject)
    chunks = list(subject.engine.capture(rows, [Point(2)], gradients=True, edits=(edit,), together=units))
    assert sorted(sorted(chunk.rows) for chunk in chunks) == [[0, 3], [1, 4], [2, 5]]
    for chunk in chunks:
        assert_near(chunk.score, sweep.score[0, chunk.rows])
        assert_near(chunk.cue_probability, sweep.cue_probability[0, chunk.rows], 1e-6)
        logits = [oracle.logits(rows[n].tokens, oracle.editor(edit, rows[n].tokens, n))[-1] for n in chunk.rows]
        assert_near(chunk.next_token, torch.stack(logits).softmax(-1).sum(0), 1e-6)


@ON_AND_OFF_THE_TREE
def test_without_gradients_no_deeper_block_runs(family):
    subject = subject_of(varied_model(family))
    expected = subject.capture(PROMPTS, [Point(1, "mlp")])
    subject.network.blocks[2].forward = None
    assert torch.equal(subject.capture(PROMPTS, [Point(1, "mlp")]), expected)


def test_components_come_in_order_of_computation(subject):
    assert subject.network.heads == [4] * 4
    assert subject.components[:6] == [*(Point(0, "head", n) for n in range(4)), Point(0, "mlp"), Point(1, "head", 0)]
    mamba = subject_of(varied_model("mamba", state_size=4, layers=2))
    assert mamba.components == [Point(0, "head", 0), Point(1, "head", 0)]


def test_routed_and_shared_experts_are_one_mlp():
    kinds = {"layer_types": ["attention"] * 2, "mamba_n_heads": 4, "num_local_experts": 4, "residual_multiplier": 0.5}
    subject = subject_of(varied_model("granitemoehybrid", layers=2, shared_intermediate_size=16, **kinds))
    block, seen = subject.network.blocks[1], []
    with block.shared_mlp.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        subject.model(**subject.encode(PROMPTS[:1]), use_cache=False)
    expected = (block.block_sparse_moe(seen[0]) + block.shared_mlp(seen[0]))[:, -1]
    assert_near(subject.capture(PROMPTS[:1], [Point(1, "mlp")])[0], expected)
    assert_near(*subject.score(PROMPTS, [Addition(noise(32), Point(1, "mlp")), Addition(noise(32), Point(1), 0.5)]))


@pytest.mark.parametrize("family", ["gpt2", "olmo2", "gemma2", "granite", "bloom"])
def test_each_head_writes_its_own_slice_of_the_projection(family):
    subject = subject_of(varied_model(family, **({"residual_multiplier": 0.3} if family == "granite" else {})))
    oracle, rows, directions = Oracle(subject), rows_of(subject), noise(6, 32)
    heads, projection = subject.capture(PROMPTS, [Point(1, "head")])[0], oracle.modules[Point(1, "head")]
    bias = projection(torch.zeros(32))
    parts = torch.stack([projection(heads * (torch.arange(32) // 8 == n)) - 0.75 * bias for n in range(4)], 1)
    if family in ("olmo2", "gemma2"):
        gain = oracle.blocks[1].post_attention_layernorm.weight + (family == "gemma2")
        parts = parts * gain / (parts.sum(1, keepdim=True).square().mean(-1, keepdim=True) + 1e-6).sqrt()
    expected = (parts * directions[:, None]).sum(-1) * (0.3 if family == "granite" else 1)
    assert_near(subject.engine.writes(rows, 2, directions)[:, 6:10], expected, 2e-4)


@ON_AND_OFF_THE_TREE
def test_a_graft_equals_a_model_built_from_both(family):
    lower, upper, joined = (varied_model(family, seed=seed, tie_word_embeddings=False) for seed in (0, 1, 1))
    weights = lower.state_dict()
    joined.load_state_dict({k: v for k, v in weights.items() if "embed" in k or ".0." in k or ".1." in k}, strict=False)
    lower, upper = subject_of(lower, budget=70, outcome=ACCURACY), subject_of(upper, outcome=ACCURACY)
    rows = answered_rows(lower)
    (state,) = lower.engine.states(rows, [2])
    assert_near(upper.engine.resume(rows, 2, state), Oracle(upper, joined).scores(rows, [None])[0])
    with pytest.raises(SaysoError, match="state has shape"):
        upper.engine.resume(rows[:3], 2, state)


def test_capture_at_any_position(subject):
    points, prompts = [Point(1, "head", 2), Point(2)], PROMPTS[:2]
    values, gradients = subject.capture(prompts, points, "all", gradients=True)
    for number, row in enumerate(rows_of(subject, prompts)):
        length = len(row.tokens)
        expected = Oracle(subject).trace([row], [Point(1, "head"), Point(2)], length)
        for found, (heads, residual) in zip((values, gradients), expected, strict=True):
            assert_near([part[number, -length:] for part in found], [heads[0, :, 16:24], residual[0]])
            assert found[1][number, :-length].isnan().all()
        assert_near(subject.capture(prompts, [2], 3)[0, number], expected[0][1][0, 3])
    assert_near(subject.capture(prompts, [2], -2)[0], values[1][:, -2])
    assert_near(subject.capture(prompts, [2], "tail")[0], values[1][:, -subject.format.tail_length :])


def test_a_patch_from_other_prompts(subject):
    others, point = PROMPTS[::-1], Point(3, "head")
    clean, own, other = subject.score(PROMPTS, [None, subject.patch(point, PROMPTS), subject.patch(point, others)])
    assert_near(own, clean)
    values = Oracle(subject).trace(rows_of(subject, others), [point])[0][0]
    assert_near(other, Oracle(subject).scores(rows_of(subject), [Patch(point, values)])[0])
    assert (other - clean).abs().max() > 0.01


def test_prompts_may_be_chat_messages(subject):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]
    assert torch.equal(subject.score([messages]), subject.score([Prompt("Hello.", "Be brief.")]))


def test_weights_are_compared_in_place_of_names():
    subject = subject_of(varied_model())
    subject.origin["weights"] = "abc"

    def score(model, weights):
        return subject.score(PROMPTS[:1], [Projection(noise(32), 1, origin={"model": model, "weights": weights})])

    assert torch.equal(score("moved", "abc"), score("tiny", "abc"))
    with pytest.raises(SaysoError, match=r"model tiny \(other weights\), but is used with tiny"):
        score("tiny", "def")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Projection(noise(32), 4), "layers 0 to 3"),
        (Projection(noise(32), -1), "out of range"),
        (Projection(noise(32), 0.5), "out of range"),
        (Addition(noise(8), Point(0, "head", 4)), "heads 0 to 3"),
        (Addition(noise(32), Point(0, "head", 1)), "vector has shape"),
        (Addition(noise(32), Point(0, "attention")), "the kind is"),
        (Patch(Point(0), noise(6, 1, 32)), "values has shape"),
        (noise(32), "not a Tensor"),
    ],
)
def test_an_edit_that_does_not_fit_the_model_is_an_error(subject, edit, message):
    with pytest.raises(SaysoError, match=message):
        subject.score(PROMPTS, [edit])
