import errno
import json
import os

import numpy as np
import pytest

from sayso.store.files import digest, safe_name, write_atomically, write_json
from sayso.store.results import load_arrays, save_arrays


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


def test_json_has_null_for_what_is_not_finite(tmp_path):
    write_json(tmp_path / "file", {"values": [float("nan"), float("-inf"), 1.5], "text": "NaN é"})
    assert json.loads((tmp_path / "file").read_bytes()) == {"values": [None, None, 1.5], "text": "NaN é"}


def test_a_digest_ignores_the_order_of_keys_but_not_of_values():
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    assert len({digest(1, 2), digest(2, 1), digest("1", "2"), digest("12"), digest(b"12")}) == 5


def test_safe_names_are_distinct_and_stay_in_their_folder(tmp_path):
    texts = ["a/b", "a_b", "a b", "..", ".", "../a", "/a", "模型", "модель", "x" * 300, "x" * 301]
    names = [safe_name(text) for text in texts]
    assert len(set(names)) == len(texts)
    assert all((tmp_path / name).resolve().parent == tmp_path and len(name) < 100 for name in names)
    assert safe_name("OLMo-2_1.7B") == "OLMo-2_1.7B"


def test_equal_arrays_and_metadata_give_equal_bytes(tmp_path):
    about = {"model": 'é "quoted" \\ \n\x7f 模型', "layer": "3", "format": "chat", "protocol": "controlled"}
    for name in "abcdef":
        save_arrays(tmp_path / name, {"direction": np.arange(3.0)}, **about)
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    arrays, metadata = load_arrays(tmp_path / "a")
    assert (arrays["direction"].tolist(), metadata) == ([0, 1, 2], about)
