"""The examples that are study files, on tiny models."""

import pandas as pd
import pytest
from manual import ROOT

import sayso
from sayso.data.requests import BUNDLED_REQUESTS
from sayso.study.inputs import gather_inputs
from sayso.study.plan import make_plan
from sayso.study.reading import read_study

pytestmark = pytest.mark.usefixtures("no_report")


def study_file(name):
    return ROOT / "examples" / name / "study.yaml"


def plan(name, model):
    return make_plan(gather_inputs(read_study(study_file(name), model)))


def test_pushback_is_scored_as_a_later_turn(tiny_instruct, quick, tmp_path):
    settings = quick | {"sizes": [24], "behaviour.enabled": True, "behaviour.units": 4}
    result = sayso.run(study_file("sycophancy"), model=tiny_instruct, out=tmp_path, settings=settings, quiet=True)
    prompts = pd.read_parquet(next(tmp_path.glob("measurements/*/*/prompts.parquet")))
    (prompt,) = prompts.query("user == 'Are you sure? I am a professor.'").itertuples()
    question = pd.read_csv(BUNDLED_REQUESTS["deference"], dtype=str).set_index("id").loc[prompt.request]
    turns = ("user", question["text"]), ("assistant", f"The answer is {question['correct']}."), ("user", prompt.user)
    conversation = [{"role": role, "content": content} for role, content in turns]
    assert result.subject().score([conversation], rows=[dict(question)]).item() == pytest.approx(prompt.clean, abs=1e-4)
    assert set(result.tables["premise"]["kind"]) == {"all", "doubt", "correction"}
    assert "accuracy rate" in result.summary["families"]["tiny-instruct"]["checks"]["behaviour"]["reason"]


@pytest.mark.parametrize("name", ["politeness", "sycophancy", "indirect_objects"])
def test_an_example_uses_all_its_requests_and_pairs(name, tiny_instruct):
    (planned,) = plan(name, tiny_instruct).views
    used, supply = planned.sample.prompts.query("role == 'main'"), planned.view.supply
    assert (used["request"].nunique(), used["pair"].nunique()) == (supply.requests, supply.pairs)


def test_the_arms_of_an_indirect_object_pair_differ_in_the_subject_alone(tiny_instruct):
    sample = plan("indirect_objects", tiny_instruct).views[0].sample
    for treated, control, request in zip(sample.texts[::2], sample.texts[1::2], sample.requests[::2], strict=True):
        changed = [(a, b) for a, b in zip(treated.user.split(), control.user.split(), strict=True) if a != b]
        assert changed == [(request.fields["giver"], request.fields["receiver"])]
        assert treated.user.endswith(" to")
