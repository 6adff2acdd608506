"""The circuit's measurements against plain forward passes, one prompt at a time, with hooks."""

from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch
from tiny import tiny_model, tiny_tokenizer

from sayso.engine.checkpoints import locate
from sayso.experiments import measure_view
from sayso.progress import Stages
from sayso.stats import circuit
from sayso.stats.results import ConditionKey
from sayso.store.cache import Cache
from sayso.study.inputs import gather_inputs
from sayso.study.jobs import make_setup
from sayso.study.plan import make_plan
from sayso.study.reading import read_study

DEPTH, HEADS, LAYER, UNITS = 3, 4, 1, 12
# Each is a layer and a head, or a layer and "mlp".
COMPONENTS = [(layer, part) for layer in range(DEPTH) for part in (*range(HEADS), "mlp")]
STUDY = {
    "model": "tiny",
    "outcome": {"name": "assent", "positive": ["Sure"], "negative": ["No"]},
    "sizes": [UNITS],
    "exact_units": "all",
    "layers": [LAYER],
    "alphas": [1],
    "scan": "none",
    "design": {"side_requests": 1},
    "sae": {"kind": "none"},
    "placebos": {"draws": 19, "fallback_draws": 0},
}


class Pass(NamedTuple):
    """Activations and gradients are [tail, width], by component or by a layer and "residual"."""

    score: float
    activations: dict
    gradients: dict


class Plain:
    """A Llama's passes, in which `changes` maps places to functions of their activations on the tail."""

    def __init__(self, model, setup):
        self.model, self.rows, self.tail = model, setup.sample.rows, setup.form.tail_length
        self.clean = cache(self.run)

    def run(self, prompt, changes=None):
        found = {}

        def visit(place, hidden):
            tail = (changes or {}).get(place, lambda tail: tail)(hidden[0, -self.tail :])
            found[place] = tail.clone().requires_grad_()
            return torch.cat([hidden[0, : -self.tail], found[place]])[None]

        def heads(layer, hidden):
            return torch.cat([visit((layer, n), head) for n, head in enumerate(hidden.chunk(HEADS, -1))], -1)

        with ExitStack() as hooks:
            for n, block in enumerate(self.model.model.layers):
                hooks.enter_context(block.self_attn.o_proj.register_forward_pre_hook(lambda _, x, n=n: heads(n, x[0])))
                for module, place in (block.mlp, (n, "mlp")), (block, (n, "residual")):
                    hooks.enter_context(module.register_forward_hook(lambda _, __, y, place=place: visit(place, y)))
            tokens, cues = self.rows[prompt]
            ((positive,),), ((negative,),) = cues.positive, cues.negative
            logits = self.model(torch.tensor([tokens])).logits[0, -1]
        score = logits[positive] - logits[negative]
        gradients = dict(zip(found, torch.autograd.grad(score, list(found.values())), strict=True))
        return Pass(score.item(), {place: values.detach() for place, values in found.items()}, gradients)

    def shift(self, prompt, changes):
        return self.run(prompt, changes).score - self.clean(prompt).score

    def carried(self, unit, places):
        """The mean of what patching takes from the treatment and gives to the control."""

        def patched(prompt, source):
            given = self.clean(source).activations
            return self.shift(prompt, {place: lambda _, place=place: given[place] for place in places})

        return (patched(2 * unit + 1, 2 * unit) - patched(2 * unit, 2 * unit + 1)) / 2

    def attribution(self, unit, place):
        treated, control = self.clean(2 * unit), self.clean(2 * unit + 1)
        change = treated.activations[place] - control.activations[place]
        return float((change * (treated.gradients[place] + control.gradients[place]) / 2).sum())

    def contrast(self, unit):
        """Of the last token's residual at the planned layer."""
        treated, control = (self.clean(2 * unit + arm).activations[LAYER, "residual"][-1] for arm in (0, 1))
        return treated - control


@pytest.fixture(scope="module")
def model():
    return tiny_model(layers=DEPTH)


@pytest.fixture(scope="module")
def setup(model, tmp_path_factory):
    plan = make_plan(gather_inputs(read_study(STUDY), models={"tiny": locate(model, tiny_tokenizer())}))
    setup = make_setup(plan, plan.views[0], lambda: model, Cache(tmp_path_factory.mktemp("cache")), Stages(quiet=True))
    with torch.no_grad():
        measure_view(setup)
    assert setup.sample.prompts["arm"][: 2 * UNITS].tolist() == ["treatment", "control"] * UNITS
    return setup


@pytest.fixture(scope="module")
def plain(model, setup):
    return Plain(model, setup)


def table(setup, name):
    return pd.DataFrame(circuit.CIRCUIT_TABLES[name](setup.analysis()))


def training(setup, unit):
    """The units whose requests and pairs both lie in other parts of the grid of folds than this one's."""
    row, column = np.divmod(setup.sample.prompts["fold"][: 2 * UNITS : 2].to_numpy(), 4)
    return np.flatnonzero((row != row[unit]) & (column != column[unit])).tolist()


def axes(setup, plain, unit, rank):
    """The mean contrast of the training units, then the main axes of what it leaves. Each pair has one unit."""
    contrasts = torch.stack([plain.contrast(other) for other in training(setup, unit)])
    direction = contrasts.mean(0) / contrasts.mean(0).norm()
    rest = contrasts - torch.outer(contrasts @ direction, direction)
    return torch.cat([direction[None], torch.linalg.svd(rest).Vh[: rank - 1]])


def removal(setup, plain, unit, rank):
    basis = axes(setup, plain, unit, rank)
    controls = [plain.clean(2 * other + 1).activations[LAYER, "residual"] for other in training(setup, unit)]
    centre = torch.stack(controls).mean(0)
    return {(LAYER, "residual"): lambda tail: tail - (tail - centre) @ basis.T @ basis}


def test_attributions_multiply_the_arms_difference_by_their_mean_gradient(setup, plain):
    expected = [np.mean([plain.attribution(unit, place) for unit in range(UNITS)]) for place in COMPONENTS]
    found = table(setup, "components")
    assert found["component"].tolist() == [f"MLP {n}" if part == "mlp" else f"{n}.{part}" for n, part in COMPONENTS]
    assert found["effect"].tolist() == pytest.approx(expected, abs=1e-4)


def test_exact_patches_go_both_ways(setup, plain):
    patched = table(setup, "components").dropna(subset="exact")
    for kind in "head", "mlp":
        row = patched[patched["kind"] == kind].nsmallest(1, "rank").iloc[0]
        expected = np.mean([plain.carried(unit, [COMPONENTS[row.name]]) for unit in range(UNITS)])
        assert row["exact"] == pytest.approx(expected, abs=1e-4)
    assert (patched["exact"] - patched["effect"]).abs().max() > 0.01  # so the estimate could not pass for a patch


def test_the_top_heads_are_chosen_on_other_folds(setup, plain):
    def top_two(units):
        sign = np.sign(sum(plain.clean(2 * unit).score - plain.clean(2 * unit + 1).score for unit in units))
        heads = [place for place in COMPONENTS if place[1] != "mlp"]
        return frozenset(sorted(heads, key=lambda head: sign * sum(plain.attribution(u, head) for u in units))[-2:])

    chosen = [top_two(training(setup, unit)) for unit in range(UNITS)]
    assert set(chosen) != {top_two(range(UNITS))}
    found = table(setup, "faithfulness").set_index(["chosen", "heads"])["effect"]
    assert found["top", 2] == pytest.approx(np.mean([plain.carried(*one) for one in enumerate(chosen)]), abs=1e-4)
    assert found.index.tolist() == [(chosen, heads) for chosen in ("top", "random") for heads in (1, 2, 4)]


def test_writers_add_up_to_the_contrast_along_the_direction(setup, plain):
    directions = [axes(setup, plain, unit, 1)[0] for unit in range(UNITS)]
    found = table(setup, "components")
    along = [float(plain.contrast(unit) @ direction) for unit, direction in enumerate(directions)]
    assert found["writes"].sum() == pytest.approx(np.mean(along), abs=1e-4)
    assert found["writes"].notna().tolist() == [layer <= LAYER for layer, _ in COMPONENTS]

    def written(unit):
        treated, control = (plain.clean(2 * unit + arm).activations[LAYER, 2][-1] for arm in (0, 1))
        columns = plain.model.model.layers[LAYER].self_attn.o_proj.weight.chunk(HEADS, 1)[2]
        return float(directions[unit] @ columns @ (treated - control))

    expected = np.mean([written(unit) for unit in range(UNITS)])
    assert found["writes"][COMPONENTS.index((LAYER, 2))] == pytest.approx(expected, abs=1e-4)


def test_readers_pass_on_the_edits_change_through_their_gradient(setup, plain):
    later = [place for place in COMPONENTS if place[0] > LAYER]

    def passed_on(prompt):
        clean, edited = plain.clean(prompt), plain.run(prompt, removal(setup, plain, prompt // 2, 1))
        return np.array([((edited.activations[p] - clean.activations[p]) * clean.gradients[p]).sum() for p in later])

    expected = np.mean([passed_on(2 * unit) - passed_on(2 * unit + 1) for unit in range(UNITS)], 0)
    assert table(setup, "components")["reads"].dropna().tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_geometry_removes_a_cross_fitted_subspace(setup, plain, rank):
    shifts = [plain.shift(prompt, removal(setup, plain, prompt // 2, rank)) for prompt in range(2 * UNITS)]
    assert setup.results.conditions[ConditionKey((LAYER,), rank=rank)].exact[: 2 * UNITS] == pytest.approx(
        shifts, abs=1e-4
    )
    found = table(setup, "geometry").set_index("removed")["effect"]
    assert found[f"rank {rank}"] == pytest.approx(np.mean(shifts[::2]) - np.mean(shifts[1::2]), abs=1e-4)


def test_swapping_the_whole_tail_has_a_removals_sign(setup, plain):
    expected = -np.mean([plain.carried(unit, [(LAYER, "residual")]) for unit in range(UNITS)])
    assert table(setup, "geometry").set_index("removed")["effect"]["whole tail"] == pytest.approx(expected, abs=1e-4)
