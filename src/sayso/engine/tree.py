"""Packing prompts into a prefix tree, so that tokens which they share run once."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from operator import eq

import numpy as np
from numpy.typing import NDArray

from sayso.data.formats import Tokens
from sayso.data.outcomes import Cues, Row

Ints = NDArray[np.int64]

NO_CUES = Cues((), (), pooled=True)
"""For a pass that reads no score."""

# A leaf holds logits, or all that a backward pass needs, where a stem node holds only keys and values.
_LEAF_WEIGHT = 3


@dataclass(frozen=True)
class Tree:
    """Nodes in depth-first order, so node `k` is `q` or an ancestor of it when `k <= q < end[k]`.

    A prompt's stem is shared with others. Its leaves, which are its tail and its cue branches, never are:
    tail edits and gradients then belong to one prompt.
    """

    token: Ints
    position: Ints
    end: Ints
    owner: Ints
    place: Ints
    """Each node's index among its owner's tokens followed by its owner's cue branches."""
    leaves: Ints
    tail: Ints
    """[prompts, tail length]"""
    scored: Ints
    """The nodes whose next-token distribution is read: one for each cue context of each prompt in turn."""

    def paths(self) -> list[Ints]:
        """Each prompt's nodes, shared ones too, in order of `place`."""
        found = [self.owner[:0]]
        for own in np.split(np.arange(len(self.owner)), np.flatnonzero(np.diff(self.owner)) + 1):
            found.append(np.append(found[-1][: self.place[own[0]]], own))
        return found[1:]


def pack(rows: Sequence[Row], tail_length: int, kinds: Sequence[Hashable] = ()) -> Tree:
    """Prompts share nodes only if their `kinds` are equal. Sorted prompts share the most."""
    token: list[int] = []
    position: list[int] = []
    end: list[int] = []
    owner: list[int] = []
    place: list[int] = []
    leaves: list[int] = []
    scored: list[int] = []
    first_leaves: list[int] = []
    path: list[int] = []
    for row, (prompt, cues) in enumerate(rows):
        alike = row and (not kinds or kinds[row] == kinds[row - 1])
        shared = _shared(rows[row - 1].tokens, prompt, tail_length) if alike else 0
        cue_tokens, leaf_depth, leaf_end = _leaves(cues, tail_length)
        start, stem = len(token), len(prompt) - tail_length
        for node in path[shared:]:
            end[node] = start
        first_leaf = start + stem - shared
        path[shared:] = range(start, first_leaf)
        token += [*prompt[shared:], *cue_tokens]
        position += [*range(shared, stem), *(stem + depth for depth in leaf_depth)]
        end += [*[0] * (stem - shared), *(first_leaf + stop for stop in leaf_end)]
        owner += [row] * (len(token) - start)
        place += range(shared, len(prompt) + len(cue_tokens))
        leaves += range(first_leaf, len(token))
        scored += range(first_leaf + tail_length - 1, len(token))
        first_leaves.append(first_leaf)
    for node in path:
        end[node] = len(token)
    tail = np.add.outer(first_leaves, np.arange(tail_length))
    return Tree(*map(np.array, (token, position, end, owner, place, leaves, tail, scored)))


def chunks(
    rows: Sequence[Row], tail_length: int, kinds: Sequence[tuple[int, ...]], together: Sequence[int], budget: int
) -> Iterator[list[int]]:
    """Indices of `rows`, sorted to share the most, in runs of even size with about `budget` nodes at most.

    Rows with the same value in `together` stay in one run.
    """

    def order(row: int) -> tuple[tuple[int, ...], Tokens, int]:
        return kinds[row], rows[row].tokens[:-tail_length], row

    def weight(row: int, neighbours: list[int]) -> int:
        prompt, branches = rows[row].tokens, len(rows[row].cues.contexts[1:])
        alike = (rows[other].tokens for other in neighbours if kinds[other] == kinds[row])
        shared = max((_shared(other, prompt, tail_length) for other in alike), default=0)
        return max(len(prompt) - shared + branches, _LEAF_WEIGHT * (tail_length + branches))

    by_value: dict[int, list[int]] = {}
    for row in sorted(range(len(rows)), key=order):
        by_value.setdefault(together[row], []).append(row)
    groups = list(by_value.values())
    # A row shares most with the one before it in its group, or with its counterpart in the group before.
    nodes = np.cumsum(
        [
            sum(weight(row, before[n : n + 1] + group[max(0, n - 1) : n]) for n, row in enumerate(group))
            for before, group in zip([[], *groups], groups, strict=False)
        ]
    )
    count = -(-nodes[-1] // budget)
    cuts = np.searchsorted(nodes, np.arange(1, count) * nodes[-1] / count, side="right")
    for part in np.split(np.arange(len(groups)), cuts):
        if len(part):
            yield sorted((row for group in part for row in groups[group]), key=order)


def _shared(one: Tokens, other: Tokens, tail_length: int) -> int:
    """How many stem tokens two prompts start with in common."""
    return sum(takewhile(bool, map(eq, one[:-tail_length], other[:-tail_length])))


@lru_cache(maxsize=4096)
def _leaves(cues: Cues, tail_length: int) -> tuple[list[int], list[int], list[int]]:
    """The cue nodes' tokens, and for every leaf its depth below the stem and the end of its descendants."""
    branches = cues.contexts[1:]
    depths = [*range(tail_length), *(tail_length - 1 + len(branch) for branch in branches)]
    ends, path = [len(depths)] * len(depths), list[int]()
    for leaf, depth in enumerate(depths):
        for closed in path[depth:]:
            ends[closed] = leaf
        path[depth:] = [leaf]
    return [branch[-1] for branch in branches], depths, ends
