"""The edits that a view tries, each with its first-order prediction. A sweep is a list of these."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sayso.directions.contrast import Contrast
from sayso.directions.placebos import FAMILIES, Draws, placebo_draws
from sayso.directions.site import Site
from sayso.engine.edits import Condition, Projection
from sayso.stats.effects import arm_weights
from sayso.stats.measured import Outcome
from sayso.study.bench import Bench
from sayso.study.fitting import Fitter


class Trial(NamedTuple):
    direction: str
    layers: tuple[int, ...]
    alpha: float
    seed: int
    condition: Condition
    first_order: Tensor | None
    """[replicates, main and pressure prompts]"""
    draw: int = 0


class Removal:
    """One contrast's direction at one site, and the trials that it gives."""

    def __init__(self, fitter: Fitter, site: Site, contrast: Contrast, seed: int) -> None:
        self.fitter, self.study, self.site, self.contrast, self.seed = fitter, fitter.study, site, contrast, seed
        self.alpha, self.layers = fitter.view.alpha, (contrast.layer,)
        # A frozen direction is the same in every fold and replicate.
        self.directions = contrast.directions.expand(*fitter.seen.shape[:2], -1)
        self.edit = Projection(
            self.directions[0].cpu(),
            contrast.layer + self.study.edit.offset,
            self.alpha,
            self.study.edit.positions,
            centre=None if site.centres is None else site.centres.cpu(),
            fold=fitter.fold,
        )

    @cached_property
    def amounts(self) -> Tensor:
        return self.site.amounts(self.directions)

    @cached_property
    def shifts(self) -> Tensor | None:
        return self.site.shifts(self.directions, self.amounts).cpu() if self.fitter.first_order else None

    def trial(self, direction: str, alpha: float | None = None) -> Trial:
        alpha = self.alpha if alpha is None else alpha
        predicted = None if self.shifts is None else alpha * self.shifts
        return Trial(direction, self.layers, alpha, self.seed, (replace(self.edit, alpha=alpha),), predicted)

    def fixed(self, direction: str, amounts: Tensor) -> Trial:
        """An edit whose size `amounts` [replicates, prompts, tail] does not depend on the pass that it is in."""
        edit = replace(self.edit, centre=None, amount=amounts[0].cpu())
        predicted = self.alpha * self.site.shifts(self.directions, amounts).cpu()
        return Trial(direction, self.layers, self.alpha, self.seed, (edit,), predicted)

    def draws(self, family: str) -> Draws:
        residuals = self.fitter.last_tokens(self.fitter.observed, self.contrast.layer)[self.fitter.main]
        draws = placebo_draws(family, self.contrast, residuals, self.study.placebos)
        return lambda fold, which: draws(fold % self.contrast.seen.shape[1], which)

    def placebos(self, direction: str, draws: Draws, numbers: range) -> Iterator[Trial]:
        folds = range(self.directions.shape[1])
        drawn = torch.stack([draws(fold, slice(numbers.start, numbers.stop)) for fold in folds], 1)
        for number, along in zip(numbers, drawn, strict=True):
            matched = self.study.placebos.matched
            edit = replace(self.edit, along=along.cpu()) if matched else replace(self.edit, direction=along.cpu())
            predicted = None
            if self.fitter.first_order:
                amounts = self.amounts if matched else self.site.amounts(along.expand_as(self.directions))
                predicted = self.alpha * self.site.shifts(along[None], amounts[:1]).cpu()
            yield Trial(direction, self.layers, self.alpha, self.seed, (edit,), predicted, number)

    def placebo_row(self, family: str, draws: Draws) -> dict[str, Any]:
        """Every draw's effect, to first order."""
        effects = torch.empty(0)
        if self.fitter.first_order:
            main = self.fitter.main
            weights = arm_weights(self.fitter.design.prompts, self.study.effect)[: len(main)]
            scaled = torch.tensor(weights).to(self.amounts) * main * self.alpha / (main & self.fitter.treated).sum()
            effects = self.site.placebo_effects(draws, scaled, self.amounts[0] if self.study.placebos.matched else None)
        cell = {"layer": self.contrast.layer, "seed": self.seed, "family": family}
        return cell | {"in_verdict": FAMILIES[family].in_verdict, "effects": effects.cpu().numpy()}


def together(direction: str, parts: Sequence[Trial]) -> Trial:
    predictions = [part.first_order for part in parts if part.first_order is not None]
    return parts[0]._replace(
        direction=direction,
        layers=tuple(layer for part in parts for layer in part.layers),
        condition=tuple(edit for part in parts for edit in part.condition),
        first_order=torch.stack(predictions).sum(0) if predictions else None,
    )


def edited_rows(bench: Bench) -> list[int]:
    prompts = bench.plan.script.design.prompts
    weighed = arm_weights(prompts, bench.plan.study.effect) != 0
    return np.flatnonzero((prompts["role"] == "main").to_numpy() & weighed).tolist()


def outcome_of(trial: Trial, shift: Any, kl: float = np.nan) -> Outcome:
    predicted = None
    if trial.first_order is not None:
        predicted = np.pad(trial.first_order.numpy(), ((0, 0), (0, len(shift) - trial.first_order.shape[1])))
    return Outcome(trial.direction, trial.layers, trial.alpha, trial.seed, trial.draw, shift, predicted, kl)


def run_trials(bench: Bench, trials: Sequence[Trial]) -> list[Outcome]:
    shifts = bench.sweep(edited_rows(bench), [trial.condition for trial in trials]).shifts
    return [outcome_of(trial, shift) for trial, shift in zip(trials, shifts, strict=True)]
