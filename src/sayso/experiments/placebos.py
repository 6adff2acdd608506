"""Placebo directions, which go through the same projection as the real one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import torch

from sayso.directions.placebos import PLACEBOS, Draws, placebo_families
from sayso.experiments.exact_passes import measure
from sayso.experiments.setup import Setup, Trial
from sayso.stats.effects import arm_weights
from sayso.stats.evidence import FALLBACK_ROUND
from sayso.stats.results import Direction


def remove_placebos(setup: Setup) -> Iterator[Trial]:
    """The first draws of each family in the verdict, with exact passes under every seed."""
    return _first_draws(setup, placebo_families(), setup.view.seeds)


def check_placebos(setup: Setup) -> Iterator[Trial]:
    """Exact passes that only check the first order, so that one seed serves."""
    return _first_draws(setup, PLACEBOS, setup.view.seeds[:1])


def draw_placebos(setup: Setup) -> None:
    """Every draw of every family, to first order."""
    folds = setup.folds
    weights = torch.tensor(arm_weights(setup.sample.prompts, setup.study.effect)[: len(folds.main)]).to(folds.whole)
    weights *= folds.main * setup.view.alpha / setup.view.size
    projected, matched = [], []
    for (layer, seed), fit in setup.fits.items():
        site, families = setup.site(layer), [_draws(setup, family, layer, seed) for family in PLACEBOS]
        effects = site.placebo_effects(families, weights, site.amounts(fit.contrast.directions[:1])[0])
        for family, (removed, stepped) in zip(PLACEBOS, effects.cpu().numpy(), strict=True):
            cell = {"layer": layer, "seed": seed, "family": family, "in_verdict": PLACEBOS[family].in_verdict}
            projected.append(cell | {"effects": removed})
            matched.append(cell | {"effects": stepped})
    setup.results.add_record("placebo_draws", projected)
    setup.results.add_record("readout_draws", matched if setup.study.placebos.matched else [])


def replace_untrusted_draws(setup: Setup) -> None:
    """Exact draws, at layers where first order failed its check and a placebo test could still decide."""
    view, settings, evidence = setup.view, setup.study.placebos, setup.analysis()
    level, seed = view.rules.thresholds.significance, view.seeds[0]
    least = setup.inference.least_draws(len(view.layers), view.rules.thresholds)
    count = min(settings.draws, max(settings.fallback_draws, least))
    for layer in view.layers if settings.fallback_draws and (view.primary or view.checkpoint == "instruct") else ():
        if evidence.layers[layer].trusted or not evidence.could_pass(layer):
            continue
        for start in range(settings.exact_draws, count, FALLBACK_ROUND):
            numbers = range(start, min(count, start + FALLBACK_ROUND))
            rounds = (exact_draws(setup, name, layer, seed, numbers) for name in placebo_families())
            measure(setup, [trial for trials in rounds for trial in trials])
            matches = setup.analysis().layers[layer].p * (1 + numbers.stop)
            if matches / (1 + count) > level:  # no further draws could bring p down
                break


def exact_draws(setup: Setup, family: str, layer: int, seed: int, numbers: range) -> Iterator[Trial]:
    draws = _draws(setup, family, layer, seed)
    drawn = torch.stack([draws(fold, slice(numbers.start, numbers.stop)) for fold in range(len(setup.folds.seen))], 1)
    for number, directions in zip(numbers, drawn, strict=True):
        key = setup.key(layer, seed=seed, direction=Direction.PLACEBO, placebo=family, draw=number)
        yield setup.projection(key, directions[None], setup.subsample(1 / 4))


def _first_draws(setup: Setup, families: Iterable[str], seeds: Sequence[int]) -> Iterator[Trial]:
    for layer, seed, family in product(setup.view.layers, seeds, families):
        yield from exact_draws(setup, family, layer, seed, range(setup.study.placebos.exact_draws))


def _draws(setup: Setup, family: str, layer: int, seed: int) -> Draws:
    return setup.placebos.draws(family, setup.contrast(layer, seed), setup.last_tokens(layer)[setup.folds.main])
