"""From residuals to each planned layer's contrast, through an SAE that is trained here or loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sayso.data.outcomes import Row
from sayso.directions.contrast import Contrast, Folds, decode_contrast
from sayso.directions.sae import Sae, held_out_split
from sayso.directions.saelens import check_reconstruction, explained_by, load_pretrained
from sayso.directions.settings import SaeSettings
from sayso.directions.training import train_saes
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
    sae_file: Callable[[], Path] | None
    """Gives the file of the SAE's weights in the cache, if it is to be kept."""


@dataclass(eq=False)
class Fitter:
    runner: Runner
    residuals: Mapping[int, Tensor]
    """The evaluated prompts' last tokens, [prompts, width] for each layer."""
    corpus: list[Row]
    folds: Folds
    settings: SaeSettings
    weakest: int | None
    _trained: dict[int, Sae] = field(default_factory=dict, init=False)
    """The SAEs of the seed in hand, by layer."""

    def fit(self, seed: int, keep: bool) -> dict[int, Fit]:
        """By layer. With `keep`, the SAEs' weights go to the cache too."""
        settings, folds, device = self.settings, self.folds, self.runner.device
        training = settings.model_dump(exclude={"pretrained", "keep"}), seed
        inputs = "fit", training, self.corpus, (folds.whole, folds.units, folds.treated), self.weakest

        def compute(missing: list[tuple[int, str]]) -> list[Tensors]:
            self._train([layer for layer, _ in missing], seed)
            return [self._encode(layer, seed) for layer, _ in missing]

        fits, items = {}, self.runner.cached_items(inputs, list(self._identities.items()), compute)
        for layer, found in zip(self.residuals, items, strict=True):
            contrast = Contrast(layer, found["decoded"].to(device), found["weak"].to(device), folds)
            health = dict(zip(HEALTH, found["health"].tolist(), strict=True)) if "health" in found else {}
            top = [(int(a), b, int(c), d) for a, b, c, d in found["top"].tolist()] if "top" in found else []
            file = None
            if keep and self._trains(layer):
                data = self.corpus if settings.data == "corpus" else self._identities[layer]
                file = self.runner.cached_file(("sae", training, layer, data), partial(self._weights, layer, seed))
            fits[layer] = Fit(contrast, health, top, file)
        self._trained.clear()
        return fits

    @cached_property
    def _identities(self) -> dict[int, str]:
        """The hash of each layer's residuals, and then of any pretrained SAE."""
        return {
            layer: digest(values.cpu().numpy().tobytes()) + source_digest(self.settings.pretrained.get(layer, ""))
            for layer, values in self.residuals.items()
        }

    @cached_property
    def _training_data(self) -> dict[int, Tensor]:
        """Only last tokens, so the outsized first token never reaches an SAE."""
        if self.settings.data == "evaluated":
            return {layer: values[self.folds.main] for layer, values in self.residuals.items()}
        return _last_tokens(self.runner, self.corpus, list(self.residuals))

    def _trains(self, layer: int) -> bool:
        return layer not in self.settings.pretrained and self.settings.kind != "none"

    def _train(self, layers: list[int], seed: int) -> None:
        if missing := [layer for layer in layers if self._trains(layer) and layer not in self._trained]:
            data = torch.stack([self._training_data[layer] for layer in missing])
            with self.runner.stages.bar("sae", f"{len(missing)} layers, seed {seed}", 1) as advance:
                saes = train_saes(data, self.settings, seed, self.runner.device)
                self._trained.update(zip(missing, saes, strict=True))
                advance(1)

    def _weights(self, layer: int, seed: int) -> Tensors:
        if layer not in self._trained:  # with the others, as it was when its fit was cached
            self._train(list(self.residuals), seed)
        return self._trained[layer].weights

    def _encode(self, layer: int, seed: int) -> Tensors:
        values, folds = self.residuals[layer], self.folds
        if source := self.settings.pretrained.get(layer):
            sae = load_pretrained(source, layer, values.shape[1]).to(values.device)
            unseen = self._training_data[layer].to(values)
            check_reconstruction(sae, unseen, source, layer)
        elif self._trains(layer):
            sae, unseen = self._trained[layer], values[folds.main]
            if self.settings.data == "evaluated":
                unseen = unseen[held_out_split(len(unseen), seed)[1]]
        else:
            return dict(zip(("decoded", "weak"), decode_contrast(values, None, folds, self.weakest), strict=True))
        return _encoded(sae, values, explained_by(sae, unseen), folds, self.weakest)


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
