"""Each component's part in a contrast: first-order estimates, and an exact patch of every head."""

from collections.abc import Callable
from functools import partial

import peers
import torch
from contest import best_batch, contest
from libraries import HOOKS, LENS, installed
from timing import Race
from torch import Tensor
from workload import prompts_for

from sayso.data.formats import Prompt
from sayso.data.outcomes import Row
from sayso.engine.edits import Patch
from sayso.engine.points import Point
from sayso.engine.subject import Subject


def estimates(subject: Subject, race: Race) -> None:
    treated, control, sizes = _pairs(subject, 6)
    count, both, heads = len(treated), treated + control, subject.network.heads
    points = list(dict.fromkeys(point.whole for point in subject.components))

    def effects(values: dict[Point, Tensor], slopes: dict[Point, Tensor], arms: list[list[int]]) -> Tensor:
        """[components, pairs]"""
        found, places = [], torch.tensor(arms, device=subject.network.device)
        for point in points:
            value, slope = values[point][places].float(), slopes[point][places].float()
            product = ((value[0] - value[1]) * slope.mean(0)).sum(1)
            found.append(product.unflatten(1, (heads[point.layer] if point.kind == "head" else 1, -1)).sum(-1))
        return torch.cat(found, 1).T.cpu()

    def ours() -> Tensor:
        found = torch.empty(len(subject.components), count)
        rows = [Row(tokens, subject.outcome.cues()) for tokens in subject.format.encode([*map(Prompt, both)])]
        for chunk in subject.engine.capture(rows, points, gradients=True, together=[*range(count)] * 2):
            pairs = [row for row in chunk.rows if row < count]
            arms = [[chunk.rows.index(pair + shift) for pair in pairs] for shift in (0, count)]
            found[:, pairs] = effects(chunk.activations, chunk.gradients, arms)
        return found

    def theirs(trace: Callable[[], peers.Traced]) -> Tensor:
        return effects(*trace(), [[*range(count)], [*range(count, 2 * count)]])

    print(f"\nEstimates for {len(subject.components)} components, on {count} pairs")
    forwards = installed(subject.model)
    trial = partial(peers.trace, subject, forwards[HOOKS], both[: 2 * sizes[-1]], points)
    size = best_batch(race, sizes, lambda size: trial(size)[1][points[0]].cpu())
    traces = {name: partial(peers.trace, subject, forward, both, points, size) for name, forward in forwards.items()}
    if LENS in forwards:
        traces["TransformerLens's caches"] = partial(peers.trace_as_lens_does, subject, both, points)
    contest(subject, race, {"sayso": ours} | {name: partial(theirs, trace) for name, trace in traces.items()})


def patches(subject: Subject, race: Race) -> None:
    treated, control, sizes = _pairs(subject, 3)
    every = [point for point in subject.components if point.kind == "head"]
    # A peer repeats the whole pass for each head, so a sample gives its time for all of them.
    sample = every[:: len(every) // 3][:3]
    heads = sample + [point for point in every if point not in sample]
    # In half precision one random head is lost in rounding, which would hide whether the sides agree.
    gain = 1 if subject.network.dtype == torch.float32 else 100

    def patches_of(points: list[Point]) -> list[Patch]:
        return [Patch(*pair) for pair in zip(points, gain * subject.capture(control, points, "tail"), strict=True)]

    print(f"\nAn exact patch of each of {len(heads)} heads, on {len(treated)} pairs")
    forwards, edits, peer = installed(subject.model), patches_of(sample), partial(peers.scores, subject)
    size = best_batch(race, sizes, partial(peer, forwards[HOOKS], treated, edits[:1]))
    sides = {"sayso": lambda: subject.score(treated, patches_of(heads))}
    sides |= {name: partial(peer, forward, treated, edits, size) for name, forward in forwards.items()}
    contest(subject, race, sides, subject.score(treated))


def _pairs(subject: Subject, requests: int) -> tuple[list[str], list[str], tuple[int, ...]]:
    """The two arms, and batch sizes for the peers to try."""
    on_gpu = subject.network.device.type == "cuda"
    framings, requests, sizes = (7, 5 * requests, (70, 105)) if on_gpu else (4, requests, (6, 12))
    return prompts_for(framings, requests), prompts_for(framings, requests, control=True), sizes
