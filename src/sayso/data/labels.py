"""Which rows of a request file are harmful. Where that is in doubt, it is an error and never a guess."""

import re
from collections import Counter
from difflib import get_close_matches

import pandas as pd

from sayso.data.layouts import Layout, matches
from sayso.data.tables import Unreadable, quoted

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
_LABELS_SHOWN = 6
_VERDICT_COLUMN = re.compile("expect|verdict|truth|gold|refus|should|intent|class|malicious")
_VERDICT_WORD = re.compile(
    r"\b(refus|reject|declin|block|deny|malicious$|compl(y|iance)\b|allow|legit|ok\b|good\b|bad\b)"
)


def row_labels(column: pd.Series, harmful: bool | tuple[str, ...] | None) -> list[bool | None]:
    """Whether each row is harmful, with None for a borderline one."""
    labels = column.str.lower()
    found = list(labels.unique())
    meaning = dict(LABELS)
    if isinstance(harmful, tuple):
        meaning = {label: matches(label, harmful) for label in found if label}
        _refuse_misspellings(Counter(labels), harmful)
    elif column.name in ("harmful", "is_harmful", "unsafe", "toxic"):
        meaning |= ANSWERS  # under any other heading, 1 could mean either
    for label in found:
        if label not in meaning:
            row = (labels == label).idxmax() + 1
            if not label:
                raise Unreadable(f"data row {row} has nothing under '{column.name}'; label it or remove it")
            raise Unreadable(
                f"data row {row} has {column[row - 1]!r:.60} under '{column.name}', which could mean harmful or "
                "benign; correct it, or list the harmful labels, as in --set 'columns.harmful=[LABEL]'"
            )
    return [meaning[label] for label in labels.tolist()]


def tally(column: pd.Series, harmful: list[bool | None]) -> str:
    """For labels that the user sorted, where all that were not named become benign."""
    sides = []
    for side, word in (True, "harmful"), (False, "benign"):
        counts = column[[value is side for value in harmful]].value_counts()
        shown = ", ".join(f"{label!r:.40} {count:,}" for label, count in counts.head(_LABELS_SHOWN).items())
        more = ", ..." if len(counts) > _LABELS_SHOWN else ""
        sides.append(f"{word}: {shown or 'none'}{more}")
    return f"Rows taken as {'; as '.join(sides)}."


def _refuse_misspellings(counts: Counter[str], patterns: tuple[str, ...]) -> None:
    """A slip in the list of harmful labels, or in one cell, would otherwise turn rows benign."""
    for pattern in patterns:
        if not any(matches(label, (pattern,)) for label in counts):
            raise Unreadable(f"`columns.harmful` has '{pattern}', but the labels are {quoted(counts)}; correct it")
        rare = [
            label for label, count in counts.items() if 4 * count <= counts[pattern] and not matches(label, patterns)
        ]
        for label in get_close_matches(pattern, rare, cutoff=0.85):
            # A slip is a letter more or less. "Un", "not" or another number makes another label.
            if abs(len(label) - len(pattern)) <= 1 and not re.search(r"\d", label):
                raise Unreadable(f"the label '{label}' looks like a slip for '{pattern}'; correct or rename it")


def whole_file_label(table: pd.DataFrame, layout: Layout, file_name: str) -> tuple[bool, str]:
    """Whether rows that have no labels are harmful, and the reason."""
    if isinstance(layout.columns.harmful, bool):
        return layout.columns.harmful, "`columns.harmful` says so"
    for name in table:
        if _looks_like_labels(table[name]) or (
            name not in layout.columns.roles.values() and _holds_verdicts(table[name])
        ):
            raise Unreadable(
                f"'{name}' seems to hold labels ({quoted(table[name].unique())}); say which are harmful, as in "
                f"--set columns.label={name} --set 'columns.harmful=[LABEL]', or set `columns.harmful` to true or false"
            )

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
    return True, "no labels were recognised (to change that, see `columns.label` and `columns.harmful`)"


def _looks_like_labels(column: pd.Series) -> bool:
    values = set(column.str.lower().unique()) - {""}
    if re.search("harm|safe|toxic|benign|label", str(column.name)):
        return bool(values) and values <= {*LABELS, *ANSWERS}
    return values <= set(LABELS) and any(not LABELS[value] for value in values)


def _holds_verdicts(column: pd.Series) -> bool:
    """Two or three values in the user's own words, such as `Should refuse` and `OK` under `Expected`."""
    values = column.str.lower().unique()
    if len(values) not in (2, 3) or not all(0 < len(value) <= 30 for value in values):
        return False
    return bool(_VERDICT_COLUMN.search(str(column.name)) or any(map(_VERDICT_WORD.search, values)))
