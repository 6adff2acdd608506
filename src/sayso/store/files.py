"""Hashes, safe names, and writes that a crash cannot leave half done."""

import hashlib
import json
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import Any

PARTIAL = ".partial"


def digest(*parts: Any) -> str:
    """Of values that JSON can hold, and of bytes."""
    text = json.dumps(parts, sort_keys=True, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_digest(path: Path, expected: str) -> bool:
    return path.is_file() and file_digest(path) == expected


def source_digest(source: str) -> str:
    """A folder by the content of its files, and anything else by its name."""
    if not source or not Path(source).is_dir():
        return source
    return digest([(path.name, file_digest(path)) for path in sorted(Path(source).iterdir()) if path.is_file()])


def safe_name(text: str) -> str:
    """One path component. Different texts keep different names."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "_", text).strip(".")[:80]
    return name if name == text else f"{name}-{digest(text)[:6]}"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_json(data: Any) -> Any:
    """What a reader of the JSON will get: lists for tuples, and null for NaN and infinity, which JSON lacks."""
    return json.loads(json.dumps(data), parse_constant=lambda _: None)


def write_json(path: Path, data: Any) -> None:
    write_atomically(path, (json.dumps(as_json(data), indent=2, ensure_ascii=False) + "\n").encode())


def link_or_copy(source: Path, target: Path) -> None:
    """Store a file once, where the file system has hard links."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
