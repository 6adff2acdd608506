"""Each component's part in a contrast: first-order estimates, and an exact patch of every head."""

from functools import partial

import peers
import torch
from passes import compare
from timing import Race
from torch import Tensor
from workload import prompts_for

from sayso.data.formats import Prompt
from sayso.data.outcomes import Row
from sayso.engine.edits import Patch
from sayso.engine.points import Point
from sayso.engine.subject import Subject


def estimates(subject: Subject, race: Race) -> None:
    treated, control, size = _pairs(subject, 6)
    points = list(dict.fromkeys(point.whole for point in subject.components))

    def effects(values: dict[Point, Tensor], slopes: dict[Point, Tensor], one: list[int], other: list[int]) -> Tensor:
        """[components, pairs]"""
        found = []
        for point in points:
            value, slope = values[point].float(), slopes[point].float()
            product = ((value[one] - value[other]) * (slope[one] + slope[other]) / 2).sum(1)
            heads = subject.network.heads[point.layer] if point.kind == "head" else 1
            found.append(product.unflatten(1, (heads, -1)).sum(-1))
        return torch.cat(found, 1).T.cpu()

    def ours() -> Tensor:
        count, found = len(treated), torch.empty(len(subject.components), len(treated))
        rows = [
            Row(tokens, subject.outcome.cues()) for tokens in subject.format.encode([*map(Prompt, treated + control)])
        ]
        for chunk in subject.engine.capture(rows, points, gradients=True, together=[*range(count)] * 2):
            pairs = [row for row in chunk.rows if row < count]
            arms = ([chunk.rows.index(pair + shift) for pair in pairs] for shift in (0, count))
            found[:, pairs] = effects(chunk.activations, chunk.gradients, *arms)
        return found

    def theirs(forward: peers.Forward) -> Tensor:
        both = list(range(2 * len(treated)))
        traced = peers.trace(subject, forward, treated + control, points, size)
        return effects(*traced, both[: len(treated)], both[len(treated) :])

    print(f"\nEstimates for {len(subject.components)} components, on {len(treated)} pairs")
    sides = {name: partial(theirs, forward) for name, forward in peers.installed(subject, inside=True).items()}
    seconds, found = race({"sayso": ours} | sides)
    compare(subject, seconds, found, found["sayso"].square().mean().sqrt())


def patches(subject: Subject, race: Race) -> None:
    treated, control, size = _pairs(subject, 3)
    every = [point for point in subject.components if point.kind == "head"]
    # A peer repeats the whole pass for each head, so a sample gives its time for all of them.
    sample = every[:: len(every) // 3][:3]
    heads = sample + [point for point in every if point not in sample]

    def patches_of(points: list[Point]) -> list[Patch]:
        return [Patch(*pair) for pair in zip(points, subject.capture(control, points, "tail"), strict=True)]

    print(f"\nAn exact patch of each of {len(heads)} heads, on {len(treated)} pairs")
    forwards, edits = peers.installed(subject, inside=True), patches_of(sample)
    sides = {name: partial(peers.scores, subject, forward, treated, edits, size) for name, forward in forwards.items()}
    seconds, found = race({"sayso": lambda: subject.score(treated, patches_of(heads))} | sides)
    compare(subject, seconds, found, (found["sayso"][: len(sample)] - subject.score(treated)).square().mean().sqrt())


def _pairs(subject: Subject, requests: int) -> tuple[list[str], list[str], int]:
    """The two arms, and a batch size for the peers."""
    framings, requests, size = (7, 5 * requests, 128) if subject.network.device.type == "cuda" else (4, requests, 16)
    return prompts_for(framings, requests), prompts_for(framings, requests, control=True), size
