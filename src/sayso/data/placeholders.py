"""`{column}` in a framing or an answer, which stands for that cell of the request's row.

A backslash before the opening brace keeps such a word as text. Braces round anything else are always text.
"""

import re
from collections.abc import Mapping

_NAME = r"[^\W\d](?:[\w .-]*\w)?"
_PLACEHOLDER = re.compile(rf"(\\?)\{{({_NAME})\}}")
# Jinja's and Mustache's double braces, the shell's dollar, inner spaces, and the options of Python's `format`.
_FOREIGN = re.compile(
    rf"\{{\{{\s*{_NAME}\s*(\|[^{{}}]*)?\}}\}}|\$\{{request\}}"
    rf"|\{{\s+{_NAME}\s*\}}|\{{{_NAME}\s+\}}|\{{{_NAME}(![rsa]|\[[^{{}}]*\])\}}|\{{request:[^{{}}]*\}}"
)


def placeholders(*templates: str) -> set[str]:
    """The names that these texts want filled."""
    return {name for template in templates for escape, name in _PLACEHOLDER.findall(template) if not escape}


def filled(template: str, cells: Mapping[str, str]) -> str:
    """In one pass, so that braces in a cell stay text."""
    return _PLACEHOLDER.sub(lambda match: match[0][1:] if match[1] else cells[match[2]], template)


def checked(template: str, place: str = "") -> str:
    """The text itself, unless it has a placeholder in another tool's form. This serves as a pydantic validator."""
    if found := _FOREIGN.search(template):
        raise ValueError(
            f"{place}{found[0]} would not be filled in as meant; write {{request}} or {{column}}, with single braces "
            r"and no spaces, or \{word} to keep the braces as text"
        )
    return template
