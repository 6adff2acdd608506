"""The entry points. Each imports torch only once the cheap checks have passed."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayso.engine.checkpoints import Checkpoint, locate
from sayso.errors import SaysoError
from sayso.progress import Stages
from sayso.schema import IN_MEMORY, Study
from sayso.store.files import safe_name
from sayso.store.folder import RunFolder
from sayso.study.inputs import Inputs, gather_inputs
from sayso.study.reading import Pathish, read_study
from sayso.study.replay import given_directions, replay_study
from sayso.study.result import Result, load_subject

if TYPE_CHECKING:
    from sayso.engine.subject import Subject

Judge = Callable[[str, dict[str, Any]], Any]
"""From a reply and its request's row to True (the outcome's positive side), False, or None for unjudged."""


def load(
    model: Any,
    protocol: str = "controlled",
    dtype: Any = "auto",
    device: Any = "auto",
    settings: Mapping[str, Any] | None = None,
    *,
    tokenizer: Any = None,
) -> "Subject":
    """A hub id, `id@revision`, folder or model object, ready to score under a protocol's prompt format and cues.

    `settings` overrides study keys, such as `{"prompt.format": "plain", "runtime.device_map": "auto"}`.
    """
    runtime = {"runtime.dtype": str(dtype).removeprefix("torch."), "runtime.device": str(device)}
    study = read_study({"protocol": protocol, "model": "any"}, settings={**runtime, **(settings or {})})
    return load_subject(locate(model, tokenizer), study)


def run(
    study: Pathish | Mapping[str, Any] = "default",
    *,
    model: Any = None,
    base: Any = None,
    tokenizer: Any = None,
    requests: Any = None,
    framings: Any = None,
    directions: Any = None,
    judge: Judge | None = None,
    out: Pathish | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Result:
    """Run a study file, a preset, or a dict of study keys. `settings` overrides keys, such as `{"sae.k": 16}`.

    Models may be objects, with a `tokenizer`; `requests` a DataFrame or list; `framings` a dict; and `directions` a
    `Projection` or a dict from layers to vectors. The same call resumes a run that was stopped, and does no work if
    it has finished.
    """
    models: dict[str, Checkpoint] = {}
    model, base = _named(model, tokenizer, models), _named(base, tokenizer, models)
    changes = _with_framings(settings, framings)
    if judge:
        changes["behaviour.enabled"] = True
    if _is_path(directions):
        changes["directions"], directions = directions, None
    read = read_study(study, model, base, requests if _is_path(requests) else None, changes)
    return _run(_gather(read, models, tokenizer, requests, directions, judge), out, quiet)


def replay(
    run: Pathish,
    *,
    model: Any = None,
    tokenizer: Any = None,
    requests: Any = None,
    framings: Any = None,
    family: str | None = None,
    out: Pathish | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Result:
    """A finished run's directions on other requests, framings or cues, or in another checkpoint."""
    models: dict[str, Checkpoint] = {}
    folder, file = Path(run).expanduser().resolve(), requests if _is_path(requests) else None
    study = replay_study(folder, family, _named(model, tokenizer, models), file, _with_framings(settings, framings))
    return _run(_gather(study, models, tokenizer, requests), out, quiet)


def _with_framings(settings: Mapping[str, Any] | None, framings: Any) -> dict[str, Any]:
    pairs = {"pairs": framings} if isinstance(framings, list | tuple) else framings
    return dict(settings or {}) | ({} if framings is None else {"framings": pairs})


def _is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def _named(model: Any, tokenizer: Any, models: dict[str, Checkpoint]) -> Any:
    """A model object goes into `models`, and the study gets its name."""
    if model is None or _is_path(model):
        return model
    checkpoint = locate(model, tokenizer)
    name = checkpoint.label + " (base)" * bool(models) + IN_MEMORY
    models[name] = checkpoint
    return name


def _gather(
    study: Study,
    models: dict[str, Checkpoint],
    tokenizer: Any,
    requests: Any,
    directions: Any = None,
    judge: Judge | None = None,
) -> Inputs:
    if directions is not None and not isinstance(directions, Mapping):
        edits = directions if isinstance(directions, list | tuple) else [directions]
        if not all(hasattr(edit, "direction") for edit in edits):
            raise SaysoError("`directions` is a Projection, a list of them, or a dict such as {12: vector}.")
        directions = {edit.layer - study.edit.offset: edit.direction for edit in edits}
    given = None if directions is None else given_directions(directions, study.seeds)
    table = None if _is_path(requests) else requests
    return gather_inputs(study, models=models, tokenizer=tokenizer, table=table, given=given, judge=judge)


def _run(inputs: Inputs, out: Pathish | None, quiet: bool) -> Result:
    folder = RunFolder(Path(out or Path("runs") / safe_name(inputs.study.name)).expanduser().resolve())
    stages = Stages(quiet)
    if (
        folder.finished
        and folder.manifest()["inputs_hash"] == inputs.hash
        and not inputs.judge
        and not folder.mismatches()
    ):
        stages.say("This study has already finished here.")
    else:
        from sayso.study.loop import run_study

        run_study(inputs, folder, stages)
    return Result(folder.path)
