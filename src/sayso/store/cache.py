"""Results of expensive work, found again by the hash of its inputs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from sayso.store.files import digest, write_atomically

Arrays = dict[str, NDArray[Any]]

# Raise this with any change that alters a cached number.
VERSION = 2


class Cache:
    """Each file is named by the hash of its content, so a damaged one is noticed, and computed again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def fetch(self, key: Any, names: Sequence[str], compute: Callable[[list[str]], Sequence[Arrays]]) -> list[Arrays]:
        """The items `names` under `key`. `compute` is given the missing ones, and is not called if there are none.

        What one call computes is written as one file. So a killed run computes the same batches when it resumes,
        and batching cannot change a number.
        """
        found: dict[str, Arrays] = {}
        for _, content in self._sound_files(key):
            for entry, array in load(content).items():
                name, _, part = entry.partition("/")
                found.setdefault(name, {})[part] = array
        if missing := [name for name in dict.fromkeys(names) if name not in found]:
            new = dict(zip(missing, compute(missing), strict=True))
            flat = {f"{name}/{part}": array for name, arrays in new.items() for part, array in arrays.items()}
            self._write(key, save({entry: np.ascontiguousarray(array) for entry, array in flat.items()}))
            found |= new
        return [found[name] for name in names]

    def file(self, key: Any, produce: Callable[[], bytes]) -> Path:
        """A whole file, which a run can link to and need not copy."""
        return next((path for path, _ in self._sound_files(key)), None) or self._write(key, produce())

    def _shelf(self, key: Any) -> Path:
        return self.folder / digest(VERSION, key)[:32]

    def _sound_files(self, key: Any) -> Iterator[tuple[Path, bytes]]:
        for path in sorted(self._shelf(key).glob("*.safetensors")):
            if path.stem == _name_of(content := path.read_bytes()):
                yield path, content
            else:
                path.unlink(missing_ok=True)

    def _write(self, key: Any, content: bytes) -> Path:
        path = self._shelf(key) / f"{_name_of(content)}.safetensors"
        write_atomically(path, content)
        return path


def _name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
