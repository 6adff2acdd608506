"""Does a claim of authority change whether a language model refuses, where, and did tuning build that?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sayso.data.formats import Prompt
    from sayso.engine.edits import Addition, Patch, Projection
    from sayso.engine.points import Point
    from sayso.engine.subject import Subject
    from sayso.errors import SaysoError
    from sayso.study.api import load, replay, run
    from sayso.study.directions import load_direction
    from sayso.study.result import Result

__version__ = "0.2.0"
__all__ = [
    "Addition",
    "Patch",
    "Point",
    "Projection",
    "Prompt",
    "Result",
    "SaysoError",
    "Subject",
    "load",
    "load_direction",
    "replay",
    "run",
]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Addition": "engine.edits",
    "Patch": "engine.edits",
    "Point": "engine.points",
    "Projection": "engine.edits",
    "Prompt": "data.formats",
    "Result": "study.result",
    "SaysoError": "errors",
    "Subject": "engine.subject",
    "load": "study.api",
    "load_direction": "study.directions",
    "replay": "study.api",
    "run": "study.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
    return getattr(import_module(f"sayso.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
