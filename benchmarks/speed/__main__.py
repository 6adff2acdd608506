"""Time sayso beside its peers, and check that their scores agree: `python benchmarks/speed [PART ...]`.

A CPU runs SmolLM2-135M-Instruct. A GPU runs a model of Llama-3-8B's shape, with random weights.
nnsight and TransformerLens take part if they are installed. Whole studies run only if they are named.
"""

import argparse
import os
import time
from functools import partial

os.environ.setdefault("GOMP_SPINCOUNT", "30000")  # as the command sets it, before torch starts

import circuit
import passes
import studies
import torch
import transformers
from timing import Race
from workload import LARGE_TOKENIZER, hybrid, large, small, with_default_cues

from sayso.engine.allocator import keep_freed_memory
from sayso.engine.hardware import choose_device, describe

ON_GPU = choose_device("auto").type == "cuda"
WHOLE, USUAL = (studies.CONTROLLED, 144) if ON_GPU else (studies.PUBLISHED_CELL, 24)
RACES = {
    "all-tokens": lambda subject, race: passes.sweep(subject, "all", race),
    "default-cues": lambda subject, race, file=None: passes.sweep(with_default_cues(subject), "all", race, file),
    "tail": lambda subject, race: passes.sweep(subject, "tail", race),
    "convolution": lambda subject, race: passes.sweep(hybrid("lfm2", subject), "tail", race),
    "delta-net": lambda subject, race: passes.sweep(hybrid("qwen3_5_text", subject), "tail", race),
    "one-prompt": passes.one_prompt,
    "answers": passes.answers,
    "own-calls": passes.own_calls,
    "generation": passes.generation,
    "estimates": circuit.estimates,
    "patches": circuit.patches,
}
PARTS = RACES | {
    "study": lambda subject, _: studies.whole(subject, WHOLE),
    "paper": lambda subject, _: studies.paper(subject, small=not ON_GPU),
    "usual": lambda subject, _: studies.requests(subject, USUAL),
    "tenfold": lambda subject, _: studies.requests(subject, 10 * USUAL),
    "long": lambda subject, _: studies.requests(subject, USUAL, extra_words=300),
    "conversations": lambda subject, _: studies.conversations(subject, USUAL),
    "pairs": lambda subject, _: studies.pairs(subject, 1200),
    "long-answers": lambda subject, _: studies.long_answers(subject, USUAL),
    "adapter": lambda subject, _: studies.adapter(subject, USUAL),
    "grafts": lambda subject, _: studies.grafts(subject, USUAL),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(RACES), help=", ".join(PARTS))
    parser.add_argument("--requests", metavar="FILE", help="for default-cues, in place of the bundled ones")
    parser.add_argument("--dtype", default="auto", help="of the small model")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of this many")
    parser.add_argument("--cpu-time", action="store_true", help="count one thread's CPU time, for a busy machine")
    parser.add_argument("--tokenizer", default=LARGE_TOKENIZER, help="of the large model")
    parser.add_argument("--cap", type=float, help="use at most this many GB of the GPU")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")

    keep_freed_memory()
    if options.cpu_time:
        torch.set_num_threads(1)
    if options.cap:
        torch.cuda.set_per_process_memory_fraction(options.cap * 1e9 / torch.cuda.get_device_properties(0).total_memory)
    subject = large(options.tokenizer) if ON_GPU else small(options.dtype)
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{describe(subject.network.device)}; {subject.network.dtype}; {versions}")
    parts = PARTS | {"default-cues": partial(PARTS["default-cues"], file=options.requests)}
    for part in options.parts:
        parts[part](subject, Race(options.rounds, time.process_time if options.cpu_time else time.perf_counter))


main()
