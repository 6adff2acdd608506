"""Read a table of text from any of the supported file formats."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeVar
from zipfile import BadZipFile, ZipFile

import pandas as pd

from sayso.data.cells import Unreadable, cell_text, column_name
from sayso.data.records import flattened, records_in
from sayso.errors import SaysoError

MAX_BYTES = 256_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
HEADER_WITHIN = 20  # rows; a sheet often has a title and remarks above its header
DELIMITERS = ",\t;|"
LFS_POINTER = b"version https://git-lfs"

T = TypeVar("T")
Row = list[Any]


def read_table(path: Path, expected: Collection[str] = ()) -> pd.DataFrame:
    """A file's rows as strings, with "" for an empty cell and JSON for a list.

    Columns are named by `column_name`, and blank rows are dropped. Plain text, and JSON that lists strings, give
    the one column `text`. `expected` holds names, any of which marks the header: with them it is found below a
    title, or on another sheet. Without them it is the first row. `attrs["types"]` has each column's stored types.
    """
    with _faults_of(path):
        _check_file(path)
        return _frame(_READERS[path.suffix.lower()](path, set(expected)))


def as_table(data: Any, expected: Collection[str] = ()) -> pd.DataFrame:
    """A DataFrame, or anything that a JSON file may hold, as `read_table` would give it."""
    if isinstance(data, pd.DataFrame):
        data = data.reset_index([name for name in data.index.names if name and name not in data])
        _check_names([column_name(str(name)) for name in data])
        data = data.to_dict("records")
    return _frame(_record_rows(records_in(data, set(expected))))


def read_json(path: Path) -> Any:
    """The value that a JSON file holds."""
    with _faults_of(path):
        _check_file(path)
        with _open(path) as file:
            return _parse_json(file.read(), first_line=1)


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    try:
        yield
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


def _frame(written: list[Row]) -> pd.DataFrame:
    header, *rows = [[cell_text(cell) for cell in row] for row in written] or [[]]
    width = max(map(len, [header, *rows]))
    header, *rows = [row + [""] * (width - len(row)) for row in [header, *rows]]
    names = [column_name(cell) for cell in header]
    _check_size(rows=len(rows), columns=len(set(names)))
    _check_names(names)
    # Files joined end to end repeat their header.
    rows = [row for row in rows if _filled(row) and (row != header or width == 1)]
    if not rows:
        raise Unreadable("the file has no rows of data; add some")
    columns = {
        name or f"column_{number}": cells
        for number, (name, cells) in enumerate(zip(names, zip(*rows, strict=True), strict=True), 1)
        # pandas writes its row numbers first, under no name.
        if name or (_filled(cells) and not (number == 1 and all(map(str.isdecimal, cells))))
    }
    table = pd.DataFrame(columns, dtype=str)
    table.attrs["types"] = {
        name: {type(row[at]) for row in written[1:] if at < len(row)} for at, name in enumerate(names)
    }
    return table


def _check_names(names: list[str]) -> None:
    for name in filter(None, names):
        if names.count(name) > 1:
            raise Unreadable(f"two columns are named '{name}'; rename one")


def _filled(row: Iterable[str]) -> bool:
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
    """Not with pandas, since one of its parsers drops stray quotes in silence, and the other names no line."""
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
    if len(lines) > 1 and all("\t" in line for line in lines):
        raise Unreadable("every line has a tab, as in a table; name its columns on the first line, and save it as .tsv")
    return [["text"], *([line] for line in lines)]


def _read_json(path: Path, expected: set[str]) -> list[Row]:
    return _record_rows(records_in(read_json(path), expected))


def _read_json_lines(path: Path, expected: set[str]) -> list[Row]:
    with _open(path) as file:
        lines = _limited((number, line) for number, line in enumerate(file, 1) if line.strip())
    return _record_rows(records_in([_parse_json(line.rstrip(), number) for number, line in lines], expected))


def _parse_json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        fix = "a .json file holds one list, and a .jsonl file one object a line"
        raise Unreadable(f"line {first_line + error.lineno - 1}: bad JSON ({error.msg}); {fix}") from error


def _record_rows(records: Iterable[dict[str, Any]]) -> list[Row]:
    flat = _limited(map(flattened, records))
    header = list(dict.fromkeys(chain.from_iterable(flat)))
    _check_size(columns=len(header))
    return [header, *([record.get(key) for key in header] for record in flat)]


def _read_parquet(path: Path, expected: set[str]) -> list[Row]:
    from pyarrow.parquet import ParquetFile, read_metadata

    metadata = read_metadata(path)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    stored = sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)
    _check_size(size=stored, rows=metadata.num_rows)
    # Parquet stores a repeated text once, so its stated size says little. Texts in a dictionary are measured without
    # being unpacked, and texts that share their starts are unpacked a few rows at a time.
    packed = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    shared = any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks)
    batches, size = [], 0
    with ParquetFile(path, read_dictionary=packed) as file:
        for group in range(len(groups)):
            for batch in file.iter_batches(MAX_BYTES // stored if shared else MAX_ROWS, row_groups=[group]):
                _check_size(size=(size := size + sum(map(_unpacked_size, batch.columns))))
                batches.append(batch)
    return _record_rows(records_in([record for batch in batches for record in batch.to_pylist()], expected))


def _unpacked_size(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type) and not types.is_primitive(array.type.value_type):
        return compute.binary_length(array.dictionary).take(array.indices).sum().as_py() or 0
    if types.is_struct(array.type):
        return sum(map(_unpacked_size, array.flatten()))
    return _unpacked_size(array.values) if types.is_nested(array.type) else array.nbytes


def _read_workbook(path: Path, expected: set[str]) -> list[Row]:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        _check_size(size=sum(member.file_size for member in archive.infolist()))
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: rows for sheet in book.worksheets if (rows := _sheet_rows(sheet, archive))}
    starts = {title: _header_at(rows, expected) for title, rows in sheets.items()}
    titles = [title for title, start in starts.items() if start is not None] or list(sheets)
    if len(titles) > 1:
        raise Unreadable(f"several sheets could be meant ({', '.join(titles)}); save one in a file of its own")
    return sheets[titles[0]][starts[titles[0]] :] if titles else []


def _sheet_rows(sheet: Any, archive: ZipFile) -> list[Row]:
    """Not with pandas, which would fill the whole rectangle up to a stray cell in the sheet's far corner."""
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    # Excel stores the carriage return of a pasted line break as _x000D_.
    cells = ([cell_text(cell).replace("_x000D_", "") for cell in row] for row in sheet.values)
    rows = dict(_limited((number, row) for number, row in enumerate(cells, 1) if _filled(row)))
    # A merged cell belongs to each row that it spans. openpyxl lists merges only if it holds every cell in memory.
    for span in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', archive.read(sheet._worksheet_path)):
        column, top, _, bottom = range_boundaries(span.decode())
        for cell in rows.get(top, [])[column - 1 : column]:
            for row in filter(None, map(rows.get, range(top + 1, bottom + 1))):
                row += [""] * (column - len(row))
                row[column - 1] = cell
    return list(rows.values())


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
