import numpy as np
import pandas as pd
import pytest
import torch

from sayso.directions.contrast import Contrast, Folds, decode_contrast, mean_difference
from sayso.directions.placebos import PLACEBOS, Placebos
from sayso.directions.settings import PlaceboSettings
from sayso.directions.site import Site

UNITS, WIDTH, TAIL, EVERY = 40, 32, 3, slice(None)
generator = torch.Generator().manual_seed(0)
TREATED, UNIT = torch.arange(2 * UNITS) % 2 == 0, torch.arange(2 * UNITS) // 2
FOLD = UNIT % 4
CODES = torch.randn(2 * UNITS, WIDTH, generator=generator) + 30 * TREATED[:, None] * torch.eye(WIDTH)[0]
KEPT = torch.stack([dropped != UNIT % 5 for dropped in (-1, 0, 1)])
SEEN = KEPT[:, None] & (torch.arange(4)[:, None] != FOLD)


def folds_of(units, treated, fold, kept):
    arms = np.where(treated, "treatment", "control")
    prompts = pd.DataFrame({"role": "main", "unit": np.asarray(units), "arm": arms, "fold": np.asarray(fold)})
    return Folds(prompts, np.asarray(kept), torch.device("cpu"))


FOLDS = folds_of(UNIT, TREATED, 5 * FOLD, KEPT)  # the diagonal of the four by four folds


def contrast(weakest=None):
    return Contrast(0, *decode_contrast(CODES, torch.eye(WIDTH), FOLDS, weakest), FOLDS)


CONTRAST = contrast()


def draws(family, **settings):
    placebos = Placebos(PlaceboSettings(draws=200, **settings), torch.device("cpu"))
    return placebos.draws(family, contrast(settings.get("weakest")), CODES)


@pytest.mark.parametrize("family", PLACEBOS)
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
    ranks = (CODES[TREATED] - CODES[~TREATED]).mean(0).abs().argsort().argsort()
    assert ranks[draws("low_importance")(0, EVERY).any(0)].max() == WIDTH // 2 - 1
    assert sorted(ranks[draws("low_importance", weakest=5)(0, EVERY)[0] != 0].tolist()) == [0, 1, 2, 3, 4]


@pytest.fixture(scope="module")
def site():
    residuals, gradients = torch.randn(2, 2 * UNITS, TAIL, WIDTH, generator=torch.Generator().manual_seed(1))
    return Site(residuals + 50, gradients, FOLDS, centred=True)


def test_every_refit_equals_a_plain_loop(site):
    shifts = site.shifts(CONTRAST.directions, site.amounts(CONTRAST.directions))
    for replicate in range(3):
        for prompt in (0, 13, 42):
            seen = SEEN[replicate, FOLD[prompt]]
            d = CODES[seen & TREATED].mean(0) - CODES[seen & ~TREATED].mean(0)
            d /= d.norm()
            amount = (site.residuals[prompt] - site.residuals[seen & ~TREATED].mean(0)) @ d
            assert shifts[replicate, prompt] == pytest.approx(float(-amount @ (site.gradients[prompt] @ d)), abs=1e-4)


def test_all_draws_at_once_equal_one_at_a_time(site):
    drawn, weights = draws("shuffled_latent"), (TREATED.float() - 0.5) / UNITS
    amounts = site.amounts(CONTRAST.directions[:1])
    placebo = torch.stack([drawn(fold, slice(5, 6))[0] for fold in range(4)])[None]
    _, (projected, matched) = site.placebo_effects([draws("random"), drawn], weights, amounts[0])
    assert projected[5] == pytest.approx(float(site.shifts(placebo)[0] @ weights), abs=1e-4)
    assert matched[5] == pytest.approx(float(site.shifts(placebo, amounts)[0] @ weights), abs=1e-4)


def test_requests_cancel_from_the_contrast_however_many_controls_they_have():
    units, treated = torch.tensor([0, 0, 1, 1, 1, 1]), torch.tensor([1, 0, 1, 0, 0, 0]).bool()
    folds = folds_of(units, treated, [0] * 6, [[True] * 6])
    found = mean_difference(0, torch.stack([treated.float(), 10.0 * units], 1), folds)
    assert found.directions[0, 0].tolist() == pytest.approx([1, 0], abs=1e-5)
