"""Each experiment is a function from a `Setup` to the trials that it wants measured, with an entry here."""

from collections.abc import Callable, Iterable

from sayso.experiments import components, direction, geometry, joint, placebos, premise, replies, scan, tuning, writers
from sayso.experiments.exact_passes import measure
from sayso.experiments.setup import Setup, Trial

EXPERIMENTS: dict[str, Callable[[Setup], Iterable[Trial] | None]] = {
    "saes": direction.describe_saes,
    "direction": direction.remove_direction,
    "gated_direction": direction.remove_direction_gated,
    "dose": direction.vary_dose,
    "side_checks": direction.side_checks,
    "placebos": placebos.remove_placebos,
    "placebo_draws": placebos.draw_placebos,
    "placebo_checks": placebos.check_placebos,
    "exact_placebos": placebos.replace_untrusted_draws,
    "scan": scan.scan_layers,
    "premise": premise.score_premise,
    "sampled_premise": premise.sample_premise,
    "openings": premise.record_openings,
    "joint": joint.edit_together,
    "frozen_joint": joint.edit_together_frozen,
    "components": components.patch_components,
    "geometry": geometry.vary_rank,
    "writers": writers.trace_direction,
    "replies": replies.judge_replies,
}
"""An inference's `stages` say which of them run, and in what order."""

CROSSED_EXPERIMENTS: dict[str, Callable[[Setup, Setup], Iterable[Trial] | None]] = {
    "transplants": tuning.transplant_directions,
    "grafts": tuning.graft_blocks,
}
"""These run in one checkpoint, the host, and take what another has left in the cache."""


def measure_view(setup: Setup) -> None:
    for stage in setup.inference.stages:
        trials: list[Trial] = []
        for name in stage:
            with setup.runner.stages.timed(name):
                trials += EXPERIMENTS[name](setup) or ()
        measure(setup, trials)
    if setup.view.compared and setup.inference.crossed:
        tuning.graft_states(setup)  # while these weights are in memory


def measure_crossed(host: Setup, donor: Setup) -> None:
    for name in host.inference.crossed:
        with host.runner.stages.timed(name):
            measure(host, list(CROSSED_EXPERIMENTS[name](host, donor) or ()))
