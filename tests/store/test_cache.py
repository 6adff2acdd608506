from unittest import mock

import numpy as np
import pytest
from safetensors import SafetensorError
from safetensors.numpy import load_file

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


@pytest.mark.parametrize("large", [0, 2**24], ids=["behind the work", "at once"])
def test_every_kind_of_array_is_found_again_straight_away_and_later(tmp_path, monkeypatch, large):
    monkeypatch.setattr(cache_module, "_LARGE_BYTES", large)
    arrays = {kind: np.arange(6).reshape(2, 3).astype(kind) for kind in ("bool", "u1", "i2", "i8", "f2", "f4", "f8")}
    arrays["empty"] = np.zeros((0, 3), "f4")
    cache = Cache(tmp_path)
    for key in range(9):
        cache.fetch(key, ["a"], lambda _: [arrays])
    found = [cache.fetch(8, ["a"], None)[0], load_file(cache.file("whole", lambda: arrays)())]
    cache.close()
    for item in found + [Cache(tmp_path).fetch(key, ["a"], None)[0] for key in range(9)]:
        for name, array in arrays.items():
            np.testing.assert_array_equal(item[name], array, strict=True)


def test_an_error_in_writing_behind_the_work_is_not_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "_LARGE_BYTES", 0)
    monkeypatch.setattr(cache_module, "save_file", mock.Mock(side_effect=SafetensorError("The disk is full")))
    cache = Cache(tmp_path)
    cache.fetch("key", ["a"], Work())
    with pytest.raises(OSError, match="disk is full"):
        cache.close()


def test_a_cached_file_is_as_readable_as_any_other(tmp_path):
    (tmp_path / "other").touch()
    assert (
        Cache(tmp_path).file("key", lambda: {"a": np.ones(2)})().stat().st_mode == (tmp_path / "other").stat().st_mode
    )
