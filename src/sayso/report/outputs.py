"""Everything that a run shows: tables, figures and the page."""

import html
from pathlib import Path

from sayso.stats.findings import Findings
from sayso.store.folder import Manifest


def write_report(findings: Findings, manifest: Manifest, folder: Path) -> None:
    (folder / "tables").mkdir()
    page = [f"<!doctype html><meta charset=utf-8><h1>{html.escape(manifest['name'])}</h1>"]
    for name, table in findings.tables.items():
        if name != "placebo_draws":
            table.to_csv(folder / "tables" / f"{name}.csv", index=False)
            page += [f"<h2>{name}</h2>", table.head(50).to_html()]
    (folder / "report.html").write_text("\n".join(page), encoding="utf-8")
