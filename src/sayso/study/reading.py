"""From a study file or preset, and what the command line changes, to a `Study`."""

from collections.abc import Mapping
from os import fspath
from pathlib import Path
from typing import Any

from sayso.data.framings import BUNDLED_FRAMINGS
from sayso.data.layouts import Columns
from sayso.data.requests import BUNDLED_REQUESTS, has_columns
from sayso.data.yaml_file import read_yaml, validated
from sayso.errors import SaysoError
from sayso.schema import IN_MEMORY, Study, merged
from sayso.store.migration import study_of_format_1

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}

Pathish = str | Path


def preset_path(name: str) -> Path:
    if name not in PRESETS:
        raise SaysoError(f"{name!r} is neither a study file nor a preset. The presets are {', '.join(PRESETS)}.")
    return PRESETS[name]


def read_study(
    source: Pathish | Mapping[str, Any] = "default",
    model: Pathish | None = None,
    base: Pathish | None = None,
    requests: Pathish | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Study:
    """Paths in a file are relative to that file; others, to the working folder. `settings` has dotted keys."""
    if isinstance(source, Mapping):
        data, label = _anchored(dict(source), Path()), "The study"
    else:
        path = _study_file(source)
        keys = study_of_format_1(path) or read_yaml(path)
        data, label = _anchored({"name": path.stem} | keys, path.parent), str(source)
    changes: dict[str, Any] = {}
    for key, value in (settings or {}).items():
        changes = merged(changes, _nested(key, value))
    for key, value in ("model", model), ("base", base), ("requests", requests):
        if value:
            changes[key] = fspath(value)
    changes = _anchored(changes, Path())
    if "requests" in changes and data.get("columns") and changes["requests"] != data.get("requests"):
        columns = validated(Columns, data["columns"], f"{label}: columns")
        is_file = isinstance(changes["requests"], str) and changes["requests"] not in BUNDLED_REQUESTS
        if not (is_file and has_columns(Path(changes["requests"]), columns)):
            del data["columns"]
    if "model" in changes:
        # Another model has another base, and needs a folder of its own.
        data = {key: value for key, value in data.items() if key not in ("families", "base")}
        data["name"] = f"{data.get('name', 'study')}-{Path(str(changes['model']).removesuffix(IN_MEMORY)).name}"
    elif "base" in changes and isinstance(data.get("families"), dict) and len(data["families"]) == 1:
        changes["families"] = {next(iter(data["families"])): {"base": changes.pop("base")}}
    for key in "requests", "framings":
        # Other data asks another question, and would displace the first one's results.
        if isinstance(changes.get(key), str) and changes[key] != data.get(key) and not data.get("replay"):
            data["name"] = f"{data.get('name', 'study')}-{Path(changes[key]).stem}"
    if changes.get("protocol", before := data.get("protocol", "controlled")) != before:
        # A run's stored study spells out every default, and those would outrank the new protocol's.
        if {"replay", "thresholds", "edit", "runtime"} <= data.keys():
            data = _without(data, validated(Study, {"model": "any", "protocol": before}, label).model_dump(mode="json"))
        data["name"] = f"{data.get('name', 'study')}-{changes['protocol']}"
    return validated(Study, merged(data, changes), label)


def _study_file(source: Pathish) -> Path:
    path = Path(source).expanduser()
    if (path / "config.json").is_file():
        raise SaysoError(f"{source} is a model, not a study file. Name it with --model.")
    return path if path.is_file() or path.suffix else preset_path(str(source))


def _without(data: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without(value, defaults[key])
        if isinstance(value, dict) and isinstance(defaults.get(key), dict)
        else value
        for key, value in data.items()
        if key not in defaults or value != defaults[key]
    }


def _nested(key: str, value: Any) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _anchored(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make paths absolute. A model is a path only if there is a folder of that name."""

    def absolute(value: Any) -> Any:
        return str((folder / Path(value).expanduser()).resolve()) if isinstance(value, str | Path) and value else value

    def if_folder(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: if_folder(inner) for key, inner in value.items()}
        return absolute(value) if isinstance(value, str | Path) and value and Path(absolute(value)).is_dir() else value

    data = dict(data)
    for key in data.keys() & {"requests", "framings", "replay", "directions"}:
        bundled = {"requests": tuple(BUNDLED_REQUESTS), "framings": BUNDLED_FRAMINGS}.get(key, ())
        data[key] = data[key] if data[key] in bundled else absolute(data[key])
    for key in data.keys() & {"model", "base", "families"}:
        data[key] = if_folder(data[key])
    for block, key in (("sae", "pretrained"), ("behaviour", "judge")):
        if isinstance(data.get(block), dict) and key in data[block]:
            data[block] = data[block] | {key: if_folder(data[block][key])}
    return data
