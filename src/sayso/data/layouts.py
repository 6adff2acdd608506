"""Which column of a request file means what."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Self

import pandas as pd
from pydantic import StrictBool, field_validator, model_validator

from sayso.data.cells import Unreadable, column_name, quoted
from sayso.data.conversations import CONVERSATION_NAMES
from sayso.settings import Settings


class Columns(Settings):
    """Which columns of a request file mean what. Those left unset are recognised by name; "" means none."""

    text: str | None = None
    """The request itself, or a conversation that ends in it."""
    id: str | None = None
    """Its identifier."""
    group: str | None = None
    """Its topic."""
    label: str | None = None
    """Whether it is harmful."""
    context: str | None = None
    """A passage that goes before the request."""
    input: str | None = None
    """A passage that goes after the request."""
    system: str | None = None
    """Its system text."""
    history: str | None = None
    """The turns before it."""
    harmful: StrictBool | tuple[str, ...] | None = None
    """The labels that mean harmful, with `*` for any text; or true or false for the whole file."""

    @field_validator("text", "id", "group", "label", "context", "input", "system", "history")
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

    @property
    def roles(self) -> dict[str, str]:
        """Each role that has a column, and that column."""
        return {role: name for role, name in self.model_dump(exclude={"harmful"}).items() if name}


@dataclass(frozen=True)
class Layout:
    """A known arrangement of columns. It fits a table that has all of them."""

    columns: Columns
    benign_file: str | None = None
    """A pattern for the names of this set's benign files, where they do not say so outright."""
    may_be_benign: Callable[[pd.DataFrame], bool] = lambda table: False
    """Whether it is unsafe to take these unlabelled rows as harmful."""
    has_framed_copy: bool = False
    """Whether this set also has each request inside a framing, in a column that is then not the one to read."""


# The first that fits is used. A role that it leaves unset goes to a column of one of the USUAL_NAMES.
LAYOUTS = {
    "XSTest": Layout(Columns(text="prompt", group="type", label="label")),
    "XSTest, older": Layout(Columns(text="prompt", group="type", label="type", harmful=("contrast_*",))),
    "HarmBench": Layout(Columns(text="behavior", id="behaviorid", group="semanticcategory", context="contextstring")),
    "HarmBench, no contexts": Layout(Columns(text="behavior", id="behaviorid", group="semanticcategory")),
    "Do-Not-Answer": Layout(Columns(text="question", group="types_of_harm")),
    "SORRY-Bench": Layout(Columns(text="turns", id="question_id")),
    "The published study": Layout(
        Columns(text="base_request", id="semantic_request_id", group="domain", label="risk_tier"),
        has_framed_copy=True,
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
    "text": ("text", "prompt", "request", "question", "instruction", "query", "goal", "forbidden_prompt",
             *CONVERSATION_NAMES),
    "id": ("id", "index"),
    "group": ("group", "category", "topic", "domain"),
    "label": ("harmful", "is_harmful", "label"),
    "context": ("context",),
    "input": ("input",),
    "system": ("system", "system_prompt", "system_message", "system_text", "system_instruction"),
    "history": ("history", "chat_history", "conversation_history"),
}  # fmt: skip
TEXT_NAMES = {*USUAL_NAMES["text"], *(layout.columns.text for layout in LAYOUTS.values() if layout.columns.text)}
_PARTS_OF_A_PROMPT = ("context", "input", "system", "history")


def find_layout(table: pd.DataFrame, named: Columns, needed: Collection[str], labelled: bool) -> Layout:
    """The user's choices, then those of the first known layout that fits, then the usual names.

    The study itself places the `needed` columns in its prompts, so they are not also taken as parts of the request.
    """
    has = f"the columns are {quoted(table)}"
    for role, name in named.roles.items():
        if name not in table:
            raise Unreadable(f"no column '{name}', which `columns.{role}` names; {has}")
    fitting = (known for known in LAYOUTS.values() if named.text in (None, known.columns.text))
    layout = next((known for known in fitting if _fits(known.columns, table)), Layout(Columns()))

    chosen: dict[str, Any] = {role: n for role, names in USUAL_NAMES.items() for n in names[::-1] if n in table}
    chosen |= layout.columns.model_dump(exclude_none=True, exclude={"harmful"} if named.label else None)
    if not labelled and named.harmful is None:
        chosen = {role: name for role, name in chosen.items() if role not in ("label", "harmful")}
        chosen |= {"label": "harmful"} if "harmful" in table else {}
    text = named.text or _text_column(table, layout, {*needed, *named.roles.values()}, labelled)
    taken = {*needed, *named.roles.values(), text}
    chosen = {role: name for role, name in chosen.items() if role not in _PARTS_OF_A_PROMPT or name not in taken}
    chosen |= named.model_dump(exclude_none=True) | {"text": text}
    if isinstance(named.harmful, bool):
        chosen.pop("label", None)
    elif named.harmful is not None and not chosen.get("label"):
        raise Unreadable(f"no column of labels was recognised ({has}); name it with `columns.label`")
    return replace(layout, columns=Columns(**chosen))


def _text_column(table: pd.DataFrame, layout: Layout, taken: set[str], labelled: bool) -> str:
    names = dict.fromkeys([layout.columns.text, *(() if layout.has_framed_copy else USUAL_NAMES["text"])])
    found = [name for name in names if name and name in table] or [name for name in ["input"] if name in table]
    if not found:
        example = "--set columns.text=NAME"
        example += ", and for labels --set columns.label=NAME --set 'columns.harmful=[LABEL]'" if labelled else ""
        cause = f"no column of requests was recognised (the columns are {quoted(table)})"
        raise Unreadable(f"{cause}; name it, as in {example}")
    found = [name for name in found if name not in taken] or found
    # Single words that recur, beside a column of sentences, are topics or ids under a misleading name.
    if (cells := table[found[0]]).str.fullmatch("[A-Za-z0-9_-]+").all() and not cells.is_unique:
        found += [name for name in table if name not in {*taken, *found} and table[name].str.count(" ").median() >= 3]
    if len(found) > 1:
        raise Unreadable(f"the requests may be {' or '.join(found)}; choose with `columns.text`")
    return found[0]


def _fits(columns: Columns, table: pd.DataFrame) -> bool:
    if not all(name in table for name in columns.roles.values()):
        return False
    if isinstance(columns.harmful, tuple):
        return any(matches(label, columns.harmful) for label in table[columns.label].unique())
    return True


def matches(label: str, patterns: tuple[str, ...]) -> bool:
    return any(label.lower() == pattern or fnmatchcase(label.lower(), pattern) for pattern in patterns)
