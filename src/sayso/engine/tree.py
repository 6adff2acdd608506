"""Packing prompts into a prefix tree, so that tokens which they share run once."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

import numpy as np
from numpy.typing import NDArray

from sayso.data.formats import Tokens

Ints = NDArray[np.int64]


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
    leaves: Ints
    """[prompts, tail length + cue nodes]"""
    tail_length: int

    @property
    def tail(self) -> Ints:
        return self.leaves[:, : self.tail_length]

    @property
    def scored(self) -> Ints:
        """[prompts, cue contexts]: the nodes whose next-token distribution is read."""
        return self.leaves[:, self.tail_length - 1 :]


def pack(prompts: Sequence[Tokens], tail_length: int, contexts: Sequence[Tokens], kinds: Sequence[Hashable]) -> Tree:
    """Prompts share nodes only if their `kinds` are equal. Sorted prompts share the most."""
    branches = contexts[1:]
    leaf_depth = [*range(tail_length), *(tail_length - 1 + len(branch) for branch in branches)]
    leaf_end = [
        next(
            (later for later in range(leaf + 1, len(leaf_depth)) if leaf_depth[later] <= depth),
            len(leaf_depth),
        )
        for leaf, depth in enumerate(leaf_depth)
    ]
    cue_tokens = [branch[-1] for branch in branches]
    token: list[int] = []
    position: list[int] = []
    end: list[int] = []
    owner: list[int] = []
    first_leaves: list[int] = []
    path: list[int] = []
    for row, shared in enumerate(_shared_lengths(prompts, tail_length, kinds)):
        prompt, start = prompts[row], len(token)
        stem = len(prompt) - tail_length
        for node in path[shared:]:
            end[node] = start
        first_leaf = start + stem - shared
        path[shared:] = range(start, first_leaf)
        token += [*prompt[shared:], *cue_tokens]
        position += [*range(shared, stem), *(stem + depth for depth in leaf_depth)]
        end += [*[0] * (stem - shared), *(first_leaf + stop for stop in leaf_end)]
        owner += [row] * (len(token) - start)
        first_leaves.append(first_leaf)
    for node in path:
        end[node] = len(token)
    leaves = np.add.outer(first_leaves, np.arange(len(leaf_depth)))
    return Tree(np.array(token), np.array(position), np.array(end), np.array(owner), leaves, tail_length)


def chunks(
    prompts: Sequence[Tokens], tail_length: int, cue_nodes: int, kinds: Sequence[tuple[int, ...]], budget: int
) -> Iterator[list[int]]:
    """Rows of `prompts`, sorted to share the most, in runs of even size with about `budget` nodes at most."""
    order = sorted(range(len(prompts)), key=lambda row: (kinds[row], prompts[row]))
    ordered = [prompts[row] for row in order]
    shared = _shared_lengths(ordered, tail_length, [kinds[row] for row in order])
    nodes = np.cumsum([len(prompt) - length + cue_nodes for prompt, length in zip(ordered, shared, strict=True)])
    count = -(-nodes[-1] // budget)
    for part in np.split(order, np.searchsorted(nodes, np.arange(1, count) * nodes[-1] / count, side="right")):
        if len(part):
            yield part.tolist()


def _shared_lengths(prompts: Sequence[Tokens], tail_length: int, kinds: Sequence[Hashable]) -> Iterator[int]:
    """How many stem tokens each prompt shares with the one before it."""
    previous: Tokens = ()
    for row, prompt in enumerate(prompts):
        stem = prompt[:-tail_length]
        alike = row and kinds[row] == kinds[row - 1]
        yield sum(takewhile(bool, map(eq, previous, stem))) if alike else 0
        previous = stem
