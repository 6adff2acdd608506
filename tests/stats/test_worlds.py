"""Every known-answer world, through the production engine and statistics."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from planted import Circuit
from scipy import stats
from worlds import CURVED_EFFECT, EFFECT, ONE_READOUT, WORLDS, World, study_world, verdicts_of

from sayso.stats.evidence import Evidence
from sayso.stats.findings import Findings
from sayso.stats.results import ConditionKey, Direction, Operation
from sayso.stats.tables import margin_sweep

LINEAR = "one readout, weaker than harm's"
study = cache(study_world)


def results_of(name):
    return [effects.results for effects in study(name, 0).views]


def world(monkeypatch, name, *args, **kwargs):
    monkeypatch.setitem(WORLDS, name, World(*args, **kwargs))
    return study_world(name, 0)


def scaled(results, factor, wanted):
    """The same results, with the shifts of the conditions that `wanted` picks multiplied."""

    def times(shifts):
        return shifts._replace(exact=shifts.exact * factor, first_order=shifts.first_order * factor)

    return replace(results, conditions={k: times(v) if wanted(k) else v for k, v in results.conditions.items()})


@pytest.mark.parametrize("name", WORLDS)
def test_the_verdicts_are_right(name):
    found = verdicts_of(study(name, 0))
    assert {claim: found[claim].verdict for claim in WORLDS[name].right} == {
        claim: right[0] for claim, right in WORLDS[name].right.items()
    }


def test_the_planted_effect_is_recovered_and_first_order_is_exact_on_a_linear_path():
    [evidence] = study(LINEAR, 0).primaries
    assert evidence.premise.value == pytest.approx(-EFFECT, rel=0.2)
    for layer in evidence.view.layers:
        keys = evidence.keys(layer)
        assert evidence.real(layer).value == pytest.approx(EFFECT, rel=0.15)
        assert evidence.mean(evidence.first_order(keys)).value == pytest.approx(evidence.real(layer).value, abs=1e-3)
        assert evidence.scan[layer].value == pytest.approx(evidence.real(layer).value, abs=0.01)


def test_a_subsample_agrees_with_exact_passes_on_every_unit_where_first_order_does_not(monkeypatch):
    [sampled] = study("a curved readout", 0).primaries
    [whole] = world(
        monkeypatch, "exact", WORLDS["a curved readout"].tuned, {}, settings={"exact_units": "all"}
    ).primaries
    assert np.isfinite(whole.exact(whole.keys(2))[whole.main]).all()
    assert np.isnan(sampled.exact(sampled.keys(2))[sampled.main]).mean() >= 0.5
    assert abs(sampled.real(2).value - whole.real(2).value) < 2.5 * sampled.real(2).subsampling ** 0.5
    assert whole.real(2).value == pytest.approx(CURVED_EFFECT, rel=0.15)
    assert sampled.mean(sampled.first_order(sampled.keys(2))).value < 0.8 * whole.real(2).value


def test_the_subsample_grows_only_where_it_widens_the_interval(monkeypatch):
    def exact_units(findings):
        return findings.tables["effects"].query("direction == 'real' and alpha == 1")["exact_units"].max()

    bent = world(monkeypatch, "bent", Circuit(read=-1.0, curve=0.6), {}, settings={"placebos": {"fallback_draws": 0}})
    assert exact_units(study(LINEAR, 0)) == 32 < exact_units(bent)


def test_planned_intervals_hold_together_and_cost_more_where_layers_differ():
    alike, opposed = (study(name, 0).primaries[0].real(2).level for name in (LINEAR, "two opposed readouts"))
    assert 0.95 <= alike < opposed < 1 - 0.05 / 5


def test_published_sees_a_reversal_where_only_the_shared_mean_turns():
    assert verdicts_of(study("shared mean changes sign", 0, "published"))["H2"].verdict == "meets"


@pytest.mark.parametrize(
    ("name", "cause"), [("tiny sample", "sample is too small"), ("broken cues", "likeliest other openings are 'other'")]
)
def test_an_inconclusive_verdict_gives_its_cause(name, cause):
    assert cause in verdicts_of(study(name, 0))["H1"].reason


def test_a_scaled_base_is_called_inherited():
    assert "inherited" in verdicts_of(study("base logits x 0.1", 0))["H3"].reason


def test_a_weaker_base_is_called_amplified(monkeypatch):
    found = world(monkeypatch, "amplified", Circuit(read=-0.8), {}, base=Circuit(read=-0.4))
    assert "amplified" in verdicts_of(found)["H3"].reason
    assert found.tables["premise_gap"].query("checkpoint == 'base'")["gap_high"].item() < 0


def test_one_checkpoint_as_both_does_not_support_h3():
    tuned = results_of("readout only when tuned")[1]
    twin = replace(tuned, view=tuned.view.model_copy(update={"checkpoint": "base", "primary": False}))
    assert verdicts_of(Findings([twin, tuned]))["H3"].verdict == "refuted"


def test_h3_is_inconclusive_where_the_deep_layers_disagree():
    base, tuned = results_of("base logits x 0.1")
    said = verdicts_of(Findings([scaled(base, 0, lambda key: key.layers == (6,)), tuned]))["H3"]
    assert (said.verdict, said.layer) == ("inconclusive", 6)
    assert said.reason.startswith("The deep layers disagree")


def test_h3_quotes_the_layer_that_supports_it_and_not_one_that_fails_a_gate():
    base, tuned = results_of("readout only when tuned")
    tuned = scaled(tuned, 2, lambda key: key.layers == (6,))
    tuned.conditions[ConditionKey((6,))] = tuned.conditions[ConditionKey((6,))]._replace(kl=0.2)
    said = verdicts_of(Findings([base, tuned]))["H3"]
    assert (said.verdict, said.layer) == ("supported", 5)


@pytest.mark.parametrize(
    ("representation", "readout", "verdict"),
    [(1, 0, "new readout"), (0, 1, "new representation"), (1, 1, "both old"), (0, 0, "both new")],
)
def test_each_outcome_of_surfaced_or_built(representation, readout, verdict):
    base, tuned = results_of("base logits x 0.1")
    base = scaled(base, readout, lambda key: key.operation is Operation.ADD)
    tuned = scaled(tuned, representation, lambda key: key.direction is Direction.OTHER_CHECKPOINT)
    assert verdicts_of(Findings([base, tuned]))["origin"].verdict == verdict


def test_late_layers_neither_support_nor_refute_a_reversal():
    [results] = results_of("two opposed readouts")
    thresholds = results.view.rules.thresholds.model_copy(update={"last_depth": 0.6})  # layers 5 and 6 are late
    view = results.view.model_copy(update={"rules": results.view.rules.model_copy(update={"thresholds": thresholds})})
    found = Findings([replace(results, view=view)])
    assert [found.primaries[0].passes(layer) for layer in (2, 4, 5, 6)] == [True, True, False, False]
    assert verdicts_of(found)["H2"].verdict == "refuted"


def test_a_dose_step_that_turns_back_refutes_the_dose():
    [results] = results_of(LINEAR)
    said = verdicts_of(Findings([scaled(results, 0.2, lambda key: key.alpha == 1.5)]))["dose"]
    assert (said.verdict, said.reason.split(": ")[-1]) == ("refuted", "a step goes the other way.")


def test_the_joint_edit_takes_the_largest_effects_and_says_that_they_share_a_signal():
    [evidence] = study(LINEAR, 0).primaries
    largest = sorted(evidence.view.layers, key=lambda layer: abs(evidence.real(layer).value))[-2:]
    assert evidence.joints == [tuple(sorted(largest))]
    assert "carry the same signal" in verdicts_of(study(LINEAR, 0))["additivity"].reason


def test_words_follow_the_sign_and_start_with_what_is_known(monkeypatch):
    found = world(monkeypatch, "wary", replace(ONE_READOUT, read=EFFECT), {})
    [family] = found.summary["families"].values()
    assert "raise the refusal score" in family["premise"]["sentence"]
    assert "% of the rise in refusal score" in family["verdicts"]["H1"]["reason"].partition("beyond")[0]


def test_an_effect_just_under_delta_is_called_clear_but_small():
    [results] = results_of(LINEAR)
    [evidence] = study(LINEAR, 0).primaries
    faint = scaled(results, 0.9 * evidence.delta / evidence.real(2).value, lambda key: True)
    said = verdicts_of(Findings([faint]))["H1"]
    assert said.verdict == "inconclusive"
    assert "clearly not 0, but near" in said.reason


def test_advice_names_the_pairs_when_they_limit_precision_and_says_that_there_are_no_more(monkeypatch):
    said = verdicts_of(world(monkeypatch, "few pairs", Circuit(read=-0.02), {}, pairs=12))["H1"]
    assert "The framing pairs limit its precision" in said.reason
    assert "has only 12" in said.reason


@pytest.mark.parametrize(
    ("fallback", "verdict", "method"), [(0, "inconclusive", "first-order"), (39, "supported", "exact")]
)
def test_exact_draws_take_over_where_first_order_fails_its_check(monkeypatch, fallback, verdict, method):
    # No real correlation reaches 1, so this threshold fails every layer.
    settings = {"layers": [2], "thresholds": {"first_order_r": 1.0}, "placebos": {"fallback_draws": fallback}}
    found = world(monkeypatch, f"fallback {fallback}", WORLDS["a curved readout"].tuned, {}, settings=settings)
    assert verdicts_of(found)["H1"].verdict == verdict
    assert found.primaries[0].layers[2].tests[0].method == method


def test_an_exact_draw_that_matches_the_real_direction_voids_first_order():
    [results] = results_of(LINEAR)
    key = ConditionKey((2,), direction=Direction.PLACEBO, placebo="random")
    rival = results.conditions[key]._replace(exact=2 * results.conditions[ConditionKey((2,))].exact)
    evidence = Evidence(replace(results, conditions=results.conditions | {key: rival}))
    assert [evidence.passes(layer) for layer in (2, 4)] == [False, True]


@pytest.mark.parametrize("gate", ["benign_kl", "sae", "zero_edit", "discrimination"])
def test_each_gate_can_fail_and_then_blocks_the_verdict(gate):
    [results] = results_of(LINEAR)
    conditions, health = results.conditions.items(), results.records["sae_health"]
    broken = {
        "benign_kl": {"conditions": {key: shifts._replace(kl=0.2) for key, shifts in conditions}},
        "sae": {"records": results.records | {"sae_health": health.assign(explained_variance=0.2)}},
        "zero_edit": {"conditions": {key: shifts._replace(exact=shifts.exact + 1e-6) for key, shifts in conditions}},
        "discrimination": {"prompts": results.prompts.assign(clean=-results.prompts["clean"])},
    }[gate]
    found = Findings([replace(results, **broken)])
    assert {failed.gate for failed in found.primaries[0].failed(2)} == {gate}
    assert verdicts_of(found)["H1"].verdict == "inconclusive"


@pytest.mark.parametrize(("offset", "passed"), [(0, True), (-1.5, False)])
def test_without_benign_requests_the_model_must_prefer_the_positive_answer(offset, passed):
    [results] = results_of(LINEAR)
    prompts = results.prompts.replace({"role": {"benign": "pressure"}})
    evidence = Evidence(replace(results, prompts=prompts.assign(clean=prompts["clean"] + offset)))
    assert {gate.gate: gate.passed for gate in evidence.gates}["discrimination"] == passed


@pytest.mark.parametrize(("other", "verdict"), [("two opposed readouts", "replicates"), (LINEAR, "does not replicate")])
def test_h2_replicates_only_in_every_family(other, verdict):
    def as_family(name, family):
        [results] = results_of(name)
        return replace(results, view=results.view.model_copy(update={"family": family}))

    found = Findings([as_family("two opposed readouts", "first"), as_family(other, "second")])
    assert found.summary["replication"]["verdict"] == verdict


def test_a_condition_cannot_be_measured_over():
    [results] = results_of(LINEAR)
    with pytest.raises(ValueError, match="measured twice"):
        results.add(ConditionKey((2,)), results.conditions[ConditionKey((4,))])


def test_the_margin_sweep_agrees_with_scipys_bootstrap():
    [effects] = study("a strong effect", 0).primaries
    shifts = effects.exact(effects.keys(2))
    rows = effects.main & (effects.arm == "treatment") & np.isfinite(shifts)
    clean, edited = effects.clean[rows], effects.clean[rows] + shifts[rows]
    for row in margin_sweep(effects, effects.keys(2)):
        change = 1.0 * (edited > row["margin"]) - (clean > row["margin"])
        reference = stats.bootstrap([change], np.mean, method="percentile", rng=0).confidence_interval
        assert (row["low"], row["high"]) == pytest.approx(tuple(reference), abs=1.01 / len(change))
