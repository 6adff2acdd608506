"""A checkpoint's passes, through the cache. Weights load only when something is not in it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sayso.data.formats import Tokens
from sayso.engine.edits import Condition
from sayso.engine.hardware import choose_device, choose_dtype
from sayso.engine.subject import Subject
from sayso.store.cache import Arrays, Cache
from sayso.store.files import digest
from sayso.study.plan import ViewPlan
from sayso.study.progress import Stages

# A killed run loses at most one shard of prompts.
_SHARD = {"cpu": 384, "cuda": 4096}


class Observed(NamedTuple):
    """One layer of a clean pass: [prompts, positions, width]."""

    residuals: Tensor
    gradients: Tensor | None = None


class Swept(NamedTuple):
    clean: NDArray[np.float32]
    cue_probability: NDArray[np.float32]
    shifts: list[NDArray[np.float32]]
    kls: list[NDArray[np.float32]]


def condition_name(condition: Condition) -> str:
    def plain(value: Any) -> Any:
        return [list(value.shape), value.numpy().tobytes()] if isinstance(value, Tensor) else value

    return digest([{key: plain(value) for key, value in vars(edit).items()} for edit in condition])


class Bench:
    def __init__(self, plan: ViewPlan, weights: str, load: Callable[[], Any], cache: Cache, stages: Stages) -> None:
        """`weights` identifies what `load` returns."""
        self.plan, self.cache, self.stages, self._load = plan, cache, stages, load
        runtime, script = plan.study.runtime, plan.script
        self.device = choose_device(runtime.device)
        self.dtype = choose_dtype(runtime.dtype, self.device)
        machine = str(self.dtype), self.device.type, runtime.device_map, runtime.token_budget
        self.key = (
            weights,
            machine,
            script.form.tail_length,
            script.cues.positive,
            script.cues.negative,
            script.cues.pooled,
        )

    @cached_property
    def subject(self) -> Subject:
        script = self.plan.script
        with self.stages.timed("load"):
            return Subject(self._load(), script.form, script.cues, {}, self.plan.study.runtime.token_budget)

    def observe(
        self, prompts: Sequence[Tokens], layers: Sequence[int], keep: Sequence[int], what: str
    ) -> dict[int, Observed]:
        """`what` is the `last` token, the `tail`, or the tail with its `gradients`. Only `keep` goes to disk."""

        def run(wanted: Sequence[int]) -> dict[int, Observed]:
            engine = self.subject.engine
            stage = "gradients" if what == "gradients" else "capture"
            with self.stages.bar(stage, f"{len(prompts)} prompts", len(prompts)) as advance:
                if what == "gradients":
                    parts: Sequence[Tensor] = engine.trace(prompts, wanted, advance)
                else:
                    parts = [engine.capture(prompts, wanted, engine.tail_length if what == "tail" else 1, advance)]
            return {layer: Observed(*found) for layer, *found in zip(wanted, *parts, strict=True)}

        everything = {} if set(layers) <= set(keep) else run(layers)

        def compute(names: list[str]) -> list[Arrays]:
            found = everything or run([int(name) for name in names])
            # As bytes, since NumPy has no bfloat16.
            return [
                {part: x.view(torch.uint8).numpy() for part, x in found[int(name)]._asdict().items() if x is not None}
                for name in names
            ]

        kept = [layer for layer in layers if layer in keep]
        stored = self.cache.fetch((self.key, what, prompts), [str(layer) for layer in kept], compute)
        return everything | {
            layer: Observed(**{part: torch.from_numpy(array).view(self.dtype) for part, array in arrays.items()})
            for layer, arrays in zip(kept, stored, strict=True)
        }

    def sweep(self, rows: Sequence[int], conditions: Sequence[Condition]) -> Swept:
        """Exact passes on some of the plan's prompts. Results cover all its prompts, with NaN for the rest."""
        tokens = self.plan.script.tokens
        order = sorted(rows, key=tokens.__getitem__)
        found = np.full((2, 1 + len(conditions), len(tokens)), np.nan, dtype=np.float32)
        for shard in np.array_split(order, -(-len(order) // _SHARD[self.device.type])) if order else ():
            selected = [tuple(edit.select(shard.tolist()) for edit in condition) for condition in conditions]
            results = self._sweep_shard([tokens[row] for row in shard], selected)
            found[:, :, shard] = np.stack([result["values"] for result in results], 1)
        return Swept(found[0, 0], found[1, 0], list(found[0, 1:]), list(found[1, 1:]))

    def _sweep_shard(self, prompts: list[Tokens], conditions: Sequence[Condition]) -> list[Arrays]:
        """First the clean score and cue probability, then each condition's shift and KL."""
        names = [condition_name(condition) for condition in conditions]
        by_name = dict(zip(names, conditions, strict=True))

        def compute(missing: list[str]) -> list[Arrays]:
            engine, edited = self.subject.engine, [name for name in missing if name != "clean"]
            with self.stages.bar("sweep", f"{len(edited)} edits on {len(prompts)} prompts", len(prompts)) as advance:
                # The clean pass runs again beside the edits, so that both have the same packing.
                score, cue_probability, kl = engine.sweep(prompts, [(), *(by_name[name] for name in edited)], advance)
            values = {name: (score[n] - score[0], kl[n]) for n, name in enumerate(edited, 1)}
            values["clean"] = score[0], cue_probability[0]
            return [{"values": torch.stack(values[name]).numpy()} for name in missing]

        key = self.key, "sweep", prompts, self.plan.study.edit.positions, bool(conditions)
        return self.cache.fetch(key, ["clean", *names], compute)
