"""A model, with the prompt format and outcome under which it is studied."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Literal

import torch
from torch import Tensor

from sayso.data.formats import Format, Prompt, PromptLike, Tokens, as_prompt
from sayso.data.outcomes import Outcome, Row
from sayso.engine.edits import Condition, Edit, Patch, Projection, as_condition
from sayso.engine.generation import editing, greedy_replies, left_padded
from sayso.engine.network import Network
from sayso.engine.passes import Engine
from sayso.engine.points import Point, as_point
from sayso.engine.tree import NO_CUES
from sayso.errors import SaysoError

Edits = Edit | Sequence[Edit] | None
Prompts = Sequence[PromptLike]
Position = Literal["last", "tail", "all"] | int


class Subject:
    """Made by `sayso.load`. `model` is the transformers model, and no edit ever changes its weights."""

    def __init__(
        self, model: Any, form: Format, outcome: Outcome, origin: dict[str, str], budget: int | None = None
    ) -> None:
        self.model, self.tokenizer, self.format = model, form.tokenizer, form
        self.outcome, self.origin = outcome, origin
        self.network = Network(model)
        self.engine = Engine(self.network, form.tail_length, budget)
        self._active: Condition = ()

    @property
    def components(self) -> list[Point]:
        """Every single head and MLP, in order of computation."""
        return self.network.components

    def score(self, prompts: Prompts, conditions: Sequence[Edits] = (None,), rows: Any = None) -> Tensor:
        """Scores, [conditions, prompts]. `None` is the clean model, and a list is one joint edit.

        `rows` is a DataFrame or a list of dicts, with a row for each prompt, that fills the outcome's columns.
        """
        if not isinstance(conditions, Sequence):
            raise SaysoError("Give a list of conditions, such as [None, edit].")
        self._refuse_within_row_edits()
        return self.engine.score(self._rows(prompts, rows), [self._checked(edits) for edits in conditions])

    def capture(
        self,
        prompts: Prompts,
        layers: Sequence[int | Point],
        position: Position = "last",
        gradients: bool = False,
        rows: Any = None,
    ) -> Any:
        """Activations at each of `layers`, which are block numbers or points: [layers, prompts, width], in float32.

        `tail` and `all` add an axis of tokens before the width, and `all` pads it on the left with NaN. Points
        of different widths give a list in place of the first axis. With `gradients`, the result is a pair: the
        activations, and the gradient of each prompt's score.
        """
        points = [] if isinstance(layers, int | Point) else [as_point(layer) for layer in layers]
        if not points or not all(point.layer in range(len(self.network.blocks)) for point in points):
            raise SaysoError(f"Layers {layers}: name some from 0 to {len(self.network.blocks) - 1}, in a list.")
        self._refuse_within_row_edits()
        passed = self._rows(prompts, rows) if gradients else self._bare_rows(prompts)
        reach = [self._reach(position, len(row.tokens)) for row in passed]
        shown = max(reach, default=0) if position in ("tail", "all") else 1
        found = [
            [torch.full((len(passed), shown, self.network.width_at(point)), torch.nan) for point in points]
            for _ in range(1 + gradients)
        ]
        for length in sorted(set(reach)):
            # The engine reads the tail, so it is given a tail that starts at the first token that is wanted.
            engine, some = copy(self.engine), [row for row, own in enumerate(reach) if own == length]
            engine.tail_length = length
            for chunk in engine.capture([passed[row] for row in some], points, gradients=gradients):
                for tensors, by_point in zip(found, (chunk.activations, chunk.gradients), strict=False):
                    for tensor, point in zip(tensors, points, strict=True):
                        tensor[[some[row] for row in chunk.rows], -length:] = by_point[point][:, :shown].float().cpu()
        results = [_joined(tensors if position in ("tail", "all") else [t[:, 0] for t in tensors]) for tensors in found]
        return tuple(results) if gradients else results[0]

    def patch(self, point: int | Point, sources: Prompts) -> Patch:
        """An edit that gives each prompt's tail the activations at `point` of its own prompt among `sources`."""
        return Patch(as_point(point), self.capture(sources, [point], "tail")[0])

    def attention(self, prompts: Prompts, heads: Sequence[Point]) -> list[Tensor]:
        """For each prompt, [heads, tokens]: the attention from its last token. A mixer that has none gives NaN."""
        self._refuse_within_row_edits()
        return self.engine.attention(self._bare_rows(prompts), [as_point(head) for head in heads])

    @contextmanager
    def editing(self, edits: Edits) -> Iterator[None]:
        """Apply `edits` to every call of `model`, until the context ends."""
        condition, outer = self._checked(edits), self._active
        self.network.check_edits(condition, self.format.tail_length)
        self._active += condition
        try:
            with editing(self.network, self.format, condition):
                yield
        finally:
            self._active = outer

    def generate(self, prompts: Prompts, edits: Edits = None, max_new_tokens: int = 48) -> list[str]:
        """Greedy replies, in batches."""
        tokens, condition = self._tokens(prompts), self._checked(edits)
        return greedy_replies(self.network, self.format, tokens, condition, max_new_tokens)

    def encode(self, prompts: Prompts) -> dict[str, Tensor]:
        """Left-padded inputs for `model.generate`, in this subject's format."""
        return left_padded(self._tokens(prompts), self.format, self.network)

    def _reach(self, position: Position, length: int) -> int:
        """How many of a prompt's last tokens it takes to hold `position`."""
        named = {"last": 1, "tail": self.format.tail_length, "all": length}
        if isinstance(position, str) and position in named:
            return named[position]
        if isinstance(position, str) or position not in range(-length, length):
            raise SaysoError(
                f"position is {position!r}; it must be 'last', 'tail', 'all' or an index into {length} tokens."
            )
        return length - position % length

    def _refuse_within_row_edits(self) -> None:
        if any(edit.positions == "tail" or getattr(edit, "fold", None) is not None for edit in self._active):
            raise SaysoError(
                "Packed prompts have no rows in which `editing` could find a tail or a fold. "
                "Pass the edit to `score` as a condition."
            )

    def _tokens(self, prompts: Prompts) -> list[Tokens]:
        if isinstance(prompts, str | Prompt):
            raise SaysoError("Give a list of prompts, not one alone.")
        return self.format.encode([as_prompt(prompt) for prompt in prompts])

    def _bare_rows(self, prompts: Prompts) -> list[Row]:
        return [Row(tokens, NO_CUES) for tokens in self._tokens(prompts)]

    def _rows(self, prompts: Prompts, table: Any) -> list[Row]:
        tokens = self._tokens(prompts)
        if table is None:
            return [Row(own, self.outcome.cues()) for own in tokens]
        if hasattr(table, "notna"):  # a DataFrame, whose empty cells must not become the answer "nan"
            table = table.astype(object).where(table.notna(), None).to_dict("records")
        if len(table) != len(tokens) or not all(isinstance(row, Mapping) for row in table):
            raise SaysoError(f"rows must be a DataFrame or a list of dicts: one for each of {len(tokens)} prompts.")
        cells = [{name: str(cell) for name, cell in row.items() if cell is not None} for row in table]
        return [Row(own, self.outcome.cues(row)) for own, row in zip(tokens, cells, strict=True)]

    def _checked(self, edits: Edits) -> Condition:
        condition = as_condition(edits)
        for edit in condition:
            if isinstance(edit, Projection):
                self._check_origin(edit)
        return condition

    def _check_origin(self, edit: Projection) -> None:
        fitted, here = dict(edit.origin), {**self.origin, "layer": str(edit.layer)}
        weights = fitted.pop("weights", None)
        if weights is not None and "weights" in here:  # weights are told apart by content, whatever their names
            name = fitted.pop("model", "of another name")
            if weights != here["weights"]:
                fitted["model"] = f"{name} (other weights)" if here.get("model", "").endswith(name) else name
        for key, value in fitted.items():
            if value != here.get(key):
                raise SaysoError(
                    f"The direction was fitted with {key} {value}, but is used with {here.get(key)}. "
                    "To mean that, load it with transfer=True."
                )


def _joined(tensors: list[Tensor]) -> Tensor | list[Tensor]:
    return torch.stack(tensors) if len({tensor.shape for tensor in tensors}) == 1 else tensors
