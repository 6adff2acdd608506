"""What tuning changed: each checkpoint's direction in the other, and grafts of one's blocks onto the other's."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import torch
from torch import Tensor

from sayso.data.outcomes import Row
from sayso.experiments.runner import Tensors
from sayso.experiments.setup import Setup, Trial
from sayso.stats.results import ConditionKey, Direction, Operation, Shifts


def transplant_directions(host: Setup, donor: Setup) -> Iterator[Trial]:
    """The donor's direction, recentred in the host; in a base, also added at the same relative norm."""
    main, units = host.folds.main, host.subsample(1 / 2)
    for layer, seed in product(host.view.deep, host.view.seeds):
        key = host.key(layer, seed=seed, direction=Direction.OTHER_CHECKPOINT)
        directions = donor.contrast(layer, seed).directions
        yield host.projection(key, directions, units)
        if host.view.checkpoint == "base":
            here, home = (setup.site(layer).residuals[main].norm(dim=-1).mean(0) for setup in (host, donor))
            amounts = donor.site(layer).amounts(directions)
            gap = host.folds.whole @ amounts * here / home
            added = -gap[:, None].expand_as(amounts)
            yield host.frozen(key._replace(operation=Operation.ADD), directions, units, added)


def graft_states(setup: Setup) -> list[list[Tensor]]:
    """For each shard, the residuals that enter each cut. Through the cache they reach a model that is loaded later."""
    if not setup.study.circuit.enabled or setup.view.checkpoint not in ("base", "instruct"):
        return []

    def compute(rows: list[Row], cuts: list[int]) -> list[Tensors]:
        return [{"state": state} for state in setup.runner.engine.states(rows, cuts)]

    found = []
    with setup.runner.stages.timed("grafts"):
        for shard in setup.shards(setup.subsample(1 / 2)):
            items = setup.runner.cached_items(
                ("states", setup.rows(shard)), _cuts(setup), partial(compute, setup.rows(shard))
            )
            found.append([item["state"] for item in items])
    return found


def graft_blocks(host: Setup, donor: Setup) -> None:
    """The donor's embeddings and blocks below each cut, then the host's blocks and head."""
    if host.runner.weights == donor.runner.weights or not (states := graft_states(donor)):
        return
    cuts, shards = _cuts(host), host.shards(host.subsample(1 / 2))
    clean = torch.cat(host.clean.summary("score"))
    shifts = torch.full((len(cuts), len(host.sample.prompts)), torch.nan)

    def resume(rows: list[Row], cut: int, state: Tensor) -> Tensor:
        return host.runner.engine.resume(rows, cut, state)

    with host.runner.stages.bar("grafts", f"{len(cuts)} cuts", len(cuts) * len(shards)) as advance:
        for shard, at_cuts in zip(shards, states, strict=True):
            rows = host.rows(shard)
            for cut, state, shift in zip(cuts, at_cuts, shifts, strict=True):
                score = host.runner.cached_tensor(
                    ("graft", rows, cut, state), "score", partial(resume, rows, cut, state)
                )
                shift[shard] = score - clean[shard]
                advance(1)
    for cut, shift in zip(cuts, shifts, strict=True):
        host.results.add(ConditionKey.without_direction(Operation.GRAFT, (cut,)), Shifts(shift.numpy()))


def _cuts(setup: Setup) -> list[int]:
    depth, segments = setup.view.depth, setup.study.circuit.segments
    return sorted({round(depth * part / segments) for part in range(1, segments)} - {0, depth})
