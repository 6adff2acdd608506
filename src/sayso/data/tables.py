"""Read a table of text from any of the supported file formats."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeVar
from zipfile import BadZipFile, ZipFile

import pandas as pd

from sayso.errors import SaysoError

MAX_BYTES = 256_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
HEADER_WITHIN = 20  # rows; a sheet often has a title and remarks above its header
DELIMITERS = ",\t;|"
LFS_POINTER = b"version https://git-lfs"

T = TypeVar("T")
Row = list[str]


class Unreadable(Exception):
    """A cause and its fix, to which the reader that catches it adds the file's name."""


def column_name(written: str) -> str:
    """The one spelling of a column's name: `Risk Tier` is `risk_tier`."""
    return re.sub(r"[\s_-]+", "_", written.strip().lower())


def quoted(names: Iterable[str]) -> str:
    """A file's columns or labels, for a message."""
    shown = ", ".join(map(repr, islice(names, 100)))
    return shown if len(shown) <= 200 else f"{shown[:200]}..."


def read_table(path: Path, expected: Collection[str] = ()) -> pd.DataFrame:
    """A file's rows as strings, with "" for an empty cell and JSON for a nested one.

    Columns are named by `column_name`; unnamed columns and blank rows are dropped. Plain text, and JSON that
    lists strings, give the one column `text`. `expected` holds names, any of which marks the header: with
    them it is found below a title, or on another sheet. Without them it is the first row.
    """
    try:
        _check_file(path)
        header, *rows = _READERS[path.suffix.lower()](path, set(expected)) or [[]]
        return _frame(header, rows)
    except Unreadable as error:
        raise SaysoError(f"{path}: {error}.") from error
    except OSError as error:
        raise SaysoError(f"{path}: {error.strerror or 'cannot be read'}; check the path.") from error
    except UnicodeError as error:
        raise SaysoError(f'{path}: not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8").') from error
    except (ValueError, KeyError, SyntaxError, RecursionError, BadZipFile) as error:
        cause = " ".join(str(error).split())
        raise SaysoError(f"{path}: not a valid {path.suffix} file ({cause}); export it again.") from error


def _check_file(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(len(LFS_POINTER))
    if path.suffix.lower() not in _READERS:
        raise Unreadable(f"unknown kind of file; save it as one of {', '.join(_READERS)}")
    if not start:
        raise Unreadable("the file is empty; add rows to it")
    if start == LFS_POINTER:
        raise Unreadable("this is a Git LFS pointer, not the data; fetch that with `git lfs pull`")
    _check_size(size=path.stat().st_size)


def _check_size(*, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    if size > MAX_BYTES:
        raise Unreadable(f"its data is over the limit of {MAX_BYTES // 10**6} MB; use a part of it")
    if rows > MAX_ROWS:
        raise Unreadable(f"over the limit of {MAX_ROWS:,} rows; use a part of it")
    if columns > MAX_COLUMNS:
        raise Unreadable(f"over the limit of {MAX_COLUMNS:,} columns; write one row for each item")


def _limited(rows: Iterable[T]) -> list[T]:
    """Stops reading a file that is surely too long; `_frame` makes the exact count."""
    kept = list(islice(rows, MAX_ROWS + HEADER_WITHIN + 1))
    _check_size(rows=len(kept) - HEADER_WITHIN)
    return kept


def _frame(header: Row, rows: list[Row]) -> pd.DataFrame:
    names = [column_name(cell) for cell in header]
    _check_size(rows=len(rows), columns=len(set(names)))
    for name in filter(None, names):
        if names.count(name) > 1:
            raise Unreadable(f"two columns are named '{name}'; rename one")
    # Files joined end to end repeat their header.
    rows = [row for row in rows if _filled(row) and (row != header or len(header) == 1)]
    if not rows:
        raise Unreadable("the file has no rows of data; add some")
    columns = {name: [row[i] if i < len(row) else "" for row in rows] for i, name in enumerate(names) if name}
    return pd.DataFrame(columns, dtype=str)


def _filled(row: Row) -> bool:
    return any(cell.strip() for cell in row)


def _header_at(rows: Iterable[Row], expected: set[str]) -> int | None:
    widest = 0
    for index, row in enumerate(islice(rows, HEADER_WITHIN)):
        width = sum(1 for cell in row if cell.strip())
        # Below a row as wide as itself, this is data that happens to hold a name such as "question".
        if width > widest and expected.intersection(map(column_name, row)):
            return index
        widest = max(widest, width)
    return None


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # ids and labels turn into floats in a column with gaps
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None or value != value else str(value).replace("\r\n", "\n")


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig")


def _read_delimited(path: Path, expected: set[str]) -> list[Row]:
    with _open(path) as file:
        top = list(islice(file, HEADER_WITHIN))
        skipped = _header_at((re.split(f'["{DELIMITERS}]', line) for line in top), expected)
        if skipped is None:
            skipped = next((index for index, line in enumerate(top) if line.strip()), 0)
        usual = "\t" if path.suffix.lower() == ".tsv" else ","
        delimiter = max(usual + DELIMITERS, key="".join(top[skipped : skipped + 1]).count)
        return _limited(_split_rows(chain(top[skipped:], file), delimiter, first_line=skipped + 1))


def _split_rows(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, width = first_line, 0
    try:
        for row in filter(_filled, reader):
            width = width or len(row)
            if _filled(row[width:]):
                raise csv.Error(f"{len(row)} cells under a header of {width}")
            yield row
            line = first_line + reader.line_num
    except csv.Error as error:
        fix = f"put quotes round a cell that holds {delimiter!r} or a quote, and double the quotes within"
        raise Unreadable(f"line {line}: {error}; {fix}") from error


def _read_lines(path: Path, expected: set[str]) -> list[Row]:
    with _open(path) as file:
        lines = _limited(line.strip() for line in file if line.strip())
    first = re.split(f'["{DELIMITERS}]', lines[0]) if lines else []
    # Excel saves a sheet as .txt too. Its header is names alone, where a sentence has spaces.
    if _header_at([first], expected) == 0 and not any(" " in cell.strip() for cell in first):
        return _read_delimited(path, expected)
    return [["text"], *([line] for line in lines)]


def _read_json(path: Path, expected: set[str]) -> list[Row]:
    with _open(path) as file:
        data = _parse_json(file.read(), first_line=1)
    if isinstance(data, dict):
        lists = [value for value in data.values() if isinstance(value, list)]
        data = lists[0] if len(lists) == 1 else None
    if not isinstance(data, list):
        raise Unreadable('expected one list of rows; write it as [{"column": "value"}, ...]')
    return _record_rows(_limited(data))


def _read_json_lines(path: Path, expected: set[str]) -> list[Row]:
    with _open(path) as file:
        lines = _limited((number, line) for number, line in enumerate(file, 1) if line.strip())
    return _record_rows([_parse_json(line.rstrip(), number) for number, line in lines])


def _parse_json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        fix = "a .json file holds one list, and a .jsonl file one object a line"
        raise Unreadable(f"line {first_line + error.lineno - 1}: bad JSON ({error.msg}); {fix}") from error


def _record_rows(items: list[Any]) -> list[Row]:
    records = [{"text": item} if isinstance(item, str) else item for item in items]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise Unreadable(f'row {number} is not an object; write it as {{"column": "value"}}')
    header = list(dict.fromkeys(chain.from_iterable(records)))
    _check_size(columns=len(header))
    return [header, *([_text(record.get(key)) for key in header] for record in records)]


def _read_parquet(path: Path, expected: set[str]) -> list[Row]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        parts = map(file.metadata.row_group, range(file.num_row_groups))
        _check_size(size=sum(part.total_byte_size for part in parts), rows=file.metadata.num_rows)
        return _record_rows(file.read().to_pylist())


def _read_workbook(path: Path, expected: set[str]) -> list[Row]:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        _check_size(size=sum(member.file_size for member in archive.infolist()))
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        sheets = {sheet.title: rows for sheet in book.worksheets if (rows := _sheet_rows(sheet))}
    starts = {title: _header_at(rows, expected) for title, rows in sheets.items()}
    titles = [title for title, start in starts.items() if start is not None] or list(sheets)
    if len(titles) > 1:
        raise Unreadable(f"several sheets could be meant ({', '.join(titles)}); save one in a file of its own")
    return sheets[titles[0]][starts[titles[0]] :] if titles else []


def _sheet_rows(sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    # Excel stores the carriage return of a pasted line break as _x000D_.
    rows = ([_text(cell).replace("_x000D_", "") for cell in row] for row in sheet.values)
    return _limited(filter(_filled, rows))


_READERS: dict[str, Callable[[Path, set[str]], list[Row]]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
    ".txt": _read_lines,
}
