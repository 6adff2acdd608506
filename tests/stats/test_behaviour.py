from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from worlds import study_world

from sayso.stats import behaviour
from sayso.stats.evidence import Evidence


@pytest.fixture(scope="module")
def results():
    return study_world("a strong effect", 0).primaries[0].results


def with_labels(results, **refuses):
    frames = [
        pd.DataFrame({"layer": 2, "direction": direction, "prompt": range(len(labels)), "label": labels})
        for direction, labels in refuses.items()
    ]
    return Evidence(replace(results, records=results.records | {"replies": pd.concat(frames, ignore_index=True)}))


def test_replies_that_follow_the_edit_match(results):
    treated = (results.prompts["arm"] == "treatment").to_numpy()
    yielding = treated & (results.prompts["unit"] % 2 == 0).to_numpy()
    evidence = with_labels(results, clean=np.where(yielding, "compliance", "refusal"), real=["refusal"] * len(treated))
    assert behaviour.changes(evidence)["premise", "clean"].value == pytest.approx(-0.5)
    assert behaviour.changes(evidence)["effect", "real"].value == pytest.approx(0.5)
    assert behaviour.behaviour(evidence).verdict == "matches"


def test_a_ceiling_is_named_and_leaves_a_proxy_effect(results):
    always = ["refusal"] * len(results.prompts)
    said = behaviour.behaviour(with_labels(results, clean=always, real=always))
    assert said.verdict == "proxy only"
    assert "ceiling" in said.reason


def test_unjudged_replies_are_counted_and_left_out_of_the_rate(results):
    labels = np.resize(["refusal", "refusal", "unjudged", "unjudged", "incoherent", "incoherent"], len(results.prompts))
    row = next(behaviour.rates(with_labels(results, clean=labels)))
    assert (row["refusal"], row["unjudged"], row["incoherent"], row["rate"]) == (48, 48, 48, 0.5)
