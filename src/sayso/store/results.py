"""One view's results, directions and SAEs, as files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sayso.errors import SaysoError
from sayso.stats.results import ConditionKey, Direction, Operation, Results, Shifts, View
from sayso.store.cache import Arrays
from sayso.store.files import safe_name, write_atomically, write_json
from sayso.store.folder import Manifest
from sayso.store.migration import ReplayInBase, results_of_format_1, view_of_format_1


def view_folder(view: View) -> str:
    checkpoint = "instruct" if isinstance(view, ReplayInBase) else view.checkpoint
    return f"{safe_name(view.family)}/{safe_name(f'{checkpoint}-{view.format}-{view.size}')}"


def save_results(run: Path, results: Results) -> None:
    folder = run / "measurements" / view_folder(results.view)
    write_json(folder / "view.json", results.view.model_dump())
    write_atomically(folder / "prompts.parquet", results.prompts.to_parquet(index=False))
    for name, table in results.records.items():
        write_atomically(folder / "records" / f"{name}.parquet", table.to_parquet(index=False))
    save_conditions(run, results, "own")


def save_conditions(run: Path, results: Results, part: str) -> None:
    """Each round of measuring writes a part of its own, so that none changes another's."""
    rows = [
        key._asdict() | shifts._asdict() | {"first_order": _flat(shifts.first_order)}
        for key, shifts in results.conditions.items()
    ]
    path = run / "measurements" / view_folder(results.view) / "conditions" / f"{part}.parquet"
    write_atomically(path, pd.DataFrame(rows).to_parquet(index=False))


def _flat(values: np.ndarray | None) -> np.ndarray | None:
    return None if values is None else values.ravel()


def load_summary(run: Path) -> dict[str, Any]:
    with _reading(path := run / "summary.json"):
        return json.loads(path.read_bytes())


def load_views(run: Path, manifest: Manifest) -> list[View]:
    return [_load_view(run, manifest, name) for name in manifest["views"]]


def load_results(run: Path, manifest: Manifest, view: View) -> Results:
    folder = run / "measurements" / view_folder(view)
    # A lost part would not be missed otherwise, and would change the findings.
    for name in manifest.get("files", ()):
        if name.startswith(f"measurements/{view_folder(view)}/"):
            with _reading(run / name):
                (run / name).stat()
    with _reading(folder):
        if manifest["sayso_format"] == 1:
            return results_of_format_1(run, manifest, folder, view)
        records = {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("records/*.parquet"))}
        results = Results(view, pd.read_parquet(folder / "prompts.parquet"), records=records)
        for path in sorted(folder.glob("conditions/*.parquet"), reverse=True):  # `own` comes before `crossed`
            for row in pd.read_parquet(path).to_dict("records"):
                results.add(*_condition(row))
    return results


def _condition(row: dict[str, Any]) -> tuple[ConditionKey, Shifts]:
    exact, first_order, kl = (row.pop(name) for name in Shifts._fields)
    typed: dict[str, Any] = {"direction": Direction(row["direction"]), "operation": Operation(row["operation"])}
    typed["layers"] = tuple(row["layers"].tolist())
    key = ConditionKey(**row | typed)
    return key, Shifts(exact, first_order.reshape(-1, len(exact)) if isinstance(first_order, np.ndarray) else None, kl)


def _load_view(run: Path, manifest: Manifest, name: str) -> View:
    with _reading(path := run / "measurements" / name / "view.json"):
        if manifest["sayso_format"] == 1:
            return view_of_format_1(manifest, path)
        return View.model_validate_json(path.read_bytes())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        fix = "`sayso verify` lists such files; the same `sayso run` mends them"
        raise SaysoError(f"{path} is missing or damaged. {fix}.") from error


def direction_path(run: Path, view: View, layer: int, seed: int) -> Path:
    return run / "directions" / view_folder(view) / f"layer-{layer}-seed-{seed}.safetensors"


def sae_folder(run: Path, view: View, layer: int, seed: int) -> Path:
    """One that SAELens can load."""
    return run / "saes" / view_folder(view) / f"layer-{layer}-seed-{seed}"


def save_arrays(path: Path, arrays: Arrays, **metadata: Any) -> None:
    """safetensors writes metadata in a random order. Sorting it gives equal content equal bytes."""
    content = save(arrays, {key: str(value) for key, value in metadata.items()})
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True, ensure_ascii=False, separators=(",", ":")).encode()
    write_atomically(path, content[:8] + header.ljust(end - 8) + content[end:])


def load_arrays(path: Path) -> tuple[Arrays, dict[str, str]]:
    with _reading(path), safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
