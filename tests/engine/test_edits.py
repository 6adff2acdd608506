import numpy as np
import pytest
import torch
from engine.oracle import assert_near, edited, noise
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.engine.edits import Projection, Sites
from sayso.errors import SaysoError

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
seeds, alphas = st.integers(0, 2**16), st.floats(-2, 2)
ROWS, LENGTH, TAIL, WIDTH = 4, 5, 3, 16
SITES = Sites(torch.arange(ROWS).repeat_interleave(LENGTH), torch.arange(ROWS * LENGTH).view(ROWS, -1)[:, -TAIL:])


@st.composite
def edits(draw):
    """There are as many folds as tail positions, so that mistaking one for the other breaks no shape."""
    seed, positions = draw(seeds), draw(st.sampled_from(["all", "tail"]))
    fold = draw(st.none() | st.lists(st.integers(0, TAIL - 1), min_size=ROWS, max_size=ROWS).map(np.array))
    folds, places = () if fold is None else (TAIL,), TAIL if positions == "tail" else 1
    centre = draw(st.sampled_from([None, (WIDTH,), (places, WIDTH), (*folds, places, WIDTH)]))
    return Projection(
        noise(*folds, WIDTH, seed=seed),
        layer=0,
        alpha=draw(alphas),
        positions=positions,
        centre=centre and noise(*centre, seed=seed + 1),
        along=noise(*folds, WIDTH, seed=seed + 2) if draw(st.booleans()) else None,
        amount=noise(ROWS, TAIL, seed=seed + 3) if positions == "tail" and draw(st.booleans()) else None,
        fold=fold,
    )


@seeded
@given(edits())
def test_an_edit_follows_the_formula_and_leaves_its_input_alone(edit):
    hidden = noise(ROWS, LENGTH, WIDTH, seed=7)
    edit.check(WIDTH, 1, TAIL, ROWS)
    expected = [edited(edit, hidden[row], row, range(LENGTH - TAIL, LENGTH)) for row in range(ROWS)]
    assert_near(edit.apply(hidden, SITES), torch.stack(expected), 1e-5)
    assert torch.equal(hidden, noise(ROWS, LENGTH, WIDTH, seed=7))


@seeded
@given(edits(), st.permutations(range(ROWS)))
def test_selecting_prompts_commutes_with_editing(edit, order):
    hidden = noise(ROWS, LENGTH, WIDTH)
    assert_near(edit.select(order).apply(hidden[order], SITES), edit.apply(hidden, SITES)[order], 1e-6)


@seeded
@given(seeds, alphas, st.floats(1e-3, 1e3))
def test_a_projection_scales_one_component_whatever_the_length_of_its_direction(seed, alpha, length):
    hidden, unit = noise(ROWS, LENGTH, WIDTH), torch.nn.functional.normalize(noise(WIDTH, seed=seed), dim=0)
    after = Projection(length * unit, 0, alpha).apply(hidden, SITES)
    assert_near(after @ unit, (1 - alpha) * hidden @ unit, 1e-5)
    assert_near(after - (after @ unit)[..., None] * unit, hidden - (hidden @ unit)[..., None] * unit, 1e-5)


@seeded
@given(seeds, st.integers(1, 4))
def test_a_subspace_is_removed_whatever_spans_it(seed, rank):
    hidden, basis = noise(ROWS, LENGTH, WIDTH), torch.linalg.qr(noise(WIDTH, rank, seed=seed)).Q.T
    skewed = torch.cat([basis.cumsum(0), 2 * basis[:1]])
    edit = Projection(skewed, 0)
    edit.check(WIDTH, 1, TAIL, ROWS)
    assert_near(edit.apply(hidden, SITES), hidden - hidden @ basis.T @ basis)


def test_a_subspace_is_inverted_once_unless_it_is_changed_or_trained(monkeypatch):
    hidden, edit, calls, pinv = noise(ROWS, LENGTH, WIDTH), Projection(noise(2, WIDTH), 0), [], torch.linalg.pinv
    monkeypatch.setattr(torch.linalg, "pinv", lambda matrix: calls.append(matrix) or pinv(matrix))
    for rows in ([0, 1], [2, 3]):
        edit.select(rows).apply(hidden, SITES)
    assert len(calls) == 1

    edit.direction.copy_(noise(2, WIDTH, seed=1))
    assert torch.equal(edit.apply(hidden, SITES), Projection(noise(2, WIDTH, seed=1), 0).apply(hidden, SITES))
    trained = noise(2, WIDTH).requires_grad_()
    losses = Projection(trained, 0).apply(hidden, SITES).sum(), (hidden - hidden @ pinv(trained) @ trained).sum()
    assert_near(*(torch.autograd.grad(loss, trained)[0] for loss in losses))


def test_half_precision_is_projected_in_float32():
    hidden, edit = (100 + noise(ROWS, LENGTH, WIDTH)).bfloat16(), Projection(noise(WIDTH), 0)
    assert torch.equal(edit.apply(hidden, SITES), edit.apply(hidden.float(), SITES).bfloat16())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positions": "last"}, "'all' or 'tail'"),
        ({"direction": torch.zeros(WIDTH)}, "zero direction"),
        ({"direction": noise(WIDTH + 1)}, "direction has shape"),
        ({"direction": torch.full([WIDTH], torch.nan)}, "non-finite"),
        ({"alpha": float("inf")}, "non-finite"),
        ({"centre": torch.full([WIDTH], torch.inf)}, "non-finite alpha or centre"),
        ({"centre": noise(TAIL, WIDTH)}, "centre has shape"),
        ({"along": noise(1)}, "along has shape"),
        ({"amount": noise(ROWS, TAIL)}, "needs positions='tail'"),
        ({"amount": noise(ROWS + 1, TAIL), "positions": "tail"}, "amount has shape"),
        ({"direction": noise(2, WIDTH), "fold": [0, 1]}, "fold has shape"),
        ({"direction": noise(2, WIDTH), "fold": [0, 1, -1, 0]}, "between 0 and 1"),
    ],
)
def test_a_malformed_edit_is_an_error(change, message):
    with pytest.raises(SaysoError, match=message):
        Projection(**{"direction": noise(WIDTH), "layer": 0} | change).check(WIDTH, 1, TAIL, ROWS)
