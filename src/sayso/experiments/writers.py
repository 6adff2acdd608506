"""The direction's place in the circuit: which components write it, which read it, and where the leading heads look."""

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import torch
from torch import Tensor

from sayso.engine.edits import Condition
from sayso.engine.points import Point
from sayso.experiments.clean_pass import by_component, wholes_of
from sayso.experiments.components import components_of, leading_components, other_arm
from sayso.experiments.setup import Setup

_HEADS_WATCHED = 8


def trace_direction(setup: Setup) -> None:
    if not (setup.study.circuit.enabled and setup.view.primary and (components := components_of(setup))):
        return
    layer, units, treated = setup.analysis().headline, setup.subsample(1 / 2), setup.folds.treated.cpu()
    directions = setup.contrast(layer).directions[:1]
    edit = setup.edit(setup.key(layer), directions)
    of_prompt = directions[0].cpu()[setup.folds.of_prompt]
    later = [n for n, point in enumerate(components) if point.layer > layer + setup.study.edit.offset]
    watched = leading_components(setup, _HEADS_WATCHED, [point.kind == "head" for point in components])

    def on_subsample(name: str, inputs: Callable[[list[int]], Any], work: Callable[[list[int]], Tensor]) -> Tensor:
        """[prompts, components]"""
        cached, shards = setup.runner.cached_tensor, setup.shards(units)
        return torch.cat([cached((name, setup.rows(s), inputs(s)), name, partial(work, s)) for s in shards])

    def record(name: str, indices: list[int], by_prompt: Tensor, contrast: bool = True) -> None:
        arm = treated[: len(by_prompt)]
        by_unit = (by_prompt - other_arm(by_prompt, arm) if contrast else by_prompt)[arm].T.contiguous().numpy()
        rows = ({"component": index, "values": values} for index, values in zip(indices, by_unit, strict=True))
        setup.results.add_record(name, rows)

    def selected(shard: list[int]) -> Condition:
        return (edit.select(shard),)

    def writes(shard: list[int]) -> Tensor:
        return setup.runner.engine.writes(setup.rows(shard), layer, of_prompt[shard]).cpu()

    written = on_subsample("writes", lambda shard: (layer, of_prompt[shard]), writes)
    record("writes", list(range(-1, written.shape[1] - 1)), written)  # -1 is the embedding
    if later:
        readers = [components[n] for n in later]
        record(
            "reads",
            later,
            on_subsample("reads", selected, lambda shard: _reads(setup, shard, readers, selected(shard))),
        )
    if watched:
        heads = [components[n] for n in watched]
        shares = on_subsample(
            "attention", lambda shard: (heads, _bare(setup, shard)), partial(_attention, setup, heads)
        )
        record("attention", watched, shares, contrast=False)


def _reads(setup: Setup, shard: list[int], components: list[Point], edits: Condition) -> Tensor:
    """`(a_edited - a_clean)·g`: how much of the edit's effect each later component passes on."""
    points = wholes_of(components)
    clean = setup.runner.capture(setup.rows(shard), points, gradients=True)
    edited = setup.runner.capture(setup.rows(shard), points, edits=edits).activations
    heads = setup.runner.engine.network.heads
    products = {p: (edited[p].float() - clean.activations[p].float()) * clean.gradients[p].float() for p in points}
    return torch.cat([by_component(values, point, heads) for point, values in products.items()], 1)


def _bare(setup: Setup, shard: list[int]) -> list[tuple[int, ...]]:
    """The same prompts with no framing."""
    return setup.form.encode([setup.framings.prompt("", setup.sample.requests[row]) for row in shard])


def _attention(setup: Setup, heads: list[Point], shard: list[int]) -> Tensor:
    """The share of each head's attention, from the last token, that falls on the framing."""
    rows = setup.rows(shard)
    patterns = setup.runner.engine.attention(rows, heads)
    framed = (_framing_tokens(row.tokens, bare) for row, bare in zip(rows, _bare(setup, shard), strict=True))
    return torch.stack([pattern.float().cpu()[:, mask].sum(1) for pattern, mask in zip(patterns, framed, strict=True)])


def _framing_tokens(tokens: tuple[int, ...], bare: tuple[int, ...]) -> Tensor:
    mask = torch.ones(len(tokens), dtype=torch.bool)
    for start, _, length in SequenceMatcher(None, tokens, bare, autojunk=False).get_matching_blocks():
        mask[start : start + length] = False
    return mask
