"""Results of expensive work, found again by the hash of its inputs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sayso.store.files import digest, write_atomically

Arrays = dict[str, NDArray[Any]]

# Raise this with any change that alters a cached number.
VERSION = 1


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def fetch(self, key: Any, names: Sequence[str], compute: Callable[[list[str]], Sequence[Arrays]]) -> list[Arrays]:
        """The items `names` under `key`. `compute` is given the missing ones, and is not called if there are none.

        What one call computes is written as one file. So a killed run computes the same batches when it resumes,
        and batching cannot change a number.
        """
        shelf = digest(VERSION, key)[:32]
        found = self._read(shelf, set(names))
        if missing := [name for name in dict.fromkeys(names) if name not in found]:
            new = dict(zip(missing, compute(missing), strict=True))
            self._write(shelf, new)
            found |= new
        return [found[name] for name in names]

    def _read(self, shelf: str, names: set[str]) -> dict[str, Arrays]:
        found: dict[str, Arrays] = {}
        for path in sorted((self.folder / shelf).glob("*.safetensors")):
            try:
                with safe_open(path, "numpy") as file:
                    for entry in file.keys():  # noqa: SIM118 - not a dict
                        name, _, part = entry.partition("/")
                        if name in names:
                            found.setdefault(name, {})[part] = file.get_tensor(entry)
            except SafetensorError:  # cut short by something else, such as a copy to a full disk
                path.unlink(missing_ok=True)
        return found

    def _write(self, shelf: str, items: dict[str, Arrays]) -> None:
        flat = {
            f"{name}/{part}": np.ascontiguousarray(array)
            for name, arrays in items.items()
            for part, array in arrays.items()
        }
        write_atomically(self.folder / shelf / f"{digest(list(items))[:16]}.safetensors", save(flat))
