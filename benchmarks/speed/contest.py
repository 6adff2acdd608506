"""Racing sayso against its peers on one piece of work, and checking that they agree."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from libraries import HOOKS
from timing import Race, show
from torch import Tensor

from sayso.engine.kernels import Swap, swapped
from sayso.engine.subject import Subject


def contest(subject: Subject, race: Race, sides: dict[str, Callable[[], Tensor]], clean: Tensor | float = 0) -> None:
    """Print each side's time for all of sayso's work. A peer's values are the first of sayso's, and must agree.

    `clean` is what the values would be if the edits did nothing.
    """
    seconds, found = race(sides)
    ours = found["sayso"]
    for name, values in found.items():
        gap, scale = ((ours[: len(values)] - other).square().mean().sqrt() for other in (values, clean))
        whole = seconds[name] * len(ours) / len(values)
        show(name, whole, seconds["sayso"], f"differs by {gap:.2g} rms, of {scale:.2g}")
        if not gap < scale * (0.01 if subject.network.dtype == torch.float32 else 0.5):
            raise SystemExit(f"{name} does not give the same values.")
    work, ceiling = _matrix_work(subject, sides["sayso"]), _matmul_rate(subject, race)
    saved = _matrix_work(subject, sides[HOOKS]) * len(ours) / len(found[HOOKS]) / work
    rate = work / seconds["sayso"]
    print(f"  The hooks do {saved:.1f} times sayso's matrix work.")
    print(f"  sayso does its own at {rate / 1e12:.3g} TFLOP/s: {rate / ceiling:.0%} of {ceiling / 1e12:.3g}.")


def best_batch(race: Race, sizes: tuple[int, ...], work: Callable[[int], Any]) -> int:
    seconds, _ = race({str(size): partial(work, size) for size in sizes})
    best = min(seconds, key=seconds.__getitem__)
    print(f"  The peers take batches of {best}, the quickest of {sizes}.")
    return int(best)


def _matrix_work(subject: Subject, work: Callable[[], Any]) -> int:
    """The floating-point operations of the linear layers, forward and backward, counted without doing them."""
    counts = []

    class Counted(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
            context.shape, context.count = inputs.shape, 2 * inputs.numel() * len(weight)
            counts.append(context.count)
            return inputs.new_zeros(*inputs.shape[:-1], len(weight))

        @staticmethod
        def backward(context: Any, slope: Tensor) -> tuple[Tensor, None]:
            counts.append(context.count)
            return slope.new_zeros(context.shape), None

    # Hooks would take sayso off the tree.
    linears = [module for module in subject.model.modules() if isinstance(module, torch.nn.Linear)]
    counting = [Swap(one, "forward", lambda inputs, one=one: Counted.apply(inputs, one.weight)) for one in linears]
    with swapped([*counting, Swap(subject.network, "_quicker", [])]):
        work()
    return sum(counts)


@cache
def _matmul_rate(subject: Subject, race: Race) -> float:
    """Of large products for about a second: like a sweep, long enough to meet a card's power limit."""
    size, repeats = (8192, 600) if subject.network.device.type == "cuda" else (2048, 4)
    left, right = torch.randn(2, size, size).to(subject.network.device, subject.network.dtype)

    def multiply() -> float:
        return sum(torch.nn.functional.linear(left, right)[0, 0] for _ in range(repeats)).item()

    return 2 * size**3 * repeats / race._replace(rounds=2)({"": multiply})[0][""]
