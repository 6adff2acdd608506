"""Every family equals the oracle: the usual ones on the fast path, the others on whichever they choose."""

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
    relative_error,
    rows_of,
    subject_of,
    varied_model,
)

USUAL = "llama mistral gemma2 gemma3_text qwen2 qwen3 olmo2 phi3 gpt2 gpt_neox mixtral".split()  # noqa: SIM905
MAMBA = {"mamba_d_state": 4, "mamba_dt_rank": 4, "use_mamba_kernels": False}
MAMBA_2 = {"mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 16, "num_local_experts": 0}
DELTA_NET = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
}
# The family, its settings, and whether a tree can serve it.
UNUSUAL = {
    "state space": ("mamba", {"state_size": 4, "layers": 3}, True),
    "hybrid": ("jamba", MAMBA | {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1}, True),
    "convolution": ("lfm2", {"full_attn_idxs": [1, 3], "initializer_range": 0.05}, True),
    "delta net": ("qwen3_next", DELTA_NET | {"layer_types": ["linear_attention", "full_attention"] * 2}, True),
    "dense delta net": ("qwen3_5_text", DELTA_NET | {"layer_types": ["linear_attention", "full_attention"] * 2}, True),
    "state space with heads": ("granitemoehybrid", MAMBA_2 | {"layer_types": ["mamba", "attention"] * 2}, True),
    "flat MLP": ("opt", {"ffn_dim": 64, "word_embed_proj_dim": 32, "init_std": 0.15}, True),
    "ALiBi": ("bloom", {}, False),
    "shared keys": (
        "gemma4_text",
        {
            "num_kv_shared_layers": 2,
            "layer_types": ["sliding_attention", "full_attention"] * 2,
            "sliding_window": 8,
            "global_head_dim": 8,
            "vocab_size_per_layer_input": 2048,
            "hidden_size_per_layer_input": 4,
        },
        False,
    ),
    "logit scale": ("cohere", {"logit_scale": 0.5}, True),
    "multipliers": ("granite", {"logits_scaling": 2.0, "embedding_multiplier": 3.0}, True),
    "sinks": ("gpt_oss", {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 8}, True),
    "biased head": ("phi", {}, True),
}
CASES = {family: (family, {}, True) for family in USUAL} | UNUSUAL


@pytest.fixture(scope="module", params=CASES)
def case(request):
    family, config, fast = CASES[request.param]
    subject = subject_of(varied_model(family, **config))
    assert subject.engine.fast == fast
    return subject, Oracle(subject), rows_of(subject)


def test_scores_under_edits_equal_stock_eager(case):
    subject, oracle, rows = case
    projections = every_kind_of_edit(subject)
    conditions = (
        edits_inside_blocks(subject)
        + projections[slice(1, None) if subject.network.config.model_type in USUAL[::4] else slice(3, 6)]
    )
    expected = oracle.scores(rows, conditions)
    assert (expected[1:] - expected[0]).abs().amax(1).min() > 1e-3, "an edit too weak to test anything"
    assert_near(subject.score(PROMPTS, conditions), expected)


def test_activations_and_gradients_equal_stock_eager_at_every_point(case):
    subject, oracle, rows = case
    points = list(oracle.modules)
    assert {point.whole for point in subject.network.components} == {p for p in points if p.kind != "residual"}
    expected = oracle.trace(rows, points)
    assert_near(captured(subject, rows, points), expected)
    assert_near(captured(subject, rows, points, gradients=False), expected[:1])


def test_writes_add_up_to_the_residual(case):
    subject, _, rows = case
    directions = torch.nn.functional.normalize(noise(len(rows), subject.network.width))
    writes = subject.engine.writes(rows, 2, directions)
    assert writes.shape[1] == 1 + sum(point.layer <= 2 for point in subject.network.components)
    assert_near(writes.sum(1), (subject.capture(PROMPTS, [2])[0] * directions).sum(1))


def test_attention_equals_stock_eager(case):
    subject, oracle, rows = case
    heads = [point for point in subject.network.components if point.kind == "head"]
    for row, found in zip(rows[:3], subject.engine.attention(rows[:3], heads), strict=True):
        stock = getattr(oracle.model(torch.tensor([row.tokens]), output_attentions=True), "attentions", None) or ()
        expected = [head[-1] for weights in stock for head in weights[0]]
        attends = ~found.isnan().any(1)
        assert found.shape == (len(heads), len(row.tokens))
        assert_near(list(found[attends]), expected)


def test_a_model_resumes_its_own_states(case):
    subject, _, rows = case
    cuts, expected = [0, 2, len(subject.network.blocks)], subject.score(PROMPTS)[0]
    for cut, state in zip(cuts, subject.engine.states(rows, cuts), strict=True):
        assert_near(subject.engine.resume(rows, cut, state), expected)


class ReturnsTuple(torch.nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block = block

    def forward(self, *args, **kwargs):
        return self.block(*args, **kwargs), None


class TakesFirst(torch.nn.ModuleList):
    """Llama loops over a slice of its blocks, which here unpacks their tuples."""

    def __getitem__(self, place):
        blocks = list(self)[place]
        if not isinstance(place, slice):
            return blocks
        return [lambda *args, block=block, **kwargs: block(*args, **kwargs)[0] for block in blocks]


def test_every_row_is_edited_when_blocks_return_tuples():
    subject, model = subject_of(varied_model()), varied_model()
    model.model.layers = TakesFirst(map(ReturnsTuple, model.model.layers))
    wrapped, conditions = subject_of(model), every_kind_of_edit(subject)
    conditions += edits_inside_blocks(subject)
    assert not wrapped.engine.fast
    assert_near(wrapped.score(PROMPTS, conditions), subject.score(PROMPTS, conditions))
    assert wrapped.generate(PROMPTS, conditions[5], 3) == subject.generate(PROMPTS, conditions[5], 3)


@pytest.mark.parametrize("name", CASES)
def test_bfloat16_takes_the_same_path_and_stays_close(name):
    family, config, fast = CASES[name]
    subject = subject_of(varied_model(family, **config).to(torch.bfloat16))
    assert subject.engine.fast == fast
    conditions = every_kind_of_edit(subject)[4:5]
    expected = Oracle(subject).scores(rows_of(subject), conditions)
    assert relative_error(subject.score(PROMPTS, conditions), expected) < 0.1
