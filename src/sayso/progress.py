"""Progress bars, and the time that each stage took."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


class Stages:
    def __init__(self, quiet: bool = False) -> None:
        self.console = None if quiet else Console(stderr=True)
        self.seconds: dict[str, float] = defaultdict(float)
        self._running: list[str] = []

    def say(self, line: str) -> None:
        if self.console:
            self.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Time in a stage within another counts only for the inner one."""
        start = time.perf_counter()
        self._running.append(name)
        try:
            yield
        finally:
            elapsed = time.perf_counter() - start
            self.seconds[self._running.pop()] += elapsed
            if self._running:
                self.seconds[self._running[-1]] -= elapsed

    @contextmanager
    def bar(self, name: str, detail: str, total: float) -> Iterator[Callable[[float], None]]:
        """Yields a function that advances the bar."""
        with self.timed(name):
            if not self.console:
                yield lambda _: None
                return
            label = TextColumn("  {task.description:<44}", markup=False)
            columns = label, BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(elapsed_when_finished=True)
            live = self.console.is_interactive or self.console.is_jupyter
            pace: dict[str, Any] = {"refresh_per_second": 2, "speed_estimate_period": 600}
            with Progress(*columns, console=self.console, transient=True, disable=not live, **pace) as progress:
                task = progress.add_task(f"{name}: {detail}", total=total)
                yield lambda done: progress.advance(task, done)
            if progress.tasks[0].completed:  # or else it was all in the cache
                progress.update(task, completed=total)
                self.console.print(progress.get_renderable())
