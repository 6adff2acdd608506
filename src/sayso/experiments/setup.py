"""What every experiment on one view starts from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sayso.data.formats import Format
from sayso.data.framings import Framings
from sayso.data.outcomes import Outcome, Row
from sayso.data.sample import Sample
from sayso.directions.contrast import Contrast, Folds, mean_difference
from sayso.directions.placebos import Placebos
from sayso.directions.site import Site
from sayso.engine.edits import Condition, Projection
from sayso.engine.points import Point
from sayso.experiments.clean_pass import CleanPass
from sayso.experiments.fits import Fit, Fitter
from sayso.experiments.runner import Runner, Tensors
from sayso.schema import Study
from sayso.stats.inference import INFERENCES
from sayso.stats.jackknife import kept_in_replicates
from sayso.stats.results import ConditionKey, Results, View

_CLEAN_SHARD_UNITS = 1024  # a killed run loses at most one shard
_FEWEST_UNITS = 8


class Trial(NamedTuple):
    """A condition that an experiment wants measured."""

    key: ConditionKey
    edits: Condition
    first_order: Tensor | None
    """[replicates, prompts], for the first prompts of the sample."""
    units: int
    """How many main units get an exact pass. They are the first, since the sample is in a seeded random order."""
    headline: bool = False
    """A claim rests on it, so it also runs on pressure and benign prompts, and on more units if that is needed."""


def together(key: ConditionKey, parts: Sequence[Trial]) -> Trial:
    """Several trials' edits in one pass. To first order, their shifts add up."""
    shifts = [part.first_order for part in parts if part.first_order is not None]
    edits = tuple(edit for part in parts for edit in part.edits)
    return Trial(key, edits, torch.stack(shifts).sum(0) if shifts else None, parts[0].units)


@dataclass(eq=False)
class Setup:
    study: Study
    view: View
    sample: Sample
    framings: Framings
    form: Format
    outcome: Outcome
    runner: Runner
    given: Mapping[tuple[int, int], NDArray[Any]] = field(default_factory=dict)
    """Directions by layer and seed, which take the place of the fitted ones."""
    keeps_saes: Sequence[int] = ()
    """The seeds whose SAEs are stored."""
    judge: Any = None
    """A user's function that labels replies."""

    def __post_init__(self) -> None:
        self.inference = INFERENCES[self.view.rules.inference]
        self.results = Results(self.view, self.sample.prompts.assign(clean=np.nan, cue_probability=np.nan))
        replicates = self.inference.replicates(self.sample.prompts)
        self.results.add_record("replicates", [] if replicates is None else replicates.to_dict("records"))
        self.folds = Folds(self.sample.prompts, kept_in_replicates(self.sample.prompts, replicates), self.runner.device)
        self.placebos = Placebos(self.study.placebos, self.runner.device)
        self._site: dict[int, Site] = {}

    def subsample(self, share: float) -> int:
        """That share of the units which a planned effect gets, for conditions that matter less."""
        if self.view.exact_units >= self.view.size:
            return self.view.size
        return min(self.view.exact_units, max(_FEWEST_UNITS, math.ceil(share * self.view.exact_units)))

    def shards(self, units: int, role: str = "main") -> list[list[int]]:
        """The prompts of the first units, cut where every other pass cuts them, so that passes share their work."""
        cuts = {0, self.subsample(1 / 4), self.subsample(1 / 2), units}
        cuts |= {self.view.exact_units * 2**doubling for doubling in range(20)}
        spans = pairwise(sorted(cut for cut in cuts if cut <= units))
        return [rows for start, stop in spans if (rows := self.sample.where(role, start, stop))]

    def rows(self, prompts: Sequence[int]) -> list[Row]:
        return [self.sample.rows[prompt] for prompt in prompts]

    @cached_property
    def clean(self) -> CleanPass:
        """The inference decides here whether there are gradients. Experiments just use what the pass has."""
        study, view, first_order = self.study, self.view, self.inference.first_order
        reads_site = first_order or study.edit.centred
        planned = sorted({*view.layers, *(layer + study.edit.offset * reads_site for layer in view.layers)})
        # A smaller size of the same study is the start of this one, and its pass is in the cache.
        smaller = [size for size in study.sizes or () if view.exact_units < size < view.size and study.design.rotate]
        later = sorted({view.exact_units, *smaller, *range(0, view.size, _CLEAN_SHARD_UNITS), view.size})
        shards = self.shards(view.exact_units)
        shards += [self.sample.where("main", *span) for span in pairwise(later) if span[0] >= view.exact_units]
        few = self.subsample(1 / 4)
        shards += filter(None, [self.sample.where("pressure", 0, few), self.sample.where("pressure", few)])
        clean = CleanPass(
            self.runner,
            self.sample,
            shards,
            planned,
            range(view.depth) if study.scan != "none" else (),
            positions=self.runner.tail_length if reads_site else 1,
            gradients=first_order,
            components=first_order and study.circuit.enabled,
        )
        if first_order:
            score, cue_probability = (torch.cat(clean.summary(part)).numpy() for part in ("score", "cue_probability"))
            self.results.add_clean(list(range(len(score))), score, cue_probability)
        return clean

    @cached_property
    def fits(self) -> dict[tuple[int, int], Fit]:
        """By layer and seed."""
        sae, view = self.study.sae, self.view
        if view.checkpoint != "instruct":  # a pretrained SAE belongs to the tuned model
            sae = sae.model_copy(update={"pretrained": {}})
        weakest = self.study.placebos.weakest
        fitter = Fitter(self.runner, self._last_tokens, self.sample.corpus_rows, self.folds, sae, weakest)
        by_seed = {seed: fitter.fit(seed, keep=seed in self.keeps_saes) for seed in view.seeds}
        fits = {(layer, seed): by_seed[seed][layer] for layer, seed in product(view.layers, view.seeds)}
        for key, fit in fits.items() if self.given else ():
            given = torch.tensor(self.given[key], device=self.runner.device)
            fits[key] = fit._replace(contrast=replace(fit.contrast, given=given))
        return fits

    def contrast(self, layer: int, seed: int | None = None) -> Contrast:
        return self.fits[layer, self.view.seeds[0] if seed is None else seed].contrast

    def mean_difference(self, layer: int) -> Contrast:
        return mean_difference(layer, self.last_tokens(layer), self.folds)

    def last_tokens(self, layer: int) -> Tensor:
        if layer in self._last_tokens:
            return self._last_tokens[layer]
        return self.clean.layer(layer, "residuals", -1)

    @cached_property
    def _last_tokens(self) -> dict[int, Tensor]:
        return {layer: self.clean.layer(layer, "residuals", -1) for layer in self.view.layers}

    @cached_property
    def benign_centres(self) -> dict[int, Tensor]:
        """[tail, width]: the benign controls' mean at each layer that is read or edited. Empty if there are none."""
        if not (rows := self.rows(self.sample.where("benign", arm="control"))):
            return {}
        layers = sorted({layer + offset for layer in self.view.layers for offset in (0, self.study.edit.offset)})

        def means() -> Tensors:
            found = self.runner.capture(rows, [Point(layer) for layer in layers]).activations
            return {str(point.layer): values.float().mean(0) for point, values in found.items()}

        return {int(layer): mean for layer, mean in self.runner.cached(("centres", rows, layers), means).items()}

    def site(self, layer: int) -> Site:
        """Where a direction that is read at `layer` is removed."""
        if layer not in self._site:
            self._site.clear()  # one at a time, to fit a small card; so go through the layers in the outer loop
            edited = layer + self.study.edit.offset
            self._site[layer] = Site(
                self.clean.layer(edited, "residuals"),
                self.clean.layer(edited, "gradients") if self.clean.has_gradients else torch.empty(0),
                self.folds,
                self.study.edit.centred,
            )
        return self._site[layer]

    def edit(self, key: ConditionKey, directions: Tensor) -> Projection:
        """The study's edit, for the real direction and every other alike. `directions`: [replicates, folds, width]."""
        (layer,), settings = key.layers, self.study.edit
        centres = self.site(layer).centres if settings.centred else None
        return Projection(
            directions[0].cpu(),
            layer + settings.offset,
            key.alpha,
            settings.positions,
            centre=None if centres is None else centres.cpu(),
            fold=self.folds.of_prompt,
        )

    def projection(self, key: ConditionKey, directions: Tensor, units: int) -> Trial:
        """That edit, with its first-order shifts."""
        shifts = self.site(key.layers[0]).shifts(directions).cpu() if self.clean.has_gradients else None
        return Trial(key, (self.edit(key, directions),), None if shifts is None else key.alpha * shifts, units)

    def frozen(self, key: ConditionKey, directions: Tensor, units: int, amounts: Tensor | None = None) -> Trial:
        """An edit of a fixed size: `amounts` [replicates, prompts, tail], or else what the clean pass measures."""
        site = self.site(key.layers[0])
        amounts = site.amounts(directions) if amounts is None else amounts
        edit = replace(self.edit(key, directions), centre=None, amount=amounts[0].cpu())
        return Trial(key, (edit,), key.alpha * site.shifts(directions, amounts).cpu(), units)

    def key(self, *layers: int, **fields: Any) -> ConditionKey:
        """By default the real edit, at the headline alpha and the first seed."""
        return ConditionKey(layers, self.view.alpha, self.view.seeds[0])._replace(**fields)

    def analysis(self) -> Any:
        """The statistics of what has been measured so far."""
        return self.inference.analyse(self.results)

    def padded(self, first_order: Tensor | None) -> NDArray[np.float32] | None:
        if first_order is None:
            return None
        return np.pad(first_order.numpy(), ((0, 0), (0, len(self.sample.prompts) - first_order.shape[1])))
