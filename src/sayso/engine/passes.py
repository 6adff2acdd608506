"""Scores, residuals and gradients for any number of prompts, in chunks that fit in memory."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from sayso.engine.edits import Condition, Projection, apply_edits
from sayso.engine.hardware import large_empty, token_budget
from sayso.engine.network import Network
from sayso.engine.plain_batch import PlainBatch, branches_of
from sayso.engine.scoring import Scorer
from sayso.engine.tree import chunks, pack
from sayso.engine.tree_batch import TreeBatch
from sayso.errors import SaysoError
from sayso.prompts.cues import Cues
from sayso.prompts.formats import Tokens

Progress = Callable[[float], None]
"""Told of each prompt's worth of work that is done."""

_log = logging.getLogger("sayso")


class Sweep(NamedTuple):
    """Each is [conditions, prompts]."""

    score: Tensor
    cue_probability: Tensor
    kl: Tensor
    """Of the next token, from the first condition."""


def _silent(_done: float) -> None:
    pass


class Engine:
    def __init__(self, network: Network, cues: Cues, tail_length: int, budget: int | None = None) -> None:
        self.network, self.scorer, self.tail_length = network, Scorer(cues), tail_length
        self.budgets = {backward: budget or token_budget(network, backward) for backward in (False, True)}
        self.fast = self._tree_is_exact()

    @torch.no_grad()
    def sweep(
        self, prompts: Sequence[Tokens], conditions: Sequence[Condition], progress: Progress = _silent
    ) -> Sweep:
        edits = [edit for condition in conditions for edit in condition]
        for edit in edits:
            edit.check(len(self.network.blocks), self.network.width, self.tail_length)
        # Prompts whose stems are edited differently cannot share them.
        folds = [edit.fold.tolist() for edit in edits if edit.positions == "all" and edit.fold is not None]
        found = torch.empty(3, len(conditions), len(prompts))

        def work(batch: TreeBatch | PlainBatch, rows: list[int]) -> None:
            selected = [tuple(edit.select(rows) for edit in condition) for condition in conditions]
            results, first = [], None
            for logits in batch.logits(selected):
                score, cue_probability, logp = self.scorer.read(logits)
                first = first or (logp.clone(), logp.exp())
                kl = (first[1] * (first[0] - logp)).sum(-1)
                results.append(torch.stack([score, cue_probability, kl]))
                progress(len(rows) / len(conditions))
            found[:, :, rows] = torch.stack(results, 1).cpu()

        if conditions:
            self._each_chunk(prompts, self.scorer.cues.contexts, work, list(zip(*folds, strict=True)))
        for number, row in (~found[0].isfinite()).nonzero()[:1].tolist():
            raise self._overflow(prompts[row], tuple(edit.select([row]) for edit in conditions[number]))
        return Sweep(*found)

    @torch.no_grad()
    def capture(
        self, prompts: Sequence[Tokens], layers: Sequence[int], positions: int, progress: Progress = _silent
    ) -> Tensor:
        """[layers, prompts, positions, width]: block outputs at the last `positions` tokens of the tail."""
        found = large_empty((len(layers), len(prompts), positions, self.network.width), self.network.dtype)

        def work(batch: TreeBatch | PlainBatch, rows: list[int]) -> None:
            found[:, rows] = self._gathered(
                [r[:, -positions:] for r in batch.residuals(layers)], prompts, rows
            )
            progress(len(rows))

        self._each_chunk(prompts, [()], work)
        return found

    def trace(
        self, prompts: Sequence[Tokens], layers: Sequence[int], progress: Progress = _silent
    ) -> tuple[Tensor, Tensor]:
        """Block outputs on the tail, and the score's gradient there: each [layers, prompts, tail length, width]."""
        shape = (len(layers), len(prompts), self.tail_length, self.network.width)
        residuals, gradients = (large_empty(shape, self.network.dtype) for _ in range(2))

        def work(batch: TreeBatch | PlainBatch, rows: list[int]) -> None:
            logits, outputs, tail = batch.traced(layers)
            slopes = torch.autograd.grad(self.scorer.read(logits)[0].sum(), outputs)
            at_tail = [x.detach().flatten(0, 1)[tail.to(x.device)] for x in (*outputs, *slopes)]
            # A prompt's tail has a copy in each of its rows, and their gradients add up.
            residuals[:, rows] = self._gathered(
                [copies[0] for copies in at_tail[: len(layers)]], prompts, rows
            )
            gradients[:, rows] = self._gathered(
                [copies.sum(0) for copies in at_tail[len(layers) :]], prompts, rows
            )
            progress(len(rows))

        with torch.enable_grad():
            self._each_chunk(prompts, self.scorer.cues.contexts, work, backward=True)
        return residuals, gradients

    def _each_chunk(
        self,
        prompts: Sequence[Tokens],
        contexts: Sequence[Tokens],
        work: Callable[[TreeBatch | PlainBatch, list[int]], None],
        kinds: Sequence[tuple[int, ...]] = (),
        backward: bool = False,
    ) -> None:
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
                try:
                    with self._batch(
                        [prompts[row] for row in rows], contexts, [kinds[row] for row in rows]
                    ) as batch:
                        work(batch, rows)
                except torch.OutOfMemoryError:
                    if len(rows) == 1:
                        raise SaysoError(
                            "The GPU ran out of memory on a single prompt. Set runtime.device_map=auto."
                        ) from None
                    self.budgets[backward] //= 2
                    pending = [row for part in queue[number:] for row in part]
                    break

    @contextmanager
    def _batch(
        self, prompts: Sequence[Tokens], contexts: Sequence[Tokens], kinds: Sequence[tuple[int, ...]]
    ) -> Iterator[TreeBatch | PlainBatch]:
        with self.scorer.precise_head(self.network.model):
            if self.fast:
                with self.network.tree_attention():
                    yield TreeBatch(self.network, pack(prompts, self.tail_length, contexts, kinds))
            else:
                yield PlainBatch(self.network, prompts, self.tail_length, contexts)

    def _gathered(self, by_layer: list[Tensor], prompts: Sequence[Tokens], rows: list[int]) -> Tensor:
        stacked = torch.stack([values.to(self.network.device) for values in by_layer])
        for (place,) in (~stacked.isfinite().all(dim=(0, 2, 3))).nonzero()[:1].tolist():
            raise self._overflow(prompts[rows[place]], ())
        return stacked.to("cpu", self.network.dtype)

    @torch.no_grad()
    def _overflow(self, prompt: Tokens, condition: Condition) -> SaysoError:
        """Rerun one prompt to find where it went wrong, so that ordinary passes need no checks."""
        batch, broken = PlainBatch(self.network, [prompt], self.tail_length, self.scorer.cues.contexts), []

        def watch(layer: int, hidden: Tensor) -> Tensor:
            hidden = apply_edits(condition, layer, hidden, batch.sites)
            if not hidden.isfinite().all():
                broken.append(layer)
            return hidden

        batch.forward(watch)
        where = f"at layer {broken[0]}" if broken else "in the logits or their gradient"
        return SaysoError(
            f"The model gave a non-finite value {where}, in {self.network.dtype}. Use bfloat16 or float32."
        )

    @torch.no_grad()
    def _tree_is_exact(self) -> bool:
        """Compare both kinds of tree pass with the stock forward pass, on prompts that branch."""
        if any(isinstance(module, torch.nn.Conv1d) for module in self.network.blocks.modules()):
            return False  # a convolution mixes neighbouring nodes, whichever prompt they are in
        size = self.network.model.get_input_embeddings().weight.shape[0]
        ids = torch.randint(size // 4, size // 2, (12,), generator=torch.Generator().manual_seed(0)).tolist()
        prompts = [tuple(ids[:7]), tuple(ids[:2] + ids[7:])]
        unedited = Projection(torch.ones(self.network.width), layer=0, alpha=0.0, positions="tail")
        stock = next(PlainBatch(self.network, prompts, 1, [()]).logits([()])).float()
        try:
            with self.network.tree_attention():
                batch = TreeBatch(self.network, pack(prompts, 1, [()], [0, 0]))
                errors = [(next(batch.logits([c])).float() - stock).std() for c in ((), (unedited,))]
        except Exception as error:  # blocks that cannot take a tree fail in any number of ways
            _log.debug("Using plain batches: %r", error)
            return False
        tolerance = 1e-3 if self.network.dtype == torch.float32 else 0.1
        return bool(max(errors) <= tolerance * stock.std())
