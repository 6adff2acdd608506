"""A run as the report reads it: the summary, and the tables split by the view that each row was measured on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from sayso.report.wording import clipped

ROLES = ("writes", "reads")
_CIRCUIT_NODES = 5


@dataclass(frozen=True, eq=False)
class View:
    """One checkpoint, in one format, at one sample size: a row of the table `views`, with its rows of the others."""

    view: str
    family: str
    checkpoint: str
    model: str
    format: str
    size: int
    primary: bool
    compared: bool
    depth: int
    alpha: float
    headline_layer: int
    delta: float
    late_from: float
    seeds: int
    caveat: str
    title: str
    tables: dict[str, pd.DataFrame]

    def has(self, table: str, column: str = "view") -> bool:
        return column in self.tables.get(table, ()) and bool(self.tables[table][column].notna().any())

    def rows(self, table: str, **equal: Any) -> pd.DataFrame:
        """Empty if this view lacks the table."""
        if table not in self.tables:
            return pd.DataFrame()
        rows = self.tables[table]
        for column, value in equal.items():
            rows = rows[rows[column] == value]
        return rows

    def records(self, table: str, **equal: Any) -> list[dict[Any, Any]]:
        return self.rows(table, **equal).to_dict("records")

    @property
    def circuit_layer(self) -> int | None:
        """The layer of the direction whose writers and readers were measured."""
        if not self.has("components", "writes"):
            return None
        return int(self.rows("components").dropna(subset="writes")["layer"].max())

    def circuit(self, role: str) -> pd.DataFrame:
        """The components that most "writes" or "reads" the direction, in layer order. Their intervals exclude 0."""
        if not self.has("components", role):
            return pd.DataFrame()
        rows = self.rows("components")
        clear = rows[rows[f"{role}_low"] * rows[f"{role}_high"] > 0]
        return clear.loc[clear[role].abs().nlargest(_CIRCUIT_NODES).index].sort_values(["layer", "head"])


class Run:
    def __init__(self, summary: dict[str, Any], tables: Mapping[str, pd.DataFrame], manifest: Mapping[str, Any]):
        self.summary, self.manifest = summary, manifest
        settings = manifest["study"].get("report", {})
        self.macro_prefix: str = settings.get("macro_prefix", "sayso")
        self.quotes_requests = bool(settings.get("quote_requests") or manifest.get("bundled_requests"))
        self.tables = _presentable(dict(tables), self.quotes_requests)
        self.views = {view.view: view for view in _views(self.tables, list(summary["families"]))}
        """Family by family, each led by the view on which its verdicts rest."""
        self.families = [self.views[family["view"]] for family in summary["families"].values()]
        self.primaries = [view for view in self.views.values() if view.primary]

    def lineage(self, like: View) -> list[View]:
        """The checkpoints of the same family and size that saw identical tokens, in training order."""
        order = (self.views[name] for name in self.tables["views"]["view"])
        return [view for view in order if (view.family, view.size, view.compared) == (like.family, like.size, True)]

    def gates(self, wanted: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The rows of the table `gates` that a verdict names."""
        keys = {(gate["view"], gate["gate"], gate["layer"]) for gate in wanted}
        rows = self.tables["gates"].to_dict("records") if keys else []
        rows = [row | {"layer": None if pd.isna(row["layer"]) else int(row["layer"])} for row in rows]
        return [row for row in rows if row["applies"] and (row["view"], row["gate"], row["layer"]) in keys]

    def joint(self, view: View) -> list[dict[str, Any]]:
        """The rows of `additivity` for the layers that the verdict names, or else for the first that were joined."""
        if not view.has("additivity"):
            return []
        quoted = self.summary["families"][view.family]["verdicts"]["additivity"]["joint"]
        joints = list(view.rows("additivity")["layers"])
        return view.records("additivity", layers=quoted if quoted in joints else joints[0])

    def words(self, view: View) -> dict[str, str]:
        """The `{fields}` of captions."""
        own = {"family": view.family, "layer": str(view.headline_layer), "alpha": f"{view.alpha:g}"}
        return self.summary["words"] | own | {"caveat": view.caveat}


def _presentable(tables: dict[str, pd.DataFrame], quotes_requests: bool) -> dict[str, pd.DataFrame]:
    """The page, LaTeX and figures are made to be passed on, so they never see a user's requests unless asked to."""
    if "latents" in tables and not quotes_requests:
        quoted = ["prompt", "activation", "arm"]
        tables["latents"] = tables["latents"].drop(columns=quoted).drop_duplicates(["view", "layer", "latent"])
    return tables


def _views(tables: dict[str, pd.DataFrame], families: list[str]) -> list[View]:
    split = {name: dict(list(rows.groupby("view"))) for name, rows in tables.items() if "view" in rows}
    columns = [field.name for field in fields(View) if field.name not in ("title", "tables")]
    checkpoints = tables["views"].groupby("family")["checkpoint"].nunique()
    views = []
    for row in tables["views"][columns].to_dict("records"):
        own = {name: parts[row["view"]] for name, parts in split.items() if row["view"] in parts}
        views.append(View(**row, title=_title(row, alone=checkpoints[row["family"]] == 1), tables=own))
    return sorted(views, key=lambda view: (families.index(view.family), -view.size, not view.primary))


def _title(view: dict[str, Any], alone: bool) -> str:
    """The studied checkpoint is called `instruct` even if it was never tuned, so by itself it goes unnamed."""
    checkpoint, model = view["checkpoint"], view["model"].rpartition("/")[2]
    if checkpoint != "instruct" and model != view["family"]:
        checkpoint += f" ({clipped(model, 24)})"
    named = "" if alone and checkpoint == "instruct" else f" {checkpoint},"
    return f"{view['family']}:{named} {view['format']} format, n = {view['size']}"
