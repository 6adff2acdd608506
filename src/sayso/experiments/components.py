"""Which heads and MLPs carry the premise: estimates for all, and exact patches from the other arm for some."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from sayso.engine.edits import Condition, Patch
from sayso.engine.points import Point
from sayso.experiments.clean_pass import by_component, wholes_of
from sayso.experiments.runner import Tensors
from sayso.experiments.setup import Setup
from sayso.stats.results import ConditionKey, Operation, Shifts

_MOST_HEADS_TOGETHER = 16
_SUSPECTS = 32


class Swap(NamedTuple):
    """Components that take their activations from the other arm."""

    key: ConditionKey
    chosen: Tensor
    """[main prompts, components]"""


def components_of(setup: Setup) -> list[Point]:
    places = setup.clean.summary("components")[0].tolist()
    return [Point(layer, "mlp") if head < 0 else Point(layer, "head", head) for layer, head in places]


def other_arm(values: Tensor, treated: Tensor) -> Tensor:
    """For whole units: a control gets its treatment's values, and a treatment the mean of its controls'."""
    treated = treated.to(values.device)
    unit = treated.cumsum(0) - 1
    sums = torch.zeros_like(values[treated]).index_add_(0, unit[~treated], values[~treated])
    counts = torch.bincount(unit[~treated]).view(-1, *[1] * (values.dim() - 1))
    swapped = values[treated][unit]
    swapped[treated] = sums / counts
    return swapped


def leading_components(setup: Setup, count: int, among: Sequence[bool] | None = None) -> list[int]:
    sizes = (setup.folds.whole_controls.cpu() @ torch.cat(setup.clean.summary("attributions"))).abs()
    order = sizes.argsort(descending=True, stable=True).tolist()
    return [index for index in order if among is None or among[index]][:count]


def patch_components(setup: Setup) -> None:
    if not setup.study.circuit.enabled or not (components := components_of(setup)):
        return
    main, treated = setup.folds.main.cpu(), setup.folds.treated.cpu()
    attributions = torch.cat(setup.clean.summary("attributions"))[main]
    of_unit = other_arm(attributions, treated[main])[treated[main]]
    rows = (
        {"kind": point.kind, "layer": point.layer, "head": point.head or 0, "values": values.numpy()}
        for point, values in zip(components, of_unit.T.contiguous(), strict=True)
    )
    setup.results.add_record("attributions", rows)
    if not setup.view.primary:
        return
    # To first order a patch takes the attribution from a treatment, and gives it to a control.
    predicted = attributions - other_arm(attributions, treated[main])
    shards = setup.shards(setup.subsample(1 / 2))
    activations = cache(lambda n: setup.runner.capture(setup.rows(shards[n]), wholes_of(components)).activations)

    def patched(number: int, chosen: list[Tensor], advance: Callable[[float], None] = lambda _: None) -> Tensor:
        """[swaps, prompts of that shard]: exact shifts."""
        shard = shards[number]

        def compute(missing: list[Tensor]) -> list[Tensors]:
            sources = {point: other_arm(values, treated[shard]) for point, values in activations(number).items()}
            conditions = [_patches(components, chosen, sources) for chosen in missing]
            score = setup.runner.engine.sweep(setup.rows(shard), [(), *conditions], advance).score
            return [{"shift": shift} for shift in score[1:] - score[0]]

        inputs = "patches", setup.rows(shard), treated[shard]
        found = setup.runner.cached_items(inputs, [one[shard] for one in chosen], compute)
        return torch.stack([item["shift"] for item in found])

    def everywhere(indices: list[int]) -> Tensor:
        return torch.isin(torch.arange(len(components)), torch.tensor(indices)).expand_as(predicted)

    def misses(groups: list[list[int]]) -> Tensor:
        """How far the estimates fall short of a patch of each group, on the first shard."""
        first, chosen = shards[0], [everywhere(group) for group in groups]
        estimates = torch.stack([(predicted * one).sum(1)[first] for one in chosen])
        return (patched(0, chosen) - estimates) @ setup.folds.whole.cpu()[first]

    wanted = setup.study.circuit.patched
    singles = leading_components(setup, len(components) if wanted == "all" else wanted)
    if suspects := [index for index in _steadiest(setup, shards, activations) if index not in singles][:_SUSPECTS]:
        singles.append(_most_underrated(suspects, misses))
    swaps = [
        Swap(ConditionKey.without_direction(Operation.PATCH_COMPONENT, component=index), everywhere([index]))
        for index in singles
    ]
    swaps += _faithfulness_swaps(setup, components, attributions)
    exact = torch.full((len(swaps), len(setup.sample.prompts)), torch.nan)
    count = sum(map(len, shards))
    with setup.runner.stages.bar("components", f"{len(swaps)} patches, {count} prompts", count) as advance:
        for number, shard in enumerate(shards):
            exact[:, shard] = patched(number, [swap.chosen for swap in swaps], advance)
    for swap, shifts in zip(swaps, exact, strict=True):
        setup.results.add(swap.key, Shifts(shifts.numpy(), setup.padded((predicted * swap.chosen).sum(1)[None])))


def _steadiest(setup: Setup, shards: list[list[int]], activations: Callable[[int], dict[Point, Tensor]]) -> list[int]:
    """The components, by how steadily their activations differ between the arms."""

    def steadiness() -> Tensor:
        heads, found = setup.runner.engine.network.heads, []
        treated = setup.folds.treated[[row for shard in shards for row in shard]]
        for point in activations(0):
            values = torch.cat([activations(number)[point] for number in range(len(shards))])
            change = (values - other_arm(values, treated))[treated].float()
            steady = by_component(change.mean(0, keepdim=True).square(), point, heads)[0]
            found.append(steady / by_component(change.square(), point, heads).mean(0).clamp_min(1e-30))
        return torch.cat(found)

    inputs = "steadiness", [(setup.rows(shard), setup.folds.treated.cpu()[shard]) for shard in shards]
    return setup.runner.cached_tensor(inputs, "steadiness", steadiness).argsort(descending=True, stable=True).tolist()


def _most_underrated(suspects: list[int], misses: Callable[[list[list[int]]], Tensor]) -> int:
    """A saturated softmax further on can hide a component from the gradient altogether. A few joint patches find it.

    Each binary digit of a suspect's place splits them in two, and the hidden one is in the half that misses more.
    """
    digits = [2**power for power in range((len(suspects) - 1).bit_length())]
    whole, *halves = misses([suspects, *([one for n, one in enumerate(suspects) if n & digit] for digit in digits)])
    place = sum(digit for digit, half in zip(digits, halves, strict=True) if abs(half) > abs(whole - half))
    return suspects[place % len(suspects)]


def _faithfulness_swaps(setup: Setup, components: list[Point], attributions: Tensor) -> Iterator[Swap]:
    """The top 1, 2, 4, ... heads as each fold's training prompts rank them, and as many at random for each unit."""
    folds, count = setup.folds, len(attributions)
    is_head = torch.tensor([point.kind == "head" for point in components])
    weights = folds.control_weights[0, :, :count].cpu()
    clean = torch.tensor(setup.results.prompts["clean"].to_numpy()[:count]).float()
    signs = (folds.weights[0, :, :count].cpu() @ clean).sign()
    merit = (signs[:, None] * (weights @ attributions))[folds.of_prompt[:count]]
    chance = torch.rand(setup.view.size, len(components), generator=torch.Generator().manual_seed(0))
    for operation, values in (
        (Operation.PATCH_TOP_HEADS, merit),
        (Operation.PATCH_RANDOM_HEADS, chance[folds.units[:count].cpu()]),
    ):
        ranks = values.masked_fill(~is_head, -torch.inf).argsort(dim=1, descending=True, stable=True).argsort(1)
        for doubling in range(min(_MOST_HEADS_TOGETHER, int(is_head.sum()) // 2).bit_length()):
            yield Swap(ConditionKey.without_direction(operation, rank=2**doubling), ranks < 2**doubling)


def _patches(components: list[Point], chosen: Tensor, sources: dict[Point, Tensor]) -> Condition:
    """`chosen` is [prompts, components]."""
    patches, sizes = [], Counter(part.whole for part in components)
    for point, where in zip(sizes, chosen.split(list(sizes.values()), 1), strict=True):
        if where.any():
            patches.append(Patch(point, sources[point], where if point.kind == "head" else where[:, 0]))
    return tuple(patches)
