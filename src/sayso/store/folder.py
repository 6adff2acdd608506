"""The run folder: who may write in it, its manifest, and replacing its outputs without losing any."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from sayso.errors import SaysoError
from sayso.store.archive import archive, keep_originals
from sayso.store.files import PARTIAL, as_json, digest, file_digest, write_atomically, write_json

FORMAT = 2
INPUTS = ("measurements", "directions", "saes", "inputs", "study.yaml")
"""What a run measures or is given. The rest of the folder can be rebuilt from these."""
_OURS = (*INPUTS, "manifest.json", "summary.json", "report.html", "tables", "figures", "cache", "earlier")
_UNFINISHED_WRITE = "[0-9a-f]" * 32 + PARTIAL
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)

Manifest = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.cache = path, path / "cache"
        self._staging, self._ready = self.cache / "sayso-staging", self.cache / "sayso-ready"

    @property
    def finished(self) -> bool:
        return (self.path / "manifest.json").is_file()

    def manifest(self) -> Manifest:
        if not self.finished:
            raise SaysoError(f"{self.path} is not a finished run: it has no manifest.json.")
        try:
            manifest = json.loads((self.path / "manifest.json").read_bytes())
            version = int(manifest["sayso_format"])
        except (ValueError, KeyError, TypeError):
            raise SaysoError(f"{self.path / 'manifest.json'} is damaged, or was not written by sayso.") from None
        if version > FORMAT:
            raise SaysoError(f"{self.path} has format {version}, and this sayso reads up to {FORMAT}. Upgrade it.")
        return manifest

    def mismatches(self, within: tuple[str, ...] = _OURS) -> list[str]:
        """A line for each file that is not as the manifest recorded it."""
        manifest = self.manifest()
        if manifest.get("manifest_hash") != _own_hash(manifest):
            return ["changed: manifest.json"]
        found = {name: self._digest(name) for name in manifest["files"] if name.split("/")[0] in within}
        return [
            f"{'changed' if actual else 'missing'}: {name}"
            for name, actual in found.items()
            if actual != manifest["files"][name]
        ]

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Hold the folder against other runs. Yields an empty place in which to stage new files."""
        self._refuse_foreign_files()
        self._staging.mkdir(parents=True, exist_ok=True)
        held = self._lock()
        try:
            self._sweep_up()
            if (self._ready / "manifest.json").is_file():  # a run was stopped as it published
                self._move_into_place()
            yield self._new_place()
        finally:
            self._sweep_up()
            held.release()

    def publish(self, staged: Path, manifest: Manifest, keep: tuple[str, ...] = ()) -> None:
        """Replace the run's files with the staged ones. Old files under `keep` stay as they are."""
        old = self.manifest()["files"] if keep else {}
        files = {name: value for name, value in old.items() if name.split("/")[0] in keep}
        # A pre-empted job can leave a partial file.
        paths = [path for path in sorted(staged.rglob("*")) if path.is_file() and path.suffix != PARTIAL]
        with ThreadPoolExecutor() as threads:  # an SAE can be a gigabyte
            for path, value in zip(paths, threads.map(file_digest, paths), strict=True):
                files[path.relative_to(staged).as_posix()] = value
        record = as_json({"sayso_format": FORMAT, **manifest, "files": files})
        write_json(staged / "manifest.json", record | {"manifest_hash": _own_hash(record)})
        shutil.rmtree(self._ready, ignore_errors=True)
        staged.rename(self._ready)  # from here on, the next run in this folder can finish the job
        self._move_into_place()

    def _lock(self) -> BaseFileLock:
        taken = f"Another sayso is at work in {self.path}. Wait for it, or choose another --out."
        lock: BaseFileLock = FileLock(self.cache / "sayso.lock", timeout=0)
        try:
            try:
                lock.acquire()
            except (NotImplementedError, OSError) as error:
                if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
                    raise
                # Here a file's existence is the lock, and a run that was killed on another machine leaves it behind.
                lock = SoftFileLock(self.cache / "sayso.held", timeout=0)
                lock.acquire()
        except Timeout:
            stale = f" If none is, delete {lock.lock_file}." * isinstance(lock, SoftFileLock)
            raise SaysoError(taken + stale) from None
        return lock

    def _refuse_foreign_files(self) -> None:
        if self.path.is_file():
            raise SaysoError(f"{self.path} is a file, not a folder. Choose another --out.")
        if self.finished:
            if self.mismatches(within=()):  # of the manifest alone
                raise SaysoError(
                    f"{self.path / 'manifest.json'} was changed, so it cannot say which files are sayso's. "
                    "Restore it, or choose another --out."
                )
            return
        # An empty cache folder is ours, from a run that was killed as it began.
        paths = (self.path / name for name in _OURS)
        taken = [path for path in paths if path.is_file() or (path.is_dir() and any(path.iterdir()))]
        if taken and not self._staging.is_dir():
            raise SaysoError(f"{taken[0]} was not written by sayso. Choose another --out.")

    def _move_into_place(self) -> None:
        """The manifest goes last. Every step can be repeated, wherever the last attempt stopped."""
        new = RunFolder(self._ready).manifest()
        old = self.manifest() if self.finished else new | {"files": {}}
        targets = {name: self._inside(name) for name in sorted(old["files"].keys() | new["files"].keys())}
        # Another version of sayso may draw other verdicts from the same measurements.
        if any(old.get(key) != new.get(key) for key in ("inputs_hash", "reported_by")):
            archive(self.path, old)
        for name, target in targets.items():
            source = self._ready / name
            if name in new["files"] and not source.exists():  # kept, or moved already
                continue
            actual = self._digest(name)
            if actual and actual not in (old["files"].get(name), new["files"].get(name)):  # someone else wrote it
                _move(target, self.path / "earlier" / f"edited-{actual[:8]}" / name)
            if name in new["files"]:
                _move(source, target)
            else:
                target.unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs(target.parent)
        keep_originals(self.path, new)
        # Not a move, which between file systems is a copy that can stop half way.
        write_atomically(self.path / "manifest.json", (self._ready / "manifest.json").read_bytes())
        shutil.rmtree(self._ready)

    def _new_place(self) -> Path:
        place = self._staging / uuid.uuid4().hex
        place.mkdir()
        return place

    def _digest(self, name: str) -> str | None:
        return file_digest(path) if (path := self._inside(name)).is_file() else None

    def _inside(self, name: str) -> Path:
        if name.split("/")[0] not in _OURS or ".." in Path(name).parts:
            raise SaysoError(f"The manifest of {self.path} names a file outside the run: {name}.")
        return self.path / name

    def _sweep_up(self) -> None:
        for stale in self._staging.iterdir():
            shutil.rmtree(stale, ignore_errors=True)
        in_cache = (*self.cache.glob(f"*/{_UNFINISHED_WRITE}"), *self.cache.glob("*/.tmp??????"))  # from safetensors
        for partial in (*in_cache, *self.path.glob(_UNFINISHED_WRITE)):
            with suppress(OSError):
                partial.unlink()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # between file systems a move writes into the target, and so into its links
    shutil.move(source, target)


def _own_hash(manifest: Manifest) -> str:
    return digest({key: value for key, value in manifest.items() if key != "manifest_hash"})
