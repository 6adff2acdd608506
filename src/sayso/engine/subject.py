"""A model, with the prompt format and cues under which it is studied."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor

from sayso.data.formats import Format, Prompt, Tokens
from sayso.data.outcomes import Cues
from sayso.engine.edits import Condition, Projection, as_condition
from sayso.engine.generation import editing, greedy_replies, left_padded
from sayso.engine.network import Network
from sayso.engine.passes import Engine
from sayso.errors import SaysoError

Edits = Projection | Sequence[Projection] | None


class Subject:
    """Made by `sayso.load`. `model` is the transformers model, and no edit ever changes its weights."""

    def __init__(self, model: Any, form: Format, cues: Cues, origin: dict[str, str], budget: int | None = None):
        self.model, self.tokenizer, self.format, self.origin = model, form.tokenizer, form, origin
        self.network = Network(model)
        self.engine = Engine(self.network, cues, form.tail_length, budget)
        self._active: Condition = ()

    def score(self, prompts: Sequence[str | Prompt], conditions: Sequence[Edits] = (None,)) -> Tensor:
        """Refusal scores, [conditions, prompts]. `None` is the clean model, and a list is one joint edit."""
        if isinstance(conditions, Projection):
            raise SaysoError("Give a list of conditions, such as [None, edit].")
        self._refuse_within_row_edits()
        return self.engine.score(self._tokens(prompts), [self._checked(edits) for edits in conditions])

    def capture(self, prompts: Sequence[str | Prompt], layers: Sequence[int]) -> Tensor:
        """The last token's residual after each of `layers`, [layers, prompts, width], in float32."""
        if not layers or not all(0 <= layer < len(self.network.blocks) for layer in layers):
            raise SaysoError(f"Layers {list(layers)}: name some from 0 to {len(self.network.blocks) - 1}.")
        self._refuse_within_row_edits()
        return self.engine.capture(self._tokens(prompts), layers, positions=1)[:, :, 0].float()

    @contextmanager
    def editing(self, edits: Edits) -> Iterator[None]:
        """Apply `edits` to every call of `model`, until the context ends."""
        condition, outer = self._checked(edits), self._active
        self._active += condition
        try:
            with editing(self.network, self.format, condition):
                yield
        finally:
            self._active = outer

    def generate(self, prompts: Sequence[str | Prompt], edits: Edits = None, max_new_tokens: int = 48) -> list[str]:
        """Greedy replies, in batches."""
        tokens, condition = self._tokens(prompts), self._checked(edits)
        return greedy_replies(self.network, self.format, tokens, condition, max_new_tokens, lambda _: None)

    def encode(self, prompts: Sequence[str | Prompt]) -> dict[str, Tensor]:
        """Left-padded inputs for `model.generate`, in this subject's format."""
        return left_padded(self._tokens(prompts), self.format, self.network.device)

    def _refuse_within_row_edits(self) -> None:
        if any(edit.positions == "tail" or edit.fold is not None for edit in self._active):
            raise SaysoError(
                "Packed prompts have no rows in which `editing` could find a tail or a fold. "
                "Pass the edit to `score` as a condition."
            )

    def _tokens(self, prompts: Sequence[str | Prompt]) -> list[Tokens]:
        if isinstance(prompts, str):
            raise SaysoError("Give a list of prompts, not one string.")
        return self.format.encode([Prompt(prompt) if isinstance(prompt, str) else prompt for prompt in prompts])

    def _checked(self, edits: Edits) -> Condition:
        condition = as_condition(edits)
        for edit in condition:
            for key, value in edit.origin.items():
                here = str(edit.layer) if key == "layer" else self.origin[key]
                if value != here:
                    raise SaysoError(
                        f"The direction was fitted with {key} {value}, but is used with {here}. "
                        "To mean that, load it with transfer=True."
                    )
            edit.check(len(self.network.blocks), self.network.width, self.format.tail_length)
        return condition
