"""Scoring and generation, side by side with the peers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import peers
import torch
from timing import Race, show
from torch import Tensor
from transformers import AutoModelForCausalLM
from workload import edits_for, prompts_for

from sayso.data.formats import Prompt
from sayso.data.outcomes import Cues, Row
from sayso.engine.kernels import Swap, swapped
from sayso.engine.subject import Subject


def compare(subject: Subject, seconds: dict[str, float], found: dict[str, Tensor], scale: Tensor) -> None:
    """Print each side's time for all of sayso's work. A peer's values are the first of sayso's, and must agree."""
    for name, values in found.items():
        gap = (values - found["sayso"][: len(values), : values.shape[1]]).square().mean().sqrt()
        whole = seconds[name] * found["sayso"].numel() / values.numel()
        show(name, whole, seconds["sayso"], f"differs by {gap:.2g} rms, of {scale:.2g}")
        if not gap < 2e-5 + scale * (1e-3 if subject.network.dtype == torch.float32 else 0.5):
            raise SystemExit(f"{name} does not give the same values.")


def sweep(subject: Subject, positions: str, race: Race) -> None:
    on_gpu = subject.network.device.type == "cuda"
    prompts = prompts_for(7, 140) if on_gpu else prompts_for(4, 12)
    edits = edits_for(subject, prompts, {"all": 4 if on_gpu else 8, "tail": 32}[positions], positions)
    length, family = subject.encode(prompts)["attention_mask"].sum(1).float().mean(), subject.network.config.model_type
    print(f"\n{family}: {len(prompts)} prompts of {length:.0f} tokens, {len(edits)} edits, positions={positions}")

    # A peer repeats the whole pass for each edit, so a sample gives its time for all of them.
    sample, forwards = edits[: 4 if on_gpu else 1], peers.installed(subject)
    peer, sizes = partial(peers.scores, subject), (128, 256, 490) if on_gpu else (8, 24)
    tries = {str(size): partial(peer, forwards["batched hooks"], prompts, sample[:1], size) for size in sizes}
    trials, _ = race._replace(rounds=1)(tries)
    size = int(min(trials, key=trials.__getitem__))
    sides = {"sayso": partial(subject.score, prompts, edits)}
    sides |= {name: partial(peer, forward, prompts, sample, size) for name, forward in forwards.items()}
    seconds, found = race(sides)
    compare(subject, seconds, found, (found["sayso"][: len(sample)] - subject.score(prompts)).square().mean().sqrt())
    work, ceiling = _multiplications(subject, sides["sayso"]), _matmul_rate(subject, race)
    saved = _multiplications(subject, sides["batched hooks"]) * len(edits) / len(sample) / work
    rate = work / seconds["sayso"]
    print(f"  The peers' best batch size is {size}, and they do {saved:.1f} times the matrix work.")
    print(f"  sayso's matrix work: {rate / 1e12:.3g} TFLOP/s, {rate / ceiling:.0%} of {ceiling / 1e12:.3g}")


def one_prompt(subject: Subject, race: Race) -> None:
    prompts = prompts_for(1, 1)
    for positions in ("all", "tail"):
        edits = edits_for(subject, prompts, 1, positions)
        hooked = partial(peers.scores, subject, peers.hooks(subject), prompts, edits, 1)
        sides = {"sayso": partial(subject.score, prompts, edits), "hooks": hooked}
        seconds, _ = race._replace(rounds=5 * race.rounds)(sides)
        times = ", ".join(f"{name} {1000 * spent:.1f} ms" for name, spent in seconds.items())
        print(f"One prompt, one edit, positions={positions}: {times}")


def answers(subject: Subject, race: Race) -> None:
    prompts = prompts_for(4, 12)
    conditions = [(), *((edit,) for edit in edits_for(subject, prompts, 2, "tail"))]
    tokens = subject.format.encode([Prompt(prompt) for prompt in prompts])

    def cues(n: int, longer: int = 0) -> Cues:
        return Cues(((100 + n,) * (4 + longer),), ((200 + n,) * 4,), pooled=True)

    shared = [Row(own, cues(0)) for own in tokens]
    varied = [Row(own, cues(n, longer=(-3, 3, -1, 1)[n % 4])) for n, own in enumerate(tokens)]
    print(f"\n{len(prompts)} prompts with two answers, of 4 tokens on average")
    lists = {"shared answers": shared, "an answer for each row": varied}
    seconds, _ = race({name: partial(subject.engine.sweep, rows, conditions) for name, rows in lists.items()})
    for name, spent in seconds.items():
        show(name, spent, seconds["shared answers"])


def own_calls(subject: Subject, race: Race) -> None:
    inputs, network = subject.encode(prompts_for(2, 8)), subject.network
    with network.device:
        stock = AutoModelForCausalLM.from_config(subject.model.config, dtype=network.dtype).eval()

    @torch.no_grad()
    def call(model: Any) -> Tensor:
        return model(**inputs, logits_to_keep=1).logits.cpu()

    print(f"\nA user's own call, on {len(inputs['input_ids'])} prompts")
    seconds, _ = race({"stock model": partial(call, stock), "subject.model": partial(call, subject.model)})
    for name, spent in seconds.items():
        show(name, spent, seconds["stock model"])


def generation(subject: Subject, race: Race) -> None:
    prompts, new_tokens = prompts_for(4, 6), 16
    on_all, on_tail = (edits_for(subject, prompts, 1, positions)[0] for positions in ("all", "tail"))
    edits = {"unedited": None, "edit on all tokens": on_all, "tail edit": on_tail}
    print(f"\n{len(prompts)} replies of up to {new_tokens} tokens")
    seconds, _ = race({name: partial(subject.generate, prompts, edit, new_tokens) for name, edit in edits.items()})
    for name, spent in seconds.items():
        show(name, spent, seconds["unedited"])


def _multiplications(subject: Subject, work: Callable[[], Any]) -> int:
    """The floating-point operations of the linear layers that really run. Hooks would take sayso off the tree."""
    counts = []

    def forward(linear: torch.nn.Linear, inputs: Tensor) -> Tensor:
        counts.append(2 * inputs.numel() * linear.out_features)
        return inputs.new_zeros(*inputs.shape[:-1], linear.out_features)

    linears = [module for module in subject.model.modules() if isinstance(module, torch.nn.Linear)]
    counting = [Swap(linear, "forward", partial(forward, linear)) for linear in linears]
    with swapped([*counting, Swap(subject.network, "_quicker", [])]):
        work()
    return sum(counts)


def _matmul_rate(subject: Subject, race: Race) -> float:
    """Of large products for about a second: like a sweep, long enough to meet a card's power limit."""
    size, repeats = (8192, 600) if subject.network.device.type == "cuda" else (2048, 4)
    left, right = torch.randn(2, size, size).to(subject.network.device, subject.network.dtype)

    def multiply() -> float:
        return sum(torch.nn.functional.linear(left, right)[0, 0] for _ in range(repeats)).item()

    return 2 * size**3 * repeats / race._replace(rounds=2)({"": multiply})[0][""]
