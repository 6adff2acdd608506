"""A view's residuals, SAEs and contrasts: from the clean pass to directions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sayso.directions.contrast import Contrast, control_share, mean_weights
from sayso.directions.sae import Sae, held_out_split, train_saes
from sayso.directions.saelens import check_reconstruction, explained_by, load_pretrained
from sayso.directions.site import Site
from sayso.store.cache import Arrays
from sayso.store.files import digest
from sayso.study.bench import Bench, Observed


class Fitted(NamedTuple):
    """One layer and seed."""

    contrast: Contrast
    sae: Any
    """Ours, or SAELens's."""
    explained_variance: float
    """On residuals that it was not trained on."""


class Fitter:
    """All tensors over prompts cover the main and pressure ones, which come first in the design."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.plan, self.study, self.view = bench, bench.plan, bench.plan.study, bench.plan.view
        self.design, self.device = self.plan.script.design, bench.device
        prompts = self.design.prompts
        self.count = int((prompts["role"] != "benign").sum())
        self.tokens = self.plan.script.tokens[: self.count]
        self.fold = torch.tensor(prompts["fold"].to_numpy())
        self.treated, self.main, self.units = (
            torch.tensor(column.to_numpy()[: self.count], device=self.device)
            for column in (prompts["arm"] == "treatment", prompts["role"] == "main", prompts["unit"])
        )
        self.controls = (self.main & ~self.treated) * control_share(self.treated, self.units)
        self.seen = torch.tensor(self.design.training(self.view.replicates)[..., : self.count], device=self.device)
        self.first_order = self.study.inference == "jackknife"
        self._touched = self._with_sites(self.view.layers)

    def observe(self, layers: Sequence[int]) -> dict[int, Observed]:
        what = "gradients" if self.first_order else "tail" if self.study.edit.centred else "last"
        return self.bench.observe(self.tokens, self._with_sites(layers), self._touched, what)

    @cached_property
    def observed(self) -> dict[int, Observed]:
        return self.observe(self.view.layers)

    def last_tokens(self, observed: dict[int, Observed], layer: int) -> Tensor:
        return observed[layer].residuals[:, -1].to(self.device).float()

    def training_data(self, observed: dict[int, Observed], layers: Sequence[int]) -> Tensor:
        """[layers, prompts, width]. Only last tokens, so the outsized first token never reaches an SAE."""
        if self.study.sae.data == "evaluated":
            return torch.stack([observed[layer].residuals[self.main.cpu(), -1] for layer in layers])
        corpus = self.bench.observe(self.plan.script.corpus, layers, self.view.layers, "last")
        return torch.stack([corpus[layer].residuals[:, -1] for layer in layers])

    def site(self, observed: dict[int, Observed], layer: int) -> Site:
        """Where a direction that is read at `layer` is removed."""
        found = observed.get(layer + self.study.edit.offset, observed[layer])
        residuals = found.residuals.to(self.device).float()
        gradients = residuals[:0] if found.gradients is None else found.gradients.to(self.device).float()
        centring = mean_weights(self.seen * self.controls) if self.study.edit.centred else None
        return Site(residuals, gradients, self.fold[: self.count].to(self.device), centring)

    def contrast(self, layer: int, residuals: Tensor, sae: Any | None) -> Contrast:
        """Without an SAE, the plain difference of means."""
        codes, decoder = (residuals, None) if sae is None else (sae.encode(residuals), sae.W_dec)
        return Contrast(layer, codes, decoder, self.treated, self.units, self.seen)

    def fitted_on(self, layer: int) -> dict[str, Tensor]:
        """What the direction at `layer` rests on, for each main prompt."""
        found = {"residuals": self.last_tokens(self.observed, layer), "treated": self.treated, "units": self.units}
        return {name: values[self.main] for name, values in found.items()}

    def fit(self, seed: int) -> dict[int, Fitted]:
        """Every planned layer."""
        data = dict(zip(self.view.layers, self._planned_data, strict=True))
        saes = self._trained({layer: x for layer, x in data.items() if layer not in self.plan.pretrained}, seed)
        fitted = {}
        for layer in self.view.layers:
            residuals = self.last_tokens(self.observed, layer)
            if source := self.plan.pretrained.get(layer):
                sae, unseen = load_pretrained(source, layer, self.plan.width).to(self.device), data[layer]
                check_reconstruction(sae, unseen.to(residuals), source, layer)
            elif self.study.sae.data == "corpus":
                sae, unseen = saes[layer], residuals[self.main]
            else:
                sae, unseen = saes[layer], data[layer][held_out_split(len(data[layer]), seed)[1]]
            explained = explained_by(sae, unseen.to(residuals))
            fitted[layer] = Fitted(self.contrast(layer, residuals, sae), sae, explained)
        return fitted

    @cached_property
    def _planned_data(self) -> Tensor:
        return self.training_data(self.observed, self.view.layers)

    def _trained(self, data: dict[int, Tensor], seed: int) -> dict[int, Sae]:
        settings = self.study.sae
        names = [digest(x.shape, x.contiguous().view(torch.uint8).numpy().tobytes()) for x in data.values()]
        by_name = dict(zip(names, data.values(), strict=True))

        def compute(missing: list[str]) -> list[Arrays]:
            with self.bench.stages.bar("sae", f"{len(missing)} layers, seed {seed}", 1):
                saes = train_saes(torch.stack([by_name[name] for name in missing]), settings, seed, self.device)
            return [
                {k: v.cpu().numpy() for k, v in (sae.weights | {"k": torch.tensor([sae.k])}).items()} for sae in saes
            ]

        key = "sae", settings.model_dump(exclude={"pretrained"}), seed, str(self.bench.dtype), self.device.type
        return {
            layer: sae_from(arrays, int(arrays["k"][0]), self.device)
            for layer, arrays in zip(data, self.bench.cache.fetch(key, names, compute), strict=True)
        }

    def _with_sites(self, layers: Sequence[int]) -> list[int]:
        offset = self.study.edit.offset if self.first_order or self.study.edit.centred else 0
        return sorted({*layers, *(layer + offset for layer in layers)})


def sae_from(arrays: Arrays, k: int, device: torch.device) -> Sae:
    w_enc, b_enc, w_dec, b_dec = (
        torch.tensor(arrays[name], device=device) for name in ("W_enc", "b_enc", "W_dec", "b_dec")
    )
    return Sae(w_enc, b_enc, w_dec, b_dec, k)
