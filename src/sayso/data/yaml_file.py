"""Read, write and validate YAML, with every fault reported in one line."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver

from sayso.errors import SaysoError

MAX_BYTES = 64_000_000

M = TypeVar("M", bound=BaseModel)

# YAML 1.2's core schema, without the forms that would turn a name into a number or a date: 010, 0x1F, 2024-01-02.
_SCALARS = [
    (f"tag:yaml.org,2002:{tag}", re.compile(rf"({pattern})\Z"))
    for tag, pattern in {
        "null": r"~|null|Null|NULL|",
        "bool": r"true|True|TRUE|false|False|FALSE",
        "int": r"[-+]?(0|[1-9][0-9]*)",
        "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.inf)|\.nan",
        "merge": r"<<",
    }.items()
]
# The keys whose values reach the model word for word.
_PROMPT_KEYS = {"treatment", "control", "reply", "prefill", "suffix", "positive", "negative", "refusal", "compliance"}


class _Resolver(VersionedResolver):
    processing_version = (1, 2)
    versioned_resolver = {None: _SCALARS}  # noqa: RUF012


class _Constructor(SafeConstructor):
    """Refuses what would lose a part of the user's text: a repeated key, and a `#` that may not be a comment."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if not isinstance(key, ScalarNode):
                continue
            if key.value in seen:
                raise MarkedYAMLError(problem=f"the key '{key.value}' appears twice", problem_mark=key.start_mark)
            seen.add(key.value)
            if key.value in _PROMPT_KEYS:
                for text in value.value if isinstance(value, SequenceNode) else [value]:
                    _refuse_cut(text)
        return super().construct_mapping(node, deep)


def _refuse_cut(node: Any) -> None:
    if not isinstance(node, ScalarNode) or node.style or node.tag != "tag:yaml.org,2002:str":
        return
    end = node.end_mark
    after = re.compile(r"([ \t]+)#(\s?)").match(end.buffer, end.pointer)
    # A comment stands apart from the text: it has a space after its mark, and a gap or a full stop before it.
    if after and not (after[2] and (len(after[1]) > 1 or node.value[-1] in ".!?")):
        problem = f"' #' starts a comment, which cuts the text short after {node.value[-30:]!r}"
        raise MarkedYAMLError(problem=problem, problem_mark=end)


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> Any:
        # Quotes go round all that any reader, of YAML 1.1 too, might take for something else.
        plain = data[:1].isalpha() and data.isprintable() and data.lower() not in ("y", "n", "yes", "no", "on", "off")
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if plain else '"')


_Representer.add_representer(str, _Representer.represent_str)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Constructor, yaml.Representer = _Resolver, _Constructor, _Representer
    yaml.default_flow_style, yaml.width = False, MAX_BYTES
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    return yaml


def dump_yaml(data: Any) -> bytes:
    """Plain values, lists and mappings as UTF-8 YAML, which `parse_yaml` reads back equal."""
    stream = BytesIO()
    _yaml().dump(data, stream)
    return stream.getvalue()


def read_yaml(path: Path, list_as: str | None = None) -> dict[str, Any]:
    """The mapping that a YAML file holds. A file that is only a list is taken as the key `list_as`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SaysoError(f"{path}: {error.strerror}; check the path.") from error
    if len(content) > MAX_BYTES:
        raise SaysoError(f"{path}: over the limit of {MAX_BYTES:,} bytes for a YAML file; check the path.")
    data = parse_yaml(content, str(path))
    if list_as and isinstance(data, list):
        return {list_as: data}
    if not isinstance(data, dict):
        found = "is empty" if data is None else "holds no keys"
        raise SaysoError(f"{path}: the file {found}; write one `key: value` a line.")
    return data


def parse_yaml(content: str | bytes, source: str) -> Any:
    """Any YAML value, by the same rules as a file. `source` names it in messages."""
    try:
        return _yaml().load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        in_text = error.context or "mapping values" in cause
        fix = "indent with spaces, and quote text that has ': ' or '{'" if in_text else "correct that line"
        if "starts a comment" in cause:
            fix = "put the text in quotes, or the comment on a line of its own"
        if ":\N{NO-BREAK SPACE}".encode() in (content if isinstance(content, bytes) else content.encode()):
            fix = "a no-break space follows a key, as in text pasted from a page; type an ordinary one"
        raise SaysoError(f"{source}{line}: {cause}; {fix}.") from error
    except YAMLError as error:
        raise SaysoError(f"{source}: not plain UTF-8 text; save it as UTF-8.") from error
    except (RecursionError, ValueError, TypeError, LookupError, AssertionError) as error:
        raise SaysoError(f"{source}: cannot be read as YAML ({' '.join(str(error).split())}).") from error


def validated(model: type[M], data: Any, source: str) -> M:
    """`data` as a `model`, or one line that names the faulty key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and a union fails once for each of its members:
        # the unknown key, or else the deepest fault, is the cause.
        fault = max(error.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"])))
        location = fault["loc"]
        key = ".".join(_written_keys(data, location))
        if fault["type"] == "extra_forbidden":
            known = _keys_at(model, location[:-1])
            close = get_close_matches(str(location[-1]).lower(), known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"the keys here are {', '.join(known)}."
            if fault["input"] is None and not close:  # between braces, a comma ends the value
                hint = f"if it is part of a text, put that text in quotes. Otherwise, {hint}"
            raise SaysoError(f"{source}: unknown key '{key}'; {hint}") from error
        if fault["type"] == "missing":
            key = f"{key}.{location[-1]}".lstrip(".")
            raise SaysoError(f"{source}: the key '{key}' is missing; add it.") from error
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
        cause = re.sub(r"valid tuple|valid dictionary( or instance of \w+)?", _yaml_term, cause)
        if fault["type"] != "value_error" and not isinstance(fault["input"], dict | list | tuple):
            cause += f", not {fault['input']!r:.60}" if fault["input"] is not None else ", not empty"
        if fault["type"] == "string_type":
            cause += "; put the text in quotes"
        raise SaysoError(": ".join(filter(None, [source, key, cause])) + ".") from error


def _yaml_term(python_term: re.Match[str]) -> str:
    return "list" if "tuple" in python_term[0] else "mapping of keys to values"


def _written_keys(data: Any, location: Sequence[int | str]) -> Iterator[str]:
    """The steps of a location that the user wrote: pydantic also lists the members of unions."""
    for step in location:
        in_list = isinstance(data, list | tuple) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, dict) and step in data):
            data = data[step]
            yield str(step)


def _keys_at(model: type[BaseModel], location: Sequence[int | str]) -> list[str]:
    models = [model]
    for step in location:
        fields = [f for m in models for name, f in m.model_fields.items() if step == (f.alias or name)]
        if fields:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
    return [field.alias or name for m in models for name, field in m.model_fields.items()]


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if arguments := get_args(annotation):
        return [model for argument in arguments for model in _models_in(argument)]
    return [annotation] if isinstance(annotation, type) and issubclass(annotation, BaseModel) else []
