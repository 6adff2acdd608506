"""A cache key for a judge's labels. Loads no weights and imports no torch."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

_RULES = ("judge.py", "replies.py")
_BUILT_IN = ("builtin.py", "examples.yaml")


def judge_identity(model: str | None = None, refusal_labels: Sequence[str] = ()) -> str:
    """A string that changes with the judge's rules, examples and labels, and with a local model's files."""
    digest = hashlib.sha256(repr(sorted(refusal_labels)).encode())
    for name in _RULES + (_BUILT_IN if model is None else ("classifier.py",)):
        digest.update(Path(__file__).with_name(name).read_bytes())
    if model is not None and Path(model).is_dir():
        for path in sorted(filter(Path.is_file, Path(model).iterdir())):
            digest.update(repr((path.name, path.stat().st_size, path.stat().st_mtime_ns)).encode())
    return f"{model or 'built-in'}@{digest.hexdigest()[:16]}"
