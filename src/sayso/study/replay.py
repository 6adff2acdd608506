"""Studies whose directions are given: a finished run's, or a user's own."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sayso.engine.checkpoints import Checkpoint
from sayso.errors import SaysoError
from sayso.schema import Study
from sayso.stats.results import View
from sayso.store.folder import INPUTS, RunFolder
from sayso.store.results import direction_path, load_arrays, load_results, load_views
from sayso.study.reading import Pathish, read_study


class GivenDirections(NamedTuple):
    vectors: dict[tuple[int, int], NDArray[np.float32]]
    """By layer and seed."""
    note: str
    role: str = "instruct"
    """That of the checkpoint which they are applied to."""
    fitted_on: frozenset[str] = frozenset()
    """The texts of the requests that they were fitted on, where those are known."""


def given_directions(by_layer: Mapping[Any, Any], seeds: Sequence[int]) -> GivenDirections:
    vectors: dict[tuple[int, int], NDArray[np.float32]] = {}
    for layer, values in by_layer.items():
        vector = np.asarray(values.detach().float().cpu() if hasattr(values, "detach") else values, dtype=np.float32)
        if not str(layer).isdigit() or vector.ndim != 1 or not (np.isfinite(vector).all() and vector.any()):
            raise SaysoError(f"The direction {layer!r} must be named by its layer, and be one finite, non-zero vector.")
        vectors |= {(int(layer), seed): vector for seed in seeds}
    if not vectors:
        raise SaysoError("No direction was given. Give one for each layer, as in {12: vector}.")
    return GivenDirections(vectors, "The directions were given, so the intervals leave out how they were fitted.")


def own_directions(path: Path, seeds: Sequence[int]) -> GivenDirections:
    try:
        arrays, _ = load_arrays(path)
    except (SaysoError, TypeError):
        raise SaysoError(f"directions: {path} is not a safetensors file of float32 vectors.") from None
    return given_directions(arrays, seeds)


def stored_view(run: Path, family: str | None = None, checkpoint: str | None = None) -> View:
    """A checkpoint's view at the largest size. By default the studied one, in its own format."""
    views = load_views(run, RunFolder(run).manifest())
    families = list(dict.fromkeys(view.family for view in views))
    if family not in families and (family is not None or len(families) > 1):
        raise SaysoError(f"Name one of the families of {run}: {', '.join(families)}.")
    matching = [view for view in views if checkpoint in (None, view.checkpoint) and family in (None, view.family)]
    if not matching:
        raise SaysoError(f"{run} has no checkpoint named {checkpoint!r}.")
    return max(matching, key=lambda view: (view.primary, view.size))


def replay_study(
    run: Path, family: str | None, model: Pathish | None, requests: Pathish | None, settings: Mapping[str, Any]
) -> Study:
    folder = RunFolder(run)
    if faults := folder.mismatches(within=INPUTS):
        raise SaysoError(f"{run} is not as its run left it ({faults[0]}).")
    # The manifest's copy is JSON, in which no name can be taken for a number.
    stored, source = folder.manifest()["study"], stored_view(run, family)
    changed = [family, model and Path(model).name, requests and Path(requests).stem]
    stored |= {
        "name": "-".join([stored["name"], "replay", *(str(part) for part in changed if part)]),
        "replay": str(run),
        "directions": None,
        "requests": str(run / stored["requests"]),
        "framings": str(run / stored["framings"]),
        "families": {source.family: {"instruct": str(model or stored["families"][source.family]["instruct"])}},
        "sizes": [source.size],
        "layers": list(source.layers),
        "joint": None if "layers" in settings else source.joint,
        "thresholds": source.rules.thresholds.model_dump(),
        "scan": "none",
        "slurm": None,
        # The direction saw none of the new prompts, so there is nothing to cross-fit.
        "design": stored["design"] | {"cross_fit": False},
    }
    return read_study(stored, requests=requests, settings=settings)


def stored_directions(study: Study, families: Mapping[str, Mapping[str, Checkpoint]]) -> GivenDirections:
    """Those of `study.replay`. Raises if the study cannot take them."""
    run = Path(study.replay or "")
    manifest = RunFolder(run).manifest()
    stored = manifest["study"]
    for key in ("protocol", "edit"):
        if stored[key] != study.model_dump(mode="json")[key]:
            raise SaysoError(
                f"The directions in {run} were fitted with {key} {stored[key]}; a replay cannot change that."
            )
    (family, roles), *others = families.items()
    if study.scan != "none" or others or len(roles) > 1:
        raise SaysoError(
            "A replay has one checkpoint and no scan, since it has directions only for its planned layers."
        )
    source, target = stored_view(run, family), roles["instruct"]
    vectors = {
        (layer, seed): load_arrays(direction_path(run, source, layer, seed))[0]["direction"]
        for layer in source.layers
        for seed in source.seeds
    }
    bases = [view for view in load_views(run, manifest) if (view.family, view.checkpoint) == (family, "base")]
    if source.weights:
        in_base = any(view.weights == target.weights for view in bases)
        in_base &= source.checkpoint == "base" or source.weights != target.weights
    else:  # format 1 has no such hash, so names must do
        named = stored["families"][family]
        by_label = any(view.model == target.label != source.model for view in bases)
        in_base = target.pinned == named["base"] or by_label
        if target.pinned == named["instruct"]:
            in_base = source.checkpoint == "base"
    fitted = set(load_results(run, manifest, source).prompts.query("role == 'main'")["request"])
    rows = map(json.loads, (run / stored["requests"]).read_bytes().splitlines())
    note = f"The directions are from {source.model} in the run {stored['name']}; centres and placebos are fitted anew."
    if source.model == target.label and source.weights not in ("", target.weights):
        note += f" The weights of {target.label} are not those that the run measured."
    texts = frozenset(row["text"] for row in rows if row["id"] in fitted)
    return GivenDirections(vectors, note, "base" if in_base else "instruct", texts)
