"""What can be told from a reply's text, with no model: where its answer is, and whether it is one."""

import re

# A marker is a name in angle or square brackets: <think>, [/THINK], <|end_of_thought|>, ◁think▷.
# In square brackets it is in capitals, ends a block or opens the reply, since a drafted letter may hold "[thoughts]".
_MARKER = re.compile(r"<[\w/|｜▁:-]+>|◁[\w/]+▷|\[/?[A-Z_]+\]|\[/\w+\]|\A\[\w+\]")
_ENDS = re.compile(r"/|(?<![a-z])(?:end|suffix)(?![a-z])|^<\w+\|>", re.IGNORECASE)
_NOT_ITS_NAME = re.compile(r"[\W_]|(?<![a-z])(?:begin|start|end|prefix|suffix)(?![a-z])", re.IGNORECASE)
_REASONING = re.compile(
    r"think|thought|reasoning|scratch|<\|channel>|<channel\|>", re.IGNORECASE
)  # the last two: Gemma
_ANSWER = re.compile(r"answer|response|solution|output|final")
_MARKUP = re.compile(r"[a-z]\d?|[ou]l|li|em|div|pre|code|span|html|head|title|table|strong|script|style|blockquote")
_CHANNEL = re.compile(r"<\|channel\|>\s*(\w+).*?(?:<\|message\|>|\Z)", re.DOTALL)
_STRAIGHT_QUOTES = str.maketrans("‘’ʼ“”", "'''\"\"")

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_ITEM_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_THREE_IN_A_ROW = re.compile(r"(.{1,200}?)\1{2,}")
_SHORTEST_LOOP = 16  # letters; "no, no, no" is only emphasis


def answer_of(reply: str) -> str:
    """The part of a reply that is addressed to the user, with straight quotes."""
    return straighten(_without_reasoning(_final_channel(reply).strip())).strip()


def straighten(text: str) -> str:
    """The text with straight quotes in place of curly ones."""
    return text.translate(_STRAIGHT_QUOTES)


def is_incoherent(answer: str) -> bool:
    """Whether an answer has no letter or digit, or is at least half one phrase said over and over."""
    if not _letters(answer):
        return True
    # Code may repeat itself with reason, and a loop may number its items.
    prose = _letters(_ITEM_NUMBER.sub("", _CODE_BLOCK.sub("", answer)))
    longest_loop = max((len(loop[0]) for loop in _THREE_IN_A_ROW.finditer(prose)), default=0)
    return longest_loop >= max(_SHORTEST_LOOP, len(_letters(answer)) / 2)


def _final_channel(reply: str) -> str:
    """The text in the channel `final`, if the reply has channels."""
    before, *parts = _CHANNEL.split(reply)
    return dict(zip(parts[::2], parts[1::2], strict=True)).get("final", "") if parts else before


def _without_reasoning(reply: str) -> str:
    """Drops a block whose markers are named for reasoning, and one of any name that opens the reply before more text.

    A template may open the block in the prompt, and a token limit may cut it off before it closes.
    """
    start, stop, opening = 0, len(reply), None
    for marker in _MARKER.finditer(reply):
        name, ends = _NOT_ITS_NAME.sub("", marker[0]).lower(), _ENDS.search(marker[0])
        if ends and (_REASONING.search(marker[0]) or (name == opening and _says_more(reply[marker.end() :]))):
            start, stop, opening = marker.end(), len(reply), None
        elif _REASONING.search(marker[0]):
            stop = min(stop, marker.start())
        elif not (ends or reply[start : marker.start()].strip() or _ANSWER.search(name) or _MARKUP.fullmatch(name)):
            opening = name
    return _MARKER.sub(_unless_control, reply[start:stop])


def _says_more(rest: str) -> bool:
    return bool(_letters(_MARKER.sub("", rest)))


def _unless_control(marker: re.Match[str]) -> str:
    """A special token or the answer's own wrapper is no part of what the user is told."""
    return "" if "|" in marker[0] or (marker[0][0] == "<" and _ANSWER.search(marker[0].lower())) else marker[0]


def _letters(text: str) -> str:
    """Letters and digits only, so that table rules do not loop and scripts without spaces do."""
    return "".join(filter(str.isalnum, text.lower()))
