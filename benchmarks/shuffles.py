"""How often H1 is supported once the arms' labels mean nothing: python benchmarks/shuffles.py RUN [--shuffles 200]

The labels are swapped at random within half of the framing pairs. Directions, placebos and intervals are then fitted
again from the run's cached pass, so no model is loaded, and shifts are first-order.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sayso.directions.contrast import Contrast
from sayso.directions.site import Site
from sayso.experiments.placebos import draw_placebos
from sayso.progress import Stages
from sayso.stats.claims import beats_placebos
from sayso.stats.evidence import Evidence
from sayso.stats.results import Results, Shifts
from sayso.store.cache import Cache
from sayso.store.folder import RunFolder
from sayso.store.results import load_results
from sayso.study.inputs import gather_inputs
from sayso.study.jobs import make_setup
from sayso.study.plan import make_plan
from sayso.study.reading import read_study


def no_model():
    raise SystemExit("The run's cache lacks its clean pass.")


def shuffled_verdict(setup, stored, chance):
    """H1's verdict, and whether any planned layer's interval excludes 0."""
    prompts = stored.prompts
    pairs = prompts["pair"][prompts["role"] == "main"].unique()
    swapped = prompts["pair"].isin(chance.choice(pairs, len(pairs) // 2, replace=False)) & (prompts["role"] == "main")
    other = prompts["arm"].map({"treatment": "control", "control": "treatment"})
    prompts = prompts.assign(arm=prompts["arm"].mask(swapped, other))
    records = {name: stored.records[name] for name in ("replicates", "sae_health") if name in stored.records}
    zero_edit = {key: shifts for key, shifts in stored.conditions.items() if key.alpha == 0}

    shuffled = replace(setup, sample=replace(setup.sample, prompts=prompts))
    shuffled.results = Results(stored.view, prompts, zero_edit, records)
    folds = shuffled.folds
    shuffled.clean = setup.clean
    # The SAE saw no labels. Its weak latents stay those of the true contrast.
    shuffled.fits = {
        key: fit._replace(contrast=Contrast(key[0], fit.contrast.decoded, fit.contrast.weak, folds))
        for key, fit in setup.fits.items()
    }
    for (layer, seed), fit in shuffled.fits.items():
        site, key = setup.site(layer), setup.key(layer, seed=seed)
        first_order = setup.padded(Site(site.residuals, site.gradients, folds, True).shifts(fit.contrast.directions))
        shuffled.results.add(key, Shifts(first_order[0], first_order, stored.conditions[key].kl))
    evidence = Evidence(shuffled.results)
    clear = any(evidence.real(layer).excludes_zero() for layer in stored.view.layers)
    if not any(evidence.could_pass(layer) for layer in stored.view.layers):
        return False, clear  # no placebo could change that
    draw_placebos(shuffled)
    return beats_placebos(Evidence(shuffled.results)).verdict == "supported", clear


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--shuffles", type=int, default=200)
    options = parser.parse_args()
    folder, plan = RunFolder(options.run), make_plan(gather_inputs(read_study(options.run / "study.yaml")))
    planned = next(planned for planned in plan.views if planned.view.primary)
    setup = make_setup(plan, planned, no_model, Cache(folder.cache), Stages(quiet=True))
    stored, chance = load_results(options.run, folder.manifest(), planned.view), np.random.default_rng(0)
    supported, clear = np.sum([shuffled_verdict(setup, stored, chance) for _ in range(options.shuffles)], 0)
    print(f"Of {options.shuffles} shuffles, {supported} support H1, and in {clear} some planned interval excludes 0.")


if __name__ == "__main__":
    main()
