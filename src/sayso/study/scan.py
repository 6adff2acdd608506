"""The effect at every layer, from the one backward pass."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sayso.directions.sae import train_saes
from sayso.store.cache import Arrays
from sayso.study.fitting import Fitter
from sayso.study.trials import Removal, Trial, outcome_of, run_trials

_LAYERS_AT_ONCE = 8


def scan_layers(fitter: Fitter) -> pd.DataFrame:
    """Each layer's first-order shifts with the first seed, and with `scan: exact` its exact ones."""
    bench, study, view = fitter.bench, fitter.study, fitter.view
    layers = [layer for layer in range(view.depth) if 0 <= layer + study.edit.offset < view.depth]

    def compute(_: list[str]) -> list[Arrays]:
        trials = list(_trials(fitter, layers))
        if study.scan == "exact":
            outcomes = run_trials(bench, trials)
            exact = {"shift": np.stack([outcome.shift for outcome in outcomes])}
        else:
            outcomes, exact = [outcome_of(trial, np.zeros(len(fitter.fold))) for trial in trials], {}
        return [{"first_order": np.stack([np.ravel(np.asarray(outcome.first_order)) for outcome in outcomes]), **exact}]

    settings = study.model_dump(include={"scan", "edit", "sae", "effect"}, mode="json")
    design = fitter.design.prompts.to_csv(), view.blocks, fitter.plan.script.corpus
    key = bench.key, fitter.tokens, design, settings, view.alpha, view.seeds[0]
    [found] = bench.cache.fetch(key, ["scan"], compute)
    return pd.DataFrame({"layer": layers, **{name: list(values) for name, values in found.items()}})


def _trials(fitter: Fitter, layers: list[int]) -> Iterator[Trial]:
    """These SAEs are dropped as soon as they have given their direction."""
    seed, observed = fitter.view.seeds[0], fitter.observe(layers)
    data = fitter.training_data(observed, layers)
    with fitter.bench.stages.bar("scan", f"{len(layers)} layers", len(layers)) as advance:
        for start in range(0, len(layers), _LAYERS_AT_ONCE):
            part = slice(start, start + _LAYERS_AT_ONCE)
            saes = train_saes(data[part], fitter.study.sae, seed, fitter.device)
            for layer, sae in zip(layers[part], saes, strict=True):
                contrast = fitter.contrast(layer, fitter.last_tokens(observed, layer), sae)
                yield Removal(fitter, fitter.site(observed, layer), contrast, seed).trial("real")
                advance(1)
