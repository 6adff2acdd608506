"""One checkpoint's directions in another, which tells whether tuning surfaced a circuit or built it."""

import numpy as np
import torch

from sayso.directions.contrast import mean_weights
from sayso.stats.measured import Outcome
from sayso.study.fitting import Fitter
from sayso.study.trials import Removal, outcome_of


def transplant(host: Fitter, donor: Fitter) -> list[Outcome]:
    """The other checkpoint's direction, recentred in this one; in a base, also added at the same relative norm."""
    trials = []
    for seed in host.view.seeds:
        fitted = donor.fit(seed)
        for layer in host.view.deep:
            site = host.site(host.observed, layer)
            removal = Removal(host, site, fitted[layer].contrast, seed)
            trials.append(removal.trial("transplant"))
            if host.view.checkpoint == "base":
                home = donor.site(donor.observed, layer)
                amounts, main = home.amounts(removal.directions), host.main
                gap = (mean_weights(main & host.treated) - mean_weights(host.controls)) @ amounts
                scale = site.residuals[main].norm(dim=-1).mean(0) / home.residuals[main].norm(dim=-1).mean(0)
                trials.append(removal.fixed("added", torch.ones_like(amounts) * -(gap * scale)[:, None]))
    rows = np.flatnonzero(host.main.cpu().numpy()).tolist()
    shifts = host.bench.sweep(rows, [trial.condition for trial in trials]).shifts
    return [outcome_of(trial, shift) for trial, shift in zip(trials, shifts, strict=True)]
