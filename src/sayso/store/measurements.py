"""One view's measurements, directions and SAEs, as files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors import safe_open
from safetensors.numpy import save

from sayso.errors import SaysoError
from sayso.stats.measured import Measured, Outcome, View
from sayso.store.cache import Arrays
from sayso.store.files import safe_name, write_atomically, write_json

_FRAMES = ("prompts", "saes", "latents", "draws", "scan", "replies")


def view_folder(view: View) -> str:
    return f"{safe_name(view.family)}/{safe_name(f'{view.checkpoint}-{view.format}-{view.size}')}"


def save_measured(run: Path, measured: Measured) -> None:
    folder = run / "measurements" / view_folder(measured.view)
    write_json(folder / "view.json", measured.view.model_dump())
    frames = {name: getattr(measured, name) for name in _FRAMES}
    frames["outcomes"] = pd.DataFrame(
        vars(outcome) | {"first_order": None if outcome.first_order is None else outcome.first_order.ravel()}
        for outcome in measured.outcomes
    )
    for name, frame in frames.items():
        write_atomically(folder / f"{name}.parquet", frame.to_parquet(index=False))


def load_view(run: Path, name: str) -> View:
    return View.model_validate_json((run / "measurements" / name / "view.json").read_bytes())


def load_measured(run: Path, name: str) -> Measured:
    """`name` is a `view_folder`."""
    folder = run / "measurements" / name
    frames = {table: pd.read_parquet(folder / f"{table}.parquet") for table in _FRAMES}

    def outcomes() -> Iterator[Outcome]:
        for row in pd.read_parquet(folder / "outcomes.parquet").to_dict("records"):
            refits = None if row["first_order"] is None else row["first_order"].reshape(-1, len(row["shift"]))
            yield Outcome(**row | {"layers": tuple(row["layers"].tolist()), "first_order": refits})

    return Measured(load_view(run, name), outcomes=list(outcomes()), **frames)


def direction_path(run: Path, view: View, layer: int, seed: int) -> Path:
    return run / "directions" / view_folder(view) / f"layer-{layer}-seed-{seed}.safetensors"


def residuals_path(run: Path, view: View, layer: int) -> Path:
    return run / "directions" / view_folder(view) / f"layer-{layer}-residuals.safetensors"


def sae_path(run: Path, view: View, layer: int, seed: int) -> Path:
    """The weights, in a folder that SAELens can load."""
    return run / "saes" / view_folder(view) / f"layer-{layer}-seed-{seed}" / "sae_weights.safetensors"


def save_arrays(path: Path, arrays: Arrays, **metadata: Any) -> None:
    write_atomically(path, save(arrays, {key: str(value) for key, value in metadata.items()}))


def load_arrays(path: Path) -> tuple[Arrays, dict[str, str]]:
    if not path.is_file():
        raise SaysoError(f"{path} is missing. `sayso verify` lists what a run folder lacks.")
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
