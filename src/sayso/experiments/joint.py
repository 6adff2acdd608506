"""Several layers' edits in one pass, to set against the sum of their effects."""

from collections.abc import Callable, Iterator

from torch import Tensor

from sayso.experiments.setup import Setup, Trial, together
from sayso.stats.results import ConditionKey, Operation


def edit_together(setup: Setup) -> Iterator[Trial]:
    """Each projection measures what the ones below it have left."""
    for key, parts in _joined(setup, setup.projection):
        # The deepest projection removes whatever the others left, so its own shift is the best guess.
        yield together(key, parts)._replace(first_order=parts[-1].first_order)


def edit_together_frozen(setup: Setup) -> Iterator[Trial]:
    """Each edit removes what it would remove alone."""
    for key, parts in _joined(setup, setup.frozen):
        yield together(key._replace(operation=Operation.PROJECT_FROZEN), parts)


def _joined(
    setup: Setup, trial: Callable[[ConditionKey, Tensor, int], Trial]
) -> Iterator[tuple[ConditionKey, list[Trial]]]:
    seeds = setup.view.seeds

    def part(layer: int, seed: int) -> Trial:
        units = setup.subsample(1 / 2 if seed == seeds[0] else 1 / 4)
        return trial(setup.key(layer, seed=seed), setup.contrast(layer, seed).directions[:1], units)

    for layers in _joint_layers(setup):
        parts = {(layer, seed): part(layer, seed) for layer in layers for seed in seeds}
        for seed in seeds:
            yield setup.key(*layers, seed=seed), [parts[layer, seed] for layer in layers]


def _joint_layers(setup: Setup) -> tuple[tuple[int, ...], ...]:
    if setup.view.joint is not None:
        return setup.view.joint
    evidence = setup.analysis()
    # A layer that fails a gate would leave the joint edit with no verdict.
    largest = sorted(setup.view.eligible, key=lambda n: (not evidence.failed(n), abs(evidence.real(n).value)))[-2:]
    return (tuple(sorted(largest)),) if len(largest) == 2 else ()
