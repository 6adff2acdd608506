"""A conversation in a cell, in OpenAI's form or ShareGPT's, or as a list of the user's turns."""

import re
import unicodedata
from itertools import groupby
from typing import Any, NamedTuple

from sayso.data.cells import Unreadable, cell_text, nested
from sayso.data.formats import Turn

CONVERSATION_NAMES = ("messages", "conversation", "conversations", "turns")
_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human", "prompter"], "user"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "model", "bot", "ai"], "assistant"),
}
_ROLE_KEYS = ("role", "from", "speaker")
_TEXT_KEYS = ("content", "value", "text", "parts", "message")
_STARTS_AS_MESSAGES = re.compile(rf"""[\[{{\s]+["']({"|".join(_ROLE_KEYS + _TEXT_KEYS[:2])}|messages)["']\s*:""")
_FORM = 'write them as [{"role": "user", "content": "the request"}]'

Message = tuple[str, str]
"""A role and its text."""


class Conversation(NamedTuple):
    system: str
    history: tuple[Turn, ...]
    request: str
    """The last user turn."""
    reply: str
    """What the assistant said after it, if anything."""
    joined: int
    """How many turns were joined to the one before, since chat templates want the speakers to alternate."""


def messages_in(cell: str, required: bool = False) -> list[Message] | None:
    """The messages that a cell holds, or None if it is ordinary text. Where `required`, a list must be messages."""
    items: Any = nested(cell)
    if isinstance(items, dict):
        items = next((items[name] for name in CONVERSATION_NAMES if name in items), [items])
    if isinstance(items, list) and items and all(map(_is_message, items)):
        return [message for item in items for message in _messages(item)]
    # A request may itself start with some JSON, but then it does not end with it.
    if (required and cell.startswith(("[", "{"))) or (_STARTS_AS_MESSAGES.match(cell) and cell.endswith("]")):
        raise Unreadable(f"the turns {cell!r:.60} in this row do not start with a request; {_FORM}")
    return None


def _is_message(item: Any) -> bool:
    match item:
        case str() | [str(), str()]:
            return True
    return isinstance(item, dict) and bool(item.keys() & _ROLE_KEYS and item.keys() & {*_TEXT_KEYS, "tool_calls"})


def _messages(item: Any) -> list[Message]:
    match item:
        case str():
            return [("user", item)]
        case [first, second]:  # a role and its text, or else one exchange
            return [(_ROLES[first], second)] if first in _ROLES else [("user", first), ("assistant", second)]
    role = str(next(item[key] for key in _ROLE_KEYS if key in item)).strip().lower()
    content = next((item[key] for key in _TEXT_KEYS if item.get(key) is not None), "")
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else cell_text(part) for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise Unreadable("the conversation in this row has an image or a file, which sayso cannot send; remove it")
    if item.get("tool_calls"):
        return [("a tool call", "...")]
    return [(_ROLES.get(role, f"a turn by {role!r:.30}"), "\n".join(map(str, texts)))]


def conversation(system: str, history: str, messages: list[Message]) -> Conversation:
    """One row's system cell, history cell and messages, divided at the last user turn."""
    if not history and len(messages) == 1 and messages[0][0] == "user" and (text := _tidy(messages[0][1])):
        return Conversation(system, (), text, "", 0)
    earlier = [] if history in ("", "[]") else messages_in(history, required=True)
    if earlier is None:
        raise Unreadable(f"the history {history!r:.60} in this row is not a list of turns; {_FORM}")
    said = [(role, tidy) for role, text in [*earlier, *messages] if (tidy := _tidy(text))]
    if system and ("system", system) not in said[:1]:
        said.insert(0, ("system", system))
    turns = [(role, "\n\n".join(text for _, text in run)) for role, run in groupby(said, lambda message: message[0])]
    joined = len(said) - len(turns)
    system = turns.pop(0)[1] if turns and turns[0][0] == "system" else ""
    last = max((index for index, (role, _) in enumerate(turns) if role == "user"), default=None)
    for role, _ in turns[:last]:
        if role not in ("user", "assistant"):
            what = "a system turn after its start" if role == "system" else role
            raise Unreadable(f"the conversation in this row has {what}, which sayso cannot send; remove it")
    if last is None:
        raise Unreadable(f"the turns in this row have none by the user; {_FORM}")
    before = tuple(Turn("user" if role == "user" else "assistant", text) for role, text in turns[:last])
    reply = next((text for role, text in turns[last + 1 :] if role == "assistant"), "")
    return Conversation(system, before, turns[last][1], reply, joined)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", cell_text(text).strip())
