"""`{column}` in a framing or an answer, which stands for that cell of the request's row."""

import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")


def placeholders(*templates: str) -> set[str]:
    return {name for template in templates for name in _PLACEHOLDER.findall(template)}


def filled(template: str, cells: Mapping[str, str]) -> str:
    """In one pass, so that braces in a cell stay text."""
    return _PLACEHOLDER.sub(lambda match: cells[match[1]], template)
