"""From residuals to each planned layer's contrast, through an SAE that is trained here or loaded."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save
from torch import Tensor

from sayso.data.outcomes import Row
from sayso.directions.contrast import Contrast, Folds, decode_contrast
from sayso.directions.sae import Sae, held_out_split, train_saes
from sayso.directions.saelens import check_reconstruction, explained_by, load_pretrained
from sayso.directions.settings import SaeSettings
from sayso.engine.points import Point
from sayso.experiments.runner import Runner, Tensors
from sayso.store.files import digest, source_digest

HEALTH = ("latents", "explained_variance", "l0", "dead_share")
_TOP_LATENTS, _TOP_PROMPTS = 5, 3


class Fit(NamedTuple):
    """One layer under one seed. The SAE itself may be too large to hold on to."""

    contrast: Contrast
    health: dict[str, float]
    """The figures of `HEALTH`, or nothing if there is no SAE."""
    top_latents: list[tuple[int, float, int, float]]
    """The latents that move the direction most: each with its contrast, a prompt that drives it, and how hard."""
    sae_file: Path | None
    """The SAE's weights in the cache, if it is to be kept."""


def fit_layers(
    runner: Runner,
    residuals: Mapping[int, Tensor],
    corpus: list[Row],
    folds: Folds,
    settings: SaeSettings,
    *,
    seed: int,
    weakest: int | None,
    keep: bool,
) -> dict[int, Fit]:
    """`residuals` are the evaluated prompts' last tokens, [prompts, width] for each layer."""
    own = [layer for layer in residuals if layer not in settings.pretrained and settings.kind != "none"]

    @cache
    def training_data() -> dict[int, Tensor]:
        """Only last tokens, so the outsized first token never reaches an SAE."""
        if settings.data == "evaluated":
            return {layer: values[folds.main] for layer, values in residuals.items()}
        return _last_tokens(runner, corpus, list(residuals))

    trained: dict[int, Sae] = {}

    def train(layers: list[int]) -> dict[int, Sae]:
        if missing := [layer for layer in layers if layer in own and layer not in trained]:
            data = torch.stack([training_data()[layer] for layer in missing])
            with runner.stages.bar("sae", f"{len(missing)} layers, seed {seed}", 1) as advance:
                trained.update(zip(missing, train_saes(data, settings, seed, runner.device), strict=True))
                advance(1)
        return trained

    def encode(layer: int) -> Tensors:
        values = residuals[layer]
        if source := settings.pretrained.get(layer):
            sae, unseen = load_pretrained(source, layer, values.shape[1]).to(values.device), training_data()[layer]
            check_reconstruction(sae, unseen.to(values), source, layer)
        elif layer not in own:
            return dict(zip(("decoded", "weak"), decode_contrast(values, None, folds, weakest), strict=True))
        else:
            sae, unseen = trained[layer], values[folds.main]
            if settings.data == "evaluated":
                unseen = unseen[held_out_split(len(unseen), seed)[1]]
        return _encoded(sae, values, explained_by(sae, unseen.to(values)), folds, weakest)

    def compute(missing: list[tuple[int, str]]) -> list[Tensors]:
        train([layer for layer, _ in missing])
        return [encode(layer) for layer, _ in missing]

    sample = folds.whole, folds.units, folds.treated
    training = settings.model_dump(exclude={"pretrained", "keep"}), seed
    evaluated = {layer: digest(values.cpu().numpy().tobytes()) for layer, values in residuals.items()}
    names = [(layer, evaluated[layer] + source_digest(settings.pretrained.get(layer, ""))) for layer in residuals]
    fits = {}
    for layer, found in zip(
        residuals, runner.cached_items(("fit", training, corpus, sample, weakest), names, compute), strict=True
    ):
        contrast = Contrast(layer, found["decoded"].to(runner.device), found["weak"].to(runner.device), folds)
        health = dict(zip(HEALTH, found["health"].tolist(), strict=True)) if "health" in found else {}
        top = [(int(a), b, int(c), d) for a, b, c, d in found["top"].tolist()] if "top" in found else []
        file = None
        if keep and layer in own:
            data = corpus if settings.data == "corpus" else evaluated[layer]
            file = runner.cached_file(("sae", training, layer, data), partial(_sae_bytes, train, layer))
        fits[layer] = Fit(contrast, health, top, file)
    return fits


def _sae_bytes(train: Callable[[list[int]], dict[int, Sae]], layer: int) -> bytes:
    return save({name: values.contiguous().cpu() for name, values in train([layer])[layer].weights.items()})


def _last_tokens(runner: Runner, rows: list[Row], layers: list[int]) -> dict[int, Tensor]:
    def compute(missing: list[int]) -> list[Tensors]:
        network = runner.engine.network
        found = torch.empty(len(missing), len(rows), network.width, dtype=network.dtype)
        with runner.stages.bar("capture", f"{len(rows)} prompts for the SAE", len(rows)) as advance:
            for chunk in runner.engine.capture(rows, [Point(layer) for layer in missing], progress=advance):
                for values, layer in zip(found, missing, strict=True):
                    values[chunk.rows] = chunk.activations[Point(layer)][:, -1].to(values)
        return [{"residuals": values} for values in found]

    items = runner.cached_items(("last tokens", rows), layers, compute)
    return {layer: item["residuals"] for layer, item in zip(layers, items, strict=True)}


def _encoded(sae: Any, residuals: Tensor, explained: float, folds: Folds, weakest: int | None) -> Tensors:
    """`sae` is ours, or SAELens's."""
    codes = sae.encode(residuals)
    decoded, weak = decode_contrast(codes, sae.W_dec, folds, weakest)
    main, contrast = codes[folds.main], folds.whole @ codes
    active = (main != 0).float()
    health = [main.shape[1], explained, float(active.sum(1).mean()), float((active.sum(0) == 0).float().mean())]
    latents = (contrast.abs() * sae.W_dec.norm(dim=-1)).topk(min(_TOP_LATENTS, len(contrast))).indices.tolist()
    top = [
        (latent, float(contrast[latent]), row, float(main[row, latent]))
        for latent in latents
        for row in main[:, latent].topk(min(_TOP_PROMPTS, len(main))).indices.tolist()
        if main[row, latent] > 0
    ]
    figures = {"health": torch.tensor(health, dtype=torch.float64), "top": torch.tensor(top, dtype=torch.float64)}
    return {"decoded": decoded, "weak": weak} | figures
