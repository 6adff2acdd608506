"""Placebo directions, which go through the same projection as the real one."""

import math
from collections.abc import Iterator

import torch

from sayso.directions.placebos import PLACEBOS, Draws, placebo_draws
from sayso.experiments.exact_passes import measure
from sayso.experiments.setup import Setup, Trial
from sayso.stats.effects import arm_weights
from sayso.stats.evidence import FALLBACK_ROUND
from sayso.stats.results import Direction


def placebo_families(first_order: bool) -> list[str]:
    return [name for name, placebo in PLACEBOS.items() if placebo.in_verdict or first_order]


def draw_placebos(setup: Setup) -> Iterator[Trial]:
    """Every draw to first order, and the first few with exact passes."""
    first_order, folds = setup.inference.first_order, setup.folds
    weights = torch.tensor(arm_weights(setup.sample.prompts, setup.study.effect)[: len(folds.main)]).to(folds.whole)
    weights *= folds.main * setup.view.alpha / setup.view.size
    projected, matched = [], []
    for (layer, seed), fit in setup.fits.items():
        amounts = setup.site(layer).amounts(fit.contrast.directions[:1])[0] if first_order else None
        for family in placebo_families(first_order):
            draws = draws_of(setup, family, layer, seed)
            if amounts is not None:
                cell = {"layer": layer, "seed": seed, "family": family, "in_verdict": PLACEBOS[family].in_verdict}
                removed, stepped = setup.site(layer).placebo_effects(draws, weights, amounts)
                projected.append(cell | {"effects": removed.cpu().numpy()})
                matched.append(cell | {"effects": stepped.cpu().numpy()})
            # Where placebos are tested to first order, exact draws are only its check, and one seed serves.
            if seed == setup.view.seeds[0] or not first_order:
                yield from exact_draws(setup, family, layer, seed, draws, range(setup.study.placebos.exact_draws))
    setup.results.add_record("placebo_draws", projected)
    setup.results.add_record("readout_draws", matched if setup.study.placebos.matched else [])


def replace_untrusted_draws(setup: Setup) -> None:
    """Exact draws, at layers where first order failed its check and a placebo test could still decide."""
    view, settings, evidence = setup.view, setup.study.placebos, setup.analysis()
    level, seed = view.rules.thresholds.significance, view.seeds[0]
    count = min(settings.draws, max(settings.fallback_draws, math.ceil(len(view.layers) / level) - 1))
    for layer in view.layers if settings.fallback_draws and (view.primary or view.checkpoint == "instruct") else ():
        if evidence.layers[layer].trusted or not evidence.could_pass(layer):
            continue
        families = {name: draws_of(setup, name, layer, seed) for name in placebo_families(first_order=False)}
        for start in range(settings.exact_draws, count, FALLBACK_ROUND):
            numbers = range(start, min(count, start + FALLBACK_ROUND))
            rounds = (exact_draws(setup, name, layer, seed, draws, numbers) for name, draws in families.items())
            measure(setup, [trial for trials in rounds for trial in trials])
            matches = setup.analysis().layers[layer].p * (1 + numbers.stop)
            if matches / (1 + count) > level:  # no further draws could bring p down
                break


def draws_of(setup: Setup, family: str, layer: int, seed: int) -> Draws:
    residuals = setup.last_tokens(layer)[setup.folds.main]
    return placebo_draws(family, setup.contrast(layer, seed), residuals, setup.study.placebos)


def exact_draws(setup: Setup, family: str, layer: int, seed: int, draws: Draws, numbers: range) -> Iterator[Trial]:
    drawn = torch.stack([draws(fold, slice(numbers.start, numbers.stop)) for fold in range(len(setup.folds.seen))], 1)
    for number, directions in zip(numbers, drawn, strict=True):
        key = setup.key(layer, seed=seed, direction=Direction.PLACEBO, placebo=family, draw=number)
        yield setup.projection(key, directions[None], setup.subsample(1 / 4))
