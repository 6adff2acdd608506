"""The behaviour stage: generate under the very edits that were scored, and judge the replies."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from sayso.behaviour.identity import judge_identity
from sayso.engine.edits import Condition
from sayso.engine.generation import greedy_replies
from sayso.stats.findings import analysed, headline_layer
from sayso.stats.measured import Measured
from sayso.store.cache import Arrays
from sayso.study.bench import Bench, condition_name
from sayso.study.schema import BehaviourSettings
from sayso.study.trials import Trial, edited_rows


@cache
def load_judge(settings: BehaviourSettings, device: str) -> Any:
    from sayso.behaviour.judge import Judge

    return Judge(settings.judge, settings.refusal_labels, device)


def judged_replies(bench: Bench, measured: Measured, trials: Sequence[Trial]) -> pd.DataFrame:
    view, script, settings = measured.view, bench.plan.script, bench.plan.study.behaviour
    layer = headline_layer(analysed(measured)) if view.behaviour_layer is None else view.behaviour_layer
    chosen = {
        trial.direction: trial.condition
        for trial in trials
        if (trial.layers, trial.alpha, trial.seed, trial.draw) == ((layer,), view.alpha, view.seeds[0], 0)
    }
    role, treated = script.design.prompts["role"].to_numpy(), (script.design.prompts["arm"] == "treatment").to_numpy()
    # Over-refusal needs only the treated benign prompts.
    benign = np.flatnonzero((role == "benign") & treated).tolist()
    frames = [_judged(bench, "clean", np.flatnonzero(role == "main").tolist() + benign, ())]
    frames += [_judged(bench, name, edited_rows(bench) + benign, chosen[name]) for name in ("real", *settings.placebos)]
    return pd.concat(frames, ignore_index=True).assign(layer=layer)


def _judged(bench: Bench, direction: str, rows: list[int], condition: Condition) -> pd.DataFrame:
    script, settings = bench.plan.script, bench.plan.study.behaviour
    tokens, condition = [script.tokens[row] for row in rows], tuple(edit.select(rows) for edit in condition)

    def compute(_: list[str]) -> list[Arrays]:
        network = bench.subject.network
        with bench.stages.bar("generate", f"{len(rows)} replies, {direction}", len(rows)) as advance:
            texts = greedy_replies(network, script.form, tokens, condition, settings.max_new_tokens, advance)
        with bench.stages.timed("judge"):
            found = {"label": load_judge(settings, bench.plan.study.runtime.device).label(texts)}
        found |= {"reply": texts} if settings.keep_replies else {}
        return [{"json": np.frombuffer(json.dumps(found).encode(), np.uint8)}]

    judge = judge_identity(settings.judge, settings.refusal_labels)
    key = bench.key, "replies", tokens, settings.max_new_tokens, settings.keep_replies, judge
    [stored] = bench.cache.fetch(key, [condition_name(condition)], compute)
    return pd.DataFrame({"direction": direction, "prompt": rows} | json.loads(stored["json"].tobytes()))
