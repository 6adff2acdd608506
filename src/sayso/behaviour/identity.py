"""A cache key for a judge's labels. Loads no weights and imports no torch."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from sayso.engine.checkpoints import Checkpoint, locate
from sayso.errors import SaysoError

_RULES = ("judge.py", "replies.py")
_BUILT_IN = ("builtin.py", "examples.yaml")


def judge_identity(model: str | None = None, refusal_labels: Sequence[str] = ()) -> str:
    """A string that changes with the judge's rules, examples and labels, and with a classifier's content."""
    digest = hashlib.sha256(repr(sorted(refusal_labels)).encode())
    for name in _RULES + (_BUILT_IN if model is None else ("classifier.py",)):
        digest.update(Path(__file__).with_name(name).read_bytes())
    if model is not None:
        classifier = locate_classifier(model)
        digest.update((classifier.weights + classifier.tokenizer_hash).encode())
    return f"{'built-in' if model is None else 'classifier'}@{digest.hexdigest()[:16]}"


def locate_classifier(model: str) -> Checkpoint:
    """Finds a hub id or folder, with an error that says it was the judge that could not be found."""
    try:
        return locate(model)
    except SaysoError as error:
        raise SaysoError(f"Cannot load the judge {model}; check the hub id or folder. {error}") from error
