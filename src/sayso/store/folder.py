"""The run folder: who may write in it, its manifest, and replacing its outputs without losing any."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sayso.errors import SaysoError
from sayso.store.files import PARTIAL, digest, file_digest, write_json

FORMAT = 1
INPUTS = ("measurements", "directions", "saes", "inputs", "study.yaml")
"""What a run measures or is given. The rest of the folder can be rebuilt from these."""
_OURS = (*INPUTS, "manifest.json", "summary.json", "report.html", "tables", "figures", "cache", "earlier")

Manifest = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.cache = path, path / "cache"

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
        if self.path.is_file():
            raise SaysoError(f"{self.path} is a file, not a folder. Choose another --out.")
        lock = self.cache / "sayso.lock"
        if self.finished:
            self.manifest()
        elif not (self.cache / "staging").is_dir():
            # An empty cache folder is ours, from a run that was killed as it began.
            for name in _OURS:
                taken = self.path / name
                if taken.is_file() or (taken.is_dir() and any(taken.iterdir())):
                    raise SaysoError(f"{taken} was not written by sayso. Choose another --out.")
        (self.cache / "staging").mkdir(parents=True, exist_ok=True)
        held = FileLock(lock, timeout=0)
        try:
            held.acquire()
        except Timeout:
            raise SaysoError(
                f"Another sayso is at work in {self.path}. Wait for it, or choose another --out."
            ) from None
        try:
            self._sweep_up()
            yield Path(tempfile.mkdtemp(dir=self.cache / "staging"))
        finally:
            self._sweep_up()
            held.release()

    def publish(self, staged: Path, manifest: Manifest, keep: tuple[str, ...] = ()) -> None:
        """Move the staged files into place, and write the manifest last. Old files under `keep` stay as they are."""
        old = self.manifest() if self.finished else {"files": {}}
        if old["files"] and old["inputs_hash"] != manifest["inputs_hash"]:
            self._archive(old)
        kept = {name: value for name, value in old["files"].items() if name.split("/")[0] in keep}
        new = {p.relative_to(staged).as_posix(): file_digest(p) for p in sorted(staged.rglob("*")) if p.is_file()}
        for name in sorted((old["files"].keys() - kept.keys()) | new.keys()):
            target, actual = self.path / name, self._digest(name)
            if actual and actual not in (old["files"].get(name), new.get(name)):  # someone else wrote this one
                _move(target, self.path / "earlier" / f"edited-{actual[:8]}" / name)
            if name in new:
                _move(staged / name, target)
            else:
                target.unlink(missing_ok=True)
        # Hash what a reader will parse, so that tuples and NaN cannot make the two differ.
        record = json.loads(
            json.dumps(manifest | {"sayso_format": FORMAT, "files": kept | new}), parse_constant=lambda _: None
        )
        write_json(self.path / "manifest.json", record | {"manifest_hash": _own_hash(record)})

    def _archive(self, old: Manifest) -> None:
        """Keep the last results, as a whole run folder, before a changed study replaces them."""
        archive = self.path / "earlier" / old["inputs_hash"][:12]
        if archive.exists():
            return
        copy = Path(tempfile.mkdtemp(dir=self.cache / "staging"))
        for name in [*old["files"], "manifest.json"]:
            if self._digest(name):
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, copy / name)
        _move(copy, archive)

    def _digest(self, name: str) -> str | None:
        if (
            not (self.path / name).resolve().is_relative_to((self.path / name.split("/")[0]).resolve())
            or name[0] in "./"
        ):
            raise SaysoError(f"The manifest of {self.path} names a file outside the run: {name}.")
        return file_digest(self.path / name) if (self.path / name).is_file() else None

    def _sweep_up(self) -> None:
        for stale in (self.cache / "staging").iterdir():
            shutil.rmtree(stale, ignore_errors=True)
        for partial in (*self.cache.glob(f"*/*{PARTIAL}"), *self.path.glob(f"{'[0-9a-f]' * 32}{PARTIAL}")):
            with suppress(OSError):
                partial.unlink()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _own_hash(manifest: Manifest) -> str:
    return digest({key: value for key, value in manifest.items() if key != "manifest_hash"})
