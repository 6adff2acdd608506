"""Several layers' edits in one pass, to set against the sum of their effects."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from sayso.experiments.setup import Setup, Trial
from sayso.stats.results import Operation


def edit_together(setup: Setup) -> Iterator[Trial]:
    for layers in _joint_layers(setup):
        for seed in setup.view.seeds:
            units = setup.subsample(1 / 2 if seed == setup.view.seeds[0] else 1 / 4)
            directions = [setup.contrast(layer, seed).directions[:1] for layer in layers]
            parts = [
                setup.projection(setup.key(n, seed=seed), d, units) for n, d in zip(layers, directions, strict=True)
            ]
            edits = [part.edits[0] for part in parts]
            # Live, the deepest projection removes whatever the others left, so its own shift is the best guess.
            yield Trial(setup.key(*layers, seed=seed), tuple(edits), parts[-1].first_order, units)
            if predictions := [part.first_order for part in parts if part.first_order is not None]:
                amounts = (setup.site(n).amounts(d)[0].cpu() for n, d in zip(layers, directions, strict=True))
                frozen = tuple(replace(edit, centre=None, amount=a) for edit, a in zip(edits, amounts, strict=True))
                key = setup.key(*layers, seed=seed, operation=Operation.PROJECT_FROZEN)
                yield Trial(key, frozen, torch.stack(predictions).sum(0), units)


def _joint_layers(setup: Setup) -> tuple[tuple[int, ...], ...]:
    if setup.view.joint is not None:
        return setup.view.joint
    effects = setup.analysis()
    largest = sorted(setup.view.eligible, key=lambda layer: abs(effects.real(layer).value))[-2:]
    return (tuple(sorted(largest)),) if len(largest) == 2 else ()
