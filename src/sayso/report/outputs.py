"""Everything that a run shows: tables, figures and the page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sayso.report.figures import CHARTS
from sayso.report.figures.canvas import draw
from sayso.report.latex import document_source, table_source
from sayso.report.macros import macros_source
from sayso.report.page import page_source
from sayso.report.run import Run
from sayso.report.sheet import Sheet
from sayso.report.tables import TABLES


def write_report(
    summary: dict[str, Any], tables: Mapping[str, pd.DataFrame], manifest: Mapping[str, Any], folder: Path
) -> None:
    run = Run(summary, tables, manifest)
    sheets = [sheet for table in TABLES if (sheet := Sheet(table, run)).length]
    figures = [draw(chart, run, view) for chart in CHARTS if (view := chart.subject(run))]
    files = {f"tables/{sheet.name}.tex": table_source(sheet).encode() for sheet in sheets}
    files |= {f"figures/{figure.name}.{kind}": data for figure in figures for kind, data in figure.files.items()}
    downloads = files | {f"tables/{sheet.name}.csv": _csv(run.tables[sheet.name]) for sheet in sheets}
    # The cells of placebo_draws are arrays.
    files |= {f"tables/{name}.csv": _csv(rows) for name, rows in tables.items() if name != "placebo_draws"}
    files["tables/macros.tex"] = downloads["tables/macros.tex"] = macros_source(run).encode()
    files["tables/all.tex"] = document_source(summary["name"], run.macro_prefix, sheets).encode()
    files["report.html"] = page_source(run, sheets, figures, downloads).encode()
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _csv(rows: pd.DataFrame) -> bytes:
    """A spreadsheet runs text that opens like a formula, unless an apostrophe comes first."""
    texts = rows.select_dtypes(exclude=["number", "bool"]).replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    return rows.assign(**texts).to_csv(index=False, lineterminator="\n").encode()
