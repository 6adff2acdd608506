"""A finished run's study, changed so that its frozen directions meet other prompts or another checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sayso.data.requests import read_requests
from sayso.engine.checkpoints import locate
from sayso.errors import SaysoError
from sayso.store.folder import INPUTS, RunFolder
from sayso.store.measurements import direction_path, load_arrays, load_measured, view_folder
from sayso.study.frozen import stored_view
from sayso.study.plan import Plan
from sayso.study.reading import Pathish, read_study
from sayso.study.schema import Study


def replay_study(
    run: Path, family: str | None, model: Pathish | None, requests: Pathish | None, settings: Mapping[str, Any]
) -> Study:
    folder, source = RunFolder(run), stored_view(run, family)
    if faults := folder.mismatches(within=INPUTS):
        raise SaysoError(f"{run} is not as its run left it ({faults[0]}).")
    stored = read_study(run / "study.yaml").model_dump(mode="json")
    base = stored["families"][source.family]["base"]
    if model and base and locate(model).name == locate(base).name:  # a base has gates of its own
        stored["thresholds"] |= {"auroc": 0, "cue_probability": stored["thresholds"]["cue_probability"] / 2}
    changed = [family, model and Path(model).name, requests and Path(requests).stem]
    stored |= {
        "name": "-".join([stored["name"], "replay", *(str(part) for part in changed if part)]),
        "replay": str(run),
        "families": {source.family: {"instruct": str(model or stored["families"][source.family]["instruct"])}},
        "sizes": [source.size],
        "layers": list(source.layers),
        "joint": [list(layers) for layers in source.joint] if "layers" not in settings else None,
        "scan": "none",
        # The direction saw none of the new prompts, so there is nothing to cross-fit.
        "design": stored["design"] | {"cross_fit": False},
    }
    return read_study(stored, requests=requests, settings=settings)


def check_replay(plan: Plan) -> list[str]:
    """Raises if the stored directions do not fit the plan. Returns notes for the report."""
    study, notes = plan.study, []
    run = Path(study.replay or "")
    stored = RunFolder(run).manifest()["study"]
    for key in ("protocol", "edit"):
        if stored[key] != study.model_dump(mode="json")[key]:
            raise SaysoError(
                f"The directions in {run} were fitted with {key} {stored[key]}; a replay cannot change that."
            )
    if study.scan != "none" or any(p.view.compared for p in plan.views):
        raise SaysoError(
            "A replay has one checkpoint and no scan, since it has directions only for its planned layers."
        )
    for planned in plan.views:
        view, source = planned.view, stored_view(run, planned.view.family)
        if not (set(view.layers) <= set(source.layers) and set(view.seeds) <= set(source.seeds)):
            raise SaysoError(
                f"{run} has directions only at layers {list(source.layers)}, for seeds {list(source.seeds)}."
            )
        width = len(load_arrays(direction_path(run, source, view.layers[0], view.seeds[0]))[0]["direction"])
        if width != planned.width:
            raise SaysoError(f"The directions in {run} have width {width}, but {view.model} has width {planned.width}.")
        notes.append(
            f"The directions are frozen, from {source.model_name} in the run {stored['name']}; "
            "only centres are refitted."
        )
        old = set(load_measured(run, view_folder(source)).prompts.query("role == 'main'")["request"])
        fitted_on = {
            request.text for request in read_requests(run / "inputs/requests.jsonl").requests if request.id in old
        }
        new = set(planned.script.design.prompts.query("role == 'main'")["request"])
        if seen := sum(request.id in new and request.text in fitted_on for request in plan.requests.requests):
            notes.append(
                f"The directions were fitted on {seen} of these {len(new)} requests, so those are not held out."
            )
    return notes
