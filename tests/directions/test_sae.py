import numpy as np
import pandas as pd
import pytest
import torch

from sayso.directions.contrast import Contrast, Folds, decode_contrast
from sayso.directions.sae import Sae, explained_variance
from sayso.directions.settings import SaeSettings
from sayso.directions.training import train_saes
from sayso.errors import SaysoError

CPU = torch.device("cpu")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
RELU = SaeSettings(kind="relu", expansion=8, l1=1e-3, batch=64)


def residuals(layers=1, count=300, width=24, mean=100.0):
    generator = torch.Generator().manual_seed(0)
    sources = torch.randn(layers, count, 6, generator=generator) @ torch.randn(layers, 6, width, generator=generator)
    return sources + 0.1 * torch.randn(layers, count, width, generator=generator) + mean


def direction(sae, x):
    rows = np.arange(len(x))
    prompts = pd.DataFrame(
        {"role": "main", "unit": rows // 2, "arm": np.where(rows % 2, "control", "treatment"), "fold": 0}
    )
    folds = Folds(prompts, np.ones((1, len(x)), bool), CPU)
    return Contrast(0, *decode_contrast(sae.encode(x), sae.W_dec, folds, None), folds).whole


def test_reconstructing_the_mean_explains_nothing():
    x = residuals()[0]
    assert explained_variance(x, x.mean(0).expand_as(x)) == 0


@pytest.mark.parametrize(("settings", "mean"), [(SaeSettings(k=8), 100.0), (RELU, 0.0)], ids=["topk", "relu"])
def test_an_sae_reconstructs_data_that_it_never_saw(settings, mean):
    x = residuals(mean=mean)
    [sae] = train_saes(x[:, :250], settings, 0, CPU)
    assert explained_variance(x[0, 250:], sae.decode(sae.encode(x[0, 250:]))) > 0.85


def test_topk_is_sparse_with_unit_decoder_rows_and_learns():
    generator = torch.Generator().manual_seed(0)
    atoms = torch.randn(40, 24, generator=generator)
    x = atoms[torch.randint(40, (1, 1000, 2), generator=generator)].sum(2)
    brief, longer = (train_saes(x, SaeSettings(k=4, epochs=n, learning_rate=1e-2), 0, CPU)[0] for n in (1, 40))
    assert (longer.encode(x[0]) != 0).sum(1).max() == 4
    assert longer.W_dec.norm(dim=1) == pytest.approx(1, abs=1e-5)
    before, after = (explained_variance(x[0], sae.decode(sae.encode(x[0]))) for sae in (brief, longer))
    assert after > before + 0.03


def test_a_layer_trains_alike_alone_and_among_others():
    x = residuals(layers=3)
    together, [alone] = train_saes(x, SaeSettings(), 0, CPU), train_saes(x[1:2], SaeSettings(), 0, CPU)
    assert direction(together[1], x[1]) @ direction(alone, x[1]) > 0.999


def test_seeds_differ():
    x = residuals()
    first, second = (train_saes(x, SaeSettings(), seed, CPU)[0] for seed in (0, 1))
    assert not torch.allclose(first.W_dec, second.W_dec, atol=0.05)


def test_the_direction_is_the_contrast_of_the_reconstructions():
    x = residuals(mean=0.0)
    [sae] = train_saes(x, RELU.model_copy(update={"epochs": 2}), 0, CPU)
    rebuilt = sae.decode(sae.encode(x[0]))
    expected = (rebuilt[::2] - rebuilt[1::2]).mean(0)
    torch.testing.assert_close(direction(sae, x[0]), expected / expected.norm(), atol=1e-4, rtol=0)


def test_arms_that_do_not_differ_are_an_error():
    x = residuals()
    with pytest.raises(SaysoError, match="layer 0 is zero"):
        direction(train_saes(x, SaeSettings(), 0, CPU)[0], x[0, :1].expand(8, -1))


@pytest.mark.parametrize("device", [CPU, pytest.param(torch.device("cuda"), marks=NEEDS_GPU)], ids=str)
def test_leaving_out_dead_latents_changes_no_weight(monkeypatch, device):
    x, settings = residuals(layers=2, mean=10.0), RELU.model_copy(update={"batch": 8, "epochs": 12, "patience": 12})
    widths, encode = [], Sae.encode
    monkeypatch.setattr(Sae, "encode", lambda sae, x: widths.append(sae.W_enc.shape[-1]) or encode(sae, x))
    monkeypatch.setattr("sayso.directions.training._WORTH_NARROWING", 0.999)
    quick = train_saes(x, settings, 0, device)
    assert widths[0] == 192
    assert len(set(widths)) > 2, "latents should be left out from the start, and also after they have learnt"
    monkeypatch.setattr("sayso.directions.training._WORTH_NARROWING", 0)
    for found, expected in zip(quick, train_saes(x, settings, 0, device), strict=True):
        torch.testing.assert_close(found.weights, expected.weights, atol=1e-5, rtol=0)
