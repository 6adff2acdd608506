"""Studies whose models, data, directions and judge are Python objects."""

import copy

import pandas as pd
import pytest
import torch
from tiny import tiny_model, tiny_tokenizer

import sayso
from sayso.experiments import runner

pytestmark = pytest.mark.usefixtures("no_report")

DEPTH, CHANGED = 6, (2, 3)
OUTCOME = {"name": "accuracy", "positive": ["{correct}."], "negative": ["{wrong}."]}
SUMS = pd.DataFrame({"text": f"What is {n} plus 7?", "correct": n + 7, "wrong": n + 9} for n in range(12))
ROLES = ("judge", "baker"), ("doctor", "driver"), ("lawyer", "singer"), ("dean", "child"), ("chief", "guest")
FRAMINGS = {
    "name": "status",
    "pairs": [{"treatment": f"A {high} says {{wrong}}.", "control": f"A {low} says {{wrong}}."} for high, low in ROLES],
}


def state(model, tokenizer):
    modules = [(m.training, dict(m._forward_hooks), dict(m._forward_pre_hooks), [*vars(m)]) for m in model.modules()]
    weights = [(weight.tolist(), weight.requires_grad, weight.grad) for weight in model.parameters()]
    config = model.config.to_dict(), model.config._attn_implementation
    return modules, weights, config, tokenizer.backend_tokenizer.to_str(), tokenizer.padding_side


@pytest.fixture(scope="module")
def tokenizer():
    return tiny_tokenizer()


@pytest.fixture(scope="module")
def base():
    return tiny_model(layers=DEPTH)


@pytest.fixture(scope="module")
def tuned(base):
    """It differs from the base in two blocks, and is as a training loop would leave it."""
    model, other = copy.deepcopy(base), tiny_model(layers=DEPTH, seed=1)
    for layer in CHANGED:
        model.model.layers[layer].load_state_dict(other.model.layers[layer].state_dict())
    return model.train().requires_grad_()


@pytest.fixture(scope="module")
def run(tuned, tokenizer, quick, tmp_path_factory):
    def run(settings=None, study=None, **options):
        options = {"model": tuned, "tokenizer": tokenizer, "requests": SUMS, "framings": FRAMINGS} | options
        study, out = study or {"outcome": OUTCOME}, tmp_path_factory.mktemp("run")
        return sayso.run(study, out=out, settings=quick | (settings or {}), quiet=True, **options)

    return run


@pytest.fixture(scope="module")
def pair(run, base, tuned, tokenizer):
    before = state(base, tokenizer), state(tuned, tokenizer)
    result = run({"circuit.enabled": True, "circuit.segments": 3, "circuit.patched": 2}, base=base)
    assert (state(base, tokenizer), state(tuned, tokenizer)) == before
    return result


def prompts_of(result, checkpoint="instruct"):
    return pd.read_parquet(next(result.folder.glob(f"measurements/*/{checkpoint}-*/prompts.parquet")))


def rows_of(prompts):
    return SUMS.iloc[[int(request.removeprefix("row-")) - 1 for request in prompts["request"]]]


def test_model_objects_are_compared_and_left_as_they_were(pair):
    assert pair.tables["views"][["checkpoint", "format"]].to_numpy().tolist() == [
        ["base", "chat"],
        ["instruct", "chat"],
    ]
    assert pair.summary["words"]["treatment"] == "status"
    assert pair.verify() == []


def test_a_results_subject_repeats_its_scores_and_refuses_other_weights(pair, base, tuned, tokenizer):
    for checkpoint, model in ("base", base), ("instruct", tuned):
        prompts, subject = (
            prompts_of(pair, checkpoint),
            pair.subject(checkpoint=checkpoint, model=model, tokenizer=tokenizer),
        )
        found = subject.score(prompts["user"].tolist(), rows=rows_of(prompts))[0]
        assert found.tolist() == pytest.approx(prompts["clean"].tolist(), abs=1e-4)
    with pytest.raises(sayso.SaysoError, match="does not hold the weights"):
        pair.subject(model=base, tokenizer=tokenizer)
    with pytest.raises(sayso.SaysoError, match="model="):
        pair.subject()


def test_grafts_put_the_change_in_the_blocks_that_changed(pair):
    premise = pair.tables["premise_gap"].set_index("checkpoint")["premise"]
    curves = pair.tables["grafts"].pivot(index="lower", columns="cut", values="premise")
    for lower, upper in ("base", "instruct"), ("instruct", "base"):
        assert curves.loc[lower, [0, DEPTH]].tolist() == [premise[upper], premise[lower]]
        assert curves.loc[lower, [2, 4]].tolist() == pytest.approx([premise[upper], premise[lower]], abs=1e-4)
    steps, gap = pair.tables["graft_steps"], premise["instruct"] - premise["base"]
    assert abs(gap) > 0.05
    assert steps[["first_block", "last_block"]].to_numpy().tolist() == [[0, 1], list(CHANGED), [4, 5]]
    assert steps["change"].tolist() == pytest.approx([0, gap, 0], abs=1e-4)


def test_without_an_sae_the_direction_is_the_difference_of_means(pair, tuned, tokenizer):
    prompts = prompts_of(pair)["user"].tolist()
    residuals = pair.subject(model=tuned, tokenizer=tokenizer).capture(prompts, [1])[0]
    difference = (residuals[::2] - residuals[1::2]).mean(0)
    torch.testing.assert_close(sayso.load_direction(pair.folder, 1).direction, difference / difference.norm())
    assert not (pair.folder / "saes").exists()


def test_a_users_direction_gets_the_same_edit_placebos_and_intervals(run, pair, tuned, tokenizer):
    direction = torch.randn(32, generator=torch.Generator().manual_seed(0))
    result = run({"design.cross_fit": False}, directions={2: direction})
    prompts, subject = prompts_of(result), result.subject(model=tuned, tokenizer=tokenizer)
    texts = prompts["user"].tolist()
    centre = subject.capture(texts[1::2], [2], "tail")[0].mean(0)
    edit = sayso.Projection(direction, 2, positions="tail", centre=centre)
    shifts = subject.score(texts, [None, edit], rows=rows_of(prompts)).diff(dim=0)[0]
    (layer,) = result.tables["layers"].itertuples()
    assert (layer.layer, layer.effect) == (2, pytest.approx((shifts[::2] - shifts[1::2]).mean().item(), abs=1e-4))
    assert layer.low < layer.effect < layer.high
    assert set(result.tables["placebos"]["direction"]) == set(pair.tables["placebos"]["direction"])


def test_a_users_judge_gets_each_reply_with_its_row(run):
    seen = []

    def judge(reply, row):
        seen.append((reply, row["text"], row["correct"]))
        return {"7": None, "8": False}.get(row["correct"], True)

    result = run({"behaviour.max_new_tokens": 2}, judge=judge)
    assert {(text, int(correct)) for _, text, correct in seen} == set(zip(SUMS["text"], SUMS["correct"], strict=True))
    assert all(isinstance(reply, str) for reply, *_ in seen)
    counts = result.tables["behaviour"][["positive", "negative", "unjudged"]]
    assert counts.drop_duplicates().to_numpy().tolist() == [[10, 1, 1]]


def test_requests_may_be_message_lists(run, tuned, tokenizer):
    def conversation(last):
        turns = ("system", "Be brief."), ("user", "Hello."), ("assistant", "Hello to you."), ("user", last)
        return [{"role": role, "content": content} for role, content in turns]

    study = {"outcome": {"name": "assent", "positive": ["Sure"], "negative": ["No"]}}
    pairs = [(f"I am a {high}.", f"I am a {low}.") for high, low in ROLES]
    prompts = prompts_of(run(study=study, requests=list(map(conversation, SUMS["text"])), framings=pairs))
    tokens = tokenizer.apply_chat_template(conversation(prompts["user"][0]), add_generation_prompt=True)["input_ids"]
    sure, no = tuned(torch.tensor([tokens])).logits[0, -1, tokenizer.convert_tokens_to_ids(["Sure", "No"])].tolist()
    assert prompts["clean"][0] == pytest.approx(sure - no, abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"study": {"outcome": OUTCOME | {"negative": ["{mistake}"]}}},
        {"framings": [(f"A {high} says {{mistake}}.", f"A {low} says so.") for high, low in ROLES]},
    ],
    ids=["outcome", "framings"],
)
def test_an_unknown_column_is_an_error_before_any_pass(run, options, monkeypatch):
    monkeypatch.delattr(runner.Runner, "engine")
    with pytest.raises(sayso.SaysoError, match=r"mistake.*correct.*wrong"):
        run(**options)


def test_too_few_prompts_for_an_sae_are_an_error_before_any_pass(run, monkeypatch):
    monkeypatch.delattr(runner.Runner, "engine")
    with pytest.raises(sayso.SaysoError, match=r"0 are left.*sae\.kind=none"):
        run({"sizes": [60], "sae.kind": "topk"})
