import pytest
import torch
from tiny import tiny_model

from sayso.engine.selfcheck import check_model
from sayso.errors import SaysoError

DTYPES = [torch.float32, torch.bfloat16]


class WrongWayBack(torch.autograd.Function):
    """Like a quantised layer whose backward pass reads its weights in the wrong order."""

    @staticmethod
    def forward(_, hidden):
        return hidden.clone()

    @staticmethod
    def backward(_, gradient):
        return gradient.roll(1, -1)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16])
@pytest.mark.parametrize("family", ["llama", "olmo2", "gemma2", "gpt2", "mixtral"])
def test_sound_models_pass_and_are_left_alone(family, dtype):
    for seed, layers in enumerate([1, 8]):
        model, state = tiny_model(family, layers, seed).to(dtype).requires_grad_(seed == 1), torch.get_rng_state()
        with torch.inference_mode():
            check_model(model)
        assert torch.equal(torch.get_rng_state(), state)
        assert all(parameter.grad is None for parameter in model.parameters())
        assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_deep_chaotic_model_of_experts_is_not_refused(dtype):
    check_model(tiny_model("mixtral", 32, 1, hidden_size=64, num_local_experts=8, initializer_range=0.3).to(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("part", ["model", "model.layers.1"])
def test_a_wrong_backward_pass_is_refused(dtype, part):
    model = tiny_model().to(dtype)
    for module in model.get_submodule(part).modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = lambda hidden, forward=module.forward: forward(WrongWayBack.apply(hidden))
    with pytest.raises(SaysoError, match="do not match a finite difference"):
        check_model(model)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("trainable", [False, True])
def test_a_kernel_with_no_backward_pass_is_refused(dtype, trainable):
    model = tiny_model().to(dtype).requires_grad_(trainable)
    mlp = model.model.layers[2].mlp
    mlp.forward = lambda hidden, forward=mlp.forward: forward(hidden.detach())
    with pytest.raises(SaysoError, match="no gradient passes through its LlamaMLP"):
        check_model(model)


def test_a_block_that_runs_twice_is_refused():
    model = tiny_model()
    model.model.layers[2] = model.model.layers[1]
    with pytest.raises(SaysoError, match="do not each run once"):
        check_model(model)


def test_a_block_whose_output_is_dropped_is_refused():
    model, kept = tiny_model(), []
    model.model.layers[3].forward = lambda hidden, **_: kept.append(hidden) or 2 * hidden
    model.model.norm.forward = lambda _: kept.pop()
    with pytest.raises(SaysoError, match="an edit after block 3 does not reach the logits"):
        check_model(model)


def test_blocks_with_several_streams_are_refused():
    traits = {"vocab_size_per_layer_input": 2048, "hidden_size_per_layer_input": 8, "laurel_rank": 4}
    model = tiny_model("gemma3n_text", num_kv_shared_layers=0, activation_sparsity_pattern=[0.0] * 4, **traits)
    with pytest.raises(SaysoError, match=r"block 0 gives a residual of shape \[4, 2, 5, 32\]"):
        check_model(model)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_encoder_is_refused(dtype):
    with pytest.raises(SaysoError, match="not causal"):
        check_model(tiny_model("bert").to(dtype))


def test_a_model_that_fails_on_text_is_refused_in_one_line():
    model = tiny_model()
    model.model.norm = torch.nn.LayerNorm(3)
    with pytest.raises(SaysoError, match=r"^LlamaForCausalLM cannot be studied: .* fails with RuntimeError.*$"):
        check_model(model)
