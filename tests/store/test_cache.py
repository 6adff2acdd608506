import numpy as np
import pytest

from sayso.store import cache as cache_module
from sayso.store.cache import Cache


class Work:
    """Computes each name's length, and records what it was asked for."""

    def __init__(self):
        self.calls = []

    def __call__(self, names):
        self.calls.append(names)
        return [{"length": np.array([len(name)])} for name in names]


def lengths(items):
    return [item["length"].item() for item in items]


def test_only_missing_items_are_computed_each_once(tmp_path):
    cache, work = Cache(tmp_path), Work()
    assert lengths(cache.fetch("key", ["a", "bb", "a"], work)) == [1, 2, 1]
    assert lengths(cache.fetch("key", ["ccc", "bb"], work)) == [3, 2]
    assert lengths(cache.fetch("key", ["bb", "ccc", "a"], work)) == [2, 3, 1]
    assert work.calls == [["a", "bb"], ["ccc"]]


def test_another_key_or_version_finds_nothing(tmp_path, monkeypatch):
    work = Work()
    for key in ("key", ("key", 1), ("key", b"1"), ("key", b"2"), "key"):
        Cache(tmp_path).fetch(key, ["a"], work)
    assert len(work.calls) == 4
    monkeypatch.setattr(cache_module, "VERSION", cache_module.VERSION + 1)
    Cache(tmp_path).fetch("key", ["a"], work)
    assert len(work.calls) == 5


def test_an_array_that_is_a_view_comes_back_as_it_was(tmp_path):
    view = np.arange(12, dtype=np.float32).reshape(3, 4).T[::2]
    Cache(tmp_path).fetch("key", ["a"], lambda _: [{"view": view}])
    np.testing.assert_array_equal(Cache(tmp_path).fetch("key", ["a"], None)[0]["view"], view, strict=True)


@pytest.mark.parametrize(("kept", "added"), [(0, b""), (20, b""), (-1, b""), (-1, b"!")])
def test_a_file_that_is_cut_short_or_damaged_is_computed_again(tmp_path, kept, added):
    work = Work()
    Cache(tmp_path).fetch("key", ["a"], work)
    [path] = tmp_path.glob("*/*")
    path.write_bytes(path.read_bytes()[:kept] + added)
    assert lengths(Cache(tmp_path).fetch("key", ["a"], work)) == [1]
    assert work.calls == [["a"], ["a"]]
