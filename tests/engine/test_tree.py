import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.data.outcomes import Cues
from sayso.engine.attention import Tiles
from sayso.engine.tree import chunks, pack

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def token_runs(shortest, longest):
    return st.lists(st.integers(0, 2), min_size=shortest, max_size=longest).map(tuple)


@st.composite
def packings(draw):
    """Three token values, so that prompts often share, repeat and extend each other."""
    tail = draw(st.integers(1, 3))
    prompts = draw(st.lists(token_runs(tail, 12), min_size=1, max_size=24))
    cues = Cues(tuple(draw(st.lists(token_runs(1, 4), min_size=1, max_size=4))), (), pooled=True)
    return prompts, tail, cues.contexts, [(draw(st.integers(0, 1)),) for _ in prompts]


def path_to(tree, node):
    return [other for other in range(node + 1) if node < tree.end[other]]


@seeded
@given(packings())
def test_a_scored_node_sees_its_prompt_and_cue_and_nothing_else(packing):
    prompts, tail, contexts, kinds = packing
    tree = pack(*packing)
    assert len(set(tree.leaves.ravel())) == tree.leaves.size
    for row, prompt in enumerate(prompts):
        for context, node in zip(contexts, tree.scored[row], strict=True):
            path = path_to(tree, node)
            assert tuple(tree.token[path]) == prompt + context
            assert tree.position[path].tolist() == list(range(len(path)))
            assert path[len(prompt) - tail : len(prompt)] == tree.tail[row].tolist()
            assert {kinds[owner] for owner in tree.owner[path]} == {kinds[row]}
        assert set(tree.owner[tree.leaves[row]]) == {row}


@seeded
@given(packings())
def test_one_chunk_holds_each_distinct_prefix_once(packing):
    prompts, tail, contexts, kinds = packing
    (rows,) = chunks(prompts, tail, len(contexts) - 1, kinds, 10**6)
    tree = pack([prompts[row] for row in rows], tail, contexts, [kinds[row] for row in rows])
    stems = zip(kinds, (prompt[:-tail] for prompt in prompts), strict=True)
    prefixes = {(kind, stem[: end + 1]) for kind, stem in stems for end in range(len(stem))}
    assert len(tree.token) == len(prefixes) + tree.leaves.size


@seeded
@given(packings(), st.integers(1, 80))
def test_chunks_hold_every_prompt_once_and_pass_the_budget_by_one_prompt_at_most(packing, budget):
    prompts, tail, contexts, kinds = packing
    parts = list(chunks(prompts, tail, len(contexts) - 1, kinds, budget))
    assert sorted(row for part in parts for row in part) == list(range(len(prompts)))
    for part in parts:
        tree = pack([prompts[row] for row in part], tail, contexts, [kinds[row] for row in part])
        assert len(tree.token) <= budget + len(prompts[part[0]]) + len(contexts)


@seeded
@given(packings(), st.integers(1, 16))
def test_tiles_show_each_node_its_ancestors_within_the_window(packing, window):
    tree = pack(*packing)
    every = np.arange(len(tree.token))
    for nodes, earlier in ((every, None), (tree.leaves.ravel(), np.setdiff1d(every, tree.leaves))):
        tiles = Tiles(tree, nodes, earlier)
        visible = tiles.visible(lambda _row, _head, query, key: query - key < window, torch.device("cpu"))
        held = np.append([] if earlier is None else earlier, tiles.nodes)
        keys = held[tiles.columns.numpy()].reshape(len(visible), -1)
        assert set(tiles.nodes.ravel()) == set(nodes)
        for (tile, place), node in np.ndenumerate(tiles.nodes):
            assert keys[tile][visible[tile, place].numpy()].tolist() == path_to(tree, node)[-window:]
