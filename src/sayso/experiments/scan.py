"""The effect at every layer, from the one backward pass. The direction is the plain difference of means."""

from collections.abc import Iterator

import torch

from sayso.directions.contrast import mean_difference
from sayso.experiments.runner import Tensors
from sayso.experiments.setup import Setup, Trial
from sayso.stats.results import Direction

_ROUNDING = 1e-6


def scan_layers(setup: Setup) -> Iterator[Trial]:
    study, view = setup.study, setup.view

    def trials() -> Iterator[Trial]:
        for layer in range(max(0, -study.edit.offset), min(view.depth, view.depth - study.edit.offset)):
            residuals = setup.last_tokens(layer)
            contrast = mean_difference(layer, residuals, setup.folds)
            # A first block that cannot see past the tail shows no direction.
            if (setup.folds.whole @ contrast.decoded).norm() > _ROUNDING * residuals[0].norm():
                yield setup.projection(
                    setup.key(layer, direction=Direction.SCAN), contrast.directions, setup.subsample(1 / 2)
                )

    def first_order() -> Tensors:
        return {str(trial.key.layers[0]): torch.as_tensor(trial.first_order) for trial in trials()}

    if study.scan == "exact":
        yield from trials()
    elif study.scan == "first_order":
        # The pass over all layers is too large to keep, so what is made of it is cached.
        inputs = "scan", setup.sample.rows, setup.sample.prompts.to_csv(), study.edit, view.alpha
        found = setup.runner.cached(inputs, first_order)
        for layer in sorted(map(int, found)):
            yield Trial(setup.key(layer, direction=Direction.SCAN), (), found[str(layer)], units=0)
    setup.clean.release()
