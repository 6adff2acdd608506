"""Scores, residuals and gradients for any number of prompts, in chunks that fit in memory."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from sayso.data.formats import Tokens
from sayso.data.outcomes import Cues
from sayso.engine.edits import Condition
from sayso.engine.hardware import keep_freed_memory, large_empty, ordered_sums, token_budget
from sayso.engine.network import Network
from sayso.engine.plain_batch import PlainBatch, branches_of
from sayso.engine.probe import tree_is_exact
from sayso.engine.scoring import Scorer
from sayso.engine.tree import chunks, pack
from sayso.engine.tree_batch import TreeBatch
from sayso.errors import SaysoError

Progress = Callable[[float], None]
"""Told of each prompt's worth of work that is done."""

Batch = TreeBatch | PlainBatch

OUT_OF_MEMORY = "The GPU ran out of memory on a single prompt. Set runtime.device_map=auto."

_log = logging.getLogger("sayso")


class Sweep(NamedTuple):
    """Each is [conditions, prompts]."""

    score: Tensor
    cue_probability: Tensor
    kl: Tensor
    """Of the next token, from the first condition."""


class _NotFinite(Exception):
    """Holds the prompts of a chunk that gave a non-finite value, and the condition."""


def _silent(_done: float) -> None:
    pass


class Engine:
    def __init__(self, network: Network, cues: Cues, tail_length: int, budget: int | None = None) -> None:
        self.network, self.tail_length = network, tail_length
        self.scorer, self._score_only = Scorer(cues), Scorer(cues, score_only=True)
        self.budgets = {backward: budget or token_budget(network, backward) for backward in (False, True)}
        if network.device.type == "cpu":
            keep_freed_memory()
        self.fast = tree_is_exact(network)

    def sweep(self, prompts: Sequence[Tokens], conditions: Sequence[Condition], progress: Progress = _silent) -> Sweep:
        return self._sweep(prompts, conditions, progress, self.scorer)

    def score(self, prompts: Sequence[Tokens], conditions: Sequence[Condition]) -> Tensor:
        """A sweep's `score` alone, which can cost less."""
        return self._sweep(prompts, conditions, _silent, self._score_only).score

    @torch.no_grad()
    def capture(
        self, prompts: Sequence[Tokens], layers: Sequence[int], positions: int, progress: Progress = _silent
    ) -> Tensor:
        """[layers, prompts, positions, width]: block outputs at the last `positions` tokens of the tail."""
        found = large_empty((len(layers), len(prompts), positions, self.network.width), self.network.dtype)

        def work(batch: Batch, rows: list[int]) -> None:
            found[:, rows] = self._gathered([r[:, -positions:] for r in batch.residuals(layers)], rows)
            progress(len(rows))

        self._each_chunk(prompts, None, work)
        return found

    @torch.enable_grad()
    def trace(
        self, prompts: Sequence[Tokens], layers: Sequence[int], progress: Progress = _silent
    ) -> tuple[Tensor, Tensor]:
        """Block outputs on the tail, and the score's gradient there: each [layers, prompts, tail length, width]."""
        shape = (len(layers), len(prompts), self.tail_length, self.network.width)
        residuals, gradients = (large_empty(shape, self.network.dtype) for _ in range(2))

        def work(batch: Batch, rows: list[int]) -> None:
            logits, outputs, tail = batch.traced(layers)
            total = self._score_only.read(logits)[0].sum()
            # The blocks of a model that no tree serves may have no ordered kernel, which would be an error.
            with ordered_sums() if self.fast and total.is_cuda else nullcontext():
                slopes = torch.autograd.grad(total, outputs)
            at_tail = [x.detach().flatten(0, 1)[tail.to(x.device)] for x in (*outputs, *slopes)]
            # A prompt's tail has a copy in each of its rows, and their gradients add up.
            residuals[:, rows] = self._gathered([copies[0] for copies in at_tail[: len(layers)]], rows)
            gradients[:, rows] = self._gathered([copies.sum(0) for copies in at_tail[len(layers) :]], rows)
            progress(len(rows))

        self._each_chunk(prompts, self._score_only, work, backward=True)
        return residuals, gradients

    @torch.no_grad()
    def _sweep(
        self, prompts: Sequence[Tokens], conditions: Sequence[Condition], progress: Progress, scorer: Scorer
    ) -> Sweep:
        edits = [edit for condition in conditions for edit in condition]
        for edit in edits:
            edit.check(len(self.network.blocks), self.network.width, self.tail_length, len(prompts))
        # Prompts whose stems are edited differently cannot share them.
        folds = [edit.fold.tolist() for edit in edits if edit.positions == "all" and edit.fold is not None]
        found = torch.empty(3, len(conditions), len(prompts))

        def work(batch: Batch, rows: list[int]) -> None:
            selected = [tuple(edit.select(rows) for edit in condition) for condition in conditions]
            results, first = [], None
            for logits in batch.logits(selected):
                score, cue_probability, logp = scorer.read(logits)
                first = first or (logp.clone(), logp.exp())
                kl = (first[0] - logp).mul_(first[1]).nansum(-1)  # a token that cannot occur adds nothing
                results.append(torch.stack([score, cue_probability, kl]))
                progress(len(rows) / len(conditions))
            found[:, :, rows] = torch.stack(results, 1).cpu()
            broken = ~found[0][:, rows].isfinite()
            for (number,) in broken.any(1).nonzero()[:1].tolist():
                raise _NotFinite(torch.tensor(rows)[broken[number]].tolist(), conditions[number])

        if conditions:
            self._each_chunk(prompts, scorer, work, list(zip(*folds, strict=True)))
        return Sweep(*found)

    def _each_chunk(
        self,
        prompts: Sequence[Tokens],
        scorer: Scorer | None,
        work: Callable[[Batch, list[int]], None],
        kinds: Sequence[tuple[int, ...]] = (),
        backward: bool = False,
    ) -> None:
        contexts = [()] if scorer is None else scorer.cues.contexts
        self.network.check_length(max(map(len, prompts), default=0), max(map(len, contexts)))
        kinds = kinds or [()] * len(prompts)
        # Plain rows share nothing. Sorted by length, they need the least padding.
        sharing = kinds if self.fast else [(len(prompt), row) for row, prompt in enumerate(prompts)]
        copies = 1 if self.fast else len(branches_of(contexts))
        pending = list(range(len(prompts)))
        while pending:
            parts = chunks(
                [prompts[row] for row in pending],
                self.tail_length,
                len(contexts) - 1,
                [sharing[row] for row in pending],
                max(1, self.budgets[backward] // copies),
            )
            queue, pending = [[pending[place] for place in part] for part in parts], []
            for number, rows in enumerate(queue):
                some, their_kinds = [prompts[row] for row in rows], [kinds[row] for row in rows]
                try:
                    with (
                        self._batch(some, contexts, their_kinds) as batch,
                        nullcontext() if scorer is None else scorer.precise_head(self.network.model),
                    ):
                        work(batch, rows)
                except _NotFinite as found:
                    raise self._overflow(prompts, *found.args) from None
                except torch.OutOfMemoryError:
                    if len(rows) == 1:
                        raise SaysoError(OUT_OF_MEMORY) from None
                    self.budgets[backward] //= 2
                    _log.info("Out of GPU memory: going on with %d tokens a pass.", self.budgets[backward])
                    pending = [row for part in queue[number:] for row in part]
                    break

    @contextmanager
    def _batch(
        self, prompts: Sequence[Tokens], contexts: Sequence[Tokens], kinds: Sequence[tuple[int, ...]]
    ) -> Iterator[Batch]:
        if self.fast:
            with self.network.tree_attention(), self.network.quick_kernels():
                yield TreeBatch(self.network, pack(prompts, self.tail_length, contexts, kinds))
        else:
            yield PlainBatch(self.network, prompts, self.tail_length, contexts)

    def _gathered(self, by_layer: list[Tensor], rows: list[int]) -> Tensor:
        stacked = torch.stack([values.to(self.network.device) for values in by_layer])
        broken = ~stacked.isfinite().all(dim=(0, 2, 3)).cpu()
        if broken.any():
            raise _NotFinite(torch.tensor(rows)[broken].tolist(), ())
        return stacked.to("cpu", self.network.dtype)

    def _overflow(self, prompts: Sequence[Tokens], rows: list[int], condition: Condition) -> SaysoError:
        """Rerun prompts to find where they went wrong, so that ordinary passes need no checks.

        Each runs alone, because in a tree a non-finite value also spoils its neighbours.
        """
        contexts, where = self.scorer.cues.contexts, "in the logits or their gradient"
        for row in rows:
            alone = PlainBatch(self.network, [prompts[row]], self.tail_length, contexts)
            layer = alone.first_non_finite(tuple(edit.select([row]) for edit in condition))
            if layer is not None:
                where = f"at layer {layer}"
                break
        remedy = "Use bfloat16 or float32" if self.network.dtype == torch.float16 else "Check weights and edits"
        return SaysoError(f"The model gave a non-finite value {where}, in {self.network.dtype}. {remedy}.")
