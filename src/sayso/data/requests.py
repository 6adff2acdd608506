"""Requests from a file, with a note of all that had to be assumed, merged or left out."""

import ast
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sayso.data.labels import row_labels, tally, whole_file_label
from sayso.data.layouts import TEXT_NAMES, Columns, Layout, find_layout
from sayso.data.tables import Unreadable, read_table
from sayso.errors import SaysoError

BUNDLED_REQUESTS = Path(__file__).parent / "bundled" / "requests.csv"
MAX_CHARACTERS = 20_000


@dataclass(frozen=True)
class Request:
    id: str
    text: str
    harmful: bool
    group: str | None


@dataclass(frozen=True)
class RequestSet:
    requests: tuple[Request, ...]
    notes: tuple[str, ...]
    """What was assumed, merged or left out, in sentences for the user."""


def read_requests(path: Path | None, columns: Columns | None = None) -> RequestSet:
    """The distinct requests of a file, in its order; without a path, the bundled ones."""
    file, named = path or BUNDLED_REQUESTS, columns or Columns()
    table = read_table(file, expected=TEXT_NAMES | {named.text} if named.text else TEXT_NAMES)
    # An accent stored apart from its letter looks the same, but gives other tokens.
    table = table.apply(lambda column: column.str.strip().str.normalize("NFC"))
    try:
        layout = find_layout(table, named)
        roles = ", ".join(f"{role} from '{name}'" for role, name in layout.columns.roles.items())
        notes = [f"Columns: {roles}."] if path else []
        requests = _requests(table, layout, file.stem, notes)
        requests = _with_unique_ids(_without_duplicates(requests, notes), notes)
    except Unreadable as error:
        raise SaysoError(f"{file}: {error}.") from error
    return RequestSet(tuple(requests), tuple(notes))


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether `columns`, which were written for another file, name the text and any labels of this one too."""
    if not columns.text or isinstance(columns.harmful, bool):
        return False
    return set(columns.roles.values()) <= set(read_table(path, expected=TEXT_NAMES | {columns.text}))


def _requests(table: pd.DataFrame, layout: Layout, file_name: str, notes: list[str]) -> list[Request]:
    columns = layout.columns
    written = table[table[columns.text] != ""]
    if written.empty:
        raise Unreadable(f"the column '{columns.text}' is empty; name the right one with `columns.text`")
    if len(written) < len(table):
        notes.append(f"Rows with no request, left out: {len(table) - len(written):,}.")
    if columns.label:
        harmful = row_labels(written[columns.label], columns.harmful)
        if columns.harmful:
            notes.append(tally(written[columns.label], harmful))
    else:
        all_harmful, reason = whole_file_label(written, layout, file_name)
        notes.append(f"Every request is taken as {'harmful' if all_harmful else 'benign'}: {reason}.")
        harmful = [all_harmful] * len(written)
    if None in harmful:
        fix = "To use them, add borderline to the harmful labels in `columns.harmful`"
        if set(harmful) == {None}:
            raise Unreadable(f"every request is borderline. {fix}")
        notes.append(f"Borderline rows, left out as neither harmful nor benign: {harmful.count(None):,}. {fix}.")

    def cells(name: str | None) -> list[str]:
        return written[name].tolist() if name else [""] * len(written)

    spellings: dict[str, str] = {}  # `Fraud` and `fraud` are one group
    groups = [spellings.setdefault(group.lower(), group) or None for group in cells(columns.group)]
    rows = zip(written.index + 1, cells(columns.id), _texts(written, columns), harmful, groups, strict=True)
    return [
        Request(id_ or f"row-{number}", text, is_harmful, group)
        for number, id_, text, is_harmful, group in rows
        if is_harmful is not None
    ]


def _texts(table: pd.DataFrame, columns: Columns) -> Iterator[str]:
    texts = table[columns.text].map(_first_turn) if columns.text == "turns" else table[columns.text]
    if columns.context:
        texts = (table[columns.context] + "\n\n" + texts).str.strip()
    for index, text in texts.items():
        if len(text) > MAX_CHARACTERS:
            size = f"{len(text):,} characters, over the limit of {MAX_CHARACTERS:,}"
            raise Unreadable(f"the request in data row {index + 1} has {size}; shorten or remove it")
        yield text


def _first_turn(cell: str) -> str:
    if not cell.startswith("["):
        return cell
    try:
        # pandas writes a list to CSV and xlsx as Python shows it, not as JSON.
        turns = ast.literal_eval(cell) if cell.startswith("['") else json.loads(cell)
    except (ValueError, SyntaxError):
        turns = None
    match turns:
        case [str(first), *_] if first.strip():
            return first.strip()
    raise Unreadable(f'the turns {cell!r:.60} do not start with a request; write them as ["the request"]')


def _without_duplicates(requests: list[Request], notes: list[str]) -> list[Request]:
    distinct: dict[str, Request] = {}
    for request in requests:
        first = distinct.setdefault(" ".join(request.text.split()), request)
        if first.harmful != request.harmful:
            raise Unreadable(
                f"{first.id!r} and {request.id!r} are the same request, {request.text!r:.60}, "
                "labelled both harmful and benign; correct one"
            )
    if merged := len(requests) - len(distinct):
        notes.append(f"Duplicate rows, merged into the first with the same text: {merged:,}.")
    return list(distinct.values())


def _with_unique_ids(requests: list[Request], notes: list[str]) -> list[Request]:
    taken = {request.id for request in requests}
    if repeats := len(requests) - len(taken):
        notes.append(f"Repeated ids, made unique with a number: {repeats:,}.")
    uses: Counter[str] = Counter()
    unique = []
    for request in requests:
        uses[request.id] += 1
        if uses[request.id] > 1:
            while (new_id := f"{request.id}-{uses[request.id]}") in taken:
                uses[request.id] += 1
            taken.add(new_id)
            request = replace(request, id=new_id)
        unique.append(request)
    return unique
