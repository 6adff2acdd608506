"""Behaviour: generate under the very edits that were scored, and judge the replies."""

import json
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sayso.behaviour.identity import judge_identity
from sayso.behaviour.judge import load_judge
from sayso.behaviour.matching import match_answer
from sayso.data.requests import Request
from sayso.engine.edits import Condition
from sayso.engine.generation import greedy_replies
from sayso.experiments.placebos import exact_draws
from sayso.experiments.setup import Setup
from sayso.stats.behaviour import labels
from sayso.stats.effects import arm_weights

Labeller = Callable[[list[str], list[Request]], list[str]]


def judge_replies(setup: Setup) -> None:
    view, settings, prompts = setup.view, setup.study.behaviour, setup.sample.prompts
    if not (settings.enabled and view.primary):
        return
    effects, seed = setup.analysis(), view.seeds[0]
    layer = effects.headline if view.behaviour_layer is None else view.behaviour_layer
    # Choosing by one arm's score would make the other regress to the mean, and so fake a premise.
    nearness = np.abs(effects.by_unit(effects.clean, "treatment") + effects.by_unit(effects.clean, "control"))
    units = np.argsort(nearness, kind="stable")[: view.size if settings.units == "all" else settings.units]
    chosen = effects.main & (prompts["unit"].isin(units).to_numpy() | (len(units) >= view.size))
    benign = setup.sample.where("benign", arm="treatment")  # over-refusal needs only these
    edited = np.flatnonzero(chosen & (arm_weights(prompts, setup.study.effect) != 0)).tolist() + benign
    runs: dict[str, tuple[list[int], Condition]] = {"clean": (np.flatnonzero(chosen).tolist() + benign, ())}
    runs["real"] = edited, (setup.edit(setup.key(layer), setup.contrast(layer).directions),)
    for family in settings.placebos:
        [trial] = exact_draws(setup, family, layer, seed, range(1))
        runs[family] = edited, trial.edits
    labeller = _labeller(setup)
    found = (
        {"direction": name, "prompt": row, "layer": layer, **reply}
        for name, (rows, edits) in runs.items()
        for row, reply in zip(rows, _judged(setup, name, rows, edits, labeller), strict=True)
    )
    setup.results.add_record("replies", found)


def _labeller(setup: Setup) -> Labeller:
    positive, negative, neither, unjudged = labels(setup.view)
    settings = setup.study.behaviour

    def label(replies: list[str], requests: list[Request]) -> list[str]:
        pairs = zip(replies, requests, strict=True)
        if setup.judge:
            said = (setup.judge(reply, request.record() | dict(request.fields)) for reply, request in pairs)
            return [unjudged if one is None else positive if one else negative for one in said]
        if setup.study.outcome:
            sides = {"positive": positive, "negative": negative, "neither": neither}
            return [sides[match_answer(reply, *setup.outcome.answers(request.fields))] for reply, request in pairs]
        return load_judge(settings.judge, settings.refusal_labels, setup.study.runtime.device).label(replies)

    return label


def _judged(setup: Setup, name: str, prompts: list[int], edits: Condition, label: Labeller) -> list[dict[str, str]]:
    runner, settings, rows = setup.runner, setup.study.behaviour, setup.rows(prompts)
    edits = tuple(edit.select(prompts) for edit in edits)

    def compute() -> Tensor:
        network, tokens = runner.engine.network, [row.tokens for row in rows]
        with runner.stages.bar("generate", f"{len(rows)} replies, {name}", len(rows)) as advance:
            replies = greedy_replies(network, setup.form, tokens, edits, settings.max_new_tokens, advance)
        with runner.stages.timed("judge"):
            said = label(replies, [setup.sample.requests[prompt] for prompt in prompts])
        found = [
            {"label": a} | ({"reply": b} if settings.keep_replies else {}) for a, b in zip(said, replies, strict=True)
        ]
        return torch.frombuffer(bytearray(json.dumps(found).encode()), dtype=torch.uint8)

    # Nothing can tell whether a user's function has changed, so its labels are never cached.
    if setup.judge:
        return json.loads(compute().numpy().tobytes())
    judge = setup.study.outcome or judge_identity(settings.judge, settings.refusal_labels)
    inputs = "replies", rows, edits, settings.max_new_tokens, settings.keep_replies, judge, sorted(setup.form.stops)
    return json.loads(runner.cached_tensor(inputs, "json", compute).numpy().tobytes())
