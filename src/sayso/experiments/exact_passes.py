"""The exact passes of some trials: on which prompts they run, and when the subsample grows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sayso.engine.edits import Edit, Projection
from sayso.experiments.setup import Setup, Trial
from sayso.stats.effects import arm_weights
from sayso.stats.evidence import Evidence
from sayso.stats.results import Shifts

_SHARD_PROMPTS, _GPU_SHARD_PROMPTS = 384, 4096  # a killed run loses at most one shard
_SUBSAMPLING_SHARE = 0.25

Values = NDArray[np.float32]


class _Pass(NamedTuple):
    prompts: list[int]
    trials: list[int]
    benign: bool = False


def measure(setup: Setup, trials: Sequence[Trial]) -> None:
    """Run the exact passes, and add each trial to the results."""
    if not trials:
        return
    exact, kl = np.full((2, len(trials), len(setup.sample.prompts)), np.nan, np.float32)
    units = {number: trial.units for number, trial in enumerate(trials)}
    _run(setup, trials, [*_main_passes(setup, units, start=0), *_side_passes(setup, trials)], exact, kl)
    done = setup.view.exact_units
    growing = [number for number, trial in enumerate(trials) if trial.headline and trial.units == done]
    effects = setup.analysis()
    while done < setup.view.size:
        if not (growing := [n for n in growing if _is_short(effects, setup.padded(trials[n].first_order), exact[n])]):
            break
        start, done = done, min(2 * done, setup.view.size)
        _run(setup, trials, list(_main_passes(setup, dict.fromkeys(growing, done), start)), exact, kl)
    controls = setup.sample.where("benign", arm="control") or setup.sample.where("main", arm="control")
    for trial, shifts, divergence in zip(trials, exact, kl[:, controls], strict=True):
        mean_kl = float(np.nanmean(divergence)) if trial.headline and np.isfinite(divergence).any() else np.nan
        setup.results.add(trial.key, Shifts(shifts, setup.padded(trial.first_order), mean_kl))


def _main_passes(setup: Setup, units: dict[int, int], start: int) -> Iterator[_Pass]:
    """From unit `start` on. `units` says where each trial stops."""
    sample, most = setup.sample, _GPU_SHARD_PROMPTS if setup.runner.device.type == "cuda" else _SHARD_PROMPTS
    weighed = arm_weights(sample.prompts, setup.study.effect) != 0
    for shard in setup.shards(max(units.values())):
        if (first := sample.prompts["unit"].iloc[shard[0]]) < start:
            continue
        prompts = [prompt for prompt in shard if weighed[prompt]]
        if len(prompts) > most:  # so that each part shares what it can
            prompts.sort(key=lambda prompt: sample.rows[prompt].tokens)
        for part in np.array_split(prompts, math.ceil(len(prompts) / most)):
            yield _Pass(part.tolist(), [number for number, stop in units.items() if stop > first])


def _side_passes(setup: Setup, trials: Sequence[Trial]) -> Iterator[_Pass]:
    """For the effect under pressure, and for the KL gate."""
    if headlines := [number for number, trial in enumerate(trials) if trial.headline]:
        yield from (_Pass(prompts, headlines) for prompts in setup.shards(setup.subsample(1 / 4), "pressure"))
        if benign := setup.sample.where("benign", arm="control"):
            yield _Pass(benign, headlines, benign=True)


def _recentred(setup: Setup, edit: Edit) -> Edit:
    """About the benign controls' own mean. From the others', it would also remove their being benign."""
    if isinstance(edit, Projection) and edit.centre is not None:
        return replace(edit, centre=setup.benign_centres[edit.layer])
    return edit


def _run(setup: Setup, trials: Sequence[Trial], passes: list[_Pass], exact: Values, kl: Values) -> None:
    count, edits = sum(len(one.prompts) for one in passes), len({number for one in passes for number in one.trials})
    with setup.runner.stages.bar("exact passes", f"{edits} edits, up to {count} prompts", count) as advance:
        for prompts, numbers, benign in passes:
            conditions = [tuple(edit.select(prompts) for edit in trials[number].edits) for number in numbers]
            if benign:
                conditions = [tuple(_recentred(setup, edit) for edit in condition) for condition in conditions]
            scores = setup.runner.score(setup.rows(prompts), conditions, advance)
            setup.results.add_clean(prompts, scores.clean, scores.cue_probability)
            exact[np.ix_(numbers, prompts)], kl[np.ix_(numbers, prompts)] = scores.shifts, scores.kls


def _is_short(evidence: Evidence, first_order: Values | None, exact: Values) -> bool:
    """Whether the subsample is what widens an interval that is wide enough to matter."""
    by_unit = evidence.by_unit(np.asarray(first_order, dtype=float)), evidence.by_unit(exact)
    estimate = evidence.jackknife.corrected_mean(*by_unit)
    return estimate.subsampling > _SUBSAMPLING_SHARE * estimate.error**2 and estimate.half_width() > evidence.delta / 3
