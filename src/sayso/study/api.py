"""The entry points. Each imports torch only once the cheap checks have passed."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayso.data.framings import read_framings
from sayso.data.requests import read_requests
from sayso.store.files import safe_name
from sayso.store.folder import RunFolder
from sayso.study.progress import Stages
from sayso.study.reading import Pathish, read_study
from sayso.study.result import Result
from sayso.study.schema import Study

if TYPE_CHECKING:
    from sayso.engine.subject import Subject
    from sayso.study.plan import Plan


def load(
    model: Pathish,
    protocol: str = "controlled",
    dtype: Any = "auto",
    device: Any = "auto",
    settings: Mapping[str, Any] | None = None,
) -> "Subject":
    """A hub id, `id@revision` or folder, ready to score under a protocol's prompt format and cues.

    `settings` overrides study keys, such as `{"prompt.format": "plain", "runtime.device_map": "auto"}`.
    """
    runtime = {"runtime.dtype": str(dtype).removeprefix("torch."), "runtime.device": str(device)}
    study = read_study({"protocol": protocol}, model, settings={**runtime, **(settings or {})})
    from sayso.data.outcomes import Outcome
    from sayso.engine.checkpoints import locate
    from sayso.engine.loading import load_format, load_model
    from sayso.engine.subject import Subject

    checkpoint = locate(model)
    form = load_format(checkpoint, study.runtime, study.prompt)
    cues = Outcome(form, study.score).cues()
    origin = {"model": checkpoint.name, "protocol": protocol, "format": form.name}
    return Subject(load_model(checkpoint, study.runtime), form, cues, origin, study.runtime.token_budget)


def run(
    study: Pathish | Mapping[str, Any] = "default",
    *,
    model: Pathish | None = None,
    base: Pathish | None = None,
    requests: Pathish | None = None,
    out: Pathish | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Result:
    """Run a study file, a preset, or a dict of study keys. `settings` overrides keys, such as `{"sae.k": 16}`.

    The same call resumes a run that was stopped, and does no work if it has finished.
    """
    return _run(read_study(study, model, base, requests, settings), out, quiet)


def replay(
    run: Pathish,
    *,
    model: Pathish | None = None,
    requests: Pathish | None = None,
    family: str | None = None,
    out: Pathish | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Result:
    """A finished run's frozen directions on other requests, framings or cues, or in another checkpoint."""
    from sayso.study.replay import replay_study

    return _run(replay_study(Path(run).expanduser().resolve(), family, model, requests, settings or {}), out, quiet)


def plan_study(study: Study) -> "Plan":
    requests = read_requests(Path(study.requests) if study.requests else None, study.columns)
    framings = read_framings(study.framings)
    from sayso.study.plan import make_plan
    from sayso.study.replay import check_replay

    plan = make_plan(study, requests, framings)
    if study.replay:
        plan.notes.extend(check_replay(plan))
    return plan


def _run(study: Study, out: Pathish | None, quiet: bool) -> Result:
    folder = RunFolder(Path(out or Path("runs") / safe_name(study.name)).expanduser().resolve())
    stages = Stages(quiet)
    with stages.timed("plan"):
        plan = plan_study(study)
    from sayso.study.runner import run_plan

    for note in plan.notes:
        stages.say(f"Note: {note}")
    run_plan(plan, folder, stages)
    return Result(folder.path)
