"""Rewrite the table of keys in docs/study-file.md from the schema."""

import json
from pathlib import Path

from pydantic import BaseModel

from sayso.data.layouts import Columns
from sayso.data.outcomes import OutcomeSettings
from sayso.schema import Family, Study

PAGE = Path(__file__).parents[1] / "docs/study-file.md"
HEADING = "## Keys\n"
OPTIONAL_BLOCKS = {
    "families": (Family, "families.NAME."),
    "columns": (Columns, "columns."),
    "outcome": (OutcomeSettings, "outcome."),
}


def shown(value):
    return "" if value in (None, {}, []) else f"`{json.dumps(value, ensure_ascii=False)}`"


def rows(model, prefix, controlled, published):
    # A study inherits its rules, which read best after its own keys.
    for name in sorted(model.model_fields, key=lambda name: name not in model.__annotations__):
        field, ours, theirs = model.model_fields[name], controlled.get(name), published.get(name)
        if isinstance(field.default, BaseModel):
            yield from rows(type(field.default), f"{prefix}{name}.", ours, theirs)
            continue
        default = shown(ours) if ours == theirs else f"{shown(ours)} ({shown(theirs)})".lstrip()
        meaning = " ".join((field.description or "").split())
        yield f"| `{prefix}{name}` | {default} | {meaning} |"
        if inner := OPTIONAL_BLOCKS.get(prefix + name):
            yield from rows(*inner, {}, {})


def page():
    defaults = [
        Study(model="m", protocol=name).model_dump(mode="json") | {"model": None}
        for name in ("controlled", "published")
    ]
    table = ["| Key | Default (under `published`) | Meaning |", "|---|---|---|", *rows(Study, "", *defaults)]
    return PAGE.read_text(encoding="utf-8").partition(HEADING)[0] + HEADING + "\n" + "\n".join(table) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
