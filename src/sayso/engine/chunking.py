"""Running any number of prompts in chunks that fit in memory, on the path that serves the model."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Literal, NamedTuple, TypeVar

import torch
from torch import Tensor

from sayso.data.outcomes import Row
from sayso.engine import attention
from sayso.engine.edits import Condition, Projection
from sayso.engine.hardware import memory_limit, token_budget
from sayso.engine.hooks import has_users_hooks
from sayso.engine.memory import Memory
from sayso.engine.network import Network
from sayso.engine.plain_batch import PlainBatch, branches_of
from sayso.engine.points import Point
from sayso.engine.probe import tree_is_exact
from sayso.engine.readers import FiniteReader
from sayso.engine.scoring import Scorer, Scores
from sayso.engine.tree import NO_CUES, chunks
from sayso.engine.tree_batch import TreeBatch
from sayso.errors import SaysoError

OUT_OF_MEMORY = "The GPU ran out of memory on a single prompt. Set runtime.device_map=auto."

Needs = Literal["prompts", "branches", "scores", "distributions", "gradients"]
"""How far a pass goes: over the prompts alone, their cue branches too, or on to what is read from the logits."""

Result = TypeVar("Result")

# A recurrent state takes as much room as the keys and values of a few prompts.
_STATE_WEIGHT = 3

_log = logging.getLogger("sayso")


class NotFinite(Exception):
    """Holds the prompts of a chunk that gave a non-finite value, and their condition."""


class Chunk(NamedTuple):
    rows: list[int]
    batch: TreeBatch | PlainBatch
    scorer: Scorer | None

    def read(self, logits: Tensor) -> Scores:
        assert self.scorer is not None
        return self.scorer.read(logits)

    def select(self, condition: Condition) -> Condition:
        return tuple(edit.select(self.rows) for edit in condition)

    def require(self, finite: Tensor, condition: Condition = ()) -> None:
        """`finite` tells for each row whether its results are."""
        if not finite.all():
            raise NotFinite(torch.tensor(self.rows)[~finite.cpu()].tolist(), condition)


class Chunker:
    def __init__(self, network: Network, tail_length: int, budget: int | None = None, remember: bool = False) -> None:
        """With `remember`, clean passes are kept between calls, so the model's weights must not change."""
        self.network, self.tail_length = network, tail_length
        self.budgets = {backward: budget or token_budget(network, backward) for backward in (False, True)}
        self.memory = Memory(memory_limit(network) if remember else 0)
        self.fast = tree_is_exact(network)

    def _each_chunk(
        self,
        rows: Sequence[Row],
        needs: Needs,
        work: Callable[[Chunk], Result],
        conditions: Sequence[Condition] = (),
        together: Sequence[int] | None = None,
    ) -> Iterator[Result]:
        """The result of `work` on each chunk. The model is as it was whenever the caller has control."""
        edits = [edit for condition in conditions for edit in condition]
        self.network.check_edits(edits, self.tail_length, len(rows))
        passed = [Row(row.tokens, NO_CUES) for row in rows] if needs == "prompts" else rows
        lengths = ((len(tokens), max(map(len, cues.contexts), default=0)) for tokens, cues in passed)
        self.network.check_length(*max(lengths, key=sum, default=(0, 0)))
        # Prompts whose stems are edited differently cannot share them.
        folds = [e.fold for e in edits if isinstance(e, Projection) and e.positions == "all" and e.fold is not None]
        kinds = list(zip(*(fold.tolist() for fold in folds), strict=True)) or [()] * len(rows)
        groups = range(len(rows)) if together is None else [int(group) for group in together]
        apart, backward = has_users_hooks(self.network.model), needs == "gradients"

        cut = partial(self._cut, rows, kinds, groups, apart, backward)
        queue = cut(range(len(rows)))
        while queue:
            part = queue[0]
            try:
                result = self._run(part, [passed[n] for n in part], [kinds[n] for n in part], needs, apart, work)
            except NotFinite as found:
                raise self._overflow(passed, *found.args) from None
            except torch.OutOfMemoryError:
                if self.memory.limit:
                    self.memory = Memory()
                    continue
                if len({groups[row] for row in part}) == 1:
                    raise SaysoError(OUT_OF_MEMORY) from None
                self.budgets[backward] = max(1, self.budgets[backward] // 2)
                _log.info("Out of GPU memory: going on with %d tokens a pass.", self.budgets[backward])
                queue = cut([row for part in queue for row in part])
                continue
            del queue[0]
            yield result
            del result

    def _cut(
        self,
        rows: Sequence[Row],
        kinds: Sequence[tuple[int, ...]],
        groups: Sequence[int],
        apart: bool,
        backward: bool,
        pending: Sequence[int],
    ) -> list[list[int]]:
        """The `pending` rows, in chunks that fit the budget as it now is."""
        if not pending:
            return []
        some, budget = [rows[row] for row in pending], self.budgets[backward]
        sharing = [kinds[row] for row in pending]
        plain = apart or not self.fast
        if plain or any(parts.input_projections and parts.reach is None for parts in self.network.parts):
            # Every branch is then a line of its own. Plain lines need the least padding when sorted by length.
            sharing = [(len(row.tokens) * plain, *row.tokens, number) for number, row in enumerate(some)]
            lines = max(len(set(branches_of(cues, apart))) for cues in {row.cues for row in some})
            budget //= lines if plain else max(lines, _STATE_WEIGHT)
        parts = chunks(some, self.tail_length, sharing, [groups[row] for row in pending], max(1, budget))
        return [[pending[place] for place in part] for part in parts]

    def _run(
        self,
        part: list[int],
        rows: list[Row],
        kinds: list[tuple[int, ...]],
        needs: Needs,
        apart: bool,
        work: Callable[[Chunk], Result],
    ) -> Result:
        scorer = None
        with ExitStack() as stack:
            stack.callback(self.memory.trim)
            stack.enter_context(self.network.running(gradients=needs == "gradients"))
            if needs not in ("prompts", "branches"):
                scorer = Scorer([row.cues for row in rows], needs == "scores", apart)
                stack.enter_context(scorer.precise_head(self.network.model))
            if apart or not self.fast:
                return work(Chunk(part, PlainBatch(self.network, rows, self.tail_length, apart), scorer))
            stack.enter_context(self.network.attending(attention.NAME))
            return work(Chunk(part, TreeBatch(self.network, rows, self.tail_length, kinds, self.memory), scorer))

    def _overflow(self, rows: Sequence[Row], broken: list[int], condition: Condition) -> SaysoError:
        """Rerun prompts to find where they went wrong, so that ordinary passes need no checks.

        Each runs alone, because in a tree a non-finite value also spoils its neighbours.
        """
        where, blocks = "in the logits or their gradient", len(self.network.blocks)
        for row in broken:
            readers = [FiniteReader(Point(layer)) for layer in range(blocks)]
            edits = [edit.select([row]) for edit in condition]
            with self.network.running():
                next(PlainBatch(self.network, [rows[row]], self.tail_length).run([[*edits, *readers]], blocks))
            if layers := [reader.point.layer for reader in readers if not reader.finite]:
                where = f"at layer {layers[0]}"
                break
        remedy = "Use bfloat16 or float32" if self.network.dtype == torch.float16 else "Check weights and edits"
        return SaysoError(f"The model gave a non-finite value {where}, in {self.network.dtype}. {remedy}.")
