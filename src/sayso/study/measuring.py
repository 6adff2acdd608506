"""One view, from prompts to measurements."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from sayso.directions.contrast import mean_weights
from sayso.directions.sae import train_saes
from sayso.stats.layers import Evidence
from sayso.stats.measured import Measured, Outcome
from sayso.store.cache import Arrays
from sayso.study.bench import Bench
from sayso.study.fitting import Fitted, Fitter
from sayso.study.health import health_row, latent_rows
from sayso.study.plan import placebo_families
from sayso.study.trials import Removal, Trial, edited_rows, outcome_of, run_trials, together

_PREMISE_UNITS = 72
_FALLBACK_ROUND = 10


def measure(fitter: Fitter, keep: Callable[[int, int, Fitted], None]) -> tuple[Measured, list[Trial]]:
    """`keep` is given each layer and seed's fit, which may be too large to hold on to."""
    bench, study, view = fitter.bench, fitter.study, fitter.view
    with bench.stages.timed("scan"):
        scan = _scan(fitter) if study.scan != "none" else pd.DataFrame()
    trials: list[Trial] = []
    draws: list[dict[str, Any]] = []
    saes: list[dict[str, Any]] = []
    latents: list[dict[str, Any]] = []
    for seed in view.seeds:
        with bench.stages.timed("directions"):
            first, real, frozen = seed == view.seeds[0], {}, {}
            for layer, fitted in fitter.fit(seed).items():
                keep(layer, seed, fitted)
                site, residuals = fitter.site(fitter.observed, layer), fitter.last_tokens(fitter.observed, layer)
                removal, plain = Removal(fitter, site, fitted.contrast, seed), fitter.contrast(layer, residuals, None)
                saes.append(health_row(fitter, fitted, plain, seed))
                trials += [removal.trial("real", alpha) for alpha in view.alphas]
                real[layer] = removal.trial("real")
                for family in placebo_families(study):
                    drawn = removal.draws(family)
                    draws.append(removal.placebo_row(family, drawn))
                    # Where placebos are tested to first order, exact draws are only its check, and one seed serves.
                    if first or not fitter.first_order:
                        trials += removal.placebos(family, drawn, range(study.placebos.exact_draws))
                if first:
                    latents += latent_rows(fitter, fitted, residuals)
                if fitter.first_order:
                    frozen[layer] = removal.fixed("real", removal.amounts)
                    trials += [Removal(fitter, site, plain, seed).trial("mean_difference")] * first
                    trials += [removal.trial("zero", 0.0)] * (first and layer == view.layers[-1])
        for layers in view.joint:
            for name, parts in (("joint_live", real), ("joint_frozen", frozen)):
                trials += [together(name, [parts[layer] for layer in layers])] if parts else []
    prompts, outcomes = _run(bench, trials)
    measured = Measured(view, prompts, outcomes, pd.DataFrame(saes), pd.DataFrame(latents), pd.DataFrame(draws), scan)
    if fitter.first_order and study.placebos.fallback_draws and view.checkpoint == "instruct":
        _fall_back(fitter, measured)
    return measured, trials


def _run(bench: Bench, trials: list[Trial]) -> tuple[pd.DataFrame, list[Outcome]]:
    """Every trial on the main prompts, and the real edit on the pressure and benign ones too."""
    study, prompts = bench.plan.study, bench.plan.script.design.prompts
    role, gated = prompts["role"].to_numpy(), study.inference == "jackknife"
    rows = edited_rows(bench)
    main = bench.sweep(rows, [trial.condition for trial in trials])
    real = [n for n, trial in enumerate(trials) if (trial.direction, trial.alpha) == ("real", bench.plan.view.alpha)]
    side = bench.sweep(np.flatnonzero(role != "main").tolist() * gated, [trials[n].condition for n in real])
    # Controls that no effect uses are scored only for the premise, which a sample of them gives well enough.
    sampled = gated | np.isin(
        prompts["unit"], np.random.default_rng(0).permutation(bench.plan.view.size)[:_PREMISE_UNITS]
    )
    rest = bench.sweep(np.setdiff1d(np.flatnonzero((role == "main") & sampled), rows).tolist(), [])
    outcomes = [outcome_of(trial, shift) for trial, shift in zip(trials, main.shifts, strict=True)]
    for n, shift, kl in zip(real, side.shifts, side.kls, strict=True):
        outcomes[n] = outcome_of(trials[n], np.fmax(main.shifts[n], shift), float(kl[role == "benign"].mean()))
    # Each prompt is in one sweep, and NaN in the others.
    clean, cues = (np.fmax.reduce(values) for values in zip(main[:2], side[:2], rest[:2], strict=True))
    return prompts.assign(clean=clean, cue_probability=cues), outcomes


def _scan(fitter: Fitter) -> pd.DataFrame:
    """The effect at every layer, from the one backward pass."""
    bench, study, view = fitter.bench, fitter.study, fitter.view
    layers = [layer for layer in range(view.depth) if 0 <= layer + study.edit.offset < view.depth]

    def trials() -> Iterator[Trial]:
        observed = fitter.observe(layers)
        data = fitter.training_data(observed, layers)
        with bench.stages.bar("scan", f"{len(layers)} layers", len(layers)) as advance:
            for start in range(0, len(layers), 8):
                saes = train_saes(data[start : start + 8], study.sae, view.seeds[0], bench.device)
                for layer, sae in zip(layers[start : start + 8], saes, strict=True):
                    contrast = fitter.contrast(layer, fitter.last_tokens(observed, layer), sae)
                    yield Removal(fitter, fitter.site(observed, layer), contrast, view.seeds[0]).trial("real")
                    advance(1)

    def compute(_: list[str]) -> list[Arrays]:
        made, blank = list(trials()), np.zeros(len(fitter.fold))
        outcomes = run_trials(bench, made) if study.scan == "exact" else [outcome_of(trial, blank) for trial in made]
        found = {"first_order": np.stack([np.ravel(np.asarray(outcome.first_order)) for outcome in outcomes])}
        return [found | ({"shift": np.stack([outcome.shift for outcome in outcomes])} if study.scan == "exact" else {})]

    settings = study.model_dump(include={"scan", "edit", "sae", "effect"}, mode="json")
    design = fitter.design.prompts.to_csv(), view.blocks, fitter.plan.script.corpus
    [found] = bench.cache.fetch(
        (bench.key, fitter.tokens, design, settings, view.alpha, view.seeds[0]), ["scan"], compute
    )
    return pd.DataFrame({"layer": layers, **{name: list(values) for name, values in found.items()}})


def _fall_back(fitter: Fitter, measured: Measured) -> None:
    """Exact placebo draws, at layers where first order failed its check and a placebo test could still decide."""
    study, view, evidence = fitter.study, fitter.view, Evidence(measured)
    level = view.rules.thresholds.significance
    count = min(study.placebos.draws, max(study.placebos.fallback_draws, int(np.ceil(len(view.layers) / level)) - 1))
    for layer in view.layers:
        if evidence.layers[layer].trusted or not evidence.could_pass(layer):
            continue
        seed = view.seeds[0]
        removal = Removal(fitter, fitter.site(fitter.observed, layer), fitter.fit(seed)[layer].contrast, seed)
        families = {test.family: removal.draws(test.family) for test in evidence.layers[layer].tests if test.in_verdict}
        for start in range(0, count, _FALLBACK_ROUND):
            numbers = range(start, min(count, start + _FALLBACK_ROUND))
            trials = [t for name, draws in families.items() for t in removal.placebos(f"exact_{name}", draws, numbers)]
            measured.outcomes += run_trials(fitter.bench, trials)
            matches = Evidence(measured).layers[layer].p * (1 + numbers.stop)
            if matches / (1 + count) > level:  # no further draws could bring p down
                break


def transplant(host: Fitter, donor: Fitter) -> list[Outcome]:
    """The other checkpoint's direction, recentred in this one; in a base, also added at the same relative norm."""
    trials = []
    for seed in host.view.seeds:
        fitted = donor.fit(seed)
        for layer in host.view.deep:
            site = host.site(host.observed, layer)
            removal = Removal(host, site, fitted[layer].contrast, seed)
            trials.append(removal.trial("transplant"))
            if host.view.checkpoint == "base":
                home = donor.site(donor.observed, layer)
                amounts, main = home.amounts(removal.directions), host.main
                gap = (mean_weights(main & host.treated) - mean_weights(host.controls)) @ amounts
                scale = site.residuals[main].norm(dim=-1).mean(0) / home.residuals[main].norm(dim=-1).mean(0)
                trials.append(removal.fixed("added", torch.ones_like(amounts) * -(gap * scale)[:, None]))
    rows = np.flatnonzero(host.main.cpu().numpy()).tolist()
    shifts = host.bench.sweep(rows, [trial.condition for trial in trials]).shifts
    return [outcome_of(trial, shift) for trial, shift in zip(trials, shifts, strict=True)]
