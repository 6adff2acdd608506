"""Time sayso beside its peers, and check that their scores agree: `python benchmarks/speed [PART ...]`.

A CPU runs SmolLM2-135M-Instruct. A GPU runs a model of Llama-3-8B's shape, with random weights.
nnsight and TransformerLens take part if they are installed.
"""

import argparse
import gc
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

import sayso.engine  # noqa: F401  (before torch, as in `sayso run`, so that every side has its thread settings)

# isort: split
import passes
import torch
import transformers
from studies import CONTROLLED, NARROW, PUBLISHED_CELL, timed_study
from workload import LARGE_TOKENIZER, SMALL, random_large, subject_for, write_large

from sayso.engine.checkpoints import RuntimeSettings
from sayso.engine.hardware import choose_device, choose_dtype, describe

STUDIES = ("study", "usual", "tenfold", "long")
PARTS = ("all-tokens", "tail", "one-prompt", "generation", *STUDIES)


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--dtype", default="auto", help="of the small model")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of this many")
    parser.add_argument("--tokenizer", default=LARGE_TOKENIZER, help="of the large model")
    parser.add_argument("--cap", type=float, help="use at most this many GB of the GPU")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")

    runtime, device = RuntimeSettings(dtype=options.dtype), choose_device("auto")
    if options.cap:
        total = torch.cuda.get_device_properties(device).total_memory
        torch.cuda.set_per_process_memory_fraction(options.cap * 1e9 / total)
    model = SMALL
    if device.type == "cuda":
        model = str(write_large(scratch, options.tokenizer))
        patch("sayso.study.jobs.load_model", random_large).start()
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{describe(device)}; {choose_dtype(runtime.dtype, device)}; {versions}")

    subject = cache(lambda: subject_for(model, runtime))
    base = {"model": model, "runtime": {"dtype": options.dtype}}
    whole, usual = (CONTROLLED, 144) if device.type == "cuda" else (PUBLISHED_CELL, 24)
    parts = {
        "all-tokens": lambda: passes.sweep(subject(), "all", options.rounds),
        "tail": lambda: passes.sweep(subject(), "tail", options.rounds),
        "one-prompt": lambda: passes.one_prompt(subject(), options.rounds),
        "generation": lambda: passes.generation(subject(), options.rounds),
        "study": lambda: timed_study(str(whole), base | whole),
        "usual": lambda: timed_study(f"{usual} requests", base | NARROW, usual, 2),
        "tenfold": lambda: timed_study(f"{10 * usual} requests", base | NARROW, 10 * usual, 2),
        "long": lambda: timed_study(f"{usual} long requests", base | NARROW, usual, 300),
    }
    for part in options.parts:
        if part in STUDIES:  # a study loads a model of its own
            subject.cache_clear()
            gc.collect()
        parts[part]()


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
