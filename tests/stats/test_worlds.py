"""Every known-answer world, through the production engine and statistics."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import worlds
from scipy import stats
from worlds import EFFECT, ONE_READOUT, WORLDS, World, study_world, verdicts_of

from sayso.stats.findings import Findings
from sayso.stats.layers import Evidence
from sayso.stats.published import margin_sweep

study = cache(study_world)


@pytest.mark.parametrize("name", WORLDS)
def test_the_verdicts_are_right(name):
    found = verdicts_of(study(name, 0))
    assert {claim: found[claim]["verdict"] for claim in WORLDS[name].right} == {
        claim: right[0] for claim, right in WORLDS[name].right.items()
    }


def test_the_planted_effect_is_recovered_and_first_order_is_exact_on_a_linear_path():
    [evidence] = study("one readout, linear", 0).primaries
    assert evidence.premise.value == pytest.approx(-EFFECT, rel=0.15)
    for layer in evidence.view.layers:
        assert evidence.real(layer).value == pytest.approx(-evidence.premise.value, rel=0.1)
        assert evidence.scan[layer].value == pytest.approx(evidence.real(layer).value, abs=1e-3)


def test_published_sees_a_reversal_where_only_the_shared_mean_turns():
    assert verdicts_of(study("shared mean changes sign", 0, "published"))["H2"]["verdict"] == "meets"


@pytest.mark.parametrize(
    ("name", "cause"), [("tiny sample", "sample is too small"), ("broken cues", "open with a cue")]
)
def test_an_inconclusive_verdict_gives_its_cause(name, cause):
    assert cause in verdicts_of(study(name, 0))["H1"]["reason"]


def test_a_scaled_base_is_called_inherited():
    assert "inherited" in verdicts_of(study("base logits x 0.1", 0))["H3"]["reason"]


def world(monkeypatch, name, *args, **kwargs):
    monkeypatch.setitem(WORLDS, name, World(*args, **kwargs))
    return study_world(name, 0)


def test_a_weaker_base_is_called_amplified(monkeypatch):
    found = world(monkeypatch, "amplified", worlds.Circuit(read=-0.8), {}, base=worlds.Circuit(read=-0.4))
    assert "amplified" in verdicts_of(found)["H3"]["reason"]


def test_one_checkpoint_as_both_does_not_support_h3(monkeypatch):
    assert verdicts_of(world(monkeypatch, "same", ONE_READOUT, {}, base=ONE_READOUT))["H3"]["verdict"] == "refuted"


def test_words_follow_the_sign(monkeypatch):
    found = world(monkeypatch, "wary", replace(ONE_READOUT, read=EFFECT), {})
    [family] = found.summary["families"].values()
    assert "raise the refusal score" in family["premise"]["sentence"]
    assert "of the rise" in family["verdicts"]["H1"]["reason"]


def test_an_effect_near_delta_says_how_much_more_data_it_needs(monkeypatch):
    just_under = 0.97 * study("one readout, linear", 0).primaries[0].delta
    found = verdicts_of(world(monkeypatch, "faint", worlds.Circuit(read=-just_under), {}))["dose"]
    assert found["verdict"] == "inconclusive"
    assert "settle it" in found["reason"]


@pytest.mark.parametrize(
    ("fallback", "verdict", "method"), [(0, "inconclusive", "first-order"), (39, "supported", "exact")]
)
def test_exact_draws_take_over_where_first_order_fails_its_check(monkeypatch, fallback, verdict, method):
    # No real correlation reaches 1, so this threshold fails every layer.
    settings = {"layers": [2], "thresholds": {"first_order_r": 1.0}, "placebos": {"fallback_draws": fallback}}
    found = world(
        monkeypatch, f"fallback {fallback}", worlds.Circuit(gate=-EFFECT), {}, settings=settings | {"alphas": [1.0]}
    )
    assert verdicts_of(found)["H1"]["verdict"] == verdict
    assert found.primaries[0].layers[2].tests[0].method == method


def test_an_exact_draw_that_matches_the_real_direction_voids_first_order():
    measured = study("one readout, linear", 0).primaries[0].measured
    real = next(o for o in measured.outcomes if (o.direction, o.layers, o.alpha) == ("real", (2,), 1))
    outcomes = [
        replace(o, shift=2 * real.shift) if (o.direction, o.layers) == ("random", (2,)) else o
        for o in measured.outcomes
    ]
    evidence = Evidence(replace(measured, outcomes=outcomes))
    assert [evidence.passes(layer) for layer in (2, 4)] == [False, True]


@pytest.mark.parametrize("gate", ["benign_kl", "sae", "zero_edit", "discrimination"])
def test_each_gate_can_fail_and_then_blocks_the_verdict(gate):
    measured = study("one readout, linear", 0).primaries[0].measured
    broken = {
        "benign_kl": {"outcomes": [replace(o, kl=0.2) for o in measured.outcomes]},
        "sae": {"saes": measured.saes.assign(explained_variance=0.2)},
        "zero_edit": {"outcomes": [replace(o, shift=o.shift + 1e-6) for o in measured.outcomes]},
        "discrimination": {"prompts": measured.prompts.assign(clean=-measured.prompts["clean"])},
    }[gate]
    found = Findings([replace(measured, **broken)])
    assert {failed.gate for failed in found.primaries[0].failed(2)} == {gate}
    assert verdicts_of(found)["H1"]["verdict"] == "inconclusive"


def as_family(name, family):
    measured = study(name, 0).primaries[0].measured
    return replace(measured, view=measured.view.model_copy(update={"family": family}))


@pytest.mark.parametrize(
    ("other", "verdict"), [("two opposed readouts", "replicates"), ("one readout, linear", "does not replicate")]
)
def test_h2_replicates_only_in_every_family(other, verdict):
    found = Findings([as_family("two opposed readouts", "first"), as_family(other, "second")])
    assert found.summary["replication"]["verdict"] == verdict


def test_the_margin_sweep_agrees_with_scipys_bootstrap():
    [effects] = study("one readout, linear", 0).primaries
    outcomes, rows = effects.outcomes("real", 2), (effects.role == "main") & (effects.arm == "treatment")
    clean, edited = effects.clean[rows], effects.clean[rows] + outcomes[0].shift[rows]
    for row in margin_sweep(effects, outcomes):
        change = 1.0 * (edited > row["margin"]) - (clean > row["margin"])
        reference = stats.bootstrap([change], np.mean, method="percentile", rng=0).confidence_interval
        assert (row["low"], row["high"]) == pytest.approx(tuple(reference), abs=1.01 / len(change))
