"""Kill a study at random moments, resume it, and compare it with an unbroken run: python benchmarks/kills.py [N]"""

import argparse
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from sayso.store.folder import RunFolder

# The page and the study file tell when and where a run was made.
NOT_NUMBERS = ("report.html", "study.yaml")


def numbers(run):
    """The hash of every measurement, direction, SAE, table and figure of a run that verifies."""
    folder = RunFolder(Path(run))
    if faults := folder.mismatches():
        raise ValueError(f"{run} does not verify: {faults}")
    return {name: value for name, value in folder.manifest()["files"].items() if name not in NOT_NUMBERS}


def litter(run):
    """Files that are neither in the manifest nor finished work in the cache."""
    known = {*RunFolder(run).manifest()["files"], "manifest.json", "cache/sayso.lock"}
    files = {path.relative_to(run) for path in run.rglob("*") if path.is_file()}
    cached = ("cache/*/*.safetensors", "cache/plans/*.json", "cache/originals/" + "[0-9a-f]" * 64)
    return sorted(str(path) for path in files if path.as_posix() not in known and not any(map(path.match, cached)))


def tiny_study(folder):
    """Two checkpoints and two seeds, so that every stage runs."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from tiny import save_tiny

    return {
        "model": str(save_tiny(folder / "instruct", layers=5, seed=0)),
        "base": str(save_tiny(folder / "base", layers=5, seed=1, chat=False)),
        "sizes": [36],
        "layers": [1, 3],
        "seeds": [0, 1],
        "placebos": {"draws": 39},
        "runtime": {"dtype": "float32"},
    }


def run_for(study, out, seconds=None):
    """Run in a fork, which spares the imports, and kill it after `seconds`. Returns its exit code."""
    import sayso

    process = multiprocessing.get_context("fork").Process(
        target=sayso.run, args=(study,), kwargs={"out": out, "quiet": True}
    )
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    import torch
    import transformers

    import sayso.report.outputs
    import sayso.study.loop  # noqa: F401 - imported once, for all the forks

    torch.set_num_threads(1)  # a pool of threads does not survive a fork
    transformers.logging.disable_progress_bar()
    moments, equal = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        study, start = tiny_study(folder), time.perf_counter()
        run_for(study, folder / "unbroken")
        span, expected = time.perf_counter() - start, numbers(folder / "unbroken")
        print(f"The unbroken run took {span:.1f} s; {len(expected)} of its files are compared.")
        for kill in range(options.kills):
            status = 0
            while status == 0:  # a run that ends before its kill does not count
                out, moment = Path(tempfile.mkdtemp(dir=folder)), moments.uniform(0, span)
                status = run_for(study, out, moment)
            cached = len(list(out.glob("cache/*/*.safetensors")))
            resumed = status == -signal.SIGKILL and run_for(study, out) == 0
            same = resumed and numbers(out) == expected and not litter(out)
            equal += same
            outcome = "equal" if same else "DIFFERENT"
            print(f"kill {kill + 1:2} at {moment:4.1f} s, with {cached:2} files cached: {outcome}", flush=True)
    print(f"{equal} of {options.kills} killed runs resumed to the unbroken run's numbers.")
    sys.exit(equal != options.kills)


if __name__ == "__main__":
    main()
