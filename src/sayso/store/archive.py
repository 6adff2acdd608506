"""`earlier/`: the runs that a later one replaced, each a whole run folder, with each file stored once."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from sayso.data.yaml_file import dump_yaml
from sayso.store.files import PARTIAL, has_digest, link_or_copy, write_atomically
from sayso.store.migration import study_file_of_format_1

# An editor may write through a link, so only files that nobody edits are shared with the live run.
_NEVER_EDITED = (".safetensors", ".parquet")


def archive_of(run: Path, manifest: dict[str, Any]) -> Path:
    return run / "earlier" / manifest["inputs_hash"][:12]


def archive(run: Path, manifest: dict[str, Any]) -> None:
    """Keep the run as it was published. This can be repeated, wherever the last attempt stopped."""
    if (target := archive_of(run, manifest)).exists():
        return
    copy = target.with_suffix(PARTIAL)  # beside the others, since `cache/` may be on another file system
    shutil.rmtree(copy, ignore_errors=True)
    stored = _archived_files(run)
    for name, digest in manifest["files"].items():
        live = run / name
        if twin := next((path for path in stored.get(digest, ()) if has_digest(path, digest)), None):
            link_or_copy(twin, copy / name)
        elif live.suffix in _NEVER_EDITED and has_digest(live, digest):
            link_or_copy(live, copy / name)
        elif (content := _as_published(run, manifest, name)) is not None:
            write_atomically(copy / name, content)
        stored.setdefault(digest, []).append(copy / name)
    write_atomically(copy / "manifest.json", (run / "manifest.json").read_bytes())
    copy.rename(target)


def keep_originals(run: Path, manifest: dict[str, Any]) -> None:
    """Copy `inputs/` to the cache. Editing those files is a way to change the study, which then needs the old ones."""
    inputs = {_original(run, digest): run / name for name, digest in manifest["files"].items() if _is_input(name)}
    for stale in set((run / "cache/originals").glob("*")) - inputs.keys():
        stale.unlink()
    for original, live in inputs.items():
        if has_digest(live, original.name):
            write_atomically(original, live.read_bytes())


def _is_input(name: str) -> bool:
    return name.startswith("inputs/")


def _original(run: Path, digest: str) -> Path:
    return run / "cache/originals" / digest


def _as_published(run: Path, manifest: dict[str, Any], name: str) -> bytes | None:
    """A file's content before any edit. If that is not known, its content now."""
    live, digest = run / name, manifest["files"][name]
    if name == "study.yaml" and "study" in manifest and not has_digest(live, digest):
        return (study_file_of_format_1 if manifest["sayso_format"] == 1 else dump_yaml)(manifest["study"])
    source = _original(run, digest) if _is_input(name) and has_digest(_original(run, digest), digest) else live
    return source.read_bytes() if source.is_file() else None


def _archived_files(run: Path) -> dict[str, list[Path]]:
    """By the hash that their manifests give them."""
    found: dict[str, list[Path]] = {}
    for path in sorted(run.glob("earlier/*/manifest.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            for name, digest in json.loads(path.read_bytes())["files"].items():
                found.setdefault(digest, []).append(path.parent / name)
    return found
