"""Results of expensive work, found again by the hash of its inputs."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from sayso.store.files import digest, write_atomically

Arrays = dict[str, NDArray[Any]]

# Raise this with any change that alters a cached number.
VERSION = 2

_LARGE_BYTES = 2**22
_WRITERS = 4


class Cache:
    """Each file is named by the hash of its content, so a damaged one is noticed, and computed again.

    Large files are written while the work goes on. So never change an array that went in, and `close` at the end.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._writing: dict[Path, Future[Path]] = {}

    def fetch(self, key: Any, names: Sequence[str], compute: Callable[[list[str]], Sequence[Arrays]]) -> list[Arrays]:
        """The items `names` under `key`. `compute` is given the missing ones, and is not called if there are none.

        What one call computes is written as one file. So a killed run computes the same batches when it resumes,
        and batching cannot change a number.
        """
        shelf = self._shelf(key)
        found: dict[str, Arrays] = {}
        for _, content in self._sound_files(shelf):
            for entry, array in load(content).items():
                name, _, part = entry.partition("/")
                found.setdefault(name, {})[part] = array
        if missing := [name for name in dict.fromkeys(names) if name not in found]:
            new = dict(zip(missing, compute(missing), strict=True))
            flat = {f"{name}/{part}": array for name, arrays in new.items() for part, array in arrays.items()}
            self._write(shelf, flat)
            found |= new
        return [found[name] for name in names]

    def file(self, key: Any, produce: Callable[[], Arrays]) -> Callable[[], Path]:
        """A whole file, which a run can link to and need not copy. The function gives its path, once it is written."""
        shelf = self._shelf(key)
        if found := next((path for path, _ in self._sound_files(shelf)), None):
            return lambda: found
        return self._write(shelf, produce())

    def close(self) -> None:
        """Wait until everything is written, and raise any error that writing met."""
        self._writers.shutdown()
        for writing in self._writing.values():
            writing.result()

    def _shelf(self, key: Any) -> Path:
        return self.folder / digest(VERSION, key)[:32]

    def _sound_files(self, shelf: Path) -> Iterator[tuple[Path, bytes]]:
        if shelf in self._writing:
            self._writing.pop(shelf).result()
        for path in sorted(shelf.glob("*.safetensors")):
            if path.stem == _name_of(content := path.read_bytes()):
                yield path, content
            else:
                path.unlink(missing_ok=True)

    def _write(self, shelf: Path, arrays: Arrays) -> Callable[[], Path]:
        if sum(array.nbytes for array in arrays.values()) < _LARGE_BYTES:
            path = _store(shelf, arrays)
            return lambda: path
        if len(self._writing) == _WRITERS:  # or a slow disk would let the waiting arrays fill the memory
            self._writing.pop(next(iter(self._writing))).result()
        self._writing[shelf] = self._writers.submit(_store, shelf, arrays)
        return self._writing[shelf].result


def _store(shelf: Path, arrays: Arrays) -> Path:
    """As a safetensors file. That library's `save` copies each array twice, and stops all other threads meanwhile."""
    header, pieces, end = {}, [], 0
    for name, array in sorted(arrays.items()):
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
        pieces.append(array.ravel().view(np.uint8).data)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    start = len(text).to_bytes(8, "little") + text
    path = shelf / f"{_name_of(start, *pieces)}.safetensors"
    write_atomically(path, start, *pieces)
    return path


def _name_of(*pieces: bytes | memoryview) -> str:
    hashed = hashlib.sha256()
    for piece in pieces:
        hashed.update(piece)
    return hashed.hexdigest()[:32]
