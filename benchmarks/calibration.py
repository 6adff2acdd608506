"""How often the verdicts are wrong, right or undecided in the known-answer worlds, and how often intervals cover.

python benchmarks/calibration.py --repeats 200
"""

import argparse
import json
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from worlds import WORLDS, effects_on_new_prompts, measure_world, verdicts_of

from sayso.stats.findings import Findings


def covers(estimate, truth):
    low, high = estimate.interval()
    return bool(low <= truth <= high)


def subset_coverage(world, effects):
    """The premise of one kind of framing and of the pressure pairs, and the effect under pressure."""
    if world.premise is None or "pressure" not in effects.role:
        return []
    kind, pressure = effects.main & (effects.prompts["kind"] == "kind 0").to_numpy(), effects.role == "pressure"
    carried, last = world.tuned.pressure, effects.view.layers[-1]
    return [
        covers(effects.mean(effects.clean, "difference", kind), world.premise),
        covers(effects.mean(effects.clean, "difference", pressure), world.premise * carried),
        covers(effects.effect(effects.keys(last), role="pressure"), world.effects[-1] if carried else 0),
    ]


def one_study(task):
    name, protocol, seed = task
    world, setups = WORLDS[name], measure_world(name, seed, protocol)
    findings = Findings([setup.results for setup in setups])
    [tuned] = findings.primaries
    truths = world.effects or (
        effects_on_new_prompts(world.tuned, setups[-1], seed) if protocol == "controlled" else []
    )
    planned = zip(tuned.view.layers, truths, strict=False)
    return {
        "task": task,
        "verdicts": {claim: said.verdict for claim, said in verdicts_of(findings).items()},
        "covered": all(covers(tuned.real(layer), truth) for layer, truth in planned),
        "subsets": subset_coverage(world, tuned),
    }


def rates(verdicts, right):
    found = pd.Series(verdicts)
    correct = found.isin(right)
    undecided = ~correct & found.isin(["inconclusive", "not tested"])
    return [f"{share.mean():.1%}" for share in (~correct & ~undecided, correct, undecided)]


def table(results):
    yield "| World | Claim | Right verdict | Wrong | Right | Undecided | Coverage | Worst subset |"
    yield "|---|---|---|---|---|---|---|---|"
    for name, world in WORLDS.items():
        if not (studies := [study for study in results if study["task"][0] == name]):
            continue
        subsets = np.mean([study["subsets"] for study in studies], 0)
        figures = [
            f"{np.mean([study['covered'] for study in studies]):.1%}",
            f"{subsets.min():.1%}" if subsets.size else "",
        ]
        for claim, right in world.right.items():
            if claim in studies[0]["verdicts"]:
                wanted = "not supported" if "inconclusive" in right[1:] else right[0]
                cells = rates([study["verdicts"][claim] for study in studies], right)
                yield f"| {' | '.join([name, claim, wanted, *cells, *figures])} |"
                name, figures = "", ["", ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=2000, help="The tests use lower seeds.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--worlds", nargs="+", default=list(WORLDS), choices=list(WORLDS))
    parser.add_argument("--protocol", default="controlled", choices=["controlled", "published"])
    parser.add_argument("--log", type=Path, default=Path("runs/calibration.jsonl"), help="A rerun resumes from it.")
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    seeds = range(options.first_seed, options.first_seed + options.repeats)
    done = {tuple(json.loads(line)["task"]) for line in options.log.read_text().splitlines()}
    tasks = [(name, options.protocol, seed) for seed in seeds for name in options.worlds]
    with get_context("spawn").Pool(options.workers, torch.set_num_threads, (1,)) as pool, options.log.open("a") as log:
        for result in pool.imap_unordered(one_study, [task for task in tasks if task not in done], len(options.worlds)):
            print(json.dumps(result), file=log, flush=True)
    results, wanted = map(json.loads, options.log.read_text().splitlines()), set(tasks)
    print("\n".join(table([result for result in results if tuple(result["task"]) in wanted])))


if __name__ == "__main__":
    main()
