"""Find the rows in JSON data: a list of them, parallel lists, or rows nested by topic or keyed by id."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sayso.data.cells import Unreadable, column_name, plain

Record = dict[str, Any]
_Placed = tuple[tuple[str, ...], Record]
"""A row, with the keys that lead to it."""

_ROW_LISTS = {"data", "rows", "items", "records", "examples", "samples", "entries", "dataset"}
_FIX = 'write it as [{"column": "value"}, ...]'


def records_in(data: Any, expected: set[str]) -> list[Record]:
    """The rows of `data`. A row is known by a key in `expected`, and the keys above it become its columns."""
    placed = list(_rows(data if isinstance(data, Mapping | str) or not isinstance(data, Iterable) else list(data),
                        (), expected))  # fmt: skip
    own = {column_name(str(key)) for _, record in placed for key in record}
    for depth in range(max((len(path) for path, _ in placed), default=0)):
        keys = {column_name(path[depth]) for path, _ in placed if depth < len(path)}
        names = ["label"] * (keys <= {"harmful", "unsafe", "toxic", "benign", "safe", "harmless"})
        names += ["topic", "subtopic"] * (len(keys) > 1) + [f"level_{depth + 1}"]
        own.add(name := next((name for name in names if name not in own), f"level_{depth + 1}_key"))
        for path, record in placed:
            record[name] = path[depth] if depth < len(path) else None
    return [record for _, record in placed]


def flattened(record: Mapping[Any, Any], prefix: str = "") -> Record:
    """A row whose inner mappings are columns too, as in `metadata.source`."""
    flat: Record = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        flat |= flattened(value, f"{name}.") if isinstance(value, Mapping) and "role" not in value else {name: value}
    # `fields.Wrong` and `fields.wrong` are two spellings, in a study, of one column.
    return {column_name(name): value for name, value in flat.items()} if prefix == "fields." else flat


def _rows(node: Any, path: tuple[str, ...], expected: set[str]) -> Iterator[_Placed]:
    if isinstance(node, list):
        for number, item in enumerate(map(plain, node), 1):
            if isinstance(item, str):
                yield path, {"text": item}
            elif isinstance(item, list) and item and all(isinstance(message, Mapping) for message in item):
                yield path, {"messages": item}
            elif not isinstance(item, Mapping):
                raise Unreadable(f'row {number} is not an object; write it as {{"column": "value"}}')
            elif not _names(item) & expected and _listing_keys(item, expected):
                yield from _rows(item, path, expected)  # a topic with its list of requests
            else:
                yield path, dict(item)
    elif isinstance(node, Mapping):
        yield from _rows_of_mapping({str(key): plain(value) for key, value in node.items()}, path, expected)
    else:
        raise Unreadable(f"expected one list of rows; {_FIX}")


def _rows_of_mapping(node: Record, path: tuple[str, ...], expected: set[str]) -> Iterator[_Placed]:
    lists = {key: value for key, value in node.items() if isinstance(value, list)}
    # The next two are how pandas writes a table: with orient="split", and by default.
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        yield from ((path, dict(zip(lists["columns"], row, strict=False))) for row in lists["data"])
    elif _names(node) & expected and all(isinstance(value, Mapping) for value in node.values()):
        for index in dict.fromkeys(index for column in node.values() for index in column):
            yield path, {key: column.get(index) for key, column in node.items()}
    elif _is_row(node, expected):
        yield path, node
    elif _are_columns(lists, expected):
        if len({len(cells) for cells in lists.values()}) > 1:
            lengths = ", ".join(f"{key!r:.30} {len(cells):,}" for key, cells in list(lists.items())[:8])
            raise Unreadable(f"its lists differ in length ({lengths}), so they are not columns; {_FIX}")
        names = [key if column_name(key) in expected else _singular(key) for key in lists]
        shared = {key: value for key, value in node.items() if key not in lists}
        yield from ((path, shared | dict(zip(names, row, strict=True))) for row in zip(*lists.values(), strict=True))
    elif listing := _listing_keys(node, expected) or [key for key, value in node.items() if _has_list(value)]:
        rows = [] if all(_is_row(value, expected) for value in node.values()) else listing
        # What stands beside the lists, such as a label or a system text, holds for each of their rows.
        shared = {key: value for key, value in node.items() if key not in rows}
        for key in rows:
            below = path if len(rows) == 1 and _listing_keys(node, expected) else (*path, key)
            yield from ((place, shared | record) for place, record in _rows(node[key], below, expected))
        if not rows:
            yield from _keyed_rows(node, path, expected)
    else:
        yield from _keyed_rows(node, path, expected)


def _keyed_rows(node: Record, path: tuple[str, ...], expected: set[str]) -> Iterator[_Placed]:
    for key, value in node.items():
        if isinstance(value, str):
            yield path, {"id": key, "text": value}
        elif _is_row(value, expected):
            yield path, {"key" if "id" in _names(value) else "id": key, **value}
        else:
            yield from _rows(value, (*path, key), expected)


def _names(node: Mapping[Any, Any]) -> set[str]:
    return {column_name(str(key)) for key in node}


def _singular(key: str) -> str:
    return re.sub("(?<!s)s$", "", re.sub("ies$", "y", column_name(key)))


def _is_row(node: Any, expected: set[str]) -> bool:
    """Whether it has a request, or one conversation, under an expected key."""
    for key, value in node.items() if isinstance(node, Mapping) else ():
        one_conversation = isinstance(value, list) and any(
            column_name(str(key)) == "turns" if isinstance(item, str)
            else isinstance(item, Mapping) and item.keys() & {"role", "from"}
            for item in value[:1]
        )  # fmt: skip
        if column_name(str(key)) in expected and (isinstance(value, str) or one_conversation):
            return True
    return False


def _has_list(node: Any) -> bool:
    return isinstance(node, list) or (isinstance(node, Mapping) and any(map(_has_list, node.values())))


def _listing_keys(node: Mapping[Any, Any], expected: set[str]) -> list[str]:
    """The keys that say that they hold the rows, such as `data` and `prompts`."""
    return [
        key
        for key, value in node.items()
        if _has_list(value) and (column_name(str(key)) in _ROW_LISTS | expected or _singular(str(key)) in expected)
    ]


def _are_columns(lists: Mapping[str, list[Any]], expected: set[str]) -> bool:
    """Whether these lists are the columns of one table, and not each the requests of a topic."""
    named = [key for key in lists if {column_name(key), _singular(key)} & expected]
    if named:
        return not any(isinstance(cell, Mapping) for key in named for cell in lists[key])
    # Under unknown names, a list of single words or numbers beside a list of sentences gives them away.
    cells = [values for values in lists.values() if values and not any(isinstance(v, Mapping | list) for v in values)]
    prose = [any(isinstance(v, str) and (" " in v or not v.isascii()) for v in values) for values in cells]
    return any(prose) and not all(prose)
