"""Directions in a run folder: writing them, and taking them up again for an edit or a replay."""

from pathlib import Path
from typing import Literal

import torch

from sayso.directions.contrast import Contrast, mean_weights
from sayso.directions.sae import Sae
from sayso.directions.saelens import explained_by, load_pretrained, saelens_config
from sayso.engine.edits import Projection
from sayso.errors import SaysoError
from sayso.stats.measured import View
from sayso.store.files import write_json
from sayso.store.folder import RunFolder
from sayso.store.measurements import direction_path, load_arrays, load_view, residuals_path, sae_path, save_arrays
from sayso.study.bench import Bench
from sayso.study.fitting import Fitted, Fitter, sae_from


def save_fit(run: Path, fitter: Fitter, layer: int, seed: int, fitted: Fitted) -> None:
    """The direction from all main prompts, its SAE, and the residuals that placebos are drawn from."""
    view, study = fitter.view, fitter.study
    arrays = {"direction": fitted.contrast.frozen().directions[0, 0]}
    if study.edit.centred:
        residuals = fitter.observed[layer + study.edit.offset].residuals.float()
        arrays["centre"] = torch.tensordot(mean_weights(fitter.controls).cpu(), residuals, 1)
    save_arrays(
        direction_path(run, view, layer, seed),
        {name: values.cpu().numpy() for name, values in arrays.items()},
        model=view.model,
        revision=fitter.plan.checkpoint.revision or "",
        protocol=study.protocol,
        format=view.format,
        layer=layer + study.edit.offset,
        read_at=layer,
        positions=study.edit.positions,
        pretrained_sae=fitter.plan.pretrained.get(layer, ""),
    )
    if isinstance(fitted.sae, Sae):
        path = sae_path(run, view, layer, seed)
        save_arrays(
            path, {name: x.contiguous().cpu().numpy() for name, x in fitted.sae.weights.items()}, k=fitted.sae.k
        )
        write_json(path.with_name("cfg.json"), saelens_config(fitted.sae, view.model, layer))
    if seed == view.seeds[0]:
        save_arrays(
            residuals_path(run, view, layer), {name: x.cpu().numpy() for name, x in fitter.fitted_on(layer).items()}
        )


def stored_view(run: Path, family: str | None = None, checkpoint: str = "instruct") -> View:
    """The checkpoint's view at the largest size; for the instruct model, in its own format."""
    views = [load_view(run, name) for name in RunFolder(run).manifest()["views"]]
    families = list(dict.fromkeys(view.family for view in views))
    if family not in families and (family is not None or len(families) > 1):
        raise SaysoError(f"Name one of the families of {run}: {', '.join(families)}.")
    matching = [view for view in views if view.checkpoint == checkpoint and family in (None, view.family)]
    if not matching:
        raise SaysoError(f"{run} has no checkpoint named {checkpoint!r}.")
    return max(matching, key=lambda view: (view.primary, view.size))


def load_direction(
    run: str | Path,
    layer: int,
    alpha: float = 1.0,
    *,
    seed: int | None = None,
    family: str | None = None,
    checkpoint: str = "instruct",
    positions: Literal["all", "tail"] | None = None,
    transfer: bool = False,
) -> Projection:
    """A finished run's edit at one of its planned layers, fitted on all its main prompts.

    It refuses another model, layer, protocol or format than its own, unless `transfer` is set.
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
    origin = {} if transfer else {key: recorded[key] for key in ("model", "layer", "protocol", "format")}
    direction = torch.tensor(arrays["direction"])
    return Projection(direction, int(recorded["layer"]), alpha, "tail" if on_tail else "all", centre, origin=origin)


class FrozenFitter(Fitter):
    """Takes each contrast from a finished run. Only the centre is fitted here, on the new controls."""

    def __init__(self, bench: Bench, run: Path, source: View) -> None:
        super().__init__(bench)
        self.run, self.source = run, source

    def fitted_on(self, layer: int) -> dict[str, torch.Tensor]:
        arrays, _ = load_arrays(residuals_path(self.run, self.source, layer))
        return {name: torch.tensor(values, device=self.device) for name, values in arrays.items()}

    def fit(self, seed: int) -> dict[int, Fitted]:
        fitted = {}
        for layer in self.view.layers:
            stored, about = load_arrays(direction_path(self.run, self.source, layer, seed))
            if name := about["pretrained_sae"]:
                sae = load_pretrained(name, layer, self.plan.width).to(self.device)
            else:
                weights, recorded = load_arrays(sae_path(self.run, self.source, layer, seed))
                sae = sae_from(weights, int(recorded["k"]), self.device)
            old = self.fitted_on(layer)
            everything = torch.ones_like(old["treated"])[None, None]
            contrast = Contrast(
                layer, sae.encode(old["residuals"]), sae.W_dec, old["treated"], old["units"], everything
            )
            if name and contrast.directions[0, 0].cpu() @ torch.tensor(stored["direction"]) < 0.999:
                raise SaysoError(f"The SAE {name} has changed: it no longer gives the direction in {self.run}.")
            # The SAE's only part in a replay is the direction, so its gate is about the prompts that gave that.
            fitted[layer] = Fitted(contrast, sae, explained_by(sae, old["residuals"]))
        return fitted
