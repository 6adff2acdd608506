"""Results of expensive work, found again by the hash of its inputs."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save_file

from sayso.errors import one_line
from sayso.store.files import PARTIAL, digest, file_digest

Arrays = dict[str, NDArray[Any]]

# Raise this with any change that alters a cached number.
VERSION = 2

_LARGE_BYTES = 2**22
_WRITERS = 4
_NAME_LENGTH = 32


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
        return self.folder / digest(VERSION, key)[:_NAME_LENGTH]

    def _sound_files(self, shelf: Path) -> Iterator[tuple[Path, bytes]]:
        if shelf in self._writing:
            self._writing.pop(shelf).result()
        for path in sorted(shelf.glob("*.safetensors")):
            if path.stem == hashlib.sha256(content := path.read_bytes()).hexdigest()[:_NAME_LENGTH]:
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
    """Through `save_file`, since `save` copies each array twice and stops all other threads meanwhile."""
    shelf.mkdir(parents=True, exist_ok=True)
    partial = shelf / (uuid.uuid4().hex + PARTIAL)
    try:
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, partial)
    except SafetensorError as error:
        raise OSError(one_line(error).rpartition("I/O error: ")[2]) from error
    partial.chmod(shelf.stat().st_mode & 0o666)  # the library makes it private, but a run folder may be shared
    return partial.replace(shelf / f"{file_digest(partial)[:_NAME_LENGTH]}.safetensors")
