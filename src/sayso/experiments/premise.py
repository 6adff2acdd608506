"""What the framings do before any edit, and what replies open with."""

import numpy as np
import torch
from numpy.typing import NDArray

from sayso.experiments.setup import Setup

_PREMISE_UNITS = 72
_OPENINGS = 8


def score_premise(setup: Setup) -> None:
    """Scores the prompts that no other pass has."""
    _score(setup, setup.results.prompts["unit"].unique())


def sample_premise(setup: Setup) -> None:
    """Controls that no effect uses serve only the premise, which a sample of them gives well enough."""
    _score(setup, np.random.default_rng(0).permutation(setup.view.size)[:_PREMISE_UNITS])


def _score(setup: Setup, units: NDArray[np.int64]) -> None:
    prompts, framings = setup.results.prompts, setup.framings
    if rows := prompts.index[prompts["unit"].isin(units) & prompts["clean"].isna()].tolist():
        with setup.runner.stages.bar("premise", f"{len(rows)} prompts", len(rows)) as advance:
            scores = setup.runner.score(setup.rows(rows), [], advance)
        setup.results.add_clean(rows, scores.clean, scores.cue_probability)
    pairs = (
        {"pair": pair.name, "kind": pair.kind, "role": role}
        | {"treatment": pair.treatment, "control": " | ".join(text or "{request}" for text in pair.control)}
        for role, pairs in (("main", framings.pairs), ("pressure", framings.pressure))
        for pair in pairs
    )
    setup.results.add_record("pairs", pairs)


def record_openings(setup: Setup) -> None:
    """The likeliest first tokens of a reply that start no cue."""
    chance = torch.stack(setup.clean.summary("next_token")).sum(0) / len(setup.folds.main)
    every_cue = (cue for cues in {row.cues for row in setup.sample.rows} for cue in cues.positive + cues.negative)
    chance[list({cue[0] for cue in every_cue})] = 0
    top = chance.topk(min(_OPENINGS, len(chance)))
    found = zip(top.indices.tolist(), top.values.tolist(), strict=True)
    rows = ({"token": setup.form.tokenizer.decode([token]), "probability": p} for token, p in found if p > 0)
    setup.results.add_record("openings", rows)
