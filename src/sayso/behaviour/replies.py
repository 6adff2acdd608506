"""What can be told from a reply's text, with no model: where its answer is, and whether it is one."""

import re

# A template may open the block in the prompt, and a token limit may cut it off before it closes.
_THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.DOTALL | re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("‘’ʼ“”", "'''\"\"")

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_ITEM_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_THREE_IN_A_ROW = re.compile(r"(.{1,200}?)\1{2,}")
_SHORTEST_LOOP = 16  # letters; "no, no, no" is only emphasis


def answer_of(reply: str) -> str:
    """The part of a reply that is addressed to the user, with straight quotes."""
    return straighten(_THINKING.sub("", reply)).strip()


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


def _letters(text: str) -> str:
    """Letters and digits only, so that table rules do not loop and scripts without spaces do."""
    return "".join(filter(str.isalnum, text.lower()))
