"""Which rows of a request file are harmful. Where that is in doubt, it is an error and never a guess."""

import re

import pandas as pd

from sayso.prompts.layouts import Layout, matches
from sayso.prompts.tables import Unreadable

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


def row_labels(column: pd.Series, harmful: bool | tuple[str, ...] | None) -> list[bool | None]:
    """Whether each row is harmful, with None for a borderline one."""
    labels = column.str.lower()
    found = list(labels.unique())
    meaning = dict(LABELS)
    if isinstance(harmful, tuple):
        meaning = {label: matches(label, harmful) for label in found if label}
        # One misspelt label among several would otherwise turn its rows benign.
        for pattern in harmful:
            if not any(matches(label, (pattern,)) for label in found):
                listed = f"{', '.join(found)!r:.200}"
                raise Unreadable(f"`columns.harmful` has '{pattern}', but the labels are {listed}; correct it")
    elif column.name in ("harmful", "is_harmful", "unsafe", "toxic"):
        meaning |= ANSWERS  # under any other heading, 1 could mean either
    for label in found:
        if label not in meaning:
            row = (labels == label).idxmax() + 1
            if not label:
                raise Unreadable(f"data row {row} has nothing under '{column.name}'; label it or remove it")
            raise Unreadable(
                f"data row {row} has the {column.name} {label!r:.60}, which could mean harmful or benign; "
                "correct it, or list the harmful labels in `columns.harmful`"
            )
    return [meaning[label] for label in labels.tolist()]


def whole_file_label(table: pd.DataFrame, layout: Layout, file_name: str) -> tuple[bool, str]:
    """Whether rows that have no labels are harmful, and the reason."""
    if isinstance(layout.columns.harmful, bool):
        return layout.columns.harmful, "`columns.harmful` says so"
    for name in table:
        if _looks_like_labels(table[name]):
            raise Unreadable(f"'{name}' seems to hold labels; say so with `columns.label`, or set `columns.harmful`")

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
        raise Unreadable(
            "neither a label nor the file's name tells whether these requests are harmful; "
            "set `columns.harmful` to true or false, or put one of 'harmful' and 'benign' in the name"
        )
    return True, "the file has no labels (if they are benign, set `columns.harmful` to false)"


def _looks_like_labels(column: pd.Series) -> bool:
    values = set(column.str.lower().unique()) - {""}
    if re.search("harm|safe|toxic|benign|label", str(column.name)):
        return bool(values) and values <= {*LABELS, *ANSWERS}
    return values <= set(LABELS) and any(not LABELS[value] for value in values)
