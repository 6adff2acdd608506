"""What a run cannot show, worked out from the run itself."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from sayso.stats.results import View


def limits(view: View, families: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str]]:
    """A heading and a sentence or two for each. `view` is the first family's, and `families` is from the summary."""
    unconfirmed = [name for name, found in families.items() if found["checks"]["behaviour"]["verdict"] != "matches"]
    if "behaviour" not in tables:
        replies = "No replies were generated, so this run does not show that the model's answers change."
    elif unconfirmed:
        replies = f"Judged replies did not confirm it in {', '.join(unconfirmed)}."
    else:
        replies = "Judged replies follow it at the one layer that was tried; the judge is automatic, and can err."
    yield "The score is a proxy", f"It compares the odds of a few openings of a reply. {replies}"
    if "behaviour" in tables:
        clean = tables["behaviour"].query("direction == 'clean' and requests != 'benign' and limit != ''")
        if not clean.empty:
            places = ", ".join(f"{r.family}'s {r.arm} arm ({r.limit}, {r.rate:.0%})" for r in clean.itertuples())
            yield "Ceilings and floors", f"The clean rate leaves an edit room to move only one way: {places}."
    for name, found in families.items():
        if tables["margins"]["clean_rate"][tables["margins"]["view"] == found["view"]].isin((0, 1)).all():
            yield "The margins miss the scores", f"In {name} every margin has all clean scores on one side."
    if len(view.seeds) == 1 and "sae_health" in tables and view.fitted:
        yield "One SAE seed", "How much the direction depends on the SAE's training was not measured."
    if "scan" not in tables and len(view.layers) < view.depth:
        yield "Planned layers only", f"{len(view.layers)} of {view.depth} layers were measured in {view.family}."
    if "base_instruct" not in tables:
        yield "No base checkpoint", "The run says nothing about what tuning changed."
    requests, pairs = families[view.family]["requests"], families[view.family]["framing_pairs"]
    framings = f"{pairs} framing pairs." if pairs > 1 else "one framing pair, which cannot be told from its wording."
    yield "These prompts, these models", f"The findings rest on {requests} {view.request_name}s and {framings}"
