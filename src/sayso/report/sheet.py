"""A table's description, and its cells as text. The page and LaTeX both set these cells."""

from collections.abc import Callable
from textwrap import wrap
from typing import Any, NamedTuple

import pandas as pd

from sayso.report.run import Run, View
from sayso.report.wording import MISSING, SIGNED, clipped, interval, missing, named, number

TEXT, PROSE, NAME, TOKEN, YES_NO = "text", "prose", "name", "token", "yes or no"
_TITLE = 90  # characters in a row that spans a table


class Cell(NamedTuple):
    value: str
    bounds: str = ""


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
        return self.style not in (TEXT, PROSE, NAME, TOKEN, YES_NO)

    def cell(self, row: dict[str, Any]) -> Cell:
        value = row[self.key]
        if missing(value) or value == "":
            return Cell(MISSING)
        if self.numeric:
            style = self.style(row) if callable(self.style) else self.style
            bounds = () if self.bounds is None else (row[f"{self.bounds}low"], row[f"{self.bounds}high"], style)
            return Cell(number(value, style), interval(*bounds) if bounds else "")
        if self.style == YES_NO:
            return Cell("yes" if value else "no")
        if self.style == NAME:
            return Cell(named(value))
        if self.style == TOKEN:  # its spaces and line breaks are part of it
            return Cell(f"“{repr(value)[1:-1]}”")
        return Cell(clipped(str(value), 300 if self.style == PROSE else 36))


class Table(NamedTuple):
    name: str
    title: str
    section: str
    """The part of the page that shows it."""
    caption: str
    """It and the title take `{fields}` from `Run.words`."""
    columns: list[Column]
    """Those that a run has no data for are left out. The CSV has every column."""
    chosen: Callable[[pd.DataFrame, View], pd.DataFrame] = lambda rows, view: rows
    """What to set of one view's rows. The CSV has them all."""
    quoted: bool = False
    """Its rows are those that get quoted, so each view's caveat stands above them."""
    folded: bool = False
    """The page shows it only when asked, however short it is."""


class Row(NamedTuple):
    layer: float | None
    cells: list[Cell]


class Group(NamedTuple):
    """The rows that were measured on one view."""

    view: View
    titles: list[str]
    rows: list[Row]


class Sheet:
    def __init__(self, table: Table, run: Run) -> None:
        words = run.words(run.families[0])
        self.name, self.section, self.folded = table.name, table.section, table.folded
        self.title, self.caption = table.title.format_map(words), table.caption.format_map(words)
        views = [view for view in run.views.values() if view.has(table.name)]
        records = {view: table.chosen(view.rows(table.name), view).to_dict("records") for view in views}
        filled = {key for rows in records.values() for row in rows for key in row if _says_something(row[key])}
        self.columns = [column for column in table.columns if (column.needs or column.key) in filled]
        self.width = sum(1 if column.bounds is None else 2 for column in self.columns)
        self.groups = [
            Group(
                view,
                [clipped(view.title, _TITLE)] * (len(run.views) > 1) + wrap(view.caveat * table.quoted, _TITLE),
                [Row(row.get("layer"), [column.cell(row) for column in self.columns]) for row in rows],
            )
            for view, rows in records.items()
            if rows
        ]
        self.length = sum(len(group.rows) for group in self.groups)


def _says_something(value: Any) -> bool:
    return not missing(value) and value != ""
