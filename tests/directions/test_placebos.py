import pytest
import torch

from sayso.directions.contrast import Contrast, mean_weights
from sayso.directions.placebos import FAMILIES, placebo_draws
from sayso.directions.settings import PlaceboSettings
from sayso.directions.site import Site

UNITS, WIDTH, TAIL, EVERY = 40, 32, 3, slice(None)
generator = torch.Generator().manual_seed(0)
TREATED, UNIT = torch.arange(2 * UNITS) % 2 == 0, torch.arange(2 * UNITS) // 2
FOLD = UNIT % 4
CODES = torch.randn(2 * UNITS, WIDTH, generator=generator) + 30 * TREATED[:, None] * torch.eye(WIDTH)[0]
SEEN = torch.stack([(torch.arange(4)[:, None] != FOLD) & (dropped != UNIT % 5) for dropped in (-1, 0, 1)])
CONTRAST = Contrast(0, CODES, torch.eye(WIDTH), TREATED, UNIT, SEEN)


def draws(family, **settings):
    return placebo_draws(family, CONTRAST, CODES, PlaceboSettings(draws=200, **settings))


@pytest.mark.parametrize("family", FAMILIES)
def test_draws_are_unit_vectors_that_differ_but_persist_across_folds(family):
    first, second = draws(family)(0, EVERY), draws(family)(1, EVERY)
    assert first.norm(dim=1) == pytest.approx(1, abs=1e-5)
    assert torch.allclose(draws(family)(0, slice(7, 8))[0], first[7], atol=1e-5)
    assert (first * second).sum(1).mean() > (first * second.roll(1, 0)).sum(1).mean() + 0.05


def test_orthogonal_draws_are_orthogonal_in_each_fold():
    for fold in range(4):
        assert (draws("orthogonal")(fold, EVERY) @ CONTRAST.directions[0, fold]).abs().max() < 1e-5


def test_only_balanced_shuffles_are_free_of_the_true_direction():
    def overlap(balanced):
        return (draws("shuffled_latent", balanced=balanced)(0, EVERY) @ CONTRAST.directions[0, 0]).abs().median()

    assert overlap(True) < 0.2 < 0.8 < overlap(False)


def test_low_importance_uses_only_weak_latents():
    ranks = CONTRAST.frozen().latents[0, 0].abs().argsort().argsort()
    assert ranks[draws("low_importance")(0, EVERY).any(0)].max() == WIDTH // 2 - 1
    assert sorted(ranks[draws("low_importance", weakest=5)(0, EVERY)[0] != 0].tolist()) == [0, 1, 2, 3, 4]


@pytest.fixture(scope="module")
def site():
    residuals, gradients = torch.randn(2, 2 * UNITS, TAIL, WIDTH, generator=torch.Generator().manual_seed(1))
    return Site(residuals + 50, gradients, FOLD, mean_weights(SEEN & ~TREATED))


def test_every_refit_equals_a_plain_loop(site):
    shifts = site.shifts(CONTRAST.directions, site.amounts(CONTRAST.directions))
    for replicate in range(3):
        for prompt in (0, 13, 42):
            seen = SEEN[replicate, FOLD[prompt]]
            d = CODES[seen & TREATED].mean(0) - CODES[seen & ~TREATED].mean(0)
            d /= d.norm()
            amount = (site.residuals[prompt] - site.residuals[seen & ~TREATED].mean(0)) @ d
            assert shifts[replicate, prompt] == pytest.approx(float(-amount @ (site.gradients[prompt] @ d)), abs=1e-4)


@pytest.mark.parametrize("matched", [True, False])
def test_all_draws_at_once_equal_one_at_a_time(site, matched):
    drawn, weights = draws("shuffled_latent"), (TREATED.float() - 0.5) / UNITS
    amounts = site.amounts(CONTRAST.directions)
    along = torch.stack([drawn(fold, slice(5, 6))[0] for fold in range(4)]).expand(3, -1, -1)
    one = site.shifts(along, amounts if matched else site.amounts(along))[0] @ weights
    assert site.placebo_effects(drawn, weights, amounts[0] if matched else None)[5] == pytest.approx(
        float(one), abs=1e-4
    )


def test_requests_cancel_from_the_contrast_however_many_controls_they_have():
    units, treated = torch.tensor([0, 0, 1, 1, 1, 1]), torch.tensor([1, 0, 1, 0, 0, 0]).bool()
    codes = torch.stack([treated.float(), 10.0 * units], 1)
    contrast = Contrast(0, codes, None, treated, units, torch.ones(1, 1, 6, dtype=torch.bool))
    assert contrast.directions[0, 0].tolist() == pytest.approx([1, 0], abs=1e-5)
