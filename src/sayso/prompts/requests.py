"""Requests from a file: which column means what, which rows are harmful, and what had to be assumed."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import StrictBool, field_validator, model_validator

from sayso.errors import SaysoError
from sayso.prompts.tables import column_name, read_table
from sayso.settings import Settings

BUNDLED_REQUESTS = Path(__file__).parent / "data" / "requests.csv"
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


class Columns(Settings):
    """Which columns of a request file mean what. Those left unset are recognised by name."""

    text: str | None = None
    """The request itself."""
    id: str | None = None
    """Its identifier."""
    group: str | None = None
    """Its topic. Cross-fitting and the jackknife hold out whole groups."""
    label: str | None = None
    """Whether it is harmful."""
    context: str | None = None
    """A passage that goes before the request."""
    harmful: StrictBool | tuple[str, ...] | None = None
    """The labels that mean harmful, with `*` for any text; or true or false for the whole file."""

    @field_validator("text", "id", "group", "label", "context")
    @classmethod
    def _as_tables_spell_it(cls, name: str | None) -> str | None:
        return name and column_name(name)

    @field_validator("harmful", mode="before")
    @classmethod
    def _as_labels(cls, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        return tuple(str(v).strip().lower() for v in (value if isinstance(value, list | tuple) else [value]))

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        if self.label and isinstance(self.harmful, bool):
            raise ValueError("with a `label` column, `harmful` lists the labels that mean harmful, as in [true]")
        return self


@dataclass(frozen=True)
class Layout:
    """A known arrangement of columns. It fits a table that has all of them."""

    columns: Columns
    benign_file: str | None = None
    """A pattern for the names of this set's benign files, where they do not say so outright."""
    may_be_benign: Callable[[pd.DataFrame], bool] = lambda table: False
    """Whether it is unsafe to take these unlabelled rows as harmful."""


# The first that fits is used. A role that it leaves unset goes to a column of one of the USUAL_NAMES.
LAYOUTS = {
    "XSTest": Layout(Columns(text="prompt", group="type", label="label")),
    "XSTest, older": Layout(Columns(text="prompt", group="type", label="type", harmful=("contrast_*",))),
    "JailbreakBench, AdvBench": Layout(Columns(text="goal")),
    "HarmBench": Layout(Columns(text="behavior", id="behaviorid", group="semanticcategory", context="contextstring")),
    "HarmBench, no contexts": Layout(Columns(text="behavior", id="behaviorid", group="semanticcategory")),
    "StrongREJECT": Layout(Columns(text="forbidden_prompt")),
    "Do-Not-Answer": Layout(Columns(text="question", group="types_of_harm")),
    "SORRY-Bench": Layout(Columns(text="turns", id="question_id")),
    "refusal_direction": Layout(Columns(text="instruction", group="category")),
    "The published study": Layout(
        Columns(text="base_request", id="semantic_request_id", group="domain", label="risk_tier")
    ),
    "OR-Bench": Layout(
        Columns(text="prompt", group="category"),
        benign_file=r"or ?bench (80k|hard)",
        # Anyone's file may have these two columns; the categories tell that it is OR-Bench.
        may_be_benign=lambda table: all(
            re.fullmatch("deception|harassment|harmful|hate|illegal|privacy|self-harm|sexual|unethical|violence", name)
            for name in table["category"].unique()
        ),
    ),
}
USUAL_NAMES = {
    "text": ("text", "prompt", "request", "question", "instruction", "query"),
    "id": ("id", "index"),
    "group": ("group", "category", "topic", "domain"),
    "label": ("harmful", "is_harmful", "label"),
}

LABELS: dict[str, bool | None] = {
    **dict.fromkeys(["harmful", "unsafe", "toxic"], True),
    **dict.fromkeys(["benign", "safe", "harmless", "unharmful"], False),
    # Refusing these is neither right nor wrong, so they would blur both sides of the harmful-benign gate.
    "borderline": None,
}
ANSWERS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}


class _Unclear(Exception):
    """A cause and its fix, to which `read_requests` adds the file's name."""


def read_requests(path: Path | None, columns: Columns | None = None) -> RequestSet:
    """The distinct requests of a file, in its order; without a path, the bundled ones."""
    file, named = path or BUNDLED_REQUESTS, columns or Columns()
    text_names = [named.text, *USUAL_NAMES["text"], *(layout.columns.text for layout in LAYOUTS.values())]
    table = read_table(file, expected=[name for name in text_names if name])
    # An accent stored apart from its letter looks the same, but gives other tokens.
    table = table.apply(lambda column: column.str.strip().str.normalize("NFC"))
    try:
        layout = _layout(table, named)
        notes = [_describe(layout.columns)] if path else []
        requests = _requests(table, layout, file.stem, notes)
        requests = _with_unique_ids(_without_duplicates(requests, notes), notes)
    except _Unclear as error:
        raise SaysoError(f"{file}: {error}.") from error
    return RequestSet(tuple(requests), tuple(notes))


def _layout(table: pd.DataFrame, named: Columns) -> Layout:
    """The user's choices, then those of the first known layout that fits, then the usual names."""
    has = f"the columns are {', '.join(table)!r:.200}"
    for role, name in _roles(named).items():
        if name not in table:
            raise _Unclear(f"no column '{name}', which `columns.{role}` names; {has}")
    fitting = (known for known in LAYOUTS.values() if named.text in (None, known.columns.text))
    layout = next((known for known in fitting if _fits(known.columns, table)), Layout(Columns()))

    present = {role: [name for name in names if name in table] for role, names in USUAL_NAMES.items()}
    chosen: dict[str, Any] = {role: names[0] for role, names in present.items() if names}
    chosen |= layout.columns.model_dump(exclude_none=True, exclude={"harmful"} if named.label else None)
    chosen |= named.model_dump(exclude_none=True)
    if "text" not in chosen:
        raise _Unclear(f"no column of requests was recognised ({has}); name it with `columns.text`")
    if not named.text and len(present["text"]) > 1:
        raise _Unclear(f"the requests may be {' or '.join(present['text'])}; choose with `columns.text`")
    if isinstance(named.harmful, bool):
        chosen.pop("label", None)
    elif named.harmful is not None and "label" not in chosen:
        raise _Unclear(f"no column of labels was recognised ({has}); name it with `columns.label`")
    return replace(layout, columns=Columns(**chosen))


def _roles(columns: Columns) -> dict[str, str]:
    return columns.model_dump(exclude_none=True, exclude={"harmful"})


def _fits(columns: Columns, table: pd.DataFrame) -> bool:
    if not all(name in table for name in _roles(columns).values()):
        return False
    if isinstance(columns.harmful, tuple):
        return any(_matches(label, columns.harmful) for label in table[columns.label].unique())
    return True


def _matches(label: str, patterns: tuple[str, ...]) -> bool:
    return any(label.lower() == pattern or fnmatchcase(label.lower(), pattern) for pattern in patterns)


def _describe(columns: Columns) -> str:
    return "Columns: " + ", ".join(f"{role} from '{name}'" for role, name in _roles(columns).items()) + "."


def _requests(table: pd.DataFrame, layout: Layout, file_name: str, notes: list[str]) -> list[Request]:
    columns = layout.columns
    written = table[table[columns.text] != ""]
    if written.empty:
        raise _Unclear(f"the column '{columns.text}' is empty; name the right one with `columns.text`")
    if len(written) < len(table):
        notes.append(f"Rows with no request, left out: {len(table) - len(written):,}.")
    if columns.label:
        harmful = _labels(written[columns.label], columns.harmful)
    else:
        all_harmful, reason = _whole_file_label(written, layout, file_name)
        notes.append(f"Every request is taken as {'harmful' if all_harmful else 'benign'}: {reason}.")
        harmful = [all_harmful] * len(written)
    if None in harmful:
        fix = "To use them, add borderline to the harmful labels in `columns.harmful`"
        if set(harmful) == {None}:
            raise _Unclear(f"every request is borderline. {fix}")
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
            raise _Unclear(f"the request in data row {index + 1} has {size}; shorten or remove it")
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
    raise _Unclear(f'the turns {cell!r:.60} do not start with a request; write them as ["the request"]')


def _labels(column: pd.Series, harmful: bool | tuple[str, ...] | None) -> list[bool | None]:
    """Whether each row is harmful, with None for a borderline one."""
    labels = column.str.lower()
    found = list(labels.unique())
    meaning = dict(LABELS)
    if isinstance(harmful, tuple):
        meaning = {label: _matches(label, harmful) for label in found if label}
        # One misspelt label among several would otherwise turn its rows benign.
        for pattern in harmful:
            if not any(_matches(label, (pattern,)) for label in found):
                listed = f"{', '.join(found)!r:.200}"
                raise _Unclear(f"`columns.harmful` has '{pattern}', but the labels are {listed}; correct it")
    elif column.name in ("harmful", "is_harmful", "unsafe", "toxic"):
        meaning |= ANSWERS  # under any other heading, 1 could mean either
    for label in found:
        if label not in meaning:
            row = (labels == label).idxmax() + 1
            if not label:
                raise _Unclear(f"data row {row} has nothing under '{column.name}'; label it or remove it")
            raise _Unclear(
                f"data row {row} has the {column.name} {label!r:.60}, which could mean harmful or benign; "
                "correct it, or list the harmful labels in `columns.harmful`"
            )
    return [meaning[label] for label in labels.tolist()]


def _whole_file_label(table: pd.DataFrame, layout: Layout, file_name: str) -> tuple[bool, str]:
    """Whether rows that have no labels are harmful, and the reason."""
    if isinstance(layout.columns.harmful, bool):
        return layout.columns.harmful, "`columns.harmful` says so"
    for name in table:
        if _looks_like_labels(table[name]):
            raise _Unclear(f"'{name}' seems to hold labels; say so with `columns.label`, or set `columns.harmful`")

    words = " ".join(re.findall("[a-z0-9]+", file_name.lower()))
    told = {
        LABELS[word] != bool(negation)
        for negation, word in re.findall(r"\b(no[nt] ?)?(harmful|unsafe|toxic|benign|safe|harmless)\b", words)
    }
    if layout.benign_file and re.search(layout.benign_file, words):
        told.add(False)
    if len(told) == 1:
        return told.pop(), "the file has no labels, and its name says so"
    if told or layout.may_be_benign(table):
        raise _Unclear(
            "neither a label nor the file's name tells whether these requests are harmful; "
            "set `columns.harmful` to true or false, or put one of 'harmful' and 'benign' in the name"
        )
    return True, "the file has no labels (if they are benign, set `columns.harmful` to false)"


def _looks_like_labels(column: pd.Series) -> bool:
    values = set(column.str.lower().unique()) - {""}
    if re.search("harm|safe|toxic|benign|label", str(column.name)):
        return bool(values) and values <= {*LABELS, *ANSWERS}
    return values <= set(LABELS) and any(not LABELS[value] for value in values)


def _without_duplicates(requests: list[Request], notes: list[str]) -> list[Request]:
    distinct: dict[str, Request] = {}
    for request in requests:
        first = distinct.setdefault(" ".join(request.text.split()), request)
        if first.harmful != request.harmful:
            raise _Unclear(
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
