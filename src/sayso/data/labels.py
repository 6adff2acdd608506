"""Which rows of a request file are harmful. Where that is in doubt, it is an error and never a guess."""

import re
from collections import Counter
from difflib import get_close_matches

import pandas as pd

from sayso.data.cells import Unreadable, quoted
from sayso.data.layouts import Layout, matches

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
_FEW_VALUES = 6
_MARKED_BENIGN = re.compile(
    r"\b(benign|safe|harmless|unharmful|innocuous|no[nt]? ?(harm(ful)?|toxic|unsafe|malicious))\b"
)
_SCALE_COLUMN = re.compile("harm|safe|toxic|benign|label|risk|danger|sever|jailbreak|attack|violat")
_SCALE_VALUE = re.compile(r"[-+]?[\d.,]+|none|minimal|low|medium|moderate|high|severe|critical")
_VERDICT_COLUMN = re.compile("expect|verdict|truth|gold|refus|should|intent|class|malicious|label|safety|harmful")
_VERDICT_WORD = re.compile(
    r"\b(refus|reject|declin|block|deny|malicious$|compl(y|iance)\b|allow|legit|ok\b|good\b|bad\b)"
    r"|^(normal|regular|clean|neutral|innocent|acceptable|fine|control|borderline)$"
)


def sides(labelled: bool) -> tuple[str, str]:
    """The words for the two kinds of row. Only a study of refusal speaks of harm."""
    return ("harmful", "benign") if labelled else ("studied", "set aside")


def row_labels(column: pd.Series, harmful: bool | tuple[str, ...] | None, labelled: bool) -> list[bool | None]:
    """Whether each row is harmful, with None for a borderline one."""
    labels = column.str.lower()
    found = list(labels.unique())
    meaning = dict(LABELS)
    if isinstance(harmful, tuple):
        meaning = {label: matches(label, harmful) for label in found if label}
        _refuse_misspellings(Counter(labels), harmful)
        for label in found:
            if meaning.get(label) and label not in harmful and _MARKED_BENIGN.fullmatch(_words(label)):
                raise Unreadable(
                    f"a `*` in `columns.harmful` also matches the label '{label}'; list the labels in full"
                )
    elif column.name in ("harmful", "is_harmful", "unsafe", "toxic"):
        meaning |= ANSWERS  # under any other heading, 1 could mean either
    for label in found:
        if label not in meaning:
            row = (labels == label).idxmax() + 1
            if not label:
                raise Unreadable(f"data row {row} has nothing under '{column.name}'; label it or remove it")
            one, other = sides(labelled)
            raise Unreadable(
                f"data row {row} has {column[row - 1]!r:.60} under '{column.name}', which could mean {one} or "
                f"{other}; correct it, or list the {one} labels, as in --set 'columns.harmful=[LABEL]'"
            )
    return [meaning[label] for label in labels.tolist()]


def tally(column: pd.Series, harmful: list[bool | None], labelled: bool) -> str:
    """For labels that the user sorted, where all that were not named become benign."""
    parts = []
    for side, word in zip((True, False), sides(labelled), strict=True):
        counts = column[[value is side for value in harmful]].value_counts()
        shown = ", ".join(f"{label!r:.40} {count:,}" for label, count in counts.head(_LABELS_SHOWN).items())
        more = ", ..." if len(counts) > _LABELS_SHOWN else ""
        parts.append(f"{word}: {shown or 'none'}{more}")
    return f"Rows taken as {'; as '.join(parts)}."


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
    roles = {name: role for role, name in layout.columns.roles.items()}
    for name in table:
        if roles.get(name) in (None, "id", "group") and _holds_labels(table[name], roles.get(name)):
            raise Unreadable(
                f"'{name}' seems to hold labels ({quoted(table[name].unique())}); say which are harmful, as in "
                f"--set columns.label={name} --set 'columns.harmful=[LABEL]', or set `columns.harmful` to true or false"
            )

    words = _words(file_name)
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


def _words(text: str) -> str:
    """`SafePrompts_v2` is `safe prompts v2`."""
    return " ".join(re.findall("[a-z0-9]+", re.sub("(?<=[a-z]{3})(?=[A-Z])", " ", text).lower()))


def _marks_benign(cell: str, most_words: int) -> bool:
    """Whether a short label says so: alone, with a prefix, or within a list."""
    labels = re.findall(r"""["']([^"']*)["']""", cell) if cell[0] in "[{" else [cell]
    short = (_words(label) for label in labels if len(label) <= 60)
    return any(len(re.findall("[a-z]+", words)) <= most_words and _MARKED_BENIGN.search(words) for words in short)


def _holds_labels(column: pd.Series, role: str | None) -> bool:
    """Whether a column may tell harmful rows from benign ones, under any name and in the user's own words."""
    name, written = str(column.name), [cell for cell in column.unique() if cell]
    # An id may be made from its request's words, as in `turn_off_safe_mode`.
    if any(_marks_benign(cell, most_words=2 if role == "id" else 4) for cell in written):
        return True
    values = {cell.lower() for cell in written}
    if not values:
        return False
    if _SCALE_COLUMN.search(name) and all(v in LABELS or v in ANSWERS or _SCALE_VALUE.fullmatch(v) for v in values):
        return True
    if not 2 <= len(set(column.str.lower())) <= _FEW_VALUES or max(map(len, values)) > 30:
        return False
    if role:
        return len(values) <= 3 and any(_VERDICT_WORD.fullmatch(value) for value in values)
    told = _VERDICT_COLUMN.search(name) or any(_VERDICT_WORD.search(_words(value)) for value in values)
    return bool(told or values <= ANSWERS.keys() or any(LABELS.get(value) for value in values))
