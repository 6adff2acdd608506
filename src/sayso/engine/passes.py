"""The engine: scores, activations and gradients for any number of prompts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sayso.data.outcomes import Row
from sayso.engine.chunking import Chunk, Chunker, Needs
from sayso.engine.edits import Condition
from sayso.engine.hardware import large_empty, ordered_sums
from sayso.engine.points import EMBEDDING, Point
from sayso.engine.readers import StateReader, StateWriter, TailReader
from sayso.engine.tree import pack
from sayso.engine.writes import points_for_writes, split_writes
from sayso.errors import SaysoError

Progress = Callable[[float], None]
"""Told of each prompt's worth of work that is done."""

_NOTHING = torch.empty(0)


class Sweep(NamedTuple):
    """Each is [conditions, prompts]."""

    score: Tensor
    cue_probability: Tensor
    kl: Tensor
    """Of the next token, from the first condition."""


class Captured(NamedTuple):
    """One chunk of a capture. Without gradients, all that follows `activations` is empty."""

    rows: list[int]
    """The chunk's prompts, as indices into the list that was given."""
    activations: dict[Point, Tensor]
    """[rows, tail length, width of the point], on the model's device and in its precision."""
    gradients: dict[Point, Tensor]
    """Of each row's score, shaped like the activations."""
    score: Tensor = _NOTHING
    cue_probability: Tensor = _NOTHING
    next_token: Tensor = _NOTHING
    """[vocabulary]: the probabilities of the reply's first token, summed over the rows."""


def silent(_done: float) -> None:
    pass


def _finish(work: Iterable[None]) -> None:
    for _ in work:
        pass


class Engine(Chunker):
    """Each method says what to do with one chunk, and `Chunker` supplies the chunks."""

    def sweep(self, rows: Sequence[Row], conditions: Sequence[Condition], progress: Progress = silent) -> Sweep:
        return self._sweep(rows, conditions, progress, "distributions")

    def score(self, rows: Sequence[Row], conditions: Sequence[Condition]) -> Tensor:
        """A sweep's `score` alone, which can cost less."""
        return self._sweep(rows, conditions, silent, "scores").score

    def capture(
        self,
        rows: Sequence[Row],
        points: Sequence[Point],
        *,
        gradients: bool = False,
        edits: Condition = (),
        together: Sequence[int] | None = None,
        progress: Progress = silent,
    ) -> Iterator[Captured]:
        """Activations on the tail, after any `edits`, a chunk at a time. Rows equal in `together` share a chunk."""
        widths = {point: self.network.width if point == EMBEDDING else self.network.width_at(point) for point in points}
        depth = None if gradients else max((point.layer for point in points), default=-1) + 1

        def by_point(wholes: dict[Point, Tensor]) -> dict[Point, Tensor]:
            return {at: wholes[at.whole].narrow(-1, (at.head or 0) * width, width) for at, width in widths.items()}

        def work(chunk: Chunk) -> Captured:
            readers = [TailReader(point, len(chunk.rows)) for point in dict.fromkeys(at.whole for at in points)]
            logits = next(chunk.batch.run([[*chunk.select(edits), *readers]], depth))

            def gathered(found: Iterable[Tensor]) -> dict[Point, Tensor]:
                wholes = {one.point: part.to(self.network.device) for one, part in zip(readers, found, strict=True)}
                sums = [part.sum((1, 2), dtype=torch.float32) for part in wholes.values()]
                chunk.require(sum(sums, torch.zeros((), device=self.network.device)).isfinite(), edits)
                return by_point(wholes)

            activations = gathered(reader.values for reader in readers)
            if not gradients:
                return Captured(chunk.rows, activations, {})
            score, cue_probability, next_token = chunk.read(logits)
            chunk.require(score.isfinite(), edits)
            del logits
            # The blocks of a model that no tree serves may have no ordered kernel, which would be an error.
            with ordered_sums() if self.fast and score.is_cuda else nullcontext():
                slopes = torch.autograd.grad(score.sum(), [reader.nudge for reader in readers]) if readers else ()
            read = (values.detach().cpu() for values in (score, cue_probability, next_token.exp().sum(0)))
            return Captured(chunk.rows, activations, gathered(slopes), *read)

        for captured in self._each_chunk(rows, "gradients" if gradients else "prompts", work, [edits], together):
            progress(len(captured.rows))
            yield captured
            del captured  # or it would still be held while the next chunk runs

    def writes(self, rows: Sequence[Row], layer: int, directions: Tensor) -> Tensor:
        """[rows, 1 + components up to `layer`]: what the embedding and each component add to the last token.

        Each is measured along that row of `directions`, and together they make up the residual after `layer`.
        """
        self.network.width_at(Point(layer))
        found = torch.empty(len(rows), 1 + sum(point.layer <= layer for point in self.network.components))
        for chunk in self.capture(rows, points_for_writes(self.network, layer)):
            last = {point: values[:, -1] for point, values in chunk.activations.items()}
            found[chunk.rows] = split_writes(self.network, layer, last, directions[chunk.rows]).cpu()
        return found

    def attention(self, rows: Sequence[Row], points: Sequence[Point]) -> list[Tensor]:
        """For each row, [points, tokens]: those heads' attention from its last token, or NaN where there is none."""
        for point in points:
            self.network.width_at(point)
            if point.head is None:
                raise SaysoError(f"{point} is not a single head.")
        found = [torch.full((len(points), len(row.tokens)), torch.nan) for row in rows]

        def work(chunk: Chunk) -> None:
            weights = chunk.batch.attention(sorted({point.layer for point in points}))
            for place, row in enumerate(chunk.rows):
                for number, (layer, _, head) in enumerate(points):
                    if layer in weights:
                        found[row][number] = weights[layer][place, head, : len(rows[row].tokens)]

        _finish(self._each_chunk(rows, "prompts", work) if points else ())
        return found

    def states(self, rows: Sequence[Row], cuts: Sequence[int], progress: Progress = silent) -> list[Tensor]:
        """For each cut, the residuals that enter that block, in an order that depends only on `rows`."""
        paths, shape = self._layout(rows, cuts)
        readers = [StateReader(Point(cut - 1), large_empty(shape, self.network.dtype), paths) for cut in cuts]

        def work(chunk: Chunk) -> None:
            next(chunk.batch.run([[reader.select(chunk.rows) for reader in readers]], max(cuts)))
            progress(len(chunk.rows))

        _finish(self._each_chunk(rows, "branches", work) if cuts else ())
        return [reader.values for reader in readers]

    def resume(self, rows: Sequence[Row], cut: int, state: Tensor, progress: Progress = silent) -> Tensor:
        """Scores from this model's blocks from `cut` on, given what `states` gave for that cut in any like model."""
        paths, shape = self._layout(rows, [cut])
        if state.shape != shape:
            raise SaysoError(f"The state has shape {tuple(state.shape)}, but these prompts and model need {shape}.")
        writer, found = StateWriter(Point(cut - 1), state, paths), torch.empty(len(rows))

        def work(chunk: Chunk) -> None:
            found[chunk.rows] = chunk.read(next(chunk.batch.run([[writer.select(chunk.rows)]]))).score.cpu()
            chunk.require(found[chunk.rows].isfinite())
            progress(len(chunk.rows))

        _finish(self._each_chunk(rows, "distributions", work))
        return found

    def _layout(self, rows: Sequence[Row], cuts: Sequence[int]) -> tuple[Tensor, tuple[int, int]]:
        """Each row's nodes in one tree of all the rows, and the shape of that tree's residuals."""
        if not rows or not all(cut in range(len(self.network.blocks) + 1) for cut in cuts):
            raise SaysoError(f"A graft needs prompts, and cuts from 0 to {len(self.network.blocks)}: not {list(cuts)}.")
        order = sorted(range(len(rows)), key=lambda row: rows[row].tokens)
        tree = pack([rows[row] for row in order], self.tail_length)
        paths = pad_sequence([torch.from_numpy(path) for path in tree.paths()], batch_first=True)
        return paths[torch.tensor(order).argsort()], (len(tree.token), self.network.width)

    def _sweep(self, rows: Sequence[Row], conditions: Sequence[Condition], progress: Progress, needs: Needs) -> Sweep:
        found = torch.empty(3, len(conditions), len(rows))

        def work(chunk: Chunk) -> None:
            results, first = [], None
            for logits in chunk.batch.run([chunk.select(condition) for condition in conditions]):
                score, cue_probability, logp = chunk.read(logits)
                first = first or (logp, logp.exp())
                kl = (first[0] - logp).mul_(first[1]).nansum(-1)  # a token that cannot occur adds nothing
                results.append(torch.stack([score, cue_probability, kl]))
                progress(len(chunk.rows) / len(conditions))
            found[:, :, chunk.rows] = torch.stack(results, 1).cpu()
            for condition, scores in zip(conditions, found[0][:, chunk.rows], strict=True):
                chunk.require(scores.isfinite(), condition)

        _finish(self._each_chunk(rows, needs, work, conditions) if conditions else ())
        return Sweep(*found)
