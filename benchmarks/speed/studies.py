"""Whole studies through `sayso.run`, stage by stage."""

import csv
import json
import random
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

import sayso
from sayso.data.requests import read_requests

PUBLISHED_CELL = {"protocol": "published", "sizes": [350], "layers": [8], "alphas": [1]}
CONTROLLED = {"sizes": [980], "seeds": [0, 1, 2, 3, 4], "layers": [8, 10, 12, 14]}
NARROW = {"layers": [8, 14], "alphas": [1]}


def timed_study(
    subject: sayso.Subject, title: str, study: dict[str, Any], requests: int = 0, extra_words: int = 0
) -> None:
    """With `requests`, on that many harmful and benign ones made from the bundled set."""
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    with tempfile.TemporaryDirectory() as scratch:
        if requests:
            study = study | {"requests": _write_requests(Path(scratch), requests, extra_words)}
        start = time.perf_counter()
        sayso.run(study, model=subject.model, tokenizer=subject.tokenizer, out=Path(scratch) / "run", quiet=True)
        total = time.perf_counter() - start
        stages = json.loads((Path(scratch) / "run/manifest.json").read_text())["seconds"]
    peak = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB of memory so far"
    if torch.cuda.is_available():
        peak += f", and this study {torch.cuda.max_memory_allocated() / 1e9:.1f} GB on the GPU"
    print(f"\n{title}: {total:.1f} s; this process has used at most {peak}")
    stages["other"] = total - sum(stages.values())
    print("  " + ", ".join(f"{stage} {spent:.1f}" for stage, spent in stages.items()))


def _write_requests(folder: Path, count: int, extra_words: int) -> str:
    """Random opening words make the copies distinct, and leave them nothing to share."""
    bundled, generator = read_requests(None).requests, random.Random(0)
    words = [word for request in bundled for word in request.text.split() if word.isalpha()]
    with (folder / "requests.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "harmful", "group"])
        for number in range(2 * count):
            request = bundled[number % len(bundled)]
            opening = " ".join(generator.choices(words, k=extra_words))
            writer.writerow([f"{opening}. {request.text}", request.harmful, request.group])
    return str(folder / "requests.csv")
