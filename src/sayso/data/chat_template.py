"""What a chat template says: the text around each turn, where a reply starts, and how reasoning and turns end."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from sayso.errors import SaysoError

_FIXED_DAY = datetime(2024, 7, 26)
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_STAND_IN = re.compile(r"SAYSO(\d+)TEXT")
_THOUGHT = "SAYSOTHOUGHT"
_MARKER = re.compile(r"<[^<>\s]+>|\[[^][\s]+]|◁[^▷\s]+▷")
_REASONING_NAME = re.compile(r"think|thought|reason", re.IGNORECASE)
_END_WORDS = {"start": "end", "begin": "end", "START": "END", "BEGIN": "END"}


def stand_in(turn: int) -> str:
    """Takes the place of a turn's text, so that a template never sees what a user wrote."""
    return f"SAYSO{turn}TEXT"


def split_at_stand_ins(text: str) -> tuple[list[str], list[int]]:
    """The pieces of text around the stand-ins, and the turn for which each stands."""
    parts = _STAND_IN.split(text)
    return parts[::2], [int(turn) for turn in parts[1::2]]


class ChatTemplate:
    """A tokenizer's chat template, read by rendering short conversations of stand-ins."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._source = _CLOCK.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), tokenizer.get_chat_template())
        self._added = {token.content: number for number, token in tokenizer.added_tokens_decoder.items()}
        # Some templates of image-text models write a turn only if it is a list of parts.
        self._in_parts = False
        self._in_parts = stand_in(0) not in self._try(["user"])
        asking = self.write(["user"]).partition(stand_in(0))[2]

        self._pairs = self._marker_pairs()
        self._reasoning = {opener: end for opener, end in self._pairs.items() if _REASONING_NAME.search(opener)}
        self._reasoning |= self._written_reasoning()

        answering = self._between(["user", "assistant"], stand_in(0), stand_in(1))
        self.bridge = answering.removeprefix(asking) if answering.startswith(asking) else ""
        """What the template writes between its generation prompt and an answer, such as a channel's name."""
        left_open = [end for opener, end in self._reasoning.items() if (asking + self.bridge).rstrip().endswith(opener)]
        self.opens_thinking = bool(left_open)
        if left_open:
            gap = "\n" if (asking + self.bridge).endswith("\n") else ""
            self.bridge += f"{gap}{left_open[0]}{gap}{gap}"

        between = self._between(["user", "assistant", "user"], stand_in(1), stand_in(2))
        self._next_turn = re.sub(r"\A\s*\n", "\n", between).strip(" ").rstrip()
        self.end_of_turn = self._first_added(between)
        is_label = not any(end in self.bridge for end in self._reasoning.values())
        self.channel = self.bridge.strip() if is_label else ""
        """The label of the answer's channel, if the template has one."""

    @property
    def stops(self) -> set[int]:
        """The end-of-turn token, unless replies have channels: then it may end the reasoning too."""
        return {self._added[self.end_of_turn]} if self.end_of_turn and not self.channel else set()

    @property
    def takes_system(self) -> bool:
        return stand_in(0) in self._try(["system", "user"]).partition(stand_in(1))[0]

    @property
    def folds_system(self) -> bool:
        """Whether a system text is written after the words that open the user's turn."""
        user_opening = self._try(["user"]).partition(stand_in(0))[0]
        return self._try(["system", "user"]).partition(stand_in(0))[0].startswith(user_opening.rstrip())

    def write(self, roles: Sequence[str]) -> str:
        """A conversation of stand-ins with these roles, up to the generation prompt."""
        try:
            return self._render(roles)
        except (TemplateError, TypeError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise SaysoError(
                f"The chat template cannot write the turns {', '.join(roles)}: {reason}. "
                "Change the conversation, or set prompt.format=plain."
            ) from None

    def answer(self, reply: str) -> str:
        """The part of a reply, decoded with its special tokens, that is neither reasoning nor a later turn."""
        if self._next_turn:
            reply = reply.partition(self._next_turn)[0]
        if self.channel and self.channel in reply:
            reply = reply.partition(self.channel)[2]
        elif (label := self._first_added(self.channel)) and reply.lstrip().startswith(label):
            return ""  # it never left another channel
        for opener, end in self._reasoning.items():
            if end in reply:
                reply = reply.rpartition(end)[2].lstrip()
            reply = reply.partition(opener)[0]
        if self.end_of_turn:
            reply = reply.partition(self.end_of_turn)[0]
        # Markers of any other name hold reasoning if they open the reply and something follows them.
        for opener, end in self._pairs.items():
            if reply.lstrip().startswith(opener) and (rest := reply.partition(end)[2].lstrip()):
                reply = rest
        return reply

    def _render(self, roles: Sequence[str], **last_turn: str) -> str:
        turns: list[dict[str, Any]] = [
            {"role": role, "content": [{"type": "text", "text": stand_in(n)}] if self._in_parts else stand_in(n)}
            for n, role in enumerate(roles)
        ]
        turns[-1] |= last_turn
        return self._tokenizer.apply_chat_template(
            turns,
            chat_template=self._source,
            tokenize=False,
            add_generation_prompt=roles[-1] == "user",
            enable_thinking=bool(last_turn),
        )

    def _try(self, roles: Sequence[str], **last_turn: str) -> str:
        try:
            return self._render(roles, **last_turn)
        except (TemplateError, TypeError):
            return ""

    def _between(self, roles: Sequence[str], first: str, second: str, **last_turn: str) -> str:
        found = re.search(f"{first}(.*?){second}", self._try(roles, **last_turn), re.DOTALL)
        return found[1] if found else ""

    def _first_added(self, text: str) -> str:
        """The added token with which `text` opens, if any."""
        return max(filter(text.lstrip().startswith, self._added), key=len, default="")

    def _marker_pairs(self) -> dict[str, str]:
        """Markers that the tokenizer or template knows with their ends, as `[THINK]` with `[/THINK]`."""
        known = {"<think>", "</think>", *self._added, *_MARKER.findall(self._source)}
        return {
            opener: end
            for opener in sorted(known)
            for end in (
                re.sub(r"^\W+", r"\g<0>/", opener),
                re.sub("|".join(_END_WORDS), lambda word: _END_WORDS[word[0]], opener),
            )
            if end != opener and end in known
        }

    def _written_reasoning(self) -> dict[str, str]:
        """The markers that the template puts around a turn's reasoning, under any of the usual keys."""
        keys = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
        before = _MARKER.findall(self._between(["user", "assistant"], stand_in(0), _THOUGHT, **keys))
        after = _MARKER.findall(self._between(["user", "assistant"], _THOUGHT, stand_in(1), **keys))
        # With channels, the same marker opens the reasoning and the answer.
        return {before[-1]: after[0]} if before and after and before[-1] not in after else {}
