import pytest
import torch
from engine.oracle import assert_near, noise, varied_model

from sayso.engine import kernels
from sayso.engine.kernels import quicker_operations, swapped


@pytest.mark.parametrize(
    ("family", "norm"),
    [
        ("llama", True),
        ("gemma2", False),  # its gains are 1 + weight
        ("cohere", False),  # it centres
        ("gpt_neox", False),
        ("gpt2", False),
    ],
)
def test_only_operations_that_compute_the_same_are_swapped_and_only_for_a_while(family, norm, monkeypatch):
    monkeypatch.setattr(kernels, "_WIDE_VECTORS", torch.backends.mkldnn.is_available())
    model = varied_model(family, layers=2, intermediate_size=2048, n_inner=2048)
    swaps, inputs = quicker_operations(model), noise(2, 10, 32).requires_grad_()
    assert any("Norm" in type(swap.owner).__name__ for swap in swaps) == norm

    def logits_and_gradient():
        logits = model(inputs_embeds=inputs).logits
        return [logits, *torch.autograd.grad(logits[..., 5].sum(), inputs)]

    expected = logits_and_gradient()
    with swapped(swaps):
        assert_near(logits_and_gradient(), expected)
    assert not any("forward" in vars(module) for module in model.modules())
