"""Every family equals the oracle: the usual ones on the fast path, the others on whichever they choose."""

import pytest
import torch
from engine.oracle import (
    PROMPTS,
    Oracle,
    assert_near,
    every_kind_of_edit,
    relative_error,
    subject_of,
    tokens_of,
    varied_model,
)

USUAL = "llama mistral gemma2 gemma3_text qwen2 qwen3 olmo2 phi3 gpt2 gpt_neox mixtral".split()  # noqa: SIM905
MAMBA = {"mamba_d_state": 4, "mamba_dt_rank": 4, "use_mamba_kernels": False}
# The family, its settings, and whether a tree can serve it.
UNUSUAL = {
    "state space": ("mamba", {"state_size": 4, "layers": 3}, False),
    "hybrid": ("jamba", MAMBA | {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1}, False),
    "convolution": ("lfm2", {"full_attn_idxs": [1, 3], "initializer_range": 0.05}, False),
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


@pytest.mark.parametrize("case", CASES)
def test_scores_captures_and_gradients_equal_stock_eager(case):
    family, config, fast = CASES[case]
    subject = subject_of(varied_model(family, **config))
    oracle, tokens, conditions = Oracle(subject), tokens_of(subject), every_kind_of_edit(subject)
    assert subject.engine.fast == fast

    conditions = conditions if case in USUAL else conditions[3:6]
    expected = oracle.scores(tokens, conditions)
    assert (expected[1:] - expected[0]).abs().amax(1).min() > 1e-3, "an edit too weak to test anything"
    assert_near(subject.score(PROMPTS, conditions), expected)

    layers = list(range(len(subject.network.blocks)))
    residuals, gradients = oracle.trace(tokens)
    assert_near(subject.engine.capture(tokens, layers, subject.format.tail_length), residuals)
    found = subject.engine.trace(tokens, layers)
    assert_near(found[0], residuals)
    assert_near(found[1], gradients)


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
    assert not wrapped.engine.fast
    assert_near(wrapped.score(PROMPTS, conditions), subject.score(PROMPTS, conditions))
    assert wrapped.generate(PROMPTS, conditions[5], 3) == subject.generate(PROMPTS, conditions[5], 3)


@pytest.mark.parametrize("case", CASES)
def test_bfloat16_takes_the_same_path_and_stays_close(case):
    family, config, fast = CASES[case]
    subject = subject_of(varied_model(family, **config).to(torch.bfloat16))
    assert subject.engine.fast == fast
    conditions = every_kind_of_edit(subject)[4:5]
    expected = Oracle(subject).scores(tokens_of(subject), conditions)
    assert relative_error(subject.score(PROMPTS, conditions), expected) < 0.1
