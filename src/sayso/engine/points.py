"""Names for the places in a model where activations are read or edited."""

from typing import Literal, NamedTuple


class Point(NamedTuple):
    """A hook point: a block's output, its heads before the output projection, or its MLP's output."""

    layer: int
    kind: Literal["residual", "head", "mlp"] = "residual"
    head: int | None = None
    """Which head, at a point of kind `head`. `None` is all of them, side by side."""

    @property
    def whole(self) -> "Point":
        """The point whose tensor holds this one: for one head, all the heads of its block."""
        return Point(self.layer, self.kind)


EMBEDDING = Point(-1)
"""The first block's input."""


def as_point(point: int | Point) -> Point:
    """A bare layer stands for its residual."""
    return Point(*point) if isinstance(point, tuple) else Point(point)
