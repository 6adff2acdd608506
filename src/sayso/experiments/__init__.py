"""Each experiment is a function from a `Setup` to the trials that it wants measured.

An inference's `stages` name the ones that run, as `module:function`.
"""

from pkgutil import resolve_name

from sayso.experiments.exact_passes import measure
from sayso.experiments.setup import Setup, Trial
from sayso.experiments.tuning import graft_states


def measure_view(setup: Setup) -> None:
    for stage in setup.inference.stages:
        measure(setup, [trial for experiment in stage for trial in _trials(experiment, setup)])
    if setup.view.compared and setup.inference.crossed:
        graft_states(setup)  # while these weights are in memory


def measure_crossed(host: Setup, donor: Setup) -> None:
    """These experiments run in one checkpoint, the host, and take what another has left in the cache."""
    for experiment in host.inference.crossed:
        measure(host, _trials(experiment, host, donor))


def _trials(experiment: str, setup: Setup, *others: Setup) -> list[Trial]:
    with setup.runner.stages.timed(experiment.partition(":")[0]):
        return list(resolve_name(f"{__name__}.{experiment}")(setup, *others) or ())
