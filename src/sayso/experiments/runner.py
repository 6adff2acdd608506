"""One checkpoint's passes, through the cache. Weights load only when something is not in it."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from sayso.data.outcomes import Row
from sayso.engine.checkpoints import Checkpoint, RuntimeSettings
from sayso.engine.edits import Condition
from sayso.engine.hardware import choose_device, choose_dtype
from sayso.engine.network import Network
from sayso.engine.passes import Engine
from sayso.engine.points import Point
from sayso.progress import Stages
from sayso.store.cache import Arrays, Cache
from sayso.store.files import digest

Tensors = dict[str, Tensor]


class Scores(NamedTuple):
    clean: NDArray[np.float32]
    cue_probability: NDArray[np.float32]
    shifts: list[NDArray[np.float32]]
    """For each condition, edited minus clean."""
    kls: list[NDArray[np.float32]]


class Tails(NamedTuple):
    """For each point, [rows, tail, width]."""

    activations: dict[Point, Tensor]
    gradients: dict[Point, Tensor]


class Runner:
    """It alone builds cache keys: each holds the weights, the precision and the device, and then the work's inputs."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        load: Callable[[], Any],
        tail_length: int,
        runtime: RuntimeSettings,
        cache: Cache,
        stages: Stages,
    ) -> None:
        """`load` gives the checkpoint's model."""
        self.weights, self.tail_length, self.stages = checkpoint.weights, tail_length, stages
        model = checkpoint.model  # one in memory stays where it is, and as it is
        self.device = choose_device(runtime.device) if model is None else model.device
        self._load, self._cache, self._budget = load, cache, runtime.token_budget
        dtype = choose_dtype(runtime.dtype, self.device) if model is None else model.dtype
        self._identity = self.weights, str(dtype), self.device.type, runtime.device_map, self._budget, tail_length

    @cached_property
    def engine(self) -> Engine:
        with self.stages.timed("load"):
            return Engine(Network(self._load()), self.tail_length, self._budget, remember=True)

    def cached_items(
        self, inputs: Any, names: Sequence[Any], compute: Callable[[list[Any]], Sequence[Tensors]]
    ) -> list[Tensors]:
        """The named results of work on `inputs`, on the CPU. `compute` is given the names that are missing."""
        digests = [digest(_plain(name)) for name in names]
        by_digest = dict(zip(digests, names, strict=True))

        def as_arrays(missing: list[str]) -> list[Arrays]:
            return [_arrays(item) for item in compute([by_digest[name] for name in missing])]

        stored = self._cache.fetch(self._key(inputs), digests, as_arrays)
        return [{part: _tensor(array) for part, array in item.items()} for item in stored]

    def cached(self, inputs: Any, compute: Callable[[], Tensors]) -> Tensors:
        return self.cached_items(inputs, ["result"], lambda _: [compute()])[0]

    def cached_tensor(self, inputs: Any, name: str, compute: Callable[[], Tensor]) -> Tensor:
        return self.cached(inputs, lambda: {name: compute()})[name]

    def cached_file(self, inputs: Any, produce: Callable[[], Tensors]) -> Callable[[], Path]:
        return self._cache.file(self._key(inputs), lambda: _arrays(produce()))

    def score(self, rows: list[Row], conditions: Sequence[Condition], progress: Callable[[float], None]) -> Scores:
        """Exact passes. `progress` is told of each prompt's worth of work."""

        def compute(missing: list[Condition]) -> list[Tensors]:
            edited = [condition for condition in missing if condition]
            # The clean pass runs again beside the edits, so that both have the same packing.
            score, cue_probability, kl = self.engine.sweep(rows, [(), *edited], progress)
            shifts = ({"shift": score[n] - score[0], "kl": kl[n]} for n in range(1, len(score)))
            clean = {"score": score[0], "cue_probability": cue_probability[0]}
            return [next(shifts) if condition else clean for condition in missing]

        clean, *edited = self.cached_items(("score", rows), [(), *conditions], compute)
        shifts, kls = ([item[part].numpy() for item in edited] for part in ("shift", "kl"))
        return Scores(clean["score"].numpy(), clean["cue_probability"].numpy(), shifts, kls)

    def capture(
        self, rows: list[Row], points: Sequence[Point], gradients: bool = False, edits: Condition = ()
    ) -> Tails:
        """For a few rows, in their order. It is not cached, so call it within work that is."""
        chunks = list(self.engine.capture(rows, points, gradients=gradients, edits=edits))
        order = torch.tensor([row for chunk in chunks for row in chunk.rows]).argsort()

        def joined(parts: list[dict[Point, Tensor]]) -> dict[Point, Tensor]:
            return {point: torch.cat([part[point] for part in parts])[order] for point in points}

        return Tails(
            joined([c.activations for c in chunks]), joined([c.gradients for c in chunks]) if gradients else {}
        )

    def _key(self, inputs: Any) -> Any:
        return self._identity, _plain(inputs)


def _plain(value: Any) -> Any:
    """As JSON and bytes, which can be hashed."""
    if isinstance(value, Row):
        return value.tokens, value.cues.positive, value.cues.negative, value.cues.pooled
    if isinstance(value, Tensor):
        return list(value.shape), _array(value).tobytes()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return type(value).__name__, [_plain(getattr(value, field.name)) for field in fields(value)]
    return [_plain(part) for part in value] if isinstance(value, list | tuple) else value


def _arrays(tensors: Tensors) -> Arrays:
    return {name: _array(values) for name, values in tensors.items()}


def _array(values: Tensor) -> NDArray[Any]:
    """NumPy has no bfloat16, so its bits are kept as int16, which nothing else here uses."""
    values = values.detach().cpu().contiguous()
    return (values.view(torch.int16) if values.dtype == torch.bfloat16 else values).numpy()


def _tensor(array: NDArray[Any]) -> Tensor:
    values = torch.from_numpy(array)
    return values.view(torch.bfloat16) if values.dtype == torch.int16 else values
