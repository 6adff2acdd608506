import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.data.outcomes import Cues, Row
from sayso.engine.attention import Tiles
from sayso.engine.recurrence import Lines
from sayso.engine.tree import chunks, pack

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def token_runs(shortest, longest):
    return st.lists(st.integers(0, 2), min_size=shortest, max_size=longest).map(tuple)


@st.composite
def packings(draw):
    """Three token values, so that prompts often share, repeat and extend each other."""
    tail = draw(st.integers(1, 3))
    cues = st.lists(token_runs(1, 4), min_size=1, max_size=4).map(lambda own: Cues(tuple(own), (), pooled=True))
    rows = draw(st.lists(st.builds(Row, token_runs(tail, 12), cues), min_size=1, max_size=24))
    return rows, tail, [(draw(st.integers(0, 1)),) for _ in rows]


def path_to(tree, node):
    return [other for other in range(node + 1) if node < tree.end[other]]


@seeded
@given(packings())
def test_a_scored_node_sees_its_prompt_and_cue_and_nothing_else(packing):
    rows, tail, kinds = packing
    tree = pack(*packing)
    assert len(set(tree.leaves)) == len(tree.leaves)
    scored = iter(tree.scored)
    for row, ((prompt, cues), nodes) in enumerate(zip(rows, tree.paths(), strict=True)):
        assert tree.place[nodes].tolist() == list(range(len(prompt) + len(cues.contexts) - 1))
        assert set(tree.owner[nodes[len(prompt) - tail :]]) == {row}
        for context, node in zip(cues.contexts, nodes[len(prompt) - 1 :], strict=True):
            path = path_to(tree, node)
            assert node == next(scored)
            assert tuple(tree.token[path]) == prompt + context
            assert tree.position[path].tolist() == list(range(len(path)))
            assert path[len(prompt) - tail : len(prompt)] == tree.tail[row].tolist()
            assert {kinds[owner] for owner in tree.owner[path]} == {kinds[row]}


@seeded
@given(packings())
def test_one_chunk_holds_each_distinct_prefix_once(packing):
    rows, tail, kinds = packing
    (part,) = chunks(rows, tail, kinds, [row % 3 for row in range(len(rows))], 10**6)
    tree = pack([rows[row] for row in part], tail, [kinds[row] for row in part])
    stems = zip(kinds, (prompt[:-tail] for prompt, _ in rows), strict=True)
    prefixes = {(kind, stem[: end + 1]) for kind, stem in stems for end in range(len(stem))}
    assert len(tree.token) == len(prefixes) + tree.leaves.size


@seeded
@given(packings(), st.integers(1, 80), st.integers(1, 3))
def test_chunks_hold_every_group_once_and_pass_the_budget_by_one_group_at_most(packing, budget, size):
    rows, tail, kinds = packing
    parts = list(chunks(rows, tail, kinds, [row // size for row in range(len(rows))], budget))
    assert sorted(row for part in parts for row in part) == list(range(len(rows)))
    assert sum(len({row // size for row in part}) for part in parts) == -(-len(rows) // size)
    longest = max(len(prompt) + len(cues.contexts) for prompt, cues in rows)
    for part in parts:
        tree = pack([rows[row] for row in part], tail, [kinds[row] for row in part])
        assert len(tree.token) <= budget + size * longest


@seeded
@given(packings(), st.none() | st.integers(1, 3))
def test_lines_put_each_node_after_its_ancestors_within_reach(packing, reach):
    tree = pack(*packing)
    stem = np.setdiff1d(np.arange(len(tree.token)), tree.leaves)
    for nodes, earlier in ((tree.leaves, stem), (stem, None))[: 1 + bool(len(stem))]:
        tiles = Tiles(tree, nodes, earlier).nodes
        lines = Lines(tree, tiles, earlier, reach)
        paths = np.append([] if earlier is None else earlier, tiles)[lines.columns.numpy()]
        for node, place in zip(tiles.ravel(), lines.places.ravel().tolist(), strict=True):
            line, end = divmod(place, paths.shape[1])
            seen = slice(None if reach is None else -reach - 1, None)
            assert paths[line, : end + 1].tolist()[seen] == path_to(tree, node)[seen]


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
