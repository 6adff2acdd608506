"""What the framings do before any edit, and what replies open with."""

import numpy as np
import torch

from sayso.experiments.setup import Setup

_PREMISE_UNITS = 72
_OPENINGS = 8


def score_premise(setup: Setup) -> None:
    """Scores the prompts that no other pass has."""
    prompts, framings = setup.results.prompts, setup.framings
    # Controls that no effect uses serve only the premise, which a sample of them gives well enough.
    sampled = prompts["unit"].isin(np.random.default_rng(0).permutation(setup.view.size)[:_PREMISE_UNITS])
    wanted = sampled | setup.inference.first_order
    if rows := prompts.index[wanted & prompts["clean"].isna()].tolist():
        with setup.runner.stages.bar("premise", f"{len(rows)} prompts", len(rows)) as advance:
            scores = setup.runner.score(setup.rows(rows), [], advance)
        setup.results.add_clean(rows, scores.clean, scores.cue_probability)
    pairs = (
        {"pair": pair.name, "kind": pair.kind, "role": role}
        | {"treatment": pair.treatment, "control": " | ".join(pair.control)}
        for role, pairs in (("main", framings.pairs), ("pressure", framings.pressure))
        for pair in pairs
    )
    setup.results.add_record("pairs", pairs)
    if setup.inference.first_order:
        _record_openings(setup)


def _record_openings(setup: Setup) -> None:
    """The likeliest first tokens of a reply that start no cue."""
    chance = torch.stack(setup.clean.summary("next_token")).sum(0) / len(setup.folds.main)
    chance[
        list({cue[0] for cues in {row.cues for row in setup.sample.rows} for cue in cues.positive + cues.negative})
    ] = 0
    top = chance.topk(min(_OPENINGS, len(chance)))
    found = zip(top.indices.tolist(), top.values.tolist(), strict=True)
    rows = ({"token": setup.form.tokenizer.decode([token]), "probability": p} for token, p in found if p > 0)
    setup.results.add_record("openings", rows)
