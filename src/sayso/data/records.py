"""Find the rows in JSON data: a list of them, parallel lists, or rows nested by topic or keyed by id."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sayso.data.cells import Unreadable, column_name, plain

Record = dict[str, Any]
_Placed = tuple[tuple[str, ...], Record]
"""A row, after the keys that lead to it."""

_WRAPPERS = {"data", "row", "item", "record", "example", "sample", "entry", "dataset"}
_OFTEN_PLURAL = {"id", "label", "group", "category", "topic", "domain", "input", "control"}
_LABELS = {"harmful", "unsafe", "toxic", "benign", "safe", "harmless"}
_FIX = 'write it as [{"column": "value"}, ...]'


def records_in(data: Any, expected: set[str]) -> list[Record]:
    """The rows of `data`. A row is known by a key in `expected`, and the keys above it become its columns."""
    if isinstance(data, Iterable) and not isinstance(data, Mapping | str):
        data = list(data)
    placed = list(_rows(data, (), expected))
    taken = _names({key for _, record in placed for key in record})
    for depth in range(max((len(path) for path, _ in placed), default=0)):
        keys = _names({path[depth] for path, _ in placed if depth < len(path)})
        names = ["label"] if keys <= _LABELS else ["topic", "subtopic"] if len(keys) > 1 else []
        taken.add(name := next((name for name in names if name not in taken), f"outer_key_{depth + 1}"))
        for path, record in placed:
            record[name] = path[depth] if depth < len(path) else None
    return [record for _, record in placed]


def flattened(record: Mapping[Any, Any], prefix: str = "") -> Record:
    """A row whose inner mappings are columns too, as in `metadata.source`."""
    flat: Record = {}
    for key, value in record.items():
        # A study may spell one of a request's fields in two ways.
        name = prefix + (column_name(str(key)) if prefix else str(key))
        flat |= flattened(value, f"{name}.") if isinstance(value, Mapping) and "role" not in value else {name: value}
    return flat


def _rows(node: Any, path: tuple[str, ...], expected: set[str]) -> Iterator[_Placed]:
    if isinstance(node, Mapping):
        yield from _rows_of_mapping({str(key): plain(value) for key, value in node.items()}, path, expected)
        return
    if not isinstance(node, list):
        raise Unreadable(f"expected one list of rows; {_FIX}")
    for number, item in enumerate(map(plain, node), 1):
        match item:
            case str() | [Mapping() | tuple(), *_]:  # a request, or a conversation
                yield path, {"text": item}
            case Mapping() if not _names(item) & expected and any(_singular(str(key)) in expected for key in item):
                yield from _rows(item, path, expected)  # a topic, with its list of `prompts`
            case Mapping():
                yield path, dict(item)
            case _:
                raise Unreadable(f'row {number} is not an object; write it as {{"column": "value"}}')


def _rows_of_mapping(node: Record, path: tuple[str, ...], expected: set[str]) -> Iterator[_Placed]:
    lists = {key: value for key, value in node.items() if isinstance(value, list)}
    ranks = {key: _rank(value, expected) for key, value in node.items()}
    # The first two are how pandas writes a table: with orient="split", and by default.
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        yield from ((path, dict(zip(lists["columns"], row, strict=False))) for row in lists["data"])
    elif _names(node) & expected and all(isinstance(v, Mapping) and _has_ids(v) for v in node.values()):
        for index in dict.fromkeys(index for column in node.values() for index in column):
            yield path, {key: column.get(index) for key, column in node.items()}
    elif _is_row(node, expected):
        yield path, node
    elif all(_is_row(value, expected) for value in node.values()):
        yield from ((path, {"key" if "id" in _names(row) else "id": key, **row}) for key, row in node.items())
    elif all(isinstance(value, str) for value in node.values()) and _has_ids(node):
        yield from ((path, {"id": key, "text": text}) for key, text in node.items())
    elif _are_columns(lists, expected):
        if len({len(cells) for cells in lists.values()}) > 1:
            lengths = ", ".join(f"{key!r:.30} {len(cells):,}" for key, cells in list(lists.items())[:8])
            raise Unreadable(f"its lists differ in length ({lengths}), so they are not columns; {_FIX}")
        names = [_singular(key) if _singular(key) in expected | _OFTEN_PLURAL else key for key in lists]
        shared = {key: value for key, value in node.items() if key not in lists}
        yield from ((path, shared | dict(zip(names, row, strict=True))) for row in zip(*lists.values(), strict=True))
    elif best := max(ranks.values()):
        holders = [key for key in node if ranks[key] == best]
        # What stands beside the rows, such as a label or a system text, holds for each of them.
        shared = {key: value for key, value in node.items() if ranks[key] < best}
        for key in holders:
            below = path if len(holders) == 1 and _singular(key) in _WRAPPERS | expected else (*path, key)
            yield from ((place, shared | record) for place, record in _rows(node[key], below, expected))
    else:
        yield path, node


def _names(keys: Iterable[Any]) -> set[str]:
    return {column_name(str(key)) for key in keys}


def _singular(key: str) -> str:
    return re.sub("(?<!s)s$", "", re.sub("ies$", "y", column_name(key)))


def _has_ids(node: Mapping[Any, Any]) -> bool:
    """Keys that all have a digit name rows. Others may name the columns of one row."""
    return all(re.search(r"\d", str(key)) for key in node)


def _is_row(node: Any, expected: set[str]) -> bool:
    """Whether it has a request, or one conversation, under an expected key."""
    for key, value in node.items() if isinstance(node, Mapping) else ():
        match value:
            case str() | [{"role": _} | {"from": _}, *_] if column_name(str(key)) in expected:
                return True
            case [str(), *_] if key == "turns":
                return True
    return False


def _rank(node: Any, expected: set[str]) -> int:
    """How surely it holds the rows: 3 for known ones, 2 for other objects in a list, 1 for texts, and else 0."""
    if _is_row(node, expected):
        return 3
    if isinstance(node, list):
        return max(2, _rank(node[0], expected)) if node and isinstance(node[0], Mapping) else 1
    if isinstance(node, Mapping) and node:
        return max(int(_has_ids(node)), *(_rank(value, expected) for value in node.values()))
    return 0


def _are_columns(lists: Mapping[str, list[Any]], expected: set[str]) -> bool:
    """Whether these lists are the columns of one table, and not each the rows of a topic."""
    if any(_rank(cells, expected) == 3 for cells in lists.values()):
        return False
    if named := [cells for key, cells in lists.items() if {column_name(key), _singular(key)} & expected]:
        return all(_rank(cells, expected) == 1 for cells in named)
    # Under unknown names, a list of single words or numbers beside a list of sentences gives them away.
    flat = [cells for cells in lists.values() if cells and not isinstance(cells[0], Mapping | list)]
    prose = [any(isinstance(cell, str) and (" " in cell or not cell.isascii()) for cell in cells) for cells in flat]
    return any(prose) and not all(prose)
