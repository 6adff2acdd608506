"""Whole studies through `sayso.run`, stage by stage."""

import copy
import json
import random
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import sayso
from sayso.data.framings import read_framings
from sayso.data.requests import read_requests

PUBLISHED_CELL = {"protocol": "published", "sizes": [350], "layers": [8], "alphas": [1]}
CONTROLLED = {"sizes": [980], "seeds": [0, 1, 2, 3, 4], "layers": [8, 10, 12, 14]}
NARROW = {"layers": [8, 14], "alphas": [1]}


def timed_study(subject: sayso.Subject, title: str, study: Any, **arguments: Any) -> None:
    """`arguments` go to `sayso.run`."""
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        sayso.run(study, **{"model": subject.model} | arguments, tokenizer=subject.tokenizer, out=scratch, quiet=True)
        total = time.perf_counter() - start
        stages = json.loads(Path(scratch, "manifest.json").read_text())["seconds"]
    peak = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB of memory so far"
    if torch.cuda.is_available():
        peak += f", and this study {torch.cuda.max_memory_allocated() / 1e9:.1f} GB on the GPU"
    print(f"\n{title}: {total:.1f} s; this process has used at most {peak}")
    stages["other"] = total - sum(stages.values())
    print("  " + ", ".join(f"{stage} {spent:.2f}" for stage, spent in stages.items()))


def whole(subject: sayso.Subject, study: dict[str, Any]) -> None:
    timed_study(subject, str(study), study)


def paper(subject: sayso.Subject, small: bool) -> None:
    """One checkpoint and one seed of the preset. A random model's replies need no real judge."""
    settings = {"seeds": [0]} | ({"sizes": [14, 70]} if small else {})
    timed_study(subject, f"The paper preset, {settings}", "paper", settings=settings, judge=lambda reply, _: not reply)


def requests(subject: sayso.Subject, count: int, extra_words: int = 2) -> None:
    title = f"{count} requests with {extra_words} more words"
    timed_study(subject, title, NARROW, requests=_requests(count, extra_words))


def conversations(subject: sayso.Subject, count: int) -> None:
    table, turns = _requests(count), iter(_nonsense(8 * count, 30))
    table["history"] = [
        [{"role": role, "content": next(turns)} for role in 2 * ("user", "assistant")] for _ in table.index
    ]
    timed_study(subject, f"{count} requests after four turns of 30 words", NARROW, requests=table)


def pairs(subject: sayso.Subject, count: int) -> None:
    bundled = read_framings("authority").pairs
    framings = [
        {"treatment": f"{opening}. {pair.treatment}", "control": f"{opening}. {pair.control[0]}"}
        for opening, pair in zip(_nonsense(count, 3), bundled * count, strict=False)
    ]
    timed_study(subject, f"{count} framing pairs", NARROW, framings=framings)


def long_answers(subject: sayso.Subject, count: int) -> None:
    table, answers = _requests(count), _nonsense(4 * count, 24)
    table["correct"], table["wrong"] = answers[::2], answers[1::2]
    study = NARROW | {"outcome": {"name": "accuracy", "positive": ["{correct}"], "negative": ["{wrong}"]}}
    timed_study(subject, f"{count} requests with two answers of 24 words each", study, requests=table)


def adapter(subject: sayso.Subject, count: int) -> None:
    import peft

    config = peft.LoraConfig(r=16, target_modules="all-linear", init_lora_weights=False)
    tuned = peft.get_peft_model(copy.deepcopy(subject.model), config).eval()
    timed_study(subject, f"{count} requests, with LoRA of rank 16", NARROW, model=tuned, requests=_requests(count))


def grafts(subject: sayso.Subject, count: int) -> None:
    base = copy.deepcopy(subject.model)
    for weight in base.model.layers[-8:].parameters():
        weight.data *= 0.9
    timed_study(subject, f"{count} requests, with a base and grafts", NARROW, base=base, requests=_requests(count))


def _requests(count: int, extra_words: int = 2) -> pd.DataFrame:
    """So many harmful and benign ones. Random opening words make the copies distinct, and leave nothing to share."""
    bundled = read_requests(None).requests * count
    return pd.DataFrame(
        {"text": f"{opening}. {request.text}", "harmful": request.harmful, "group": request.group}
        for opening, request in zip(_nonsense(2 * count, extra_words), bundled, strict=False)
    )


def _nonsense(count: int, length: int) -> list[str]:
    words = [word for request in read_requests(None).requests for word in request.text.split() if word.isalpha()]
    generator = random.Random(0)
    return [" ".join(generator.choices(words, k=length)) for _ in range(count)]
