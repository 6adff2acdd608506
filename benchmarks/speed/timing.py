"""Timing several ways of doing the same work."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Race(NamedTuple):
    rounds: int
    clock: Callable[[], float] = time.perf_counter

    def __call__(self, sides: dict[str, Callable[[], Any]]) -> tuple[dict[str, float], dict[str, Any]]:
        """Each side's best time and its result. Sides take turns, so that noise falls on all alike."""
        seconds, results = dict.fromkeys(sides, float("inf")), {}
        for _ in range(self.rounds):
            for name, side in sides.items():
                start = self.clock()
                results[name] = side()  # on the CPU, so the GPU has finished
                seconds[name] = min(seconds[name], self.clock() - start)
        return seconds, results


def show(name: str, seconds: float, reference: float, note: str = "") -> None:
    print(f"  {name:24} {seconds:8.2f} s {seconds / reference:7.2f}x   {note}".rstrip(), flush=True)
