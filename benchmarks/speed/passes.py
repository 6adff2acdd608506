"""Scoring and generation, side by side with the peers."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import peers
import torch
from workload import edits_for, prompts_for

from sayso.engine.subject import Subject


def race(sides: dict[str, Callable[[], Any]], rounds: int) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's best time and its result. Sides take turns, so that noise falls on all alike."""
    seconds, results = dict.fromkeys(sides, float("inf")), {}
    for _ in range(rounds):
        for name, side in sides.items():
            start = time.perf_counter()
            results[name] = side()  # on the CPU, so the GPU has finished
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    return seconds, results


def sweep(subject: Subject, positions: str, rounds: int) -> None:
    on_gpu = subject.network.device.type == "cuda"
    prompts = prompts_for(7, 140) if on_gpu else prompts_for(4, 12)
    edits = edits_for(subject, prompts, {"all": 4 if on_gpu else 8, "tail": 32}[positions], positions)
    length = subject.encode(prompts)["attention_mask"].sum(1).float().mean()
    print(f"\n{len(prompts)} prompts of {length:.0f} tokens, {len(edits)} edits, positions={positions}")

    # A peer repeats the whole pass for each edit and prompt, so a sample gives its time for all of them.
    sample, few = edits[: 4 if on_gpu else 1], prompts[:: len(prompts) // 12]
    forwards, sizes = peers.installed(subject), (128, 256, 490) if on_gpu else (8, 16, 48)
    peer = partial(peers.scores, subject)
    trials, _ = race(
        {str(n): partial(peer, forwards["batched hooks"], prompts, sample[:1], n) for n in sizes}, min(2, rounds)
    )
    size = int(min(trials, key=trials.__getitem__))
    sides = {"sayso": partial(subject.score, prompts, edits)}
    sides |= {name: partial(peer, forward, prompts, sample, size) for name, forward in forwards.items()}
    sides["one at a time"] = partial(peer, forwards["batched hooks"], few, sample, 1)
    seconds, found = race(sides, rounds)

    shift = (found["sayso"][: len(sample)] - subject.score(prompts)).square().mean().sqrt()
    print(f"Best batch size {size}; the edits shift scores by {shift:.2f} rms.")
    for name, scores in found.items():
        rows = [prompts.index(prompt) for prompt in (few if name == "one at a time" else prompts)]
        gap = (scores - found["sayso"][: len(scores), rows]).square().mean().sqrt()
        whole = seconds[name] * found["sayso"].numel() / scores.numel()
        print(f"  {name:16} {whole:8.2f} s {whole / seconds['sayso']:7.1f}x   differs by {gap:.2g} rms")
        if not gap < shift * (1e-3 if subject.network.dtype == torch.float32 else 0.5):
            raise SystemExit(f"{name} does not give the same scores.")
    rate = _multiplications(subject, sides["sayso"]) / seconds["sayso"]
    ceiling = _matmul_rate(subject)
    print(f"  sayso's matrix work: {rate / 1e12:.3g} TFLOP/s, {rate / ceiling:.0%} of {ceiling / 1e12:.3g}")


def one_prompt(subject: Subject, rounds: int) -> None:
    prompts = prompts_for(1, 1)
    for positions in ("all", "tail"):
        edits = edits_for(subject, prompts, 1, positions)
        hooked = partial(peers.scores, subject, peers.hooks(subject), prompts, edits, 1)
        seconds, _ = race({"sayso": partial(subject.score, prompts, edits), "hooks": hooked}, 10 * rounds)
        times = ", ".join(f"{name} {1000 * spent:.1f} ms" for name, spent in seconds.items())
        print(f"One prompt, one edit, positions={positions}: {times}")


def generation(subject: Subject, rounds: int) -> None:
    prompts, new_tokens = prompts_for(4, 12), 32
    on_all, on_tail = (edits_for(subject, prompts, 1, positions)[0] for positions in ("all", "tail"))
    few = prompts[::8]
    sides = {
        "unedited": partial(subject.generate, prompts, None, new_tokens),
        "all tokens": partial(subject.generate, prompts, on_all, new_tokens),
        "tail": partial(subject.generate, prompts, on_tail, new_tokens),
        "one at a time": lambda: [subject.generate([prompt], on_tail, new_tokens) for prompt in few],
    }
    print(f"\n{len(prompts)} replies of up to {new_tokens} tokens")
    seconds, found = race(sides, rounds)
    for name, spent in seconds.items():
        whole = spent * len(prompts) / len(found[name])
        print(f"  {name:16} {whole:8.2f} s {whole / seconds['unedited']:7.2f}x")


def _multiplications(subject: Subject, work: Callable[[], Any]) -> int:
    """The floating-point operations of the linear layers that really run."""
    counts = []
    with ExitStack() as hooks:
        for module in subject.model.modules():
            if isinstance(module, torch.nn.Linear):
                count = lambda linear, _, output: counts.append(2 * linear.in_features * output.numel())  # noqa: E731
                hooks.enter_context(module.register_forward_hook(count))
        work()
    return sum(counts)


def _matmul_rate(subject: Subject) -> float:
    """Of large products for about a second: like a sweep, long enough to meet a card's power limit."""
    size, repeats = (8192, 600) if subject.network.device.type == "cuda" else (2048, 10)
    left, right = torch.randn(2, size, size).to(subject.network.device, subject.network.dtype)

    def multiply() -> float:
        return sum(torch.nn.functional.linear(left, right)[0, 0] for _ in range(repeats)).item()

    return 2 * size**3 * repeats / race({"": multiply}, 2)[0][""]
