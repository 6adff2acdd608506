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
    """[width], [places, width] or [folds, places, width]. Places are 1, or for tail edits the tail length."""
    along: Tensor | None = None
    """Shaped like `direction`, which is its default. A placebo measures along `d` and moves along this."""
    amount: Tensor | None = None
    """[prompts, tail length]: fixed coefficients in place of measured ones."""
    fold: Tensor | None = None
    """[prompts]: which row of `direction`, `centre` and `along` each prompt takes."""
    origin: dict[str, str] = field(default_factory=dict)
    """The model and protocol that a stored direction came from."""

    def __post_init__(self) -> None:
        for name in ("direction", "centre", "along", "amount", "fold"):
            if getattr(self, name) is not None:
                dtype = torch.long if name == "fold" else torch.float32
                object.__setattr__(self, name, torch.as_tensor(getattr(self, name), dtype=dtype))

    def check(self, layers: int, width: int, tail_length: int, prompts: int | None = None) -> None:
        if self.layer not in range(layers):
            raise SaysoError(f"Layer {self.layer} is out of range: the model has layers 0 to {layers - 1}.")
        if self.positions not in ("all", "tail"):
            raise SaysoError(f"positions is {self.positions!r}; it must be 'all' or 'tail'.")
        if self.amount is not None and self.positions != "tail":
            raise SaysoError("An amount for each tail position needs positions='tail'.")
        folds = () if self.fold is None else self.direction.shape[:1]
        places = [1, tail_length] if self.positions == "tail" else [1]
        shapes = {
            "direction": [(*folds, width)],
            "along": [(*folds, width)],
            "centre": [(width,), *((*lead, count, width) for lead in {(), folds} for count in places)],
            "amount": [(prompts, tail_length)],
            "fold": [(prompts,)],
        }
        for name, allowed in shapes.items():
            values = getattr(self, name)
            if values is None or None in allowed[0]:
                continue
            if values.shape not in allowed:
                raise SaysoError(
                    f"The edit's {name} has shape {tuple(values.shape)}. For a width of {width} and "
                    f"positions={self.positions!r}, it must be {' or '.join(map(str, sorted(set(allowed))))}."
                )
            if not (values * self.alpha).isfinite().all():
                raise SaysoError(f"The edit at layer {self.layer} has a non-finite alpha or {name}.")
        if not (self.direction.norm(dim=-1) > 0).all():
            raise SaysoError(f"The edit at layer {self.layer} has a zero direction.")
        if self.fold is not None and not ((self.fold >= 0) & (self.fold < len(self.direction))).all():
            raise SaysoError(f"The edit's fold must lie between 0 and {len(self.direction) - 1}.")

    def select(self, prompts: Sequence[int]) -> "Projection":
        """The same edit for some of the prompts."""
        rows = list(prompts)
        return replace(
            self,
            fold=None if self.fold is None else self.fold[rows],
            amount=None if self.amount is None else self.amount[rows],
        )

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        if self.positions == "tail" and not len(sites.tail):
            return hidden
        flat = hidden.reshape(-1, hidden.shape[-1])
        owner = sites.owner.to(flat.device)
        if self.positions == "all":
            return self._project(flat[:, None], owner).view_as(hidden)
        tail = sites.tail.to(flat.device)
        return flat.index_put((tail,), self._project(flat[tail], owner[tail[:, 0]])).view_as(hidden)

    def _project(self, residual: Tensor, prompts: Tensor) -> Tensor:
        """Edit `residual` [rows, positions, width], whose rows belong to `prompts`."""

        def for_rows(vectors: Tensor) -> Tensor:
            """Only vectors with three dimensions differ by fold."""
            vectors = vectors.to(residual.device)
            if self.fold is None or vectors.dim() < 3:
                return vectors
            return vectors[self.fold.to(residual.device)[prompts]]

        r, d = residual.float(), for_rows(self.direction[..., None, :])
        if self.amount is not None:
            amount = self.amount.to(r.device)[prompts, :, None]
        else:
            centred = r if self.centre is None else r - for_rows(self.centre)
            amount = (centred * d).sum(-1, keepdim=True) / (d * d).sum(-1, keepdim=True)
        along = d if self.along is None else for_rows(self.along[..., None, :])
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
