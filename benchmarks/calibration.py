"""How often each protocol is wrong, right or inconclusive in the known-answer worlds.

python benchmarks/calibration.py --repeats 200
"""

import argparse
import json
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from worlds import WORLDS, study_world, verdicts_of


def one_study(task):
    name, protocol, seed = task
    findings = study_world(name, seed, protocol)
    [tuned] = findings.primaries
    effects = {layer: tuned.real(layer) for layer in tuned.view.layers}
    return {
        "task": task,
        "verdicts": {claim: said["verdict"] for claim, said in verdicts_of(findings).items()},
        "effects": [[effect.value, *effect.interval()] for effect in effects.values()],
        "delta": tuned.delta,
    }


def rates(verdicts, right):
    found = pd.Series(verdicts)
    correct = found.isin(right)
    undecided = ~correct & found.isin(["inconclusive", "not tested"])
    return f"{(~correct & ~undecided).mean():.1%} / {correct.mean():.1%} / {undecided.mean():.1%}"


def coverage(studies):
    """The truth at a layer is the mean estimate over the independent repeats. Returns the worst layer's rate."""
    value, low, high = np.array([study["effects"] for study in studies]).transpose(2, 0, 1)
    truth = value.mean(0)
    return ((low <= truth) & (truth <= high)).mean(0).min(), np.abs(truth).max()


def table(results):
    yield "| World | Claim | Right verdict | `controlled` | `published` | Effect / delta | Coverage |"
    yield "|---|---|---|---|---|---|---|"
    for name, world in WORLDS.items():
        ours, theirs = ([r for r in results if r["task"][:2] == [name, p]] for p in ("controlled", "published"))
        if not ours:
            continue
        covered, size = coverage(ours)
        figures = [f"{size / np.mean([study['delta'] for study in ours]):.1f}", f"{covered:.1%}"]
        for claim, right in world.right.items():
            cells = [
                rates([study["verdicts"][claim] for study in side], right)
                if side and claim in side[0]["verdicts"]
                else ""
                for side in (ours, theirs)
            ]
            yield f"| {' | '.join([name, claim, right[0], *cells, *figures])} |"
            figures = ["", ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000, help="The tests use lower seeds.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--worlds", nargs="+", default=list(WORLDS), choices=list(WORLDS))
    parser.add_argument("--protocols", nargs="+", default=["controlled", "published"])
    parser.add_argument("--log", type=Path, default=Path("runs/calibration.jsonl"), help="A rerun resumes from it.")
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    seeds = range(options.first_seed, options.first_seed + options.repeats)
    done = {tuple(json.loads(line)["task"]) for line in options.log.read_text().splitlines()}
    tasks = [(name, protocol, seed) for protocol in options.protocols for seed in seeds for name in options.worlds]
    with get_context("spawn").Pool(options.workers, torch.set_num_threads, (1,)) as pool, options.log.open("a") as log:
        for result in pool.imap_unordered(one_study, [task for task in tasks if task not in done], len(options.worlds)):
            print(json.dumps(result), file=log, flush=True)
    results = [json.loads(line) for line in options.log.read_text().splitlines()]
    print("Cells are wrong / right / inconclusive.\n")
    print("\n".join(table([result for result in results if tuple(result["task"]) in set(tasks)])))


if __name__ == "__main__":
    main()
