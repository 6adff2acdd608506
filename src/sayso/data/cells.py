"""The cells and column names of a table, as text."""

import ast
import json
import re
from collections.abc import Iterable
from datetime import datetime, time
from itertools import islice
from typing import Any

import pandas as pd


class Unreadable(Exception):
    """A cause and its fix, to which the reader that catches it adds the file's name."""


def column_name(written: str) -> str:
    """The one spelling of a column's name: `Risk Tier` is `risk_tier`."""
    return re.sub(r"[\s_-]+", "_", written.strip().lower())


def quoted(names: Iterable[str]) -> str:
    """A file's columns or labels, for a message."""
    shown = ", ".join(map(repr, islice(names, 100)))
    return shown if len(shown) <= 200 else f"{shown[:200]}..."


def plain(value: Any) -> Any:
    """A value of numpy's, or a tuple, as JSON would hold it."""
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value


def cell_text(value: Any) -> str:
    """A cell as text, with "" for an empty one and JSON for a list."""
    match plain(value):
        case str(text):
            return re.sub("\r+\n", "\n", text) if "\r" in text else text
        case bytes(encoded):
            return encoded.decode(errors="backslashreplace")
        case bool() | list() | dict() as data:
            return json.dumps(
                data, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
            )
        case empty if pd.isna(empty):
            return ""
        case float(number) if number.is_integer():
            return str(int(number))  # ids and labels turn into floats in a column with gaps
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()  # a spreadsheet stores a date as its midnight
    return str(value)


def nested(cell: str) -> list[Any] | dict[str, Any] | None:
    """The list or mapping that a cell spells out, if any."""
    if not re.match(r"""\[\s*[\[\]{"']|\{\s*["']""", cell):
        return None
    # pandas writes a list to CSV and xlsx as Python shows it, not as JSON.
    for parse in json.loads, ast.literal_eval:
        try:
            value = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | dict) else None
    return None
