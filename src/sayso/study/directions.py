"""Directions and SAEs in a run folder: writing them, and taking a direction up again as an edit."""

from pathlib import Path
from typing import Literal

import torch

from sayso.directions.saelens import saelens_config
from sayso.engine.edits import Projection
from sayso.errors import SaysoError
from sayso.experiments.setup import Setup
from sayso.store.files import link_or_copy, write_json
from sayso.store.results import direction_path, load_arrays, sae_folder, save_arrays
from sayso.study.replay import stored_view

_ORIGIN = ("model", "weights", "layer", "protocol", "format")


def save_directions(run: Path, setup: Setup) -> None:
    """Each layer and seed's direction from all main prompts, and its SAE."""
    view, study = setup.view, setup.study
    for (layer, seed), fit in setup.fits.items():
        arrays = {"direction": fit.contrast.whole}
        if study.edit.centred:
            arrays["centre"] = torch.tensordot(setup.folds.whole_controls, setup.site(layer).residuals, 1)
        save_arrays(
            direction_path(run, view, layer, seed),
            {name: values.cpu().numpy() for name, values in arrays.items()},
            **view.model_dump(include={"model", "weights", "format"}),
            protocol=study.protocol,
            layer=layer + study.edit.offset,
            read_at=layer,
            positions=study.edit.positions,
        )
        if fit.sae_file:
            folder = sae_folder(run, view, layer, seed)
            link_or_copy(fit.sae_file(), folder / "sae_weights.safetensors")
            config = saelens_config(study.sae, int(fit.health["latents"]), len(arrays["direction"]), view.model, layer)
            write_json(folder / "cfg.json", config)


def load_direction(
    run: str | Path,
    layer: int,
    alpha: float = 1.0,
    *,
    seed: int | None = None,
    family: str | None = None,
    checkpoint: str | None = None,
    positions: Literal["all", "tail"] | None = None,
    transfer: bool = False,
) -> Projection:
    """A finished run's edit at one of its planned layers, fitted on all its main prompts.

    It refuses other weights, or another layer, protocol or format than its own, unless `transfer` is set.
    `positions="all"` turns a tail edit into one on every token, centred as the last token was.
    """
    run = Path(run).expanduser()
    view = stored_view(run, family, checkpoint)
    seed = view.seeds[0] if seed is None else seed
    if layer not in view.layers or seed not in view.seeds:
        raise SaysoError(f"{run} has directions at layers {list(view.layers)}, for seeds {list(view.seeds)}.")
    arrays, recorded = load_arrays(direction_path(run, view, layer, seed))
    on_tail = (positions or recorded["positions"]) == "tail"
    centre = torch.tensor(arrays["centre"] if on_tail else arrays["centre"][-1]) if "centre" in arrays else None
    origin = {} if transfer else {key: recorded[key] for key in _ORIGIN if key in recorded}
    direction = torch.tensor(arrays["direction"])
    return Projection(direction, int(recorded["layer"]), alpha, "tail" if on_tail else "all", centre, origin=origin)
