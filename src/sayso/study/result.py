"""A finished run, as Python sees it. Nothing here loads a model."""

import html
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from sayso.errors import SaysoError
from sayso.stats.findings import Findings
from sayso.store.files import write_json
from sayso.store.folder import INPUTS, Manifest, RunFolder
from sayso.store.measurements import load_measured


def _findings(run: Path, manifest: Manifest) -> Findings:
    return Findings([load_measured(run, name) for name in manifest["views"]])


def write_outputs(run: Path, target: Path, manifest: Manifest) -> None:
    """The summary, tables, figures and page, from the measurements in `run`."""
    from sayso.report.outputs import write_report  # matplotlib is slow to import

    findings = _findings(run, manifest)
    about = {"name": manifest["name"], "protocol": manifest["study"]["protocol"], "notes": manifest["notes"]}
    write_json(target / "summary.json", about | findings.summary)
    write_report(findings, manifest, target)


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
        return json.loads((self.folder / "summary.json").read_bytes())

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return _findings(self.folder, self.manifest).tables

    def verify(self) -> list[str]:
        """A line for each file that is missing or changed."""
        return RunFolder(self.folder).mismatches()

    def rebuild(self) -> "Result":
        """Write every output again from the stored measurements."""
        folder = RunFolder(self.folder)
        with folder.claimed() as staged:
            if faults := folder.mismatches(within=("measurements",)):
                raise SaysoError(f"The measurements in {self.folder} are not as the run left them ({faults[0]}).")
            manifest = folder.manifest()
            write_outputs(self.folder, staged, manifest)
            folder.publish(staged, manifest, keep=INPUTS)
        return Result(self.folder)

    def __repr__(self) -> str:
        families = self.summary["families"].items()
        shown = [
            f"{name}: " + ", ".join(f"{k} {v['verdict']}" for k, v in found["verdicts"].items())
            for name, found in families
        ]
        return f"<Result {self.folder} | {' | '.join(shown)}>"

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="width:100%;height:720px;border:0"></iframe>'
