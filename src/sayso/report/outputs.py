"""Everything that a run shows: tables, figures and the page."""

from pathlib import Path

import pandas as pd

from sayso.report.canvas import write_figure
from sayso.report.figures import CHARTS
from sayso.report.latex import document_source, table_source
from sayso.report.macros import macros_source
from sayso.report.page import page_source
from sayso.report.run import Run
from sayso.report.sheet import Sheet
from sayso.report.tables import TABLES
from sayso.stats.findings import Findings
from sayso.store.folder import Manifest


def write_report(findings: Findings, manifest: Manifest, folder: Path) -> None:
    run, tables, figures = Run(findings, manifest), folder / "tables", folder / "figures"
    tables.mkdir(parents=True, exist_ok=True)
    figures.mkdir(exist_ok=True)
    sheets = [sheet for table in TABLES if (sheet := Sheet(table, run)).rows]
    for name, frame in (run.tables | {sheet.name: sheet.frame for sheet in sheets}).items():
        if name != "placebo_draws":  # its cells are arrays
            _write_csv(frame, tables / f"{name}.csv")
    drawn = [write_figure(chart, run, figures) for chart in CHARTS if chart.wanted(run)]
    texts = {tables / f"{sheet.name}.tex": table_source(sheet) for sheet in sheets} | {
        tables / "macros.tex": macros_source(run),
        tables / "all.tex": document_source(manifest["name"], sheets),
        folder / "report.html": page_source(run, sheets, drawn),
    }
    for path, text in texts.items():
        path.write_bytes(text.encode())


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    """A spreadsheet runs text that opens like a formula, unless an apostrophe comes first."""
    texts = frame.select_dtypes(exclude=["number", "bool"]).replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    frame.assign(**texts).to_csv(path, index=False, lineterminator="\n")
