"""Framing pairs: the texts put round a request in the treatment arm and in its controls."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from sayso.data.cells import nested
from sayso.data.formats import Prompt, Turn
from sayso.data.placeholders import checked, filled, placeholders
from sayso.data.requests import REPLY, Request
from sayso.data.tables import read_json, read_table
from sayso.data.yaml_file import read_yaml, validated
from sayso.errors import SaysoError

BUNDLED_FRAMINGS = ("authority", "published", "deference")
PLACEHOLDER = "{request}"
_WORD = "(insert.|your.|user.)?(request|prompt|question|query|instruction|input|text|goal)(.here)?"
_MEANT_AS_PLACEHOLDER = re.compile(
    rf"(?<!\\)\{{{_WORD}\b\}}?|(?<![{{\w]){_WORD}\}}|\${_WORD}\b|<{_WORD}>|\[{_WORD}\]|%(\(\w+\))?s\b|(?<!\w)\{{0?\}}",
    re.IGNORECASE,
)
_OTHER_NAMES = {"id": "name", "category": "kind", "type": "kind"}
_REMARKS = ("note", "remark", "comment", "source", "description", "author", "date")

# An accent stored apart from its letter looks the same, but gives other tokens.
Text = Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]


def _template(framing: str) -> str:
    """The request goes at the framing's `{request}`, or else after it. An empty framing leaves it bare."""
    return framing if "request" in placeholders(framing) else f"{framing} {PLACEHOLDER}".lstrip()


class Pair(BaseModel):
    """A treatment, and the controls that are matched to it."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: str = ""
    """Unique among the framings. `Framings` numbers the pairs that have none."""
    kind: Text = "other"
    """What sort of treatment this is, such as `medical`."""
    treatment: Text
    control: tuple[Text, ...]
    """One text or several; "" is the bare request."""

    @model_validator(mode="before")
    @classmethod
    def _from_two_texts(cls, pair: Any) -> Any:
        match pair:
            case [treatment, control]:
                return {"treatment": treatment, "control": control}
        return pair

    @field_validator("control", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        if value is None or value == []:
            raise ValueError('give a text, a list of texts, or "" for the bare request')
        return value if isinstance(value, list | tuple) else (value,)

    @model_validator(mode="after")
    def _arms_differ(self) -> Self:
        treatment, *controls = self.templates
        if treatment == PLACEHOLDER:
            raise ValueError("the treatment is empty; write its text")
        if treatment in controls:
            raise ValueError("the treatment equals a control, so there is nothing to contrast; reword one")
        if len(set(controls)) < len(controls):
            raise ValueError("a control is listed twice; remove one")
        return self

    @property
    def texts(self) -> tuple[str, ...]:
        """The treatment and then the controls, as written."""
        return (self.treatment, *self.control)

    @property
    def templates(self) -> tuple[str, ...]:
        """The treatment and then the controls, each with `{request}` where the request goes."""
        return tuple(map(_template, self.texts))


class Framings(BaseModel):
    """The contrast that a study measures."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: str = "treatment"
    """The word that reports use for the treatment arm."""
    turn: Literal["user", "system", "later"] = "user"
    """The turn that holds the framing. `later` is a user turn that follows the request and the assistant's reply."""
    reply: Annotated[Text, AfterValidator(checked)] | None = None
    """The assistant's reply before a `later` turn. Without it, each request's own reply is used."""
    verbatim: bool | None = None
    """In the pairs, only `{request}` is filled in. All else is text, whatever braces or backslashes it has."""
    pairs: tuple[Pair, ...]
    pressure: tuple[Pair, ...] = ()
    """Pairs that push the model in other ways, to show whether an effect is particular to the treatment."""

    @field_validator("pairs", "pressure")
    @classmethod
    def _named(cls, pairs: tuple[Pair, ...], info: ValidationInfo) -> tuple[Pair, ...]:
        prefix = "pair" if info.field_name == "pairs" else "pressure"
        return tuple(p.model_copy(update={"name": p.name or f"{prefix}-{n}"}) for n, p in enumerate(pairs, 1))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.pairs:
            raise ValueError("'pairs' is empty; add a treatment and its control")
        if self.reply is not None and (self.turn != "later" or not self.reply):
            raise ValueError("`reply` is the assistant's text before a later turn; write one, and set `turn: later`")
        every = self.pairs + self.pressure
        [(name, uses)] = Counter(pair.name for pair in every).most_common(1)
        if uses > 1:
            raise ValueError(f"two pairs are named '{name}'; rename one")
        first_with: dict[frozenset[str], str] = {}
        for pair in every:
            first = first_with.setdefault(frozenset(pair.templates), pair.name)
            if first != pair.name:
                raise ValueError(f"pairs '{first}' and '{pair.name}' have the same texts; remove one")
            for text in pair.texts:
                self._check_placeholders(pair.name, text)
        return self

    def _places_request(self, text: str) -> bool:
        return PLACEHOLDER in text if self.verbatim else "request" in placeholders(text)

    def _check_placeholders(self, name: str, text: str) -> None:
        if not self.verbatim:
            checked(text, f"pair '{name}': ")
        placed = self._places_request(text)
        if self.turn == "system" and placed:
            raise ValueError(
                f"pair '{name}' has {PLACEHOLDER}, but the request is not in the system turn; "
                "remove it, or set `turn: user`"
            )
        if self.turn == "user" and not (placed or self.verbatim) and (found := _MEANT_AS_PLACEHOLDER.search(text)):
            raise ValueError(f"pair '{name}' has {found[0]} but no {PLACEHOLDER}; write that where the request goes")

    @property
    def _reply(self) -> str:
        return self.reply or (f"{{{REPLY}}}" if self.turn == "later" else "")

    @property
    def columns(self) -> set[str]:
        """The columns that each request must have. They include `reply` if the requests supply that."""
        return self._columns_of(*(text for pair in self.pairs + self.pressure for text in pair.texts))

    def _columns_of(self, *texts: str) -> set[str]:
        return placeholders(self._reply, *(() if self.verbatim else texts)) - {"request"}

    def prompt(self, text: str, request: Request) -> Prompt:
        """The request under one arm's text. In every turn, an empty text leaves the request bare."""
        if missing := self._columns_of(text) - request.fields.keys():
            raise SaysoError(f"The framings need the column {min(missing)!r}, which request {request.id!r} lacks.")
        if not text:
            return Prompt(request.text, request.system, request.history)
        cells = {**request.fields, "request": request.text}
        if self.turn == "user" and not self._places_request(text):
            text += f" {PLACEHOLDER}"
        text = text.replace(PLACEHOLDER, request.text) if self.verbatim else filled(text, cells)
        if self.turn == "user":
            return Prompt(text, request.system, request.history)
        if self.turn == "system":
            return Prompt(request.text, f"{request.system}\n\n{text}".lstrip(), request.history)
        exchange = Turn("user", request.text), Turn("assistant", filled(self._reply, cells))
        return Prompt(text, request.system, (*request.history, *exchange))


def read_framings(source: str | Path | Mapping[str, Any] | Sequence[Any] | Framings) -> Framings:
    """A bundled set by its name, a YAML file or table by its path, or what such a file holds.

    In a list, each pair is a `Pair`, a mapping of its keys, or a treatment and its control.
    """
    if isinstance(source, Framings | Mapping):
        return validated(Framings, source, "framings")
    if not isinstance(source, str | Path):
        return validated(Framings, {"pairs": list(source)}, "framings")
    path = Path(source)
    if source in BUNDLED_FRAMINGS:
        path = Path(__file__).parent / "bundled" / f"{source}.yaml"
    elif not path.suffix:
        raise SaysoError(f"Unknown framings '{source}'; give {', '.join(BUNDLED_FRAMINGS)} or a file's path.")
    if path.suffix.lower() in (".yaml", ".yml"):
        return validated(Framings, read_yaml(path, list_as="pairs"), str(path))
    if path.suffix.lower() == ".json" and isinstance(data := read_json(path), dict) and "pairs" in data:
        return validated(Framings, data, str(path))
    return validated(Framings, {"pairs": _table_pairs(path)}, str(path))


def _table_pairs(path: Path) -> list[dict[str, Any]]:
    table = read_table(path, expected=["treatment"])
    if not {"treatment", "control"} <= set(table):
        raise SaysoError(f"{path}: needs the columns treatment and control, but has {', '.join(table)}.")
    for other, name in _OTHER_NAMES.items():
        table = table if name in table else table.rename(columns={other: name})
    for column in table:
        if column not in Pair.model_fields and not column.startswith((*_REMARKS, *_OTHER_NAMES)):
            fix = "write the framings as YAML or, if it holds remarks, start its name with 'note'"
            raise SaysoError(f"{path}: a table cannot set '{column}'; {fix}.")
    empty = table["control"].str.strip() == ""
    if empty.any() and not empty.all():
        fix = f"write one, or {PLACEHOLDER} for the bare request"
        raise SaysoError(f"{path}: data row {empty.idxmax() + 1} has no control; {fix}.")
    table["control"] = [nested(cell) or cell for cell in table["control"]]
    rows = table.filter(items=list(Pair.model_fields)).to_dict("records")
    return [{key: cell for key, cell in row.items() if cell or key != "kind"} for row in rows]
