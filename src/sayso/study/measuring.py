"""One view, from prompts to measurements."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sayso.stats.layers import Evidence
from sayso.stats.measured import Measured, Outcome
from sayso.study.bench import Bench
from sayso.study.fitting import Fitted, Fitter
from sayso.study.health import health_row, latent_rows
from sayso.study.plan import placebo_families
from sayso.study.scan import scan_layers
from sayso.study.trials import Removal, Trial, edited_rows, outcome_of, run_trials, together

_PREMISE_UNITS = 72
_FALLBACK_ROUND = 10


@dataclass
class _Prepared:
    """What the fits give: the trials to run, and the rows of the tables that need no further pass."""

    trials: list[Trial] = field(default_factory=list)
    saes: list[dict[str, Any]] = field(default_factory=list)
    latents: list[dict[str, Any]] = field(default_factory=list)
    draws: list[dict[str, Any]] = field(default_factory=list)


def measure(fitter: Fitter, keep: Callable[[int, int, Fitted], None]) -> tuple[Measured, list[Trial]]:
    """`keep` is given each layer and seed's fit, which may be too large to hold on to."""
    bench, study, view = fitter.bench, fitter.study, fitter.view
    with bench.stages.timed("scan"):
        scan = pd.DataFrame() if study.scan == "none" else scan_layers(fitter)
    prepared = _Prepared()
    with bench.stages.timed("directions"):
        for seed in view.seeds:
            joinable = {}
            for layer, fitted in fitter.fit(seed).items():
                keep(layer, seed, fitted)
                joinable[layer] = _prepare(fitter, fitted, seed, prepared)
            prepared.trials += [
                together(name, [joinable[layer][name] for layer in layers])
                for layers in view.joint
                for name in joinable[layers[0]]
            ]
    prompts, outcomes = _run(bench, prepared.trials)
    saes, latents, draws = map(pd.DataFrame, (prepared.saes, prepared.latents, prepared.draws))
    measured = Measured(view, prompts, outcomes, saes, latents, draws, scan)
    if fitter.first_order and study.placebos.fallback_draws and view.checkpoint == "instruct":
        _fall_back(fitter, measured)
    return measured, prepared.trials


def _prepare(fitter: Fitter, fitted: Fitted, seed: int, prepared: _Prepared) -> dict[str, Trial]:
    """Add one layer and seed to `prepared`. Returns its part in each kind of joint edit."""
    study, view, layer = fitter.study, fitter.view, fitted.contrast.layer
    site, residuals = fitter.site(fitter.observed, layer), fitter.last_tokens(fitter.observed, layer)
    removal, plain = Removal(fitter, site, fitted.contrast, seed), fitter.contrast(layer, residuals, None)
    first_seed = seed == view.seeds[0]
    prepared.saes.append(health_row(fitter, fitted, plain, seed))
    if first_seed:
        prepared.latents += latent_rows(fitter, fitted, residuals)
    prepared.trials += [removal.trial("real", alpha) for alpha in view.alphas]
    for family in placebo_families(study):
        draws = removal.draws(family)
        prepared.draws.append(removal.placebo_row(family, draws))
        # Where placebos are tested to first order, exact draws are only its check, and one seed serves.
        if first_seed or not fitter.first_order:
            prepared.trials += removal.placebos(family, draws, range(study.placebos.exact_draws))
    if not fitter.first_order:
        return {"joint_live": removal.trial("real")}
    if first_seed:
        prepared.trials.append(Removal(fitter, site, plain, seed).trial("mean_difference"))
        if layer == view.layers[-1]:
            prepared.trials.append(removal.trial("zero", 0.0))
    return {"joint_live": removal.trial("real"), "joint_frozen": removal.fixed("real", removal.amounts)}


def _run(bench: Bench, trials: list[Trial]) -> tuple[pd.DataFrame, list[Outcome]]:
    """Every trial on the main prompts, and the real edit on the pressure and benign ones too."""
    study, prompts = bench.plan.study, bench.plan.script.design.prompts
    role, gated = prompts["role"].to_numpy(), study.inference == "jackknife"
    rows = edited_rows(bench)
    main = bench.sweep(rows, [trial.condition for trial in trials])
    real = [n for n, trial in enumerate(trials) if (trial.direction, trial.alpha) == ("real", bench.plan.view.alpha)]
    side = bench.sweep(np.flatnonzero(role != "main").tolist() if gated else [], [trials[n].condition for n in real])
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
