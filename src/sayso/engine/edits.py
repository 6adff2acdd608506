"""The one edit type. The real direction, each placebo, dose steps and steering are all its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from sayso.errors import SaysoError


class Sites(NamedTuple):
    """Where prompts lie among a run of tokens, which is flattened to [tokens, width]."""

    owner: Tensor
    """[tokens]: the prompt of each token."""
    tail: Tensor
    """[rows, tail length]: the place of each tail token. A prompt may have several rows, or none."""


@dataclass(frozen=True, eq=False)
class Projection:
    """`r - alpha * ((r - centre)·d / d·d) * along` on the output `r` of block `layer`, in float32."""

    direction: Tensor
    """`d`: [width], or [folds, width] with `fold`. Arrays and lists are accepted too."""
    layer: int
    alpha: float = 1.0
    positions: Literal["all", "tail"] = "all"
    """Every token, generated ones too, or only the prompt's tokens after the user's text."""
    centre: Tensor | None = None
    """[width], or for tail edits [tail length, width] or [folds, tail length, width]."""
    along: Tensor | None = None
    """Shaped like `direction`, which is its default. A placebo measures along `d` and moves along this."""
    amount: Tensor | None = None
    """[prompts, tail length]: fixed coefficients in place of measured ones."""
    fold: Tensor | None = None
    """[prompts]: which row of `direction`, `centre` and `along` each prompt takes."""
    origin: dict[str, str] = field(default_factory=dict)
    """The model and protocol that a stored direction came from."""

    def __post_init__(self) -> None:
        for name in ("direction", "centre", "along", "amount"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, torch.as_tensor(getattr(self, name), dtype=torch.float32))

    def check(self, layers: int, width: int, tail_length: int) -> None:
        if not 0 <= self.layer < layers:
            raise SaysoError(f"Layer {self.layer} is out of range: the model has layers 0 to {layers - 1}.")
        if self.positions not in ("all", "tail"):
            raise SaysoError(f"positions is {self.positions!r}; it must be 'all' or 'tail'.")
        if self.direction.shape[self.fold is not None :] != (width,):
            raise SaysoError(
                f"The direction has shape {tuple(self.direction.shape)}; the model's width is {width}."
            )
        length = self.direction.norm(dim=-1)
        if not ((length * self.alpha).isfinite().all() and (length > 0).all()):
            raise SaysoError(f"The edit at layer {self.layer} has a zero direction or a non-finite value.")
        by_position = self.centre is not None and self.centre.dim() > 1
        if (by_position or self.amount is not None) and self.positions != "tail":
            raise SaysoError("A centre or amount for each tail position needs positions='tail'.")
        if self.centre is not None and self.centre.shape[-2:] not in ((width,), (tail_length, width)):
            raise SaysoError(
                f"The centre has shape {tuple(self.centre.shape)}; this prompt format needs ({tail_length}, {width})."
            )

    def select(self, prompts: Sequence[int]) -> "Projection":
        """The same edit for some of the prompts."""
        rows = list(prompts)
        return replace(
            self,
            fold=None if self.fold is None else self.fold[rows],
            amount=None if self.amount is None else self.amount[rows],
        )

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        flat = hidden.reshape(-1, hidden.shape[-1])
        owner = sites.owner.to(flat.device)
        if self.positions == "all":
            return self._project(flat[:, None], owner).view_as(hidden)
        tail = sites.tail.to(flat.device)
        return flat.index_put((tail,), self._project(flat[tail], owner[tail[:, 0]])).view_as(hidden)

    def _project(self, residual: Tensor, prompts: Tensor) -> Tensor:
        """Edit `residual` [rows, positions, width], whose rows belong to `prompts`."""

        def for_rows(vectors: Tensor) -> Tensor:
            vectors = vectors.to(residual.device)
            if self.fold is None:
                return vectors
            return vectors.reshape(len(vectors), -1, vectors.shape[-1])[
                self.fold.to(residual.device)[prompts]
            ]

        r, d = residual.float(), for_rows(self.direction)
        if self.amount is not None:
            amount = self.amount.to(r.device)[prompts, :, None]
        else:
            centred = r if self.centre is None else r - for_rows(self.centre)
            amount = (centred * d).sum(-1, keepdim=True) / (d * d).sum(-1, keepdim=True)
        along = d if self.along is None else for_rows(self.along)
        return (r - self.alpha * amount * along).to(residual.dtype)


Condition = tuple[Projection, ...]
"""Edits that act together in one pass. The empty condition is the clean model."""


def as_condition(edits: Projection | Sequence[Projection] | None) -> Condition:
    if edits is None:
        return ()
    return (edits,) if isinstance(edits, Projection) else tuple(edits)


def apply_edits(condition: Condition, layer: int, hidden: Tensor, sites: Sites) -> Tensor:
    for edit in condition:
        if edit.layer == layer:
            hidden = edit.apply(hidden, sites)
    return hidden
