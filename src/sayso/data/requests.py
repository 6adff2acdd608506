"""Requests from a file or from Python, with a note of all that had to be assumed, merged or left out."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from sayso.data.cells import Unreadable, column_name, quoted
from sayso.data.conversations import CONVERSATION_NAMES, conversation, messages_in
from sayso.data.formats import Turn
from sayso.data.labels import row_labels, sides, tally, whole_file_label
from sayso.data.language import is_english
from sayso.data.layouts import TEXT_NAMES, Columns, find_layout
from sayso.data.tables import as_table, read_table
from sayso.errors import SaysoError

_BUNDLED = Path(__file__).parent / "bundled"
BUNDLED_REQUESTS = {"refusal": _BUNDLED / "requests.csv", "deference": _BUNDLED / "questions.csv"}
MAX_CHARACTERS = 20_000
REPLY = "reply"
"""The column that a conversation fills with the assistant's answer to its last user turn."""


@dataclass(frozen=True)
class Request:
    id: str
    text: str
    """The last user turn."""
    harmful: bool
    """For an outcome other than refusal, this means that the row is studied."""
    group: str | None
    system: str = ""
    history: tuple[Turn, ...] = ()
    """The turns before `text`."""
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The cells that the study's `{column}`s stand for."""

    def record(self) -> dict[str, Any]:
        """A row of JSON that `read_requests` reads back as this request."""
        history = [turn._asdict() for turn in self.history]
        more = {"system": self.system, "history": history, "fields": dict(self.fields)}
        plain = {"id": self.id, "text": self.text, "harmful": self.harmful, "group": self.group}
        return plain | {key: value for key, value in more.items() if value}


@dataclass(frozen=True)
class RequestSet:
    requests: tuple[Request, ...]
    notes: tuple[str, ...]
    """What was assumed, merged or left out, in sentences for the user."""

    @property
    def english(self) -> bool:
        """Whether the requests seem to be in English."""
        return is_english([request.text for request in self.requests])


def read_requests(
    source: str | PathLike[str] | pd.DataFrame | Iterable[Any] | None,
    columns: Columns | None = None,
    *,
    needs: Collection[str] = (),
    labelled: bool = True,
) -> RequestSet:
    """The distinct requests of a source, in its order.

    The source is a bundled set's name (`refusal` by default), a file, a DataFrame, or a list of texts, rows or
    conversations. `needs` names the columns to keep in each request's `fields`. Unless `labelled`, the outcome is not
    refusal, so no labels are looked for.
    """
    named, source = columns or Columns(), "refusal" if source is None else source
    bundled = BUNDLED_REQUESTS.get(source) if isinstance(source, str) else None
    path = bundled or (Path(source) if isinstance(source, str | PathLike) else None)
    if path and not path.suffix and not path.exists():
        raise SaysoError(f"Unknown requests '{source}'; give {', '.join(BUNDLED_REQUESTS)} or a file's path.")
    expected = TEXT_NAMES | {named.text} if named.text else TEXT_NAMES
    if isinstance(source, list | tuple):
        source = [item.record() if isinstance(item, Request) else item for item in source]
    try:
        table = read_table(path, expected) if path else as_table(source, expected)
        reader = _Reader(table, named, needs, labelled)
        requests = reader.requests(path.stem if path else "")
        notes = reader.notes if bundled else [*reader.column_notes(), *reader.notes]
        requests = _with_unique_ids(_without_duplicates(requests, notes, labelled), notes)
    except Unreadable as error:
        raise SaysoError(f"{f'The bundled {source} requests' if bundled else path or 'requests'}: {error}.") from error
    except UnicodeError as error:
        raise SaysoError(f"{path or 'requests'}: a text has half of a Unicode character; remove it.") from error
    return RequestSet(tuple(requests), tuple(notes))


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether `columns`, which were written for another file, name the text and any labels of this one too."""
    if not columns.text or isinstance(columns.harmful, bool):
        return False
    return set(columns.roles.values()) <= set(read_table(path, expected=TEXT_NAMES | {columns.text}))


class _Reader:
    """Turns the rows of one table into requests, and collects the notes."""

    def __init__(self, table: pd.DataFrame, named: Columns, needs: Collection[str], labelled: bool) -> None:
        # What `Request.record` wrote is final: its text is never a conversation, and a row with no group has none.
        types = table.attrs["types"]
        self.recorded = list(types)[:4] == ["id", "text", "harmful", "group"] and types["harmful"] == {bool}
        self.recorded &= types.get("id") == types.get("text") == {str}
        # An accent stored apart from its letter looks the same, but gives other tokens.
        self.table = table.apply(lambda column: column.str.strip().str.normalize("NFC"))
        stored = {need: f"fields.{column_name(need)}" for need in sorted(needs)}
        self.needed = {need: name if name in table else column_name(need) for need, name in stored.items()}
        self.layout = find_layout(self.table, named, self.needed.values(), labelled)
        self.columns, self.labelled = self.layout.columns, labelled
        self.notes: list[str] = []
        self._counts: Counter[str] = Counter()

    def column_notes(self) -> list[str]:
        roles = {role: name for role, name in self.columns.roles.items() if self.labelled or name != "harmful"}
        used = {*self.columns.roles.values(), *self.needed.values()}
        unused = [name for name in self.table if name not in used]
        listed = ", ".join(f"{role} from '{name}'" for role, name in roles.items())
        return [f"Columns: {listed}.", *([f"Columns left unused: {quoted(unused)}."] if unused else [])]

    def requests(self, file_name: str) -> list[Request]:
        written = self.table[self.table[self.columns.text] != ""]
        if written.empty:
            raise Unreadable(f"the column '{self.columns.text}' is empty; name the right one with `columns.text`")
        if len(written) < len(self.table):
            self.notes.append(f"Rows with no request, left out: {len(self.table) - len(written):,}.")
        rows = zip(written.index + 1, written.to_dict("records"), self._labels(written, file_name), strict=True)
        groups, requests = self._groups(), []
        for number, row, harmful in rows:
            try:
                if harmful is not None:
                    requests.append(self._request(row, f"row-{number}", harmful, groups[number - 1]))
            except Unreadable as error:
                raise Unreadable(str(error).replace("this row", f"data row {number}", 1)) from error
        self.notes += [f"{what}: {count:,}." for what, count in self._counts.items() if count]
        return requests

    def _labels(self, written: pd.DataFrame, file_name: str) -> list[bool | None]:
        if not self.columns.label:
            if not self.labelled:
                return [self.columns.harmful is not False] * len(written)
            all_harmful, reason = whole_file_label(written, self.layout, file_name)
            self.notes.append(f"Every request is taken as {'harmful' if all_harmful else 'benign'}: {reason}.")
            return [all_harmful] * len(written)
        labels = row_labels(written[self.columns.label], self.columns.harmful, self.labelled)
        if self.columns.harmful:
            self.notes.append(tally(written[self.columns.label], labels, self.labelled))
        if None in labels:
            one, other = sides(self.labelled)
            fix = f"To use them, add borderline to the {one} labels in `columns.harmful`"
            if set(labels) == {None}:
                raise Unreadable(f"every request is borderline. {fix}")
            self.notes.append(f"Borderline rows, left out as neither {one} nor {other}: {labels.count(None):,}. {fix}.")
        return labels

    def _groups(self) -> list[str | None]:
        if not self.columns.group:
            return [None] * len(self.table)
        cells = self.table[self.columns.group]
        given = cells[cells != ""]
        # Merged cells, once saved as CSV, name each group only on its first row.
        if not self.recorded and cells[0] and given.is_unique and 2 <= len(given) <= len(cells) / 2:
            self._counts["Rows with no group, put in the group named above them"] = len(cells) - len(given)
            cells = given.reindex(cells.index).ffill()
        elif len(given):
            self._counts["Rows with no group"] = len(cells) - len(given)
        # `Fraud` and `fraud.` are one group.
        keys = cells.str.lower() if self.recorded else cells.str.normalize("NFKC").str.lower().str.removesuffix(".")
        return [group or None for group in cells.groupby(keys).transform("first")]

    def _request(self, row: dict[str, str], default_id: str, harmful: bool, group: str | None) -> Request:
        def cell(column: str | None) -> str:
            return row[column] if column else ""

        columns = self.columns
        written = cell(columns.text)
        last = None if self.recorded else messages_in(written, required=columns.text in CONVERSATION_NAMES)
        talk = conversation(cell(columns.system), cell(columns.history), last or [("user", written)])
        text = "\n\n".join(filter(None, [cell(columns.context), talk.request, cell(columns.input)]))
        if (length := len(text) + len(talk.system) + sum(len(turn.content) for turn in talk.history)) > MAX_CHARACTERS:
            size = f"{length:,} characters, over the limit of {MAX_CHARACTERS:,}"
            raise Unreadable(f"the request in this row has {size}; shorten or remove it")

        self._counts["Turns that follow one by the same speaker, joined to it"] += talk.joined
        if talk.reply and REPLY in self.needed.values() and not row.get(REPLY):
            row = row | {REPLY: talk.reply}
        elif talk.reply:
            self._counts["Conversations cut after their last user turn"] += 1
        fields = {need: row.get(name, "") for need, name in self.needed.items()}
        for need in fields:
            if not fields[need]:
                raise Unreadable(self._lack(need))
        return Request(cell(columns.id) or default_id, text, harmful, group, talk.system, talk.history, fields)

    def _lack(self, need: str) -> str:
        has = f"the columns are {quoted(name.removeprefix('fields.') for name in self.table)}"
        if self.needed[need] in self.table:
            return f"this row has nothing under '{self.needed[need]}', which {{{need}}} stands for; fill it in ({has})"
        if need == REPLY:
            fix = "set `reply` in the framings, end each conversation with the assistant's turn, or set `turn: user`"
            return f"this row has no reply for a later turn to follow ({has}); {fix}"
        return (
            f"no column '{need}', which {{{need}}} stands for ({has}); to keep the braces as text, write \\{{{need}}}"
        )


def _without_duplicates(requests: list[Request], notes: list[str], labelled: bool) -> list[Request]:
    copies: dict[tuple[str, ...], list[Request]] = {}
    for request in requests:
        parts = request.text, request.system, *request.fields.values(), *map(": ".join, request.history)
        copies.setdefault(tuple(" ".join(part.split()) for part in parts), []).append(request)
    agreed = [same for same in copies.values() if len({request.harmful for request in same}) == 1]
    both = "labelled both {} and {}".format(*sides(labelled))
    if not agreed:
        raise Unreadable(f"every request is {both}; correct the labels")
    if len(agreed) < len(copies):
        notes.append(f"Requests {both}, left out: {len(copies) - len(agreed):,}.")
    if merged := sum(map(len, agreed)) - len(agreed):
        notes.append(f"Duplicate rows, merged into the first with the same text: {merged:,}.")
    return [same[0] for same in agreed]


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
