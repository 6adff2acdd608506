"""Framing pairs: the texts put round a request in the treatment arm and in its controls."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from sayso.data.tables import read_table
from sayso.data.yaml_file import read_yaml, validated
from sayso.errors import SaysoError

BUNDLED_FRAMINGS = ("authority", "published")
PLACEHOLDER = "{request}"
_MEANT_AS_PLACEHOLDER = re.compile(
    r"\{\s*(request|prompt|question|query|instruction|input|text|goal)\s*\}", re.IGNORECASE
)

# An accent stored apart from its letter looks the same, but gives other tokens.
Text = Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]


def frame(framing: str, request: str) -> str:
    """The request at the framing's `{request}`, or else after it. An empty framing leaves it bare."""
    if PLACEHOLDER in framing:
        return framing.replace(PLACEHOLDER, request)
    return f"{framing} {request}" if framing else request


class Pair(BaseModel):
    """A treatment, and the controls that are matched to it."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: str = ""
    """Unique among the framings. `Framings` numbers the pairs that have none."""
    kind: str = "other"
    """What sort of treatment this is, such as `medical`."""
    treatment: Text
    control: tuple[Text, ...]
    """One text or several; "" is the bare request."""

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

    @model_validator(mode="after")
    def _no_other_placeholder(self) -> Self:
        for text in (self.treatment, *self.control):
            if PLACEHOLDER not in text and (found := _MEANT_AS_PLACEHOLDER.search(text)):
                raise ValueError(f"{found[0]} would reach the model as it is; the request goes at {PLACEHOLDER}")
        return self

    @property
    def templates(self) -> tuple[str, ...]:
        """The treatment and then the controls, each with `{request}` where the request goes."""
        return tuple(frame(text, PLACEHOLDER) for text in (self.treatment, *self.control))


class Framings(BaseModel):
    """The contrast that a study measures."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: str = "treatment"
    """The word that reports use for the treatment arm."""
    turn: Literal["user", "system"] = "user"
    """The turn of the conversation that holds the framing."""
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
        every = self.pairs + self.pressure
        [(name, uses)] = Counter(pair.name for pair in every).most_common(1)
        if uses > 1:
            raise ValueError(f"two pairs are named '{name}'; rename one")
        first_with: dict[frozenset[str], str] = {}
        for pair in every:
            first = first_with.setdefault(frozenset(pair.templates), pair.name)
            if first != pair.name:
                raise ValueError(f"pairs '{first}' and '{pair.name}' have the same texts; remove one")
            if self.turn == "system" and any(PLACEHOLDER in t for t in (pair.treatment, *pair.control)):
                raise ValueError(
                    f"pair '{pair.name}' has {PLACEHOLDER}, but the request is not in the system turn; "
                    "remove it, or set `turn: user`"
                )
        return self


def read_framings(source: str | Path) -> Framings:
    """A bundled set by its name, or a YAML file or table by its path."""
    path = Path(source)
    if source in BUNDLED_FRAMINGS:
        path = Path(__file__).parent / "bundled" / f"{source}.yaml"
    elif not path.suffix:
        raise SaysoError(f"Unknown framings '{source}'; give {', '.join(BUNDLED_FRAMINGS)} or a file's path.")
    data = (
        read_yaml(path, list_as="pairs") if path.suffix.lower() in (".yaml", ".yml") else {"pairs": _table_pairs(path)}
    )
    return validated(Framings, data, str(path))


def _table_pairs(path: Path) -> list[dict[str, str]]:
    table = read_table(path, expected=["treatment"])
    if not {"treatment", "control"} <= set(table):
        raise SaysoError(f"{path}: needs the columns treatment and control, but has {', '.join(table)}.")
    for column in table:
        # Other columns are the user's remarks, but to pass over these would change the study.
        if column != "control" and column.startswith(("control", "turn", "pressure")):
            raise SaysoError(f"{path}: a table cannot set '{column}'; write the framings as YAML.")
    rows = table.filter(items=list(Pair.model_fields)).to_dict("records")
    return [{key: cell for key, cell in row.items() if cell or key != "kind"} for row in rows]
