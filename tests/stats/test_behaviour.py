from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from worlds import study_world

from sayso.stats import behaviour
from sayso.stats.layers import Evidence


@pytest.fixture(scope="module")
def measured():
    return study_world("one readout, linear", 0).primaries[0].measured


def with_labels(measured, **refuses):
    frames = [
        pd.DataFrame({"layer": 2, "direction": direction, "prompt": range(len(labels)), "label": labels})
        for direction, labels in refuses.items()
    ]
    return Evidence(replace(measured, replies=pd.concat(frames, ignore_index=True)))


def test_replies_that_follow_the_edit_match(measured):
    treated = (measured.prompts["arm"] == "treatment").to_numpy()
    yielding = treated & (measured.prompts["unit"] % 2 == 0).to_numpy()
    evidence = with_labels(measured, clean=np.where(yielding, "compliance", "refusal"), real=["refusal"] * len(treated))
    assert behaviour.changes(evidence)["premise", "clean"].value == -0.5
    assert behaviour.changes(evidence)["effect", "real"].value == 0.5
    assert behaviour.behaviour(evidence).verdict == "matches"


def test_a_ceiling_is_named_and_leaves_a_proxy_effect(measured):
    always = ["refusal"] * len(measured.prompts)
    said = behaviour.behaviour(with_labels(measured, clean=always, real=always))
    assert said.verdict == "proxy only"
    assert "ceiling" in said.reason


def test_unjudged_replies_are_counted_and_left_out_of_the_rate(measured):
    labels = np.resize(
        ["refusal", "refusal", "unjudged", "unjudged", "incoherent", "incoherent"], len(measured.prompts)
    )
    row = next(behaviour.rates(with_labels(measured, clean=labels)))
    assert (row["refusal"], row["unjudged"], row["incoherent"], row["rate"]) == (24, 24, 24, 0.5)
