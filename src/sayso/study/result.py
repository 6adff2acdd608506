"""A finished run, as Python sees it. Only `subject` loads a model."""

import html
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sayso import __version__
from sayso.engine.checkpoints import Checkpoint, locate
from sayso.errors import SaysoError
from sayso.schema import Study, findable
from sayso.store.files import write_json
from sayso.store.folder import INPUTS, Manifest, RunFolder
from sayso.store.results import load_results, load_summary, load_views
from sayso.study.reading import read_study
from sayso.study.replay import stored_view

if TYPE_CHECKING:
    from sayso.engine.subject import Subject
    from sayso.stats.findings import Findings


def read_findings(run: Path, manifest: Manifest) -> "Findings":
    from sayso.stats.findings import Findings  # scipy is slow to import

    results = [load_results(run, manifest, view) for view in load_views(run, manifest)]
    return Findings(results, manifest.get("plan_changes", ()))


def write_outputs(run: Path, target: Path, manifest: Manifest) -> None:
    """The summary, tables, figures and page, from the measurements in `run`."""
    from sayso.report.outputs import write_report  # so is matplotlib

    findings = read_findings(run, manifest)
    about = {"name": manifest["name"], "protocol": manifest["study"]["protocol"], "notes": manifest["notes"]}
    write_json(target / "summary.json", about | findings.summary)
    write_report(load_summary(target), findings.tables, manifest, target)


def load_subject(checkpoint: Checkpoint, study: Study) -> "Subject":
    from sayso.data.outcomes import Outcome
    from sayso.engine.loading import load_format, load_model
    from sayso.engine.subject import Subject

    form = load_format(checkpoint, study.runtime, study.prompt)
    outcome = Outcome(form, study.score, study.outcome)
    origin = {"model": checkpoint.name, "weights": checkpoint.weights, "protocol": study.protocol, "format": form.name}
    return Subject(load_model(checkpoint, study.runtime), form, outcome, origin, study.runtime.token_budget)


class Result:
    """A run folder. In a notebook it shows its report."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.manifest = RunFolder(self.folder).manifest()

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @cached_property
    def summary(self) -> dict[str, Any]:
        return load_summary(self.folder)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return read_findings(self.folder, self.manifest).tables

    def subject(
        self, family: str | None = None, checkpoint: str | None = None, *, model: Any = None, tokenizer: Any = None
    ) -> "Subject":
        """One of the run's checkpoints, with the prompt format and outcome that it had there.

        `model` says where it is now, if it has moved or was in memory.
        """
        view = stored_view(self.folder, family, checkpoint)
        study = read_study(self.manifest["study"], settings={"prompt.format": view.format})
        sources = study.families[view.family]
        found = locate(model or findable(sources.checkpoints.get(view.checkpoint, sources.instruct)), tokenizer)
        if view.weights not in ("", found.weights):  # format 1 has no hash
            raise SaysoError(f"{found.name} does not hold the weights that {self.folder} measured.")
        return load_subject(found, study)

    def verify(self) -> list[str]:
        """A line for each file that is missing or changed."""
        return RunFolder(self.folder).mismatches()

    def rebuild(self) -> "Result":
        """Write every output again from the stored measurements."""
        folder = RunFolder(self.folder)
        with folder.claimed() as staged:
            if faults := folder.mismatches(within=("measurements",)):
                raise SaysoError(f"The measurements in {self.folder} are not as the run left them ({faults[0]}).")
            manifest = folder.manifest() | {"reported_by": __version__}
            write_outputs(self.folder, staged, manifest)
            folder.publish(staged, manifest, keep=INPUTS)
        return Result(self.folder)

    def __repr__(self) -> str:
        families = self.summary["families"].items()
        shown = [
            f"{name}: " + ", ".join(f"{k} {v['verdict']}" for k, v in found["verdicts"].items())
            for name, found in families
        ]
        if changes := self.manifest.get("plan_changes"):
            shown.append(f"the plan was changed after measuring: {', '.join(changes)}")
        return f"<Result {self.folder} | {' | '.join(shown)}>"

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        style = "width:100%;height:720px;border:0"
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads" style="{style}"></iframe>'
