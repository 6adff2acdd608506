"""A table's description, and its cells as text. The page and LaTeX both set these cells."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from sayso.report.run import Run
from sayso.report.wording import MISSING, SIGNED, clipped, interval, named, number, view_title

TEXT, PROSE, NAME, KEYS, YES_NO = "text", "prose", "name", "keys", "yes or no"


class Column(NamedTuple):
    header: str
    key: str
    style: str | Callable[[dict[str, Any]], str] = SIGNED
    """One of the styles above, or a number's, which may depend on the row."""
    bounds: str | None = None
    """The prefix of the `low` and `high` columns, if the value has an interval."""
    needs: str | None = None
    """Another column, without which this one says nothing new."""

    @property
    def numeric(self) -> bool:
        return self.style not in (TEXT, PROSE, NAME, KEYS, YES_NO)

    def cell(self, row: dict[str, Any]) -> tuple[str, str]:
        """The value and its interval."""
        value = row[self.key]
        if self.numeric:
            style = self.style(row) if callable(self.style) else self.style
            bounds = () if self.bounds is None else (row[f"{self.bounds}low"], row[f"{self.bounds}high"], style)
            return number(value, style), interval(*bounds) if bounds else ""
        if pd.isna(value) or value == "":
            return MISSING, ""
        if self.style == YES_NO:
            return "yes" if value else "no", ""
        if self.style == NAME:
            return named(value), ""
        if self.style == KEYS:
            return clipped(value.replace("_", " "), 40), ""
        return clipped(str(value), 180 if self.style == PROSE else 40), ""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    section: str | None
    """The part of the page that shows it."""
    caption: str
    """With `{fields}` from `Run.words`."""
    columns: list[Column]
    """Those that a run has no data for are left out. The CSV has every column."""
    source: Callable[[Run], pd.DataFrame] | None = None
    """By default, the findings' table of the same name."""
    headline: bool = False
    """Its rows are those that get quoted, so each view's caveat stands above them."""

    def frame(self, run: Run) -> pd.DataFrame:
        return self.source(run) if self.source else run.tables.get(self.name, pd.DataFrame())


class Sheet:
    def __init__(self, table: Table, run: Run) -> None:
        self.name, self.title, self.section = table.name, table.title, table.section
        self.caption, self.frame = table.caption.format_map(run.words), table.frame(run)
        self.columns = [column for column in table.columns if (column.needs or column.key) in self.frame]
        self.width = sum(1 if column.bounds is None else 2 for column in self.columns)
        rank = {name: place for place, name in enumerate(run.views)}
        records = sorted(self.frame.to_dict("records"), key=lambda row: rank[row["view"]])
        self.rows = [(row["view"], [column.cell(row) for column in self.columns]) for row in records]
        self._titles = {name: [view_title(e.view)] if len(run.views) > 1 else [] for name, e in run.views.items()}
        for name, effects in run.views.items() if table.headline else ():
            self._titles[name] += filter(None, [run.caveat(effects)])

    def groups(self, start: int, stop: int) -> list[tuple[list[str], list[list[tuple[str, str]]]]]:
        """Those rows, under the titles of the view that they were measured on. A run with one view needs none."""
        return [
            (self._titles[view], [cells for _, cells in rows])
            for view, rows in groupby(self.rows[start:stop], key=lambda row: row[0])
        ]
