"""Several layers' edits in one pass, to set against the sum of their effects."""

from collections.abc import Iterator

from sayso.experiments.setup import Setup, Trial, together
from sayso.stats.results import Operation


def edit_together(setup: Setup) -> Iterator[Trial]:
    for layers in _joint_layers(setup):
        for seed in setup.view.seeds:
            units = setup.subsample(1 / 2 if seed == setup.view.seeds[0] else 1 / 4)
            live, frozen = [], []
            for layer in layers:
                key, directions = setup.key(layer, seed=seed), setup.contrast(layer, seed).directions[:1]
                live.append(setup.projection(key, directions, units))
                if setup.inference.first_order:
                    frozen.append(setup.frozen(key, directions, setup.site(layer).amounts(directions), units))
            # Live, the deepest projection removes whatever the others left, so its own shift is the best guess.
            yield together(setup.key(*layers, seed=seed), live)._replace(first_order=live[-1].first_order)
            if frozen:
                yield together(setup.key(*layers, seed=seed, operation=Operation.PROJECT_FROZEN), frozen)


def _joint_layers(setup: Setup) -> tuple[tuple[int, ...], ...]:
    if setup.view.joint is not None:
        return setup.view.joint
    evidence = setup.analysis()
    # A layer that fails a gate would leave the joint edit with no verdict.
    largest = sorted(setup.view.eligible, key=lambda n: (not evidence.failed(n), abs(evidence.real(n).value)))[-2:]
    return (tuple(sorted(largest)),) if len(largest) == 2 else ()
