"""Edits: a projection, an addition or a patch, at a hook point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from sayso.engine.points import Point, as_point
from sayso.errors import SaysoError

Positions = Literal["all", "tail"]


class Sites(NamedTuple):
    """Where prompts lie among a run of tokens, which is flattened to [tokens, width]."""

    owner: Tensor
    """[tokens]: the prompt of each token."""
    tail: Tensor
    """[rows, tail length]: the index of each tail token. A prompt may have several rows, or none."""
    place: Tensor = torch.empty(0)
    """[tokens]: each token's index among its prompt's tokens followed by its cue branches, or -1 for padding."""
    in_order: bool = False
    """The rows of `tail` are the prompts, each once and in order."""

    def tail_owners(self, device: torch.device) -> Tensor | slice:
        """Indexes the prompt of each row of `tail`. A slice spares a gather, and a scatter in the backward pass."""
        return slice(None) if self.in_order else self.owner.to(device)[self.tail[:, 0].to(device)]


class Action(Protocol):
    """Whatever a pass does at a hook point: an edit, or a reading."""

    @property
    def point(self) -> Point: ...

    @property
    def positions(self) -> Positions: ...

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class Projection:
    """`r - alpha * ((r - centre)·d / d·d) * along` on the output `r` of block `layer`, in float32."""

    direction: Tensor
    """`d`: [width], [rank, width] for a subspace, or [folds, width] with `fold`. Arrays and lists are accepted."""
    layer: int
    alpha: float = 1.0
    positions: Positions = "all"
    """Every token, generated ones too, or only the prompt's tokens after the user's text."""
    centre: Tensor | None = None
    """[width], [places, width] or [folds, places, width]. Places are 1, or for tail edits the tail length."""
    along: Tensor | None = None
    """Shaped like `direction`, which is its default. The edit measures along `d` and moves along this."""
    amount: Tensor | None = None
    """[prompts, tail length]: fixed coefficients in place of measured ones."""
    fold: Tensor | None = None
    """[prompts]: which row of `direction`, `centre` and `along` each prompt takes."""
    origin: dict[str, str] = field(default_factory=dict)
    """The model and protocol that a stored direction came from."""

    def __post_init__(self) -> None:
        _as_tensors(self, torch.float32, "direction", "centre", "along", "amount")
        _as_tensors(self, torch.long, "fold")

    @property
    def point(self) -> Point:
        return Point(self.layer)

    def check(self, width: int, heads: int, tail_length: int, prompts: int | None = None) -> None:
        if self.amount is not None and (self.positions != "tail" or self._spans_subspace):
            raise SaysoError("An amount for each tail position needs positions='tail', and a single direction.")
        folds = () if self.fold is None else self.direction.shape[:1]
        vectors = self.direction.shape[:1] if self._spans_subspace else folds
        places = [1, tail_length] if self.positions == "tail" else [1]
        _check(
            self,
            width,
            self.alpha,
            direction=[(*vectors, width)],
            along=[(*vectors, width)],
            centre=[(width,), *((*lead, count, width) for lead in {(), folds} for count in places)],
            amount=[(prompts, tail_length)],
            fold=[(prompts,)],
        )
        if not (self.direction.norm(dim=-1) > 0).all():
            raise SaysoError(f"The edit at layer {self.layer} has a zero direction.")
        if self.fold is not None and not ((self.fold >= 0) & (self.fold < len(self.direction))).all():
            raise SaysoError(f"The edit's fold must lie between 0 and {len(self.direction) - 1}.")

    def select(self, prompts: Sequence[int]) -> "Projection":
        """The same edit for some of the prompts."""
        if self.fold is None and self.amount is None:
            return self
        rows = list(prompts)
        return replace(
            self,
            fold=None if self.fold is None else self.fold[rows],
            amount=None if self.amount is None else self.amount[rows],
        )

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        return _rewrite(self, hidden, sites, self._project)

    @property
    def _spans_subspace(self) -> bool:
        return self.fold is None and self.direction.dim() == 2

    @cached_property
    def _inverse(self) -> tuple[Tensor, Tensor]:
        """The directions as they now are, and their pseudo-inverse, for which they need not be independent."""
        with torch.inference_mode(False):
            directions = self.direction.detach().clone()
            return directions, torch.linalg.pinv(directions)

    def _project(self, r: Tensor, prompts: Tensor | slice) -> Tensor:
        def for_rows(vectors: Tensor) -> Tensor:
            """Only vectors with three dimensions differ by fold."""
            vectors = vectors.to(r.device)
            if self.fold is None or vectors.dim() < 3:
                return vectors
            return vectors[self.fold.to(r.device)[prompts]]

        along = self.direction if self.along is None else self.along
        centred = r if self.centre is None else r - for_rows(self.centre)
        if self._spans_subspace:
            inverted, inverse = self._inverse
            if self.direction.requires_grad or not torch.equal(inverted, self.direction):  # it is being trained
                inverse = torch.linalg.pinv(self.direction)
            return r - self.alpha * (centred @ for_rows(inverse)) @ for_rows(along)
        d = for_rows(self.direction[..., None, :])
        if self.amount is None:
            amount = (centred * d).sum(-1, keepdim=True) / (d * d).sum(-1, keepdim=True)
        else:
            amount = self.amount.to(r.device)[prompts, :, None]
        return r - self.alpha * amount * (d if self.along is None else for_rows(along[..., None, :]))


@dataclass(frozen=True, eq=False)
class Addition:
    """Adds `alpha * vector` to the activation at `point`, in float32."""

    vector: Tensor
    """[width of the point]. On the tail it may also be [tail length, width] or [prompts, tail length, width]."""
    point: Point
    alpha: float = 1.0
    positions: Positions = "tail"

    def __post_init__(self) -> None:
        _as_tensors(self, torch.float32, "vector")
        object.__setattr__(self, "point", as_point(self.point))

    def check(self, width: int, heads: int, tail_length: int, prompts: int | None = None) -> None:
        on_tail = [(tail_length, width), (prompts, tail_length, width)] if self.positions == "tail" else []
        _check(self, width, self.alpha, vector=[(width,), *on_tail])

    def select(self, prompts: Sequence[int]) -> "Addition":
        return replace(self, vector=self.vector[list(prompts)]) if self.vector.dim() == 3 else self

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        def add(values: Tensor, prompts: Tensor | slice) -> Tensor:
            vector = self.vector.to(values.device)
            return values + self.alpha * (vector[prompts] if vector.dim() == 3 else vector)

        return _rewrite(self, hidden, sites, add, self.vector.shape[-1])


@dataclass(frozen=True, eq=False)
class Patch:
    """Replaces the tail's activations at `point`, as a rule with those of another prompt."""

    point: Point
    values: Tensor
    """[prompts, tail length, width of the point]"""
    where: Tensor | None = None
    """Which to replace: [prompts], or [prompts, heads] at a point of all heads. By default, all."""
    positions: ClassVar[Positions] = "tail"

    def __post_init__(self) -> None:
        _as_tensors(self, None, "values")
        _as_tensors(self, torch.bool, "where")
        object.__setattr__(self, "point", as_point(self.point))

    def check(self, width: int, heads: int, tail_length: int, prompts: int | None = None) -> None:
        _check(self, width, 1.0, values=[(prompts, tail_length, width)], where=[(prompts,), (prompts, heads)])

    def select(self, prompts: Sequence[int]) -> "Patch":
        rows = list(prompts)
        return replace(self, values=self.values[rows], where=None if self.where is None else self.where[rows])

    def apply(self, hidden: Tensor, sites: Sites) -> Tensor:
        def patch(old: Tensor, prompts: Tensor | slice) -> Tensor:
            new = self.values.to(old)[prompts]
            if self.where is None:
                return new
            where = self.where.to(old.device)[prompts].reshape(len(old), 1, -1)
            return new.where(where.repeat_interleave(old.shape[-1] // where.shape[-1], -1), old)

        return _rewrite(self, hidden, sites, patch, self.values.shape[-1])


Edit = Projection | Addition | Patch

Condition = tuple[Edit, ...]
"""Edits that act together in one pass, in order where they share a point. The empty one is the clean model."""


def as_condition(edits: Edit | Sequence[Edit] | None) -> Condition:
    if edits is None:
        return ()
    condition = tuple(edits) if isinstance(edits, Sequence) else (edits,)
    for edit in condition:
        if not isinstance(edit, Edit):
            raise SaysoError(f"An edit is a Projection, an Addition or a Patch, not a {type(edit).__name__}.")
    return condition


def apply_at(actions: Sequence[Action], sites: Sites, point: Point, hidden: Tensor) -> Tensor:
    """`hidden` is the activation at `point`, which is a whole one."""
    for action in actions:
        if action.point.whole == point:
            hidden = action.apply(hidden, sites)
    return hidden


def _rewrite(
    edit: Action, hidden: Tensor, sites: Sites, change: Callable[[Tensor, Tensor | slice], Tensor], width: int = 0
) -> Tensor:
    """`change` takes float32 [rows, positions, `width`] and the prompt of each row, and gives the new values."""

    def changed(values: Tensor, prompts: Tensor | slice) -> Tensor:
        if edit.point.head is None:
            return change(values.float(), prompts).to(values.dtype)
        start, end = edit.point.head * width, (edit.point.head + 1) * width
        return values.slice_scatter(change(values[..., start:end].float(), prompts).to(values.dtype), -1, start, end)

    if edit.positions == "tail" and not len(sites.tail):
        return hidden
    flat = hidden.reshape(-1, hidden.shape[-1])
    if edit.positions == "all":
        return changed(flat[:, None], sites.owner.to(flat.device)).view(hidden.shape)
    tail = sites.tail.to(flat.device)
    return flat.index_put((tail,), changed(flat[tail], sites.tail_owners(flat.device))).view(hidden.shape)


def _as_tensors(edit: Any, dtype: torch.dtype | None, *names: str) -> None:
    for name in names:
        if getattr(edit, name) is not None:
            object.__setattr__(edit, name, torch.as_tensor(getattr(edit, name), dtype=dtype))


def _check(edit: Action, width: int, alpha: float, **shapes: Sequence[tuple[int | None, ...]]) -> None:
    """`shapes` lists what each field may be. `None` is the number of prompts, where that is not yet known."""
    if edit.positions not in ("all", "tail"):
        raise SaysoError(f"positions is {edit.positions!r}; it must be 'all' or 'tail'.")
    for name, forms in shapes.items():
        if (values := getattr(edit, name)) is None:
            continue
        allowed = {tuple(len(values) if size is None and values.dim() else size for size in form) for form in forms}
        if values.shape not in allowed:
            raise SaysoError(
                f"The edit's {name} has shape {tuple(values.shape)}. For a width of {width} and "
                f"positions={edit.positions!r}, it must be {' or '.join(sorted(map(str, allowed)))}."
            )
        if not (values * alpha).isfinite().all():
            raise SaysoError(f"The edit at layer {edit.point.layer} has a non-finite alpha or {name}.")
