import sys

import pytest
import torch
from engine.oracle import assert_near, varied_model

from sayso.engine.kernels import quicker_operations, swapped


@pytest.mark.parametrize(
    ("family", "norm", "rotary"),
    [
        ("llama", True, True),
        ("gemma2", False, True),  # its gains are 1 + weight
        ("cohere", False, False),  # it centres, and it rotates neighbouring pairs
        ("gpt_neox", False, True),  # it rotates only part of each head
        ("gpt2", False, False),
    ],
)
@torch.no_grad()
def test_only_operations_that_compute_the_same_are_swapped_and_only_for_a_while(family, norm, rotary):
    model, tokens = varied_model(family, layers=2, intermediate_size=2048), torch.arange(5, 25).view(2, 10)
    swaps, source = quicker_operations(model), vars(sys.modules[type(model).__module__])
    assert any("Norm" in type(swap.owner).__name__ for swap in swaps) == norm
    assert any(swap.name == "apply_rotary_pos_emb" for swap in swaps) == rotary
    expected, before = model(tokens).logits, dict(source)
    with swapped(swaps):
        assert_near(model(tokens).logits, expected)
    assert source == before
    assert not any("forward" in vars(module) for module in model.modules())
