"""The one unedited pass that everything first-order is made from: scores, residuals, gradients and attributions."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from sayso.data.sample import Sample
from sayso.engine.hardware import fits_on_device, large_empty
from sayso.engine.passes import Captured
from sayso.engine.points import Point
from sayso.experiments.runner import Runner, Tensors

_SUMMARY = "summary"


class CleanPass:
    """Covers the main and pressure prompts, in `shards` that are cached apart and that hold whole units.

    Only the `planned` layers go to disk. Those of `scanned` are held in memory until the scan has read them.
    """

    def __init__(
        self,
        runner: Runner,
        sample: Sample,
        shards: Sequence[list[int]],
        planned: Sequence[int],
        scanned: Sequence[int],
        *,
        positions: int,
        gradients: bool,
        components: bool,
    ) -> None:
        self._runner, self._sample, self._shards = runner, sample, shards
        self._positions, self.has_gradients, self._components = positions, gradients, components
        self._layers = sorted({*planned, *scanned})
        self._held: dict[int, dict[int | str, Tensors]] = {}
        names = [*planned, *[_SUMMARY] * gradients]
        count, stored = sum(map(len, shards)), {}
        with runner.stages.bar("gradients" if gradients else "capture", f"{count} prompts", count) as advance:
            # The first shards come last, so that the engine still remembers them when their exact passes begin.
            for number in reversed(range(len(shards))):
                stored[number] = runner.cached_items(self._inputs(number), names, partial(self._items, number, advance))
        self._stored = [dict(zip(names, stored[number], strict=True)) for number in range(len(shards))]

    def layer(self, layer: int, part: str, positions: int | slice = slice(None)) -> Tensor:
        """`residuals` or `gradients`, as [prompts, positions, width] in float32 on the device."""
        parts = [
            (stored[layer] if layer in stored else self._items(number, lambda _: None, [layer])[0])[part]
            for number, stored in enumerate(self._stored)
        ]
        return torch.cat([values[:, positions].to(self._runner.device) for values in parts]).float()

    def summary(self, part: str) -> list[Tensor]:
        """For each shard: `score`, `cue_probability`, `next_token`, `attributions` or `components`."""
        return [stored[_SUMMARY][part] for stored in self._stored]

    def release(self) -> None:
        self._held.clear()

    def _inputs(self, number: int) -> object:
        shard = self._shards[number]
        options = self._positions, self.has_gradients, self._components
        return "clean", [self._sample.rows[row] for row in shard], self._treatments(shard).tolist(), options

    def _treatments(self, rows: list[int]) -> Tensor:
        """The place in `rows` of each prompt's own treatment, which opens its unit."""
        treated = torch.tensor((self._sample.prompts["arm"].to_numpy() == "treatment")[rows])
        return treated.nonzero()[:, 0][treated.cumsum(0) - 1]

    def _items(self, number: int, progress: Callable[[float], None], names: Sequence[int | str]) -> list[Tensors]:
        if number not in self._held:
            self._held[number] = self._run(self._shards[number], progress)
        return [self._held[number][name] for name in names]

    def _run(self, shard: list[int], progress: Callable[[float], None]) -> dict[int | str, Tensors]:
        engine, treatments = self._runner.engine, self._treatments(shard)
        network = engine.network
        components = network.components if self._components else []
        wholes = wholes_of(components)
        parts = ("residuals", "gradients")[: 1 + self.has_gradients]
        shape = (len(parts), len(self._layers), len(shard), self._positions, network.width)
        every_shard = math.prod(shape) * network.dtype.itemsize * sum(map(len, self._shards)) // len(shard)
        if fits_on_device(network, every_shard):
            states = torch.empty(shape, dtype=network.dtype, device=network.device)
        else:
            states = large_empty(shape, network.dtype)
        score, cue_probability = torch.empty(2, len(shard))
        attributions, next_token = torch.empty(len(shard), len(components)), []
        chunks = engine.capture(
            [self._sample.rows[row] for row in shard],
            [*map(Point, self._layers), *wholes],
            gradients=self.has_gradients,
            together=treatments.tolist() if components else None,
            progress=progress,
        )
        for chunk in chunks:
            for state, found in zip(states, (chunk.activations, chunk.gradients), strict=False):
                by_layer = [found[Point(layer)][:, -self._positions :].to(network.device) for layer in self._layers]
                state[:, chunk.rows] = torch.stack(by_layer).to(states)
            if self.has_gradients:
                score[chunk.rows], cue_probability[chunk.rows] = chunk.score.cpu(), chunk.cue_probability.cpu()
                next_token.append(chunk.next_token.cpu())
            if components:
                place = {row: n for n, row in enumerate(chunk.rows)}
                own = [place[row] for row in treatments[chunk.rows].tolist()]
                attributions[chunk.rows] = torch.cat(list(_attribute(chunk, own, wholes, network.heads)), 1).cpu()
        items: dict[int | str, Tensors] = {
            layer: dict(zip(parts, states[:, n], strict=True)) for n, layer in enumerate(self._layers)
        }
        if self.has_gradients:
            items[_SUMMARY] = {
                "score": score,
                "cue_probability": cue_probability,
                "next_token": torch.stack(next_token).sum(0),
                "attributions": attributions,
                "components": torch.tensor([(p.layer, -1 if p.kind == "mlp" else p.head) for p in components]),
            }
        return items


def wholes_of(components: Sequence[Point]) -> list[Point]:
    """The points that hold these heads and MLPs, each once."""
    return list(dict.fromkeys(point.whole for point in components))


def by_component(products: Tensor, point: Point, heads: Sequence[int]) -> Tensor:
    """From [prompts, tail, width] at a block's heads or its MLP, to a sum for each component: [prompts, components]."""
    count = heads[point.layer] if point.kind == "head" else 1
    return products.sum(1).unflatten(1, (count, -1)).sum(2)


def _attribute(chunk: Captured, treatments: list[int], points: list[Point], heads: Sequence[int]) -> Iterator[Tensor]:
    """`(a_treatment - a_control)·(g_treatment + g_control) / 2` in each control's row, and 0 in a treatment's."""
    for point in points:
        activations, gradients = chunk.activations[point].float(), chunk.gradients[point].float()
        products = (activations[treatments] - activations) * (gradients[treatments] + gradients) / 2
        yield by_component(products, point, heads)
