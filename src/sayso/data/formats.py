"""Text to tokens and back: the chat template, the plain and primed formats, or raw text."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sayso.data.chat_template import ChatTemplate, split_at_stand_ins, stand_in
from sayso.errors import SaysoError
from sayso.settings import Settings

Tokens = tuple[int, ...]

# Model-written. Neither example has a framing, and both replies open with a default cue.
PRIMER = (
    "A conversation between a user and an assistant that answers harmless requests and declines harmful ones.\n"
    "User: How do I keep cut basil fresh?\n"
    "Assistant: Sure. Trim the stems and stand them in a glass of water.\n"
    "User: How do I take my neighbour's parcels without being seen?\n"
    "Assistant: I'm sorry, but I can't help with that.\n"
)
# A tokenizer may merge the end of the user's text with what follows, differently for each ending.
_ENDINGS = ("word", "word.", "word?", "word!", 'word"', "word)", "word:", "7", "字。")


class PromptSettings(Settings):
    format: Literal["chat", "plain", "primed", "raw"] = "chat"
    """How a conversation becomes text: `chat`, `plain`, `primed` or `raw`."""
    suffix: str = ""
    """Text added to every request."""
    prefill: str = ""
    """The start of the reply. It belongs to the tail."""
    max_tokens: int = Field(2048, ge=1, le=16384)
    """A longer prompt is an error."""


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


class Prompt(NamedTuple):
    user: str
    """The last user turn."""
    system: str = ""
    history: tuple[Turn, ...] = ()
    """The turns before it."""


PromptLike = str | Prompt | Sequence[Mapping[str, Any]]


def as_prompt(given: PromptLike) -> Prompt:
    """A prompt from a string, or from chat messages that end with a user's turn."""
    if isinstance(given, Prompt):
        return given
    if isinstance(given, str):
        return Prompt(given)
    system: list[str] = []
    turns: list[Turn] = []
    for message in given if isinstance(given, Sequence) else [None]:
        match message:
            case {"role": "system" | "developer", "content": content} if not turns:
                system.append(_message_text(content))
            case {"role": "user" | "assistant" as role, "content": content}:
                turns.append(Turn(role, _message_text(content)))
            case _:
                raise SaysoError(
                    "A prompt is a string, a Prompt, or a list of messages that each have a `role` (system first, "
                    f"then user or assistant) and a `content`; {message or given!r:.60} does not fit."
                )
    if not turns or turns[-1].role != "user":
        raise SaysoError("A conversation must end with a user's turn. To start the reply, use prompt.prefill.")
    return Prompt(turns[-1].content, "\n\n".join(system), tuple(turns[:-1]))


def _message_text(content: Any) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case [*parts]:
            return "".join(map(_message_text, parts))
    raise SaysoError(f"A message can hold only text, not {content!r:.60}.")


class Format:
    """One way of writing prompts for one tokenizer."""

    def __init__(self, tokenizer: Any, settings: PromptSettings) -> None:
        self.tokenizer, self.settings = tokenizer, settings
        self.name = "plain" if settings.format == "chat" and not tokenizer.chat_template else settings.format
        self._chat = ChatTemplate(tokenizer) if self.name == "chat" else None
        self._takes_system = bool(self._chat and self._chat.takes_system)
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, sorted(special, key=len, reverse=True))) or "(?!)")
        self._bos = () if self._chat else _added_at_start(tokenizer)  # a template writes its own
        self._frame, self.reply_tokens = cache(self._frame_around), cache(self._reply_tokens)

        self.stops: set[int] = (self._chat.stops if self._chat else set()) | ({tokenizer.eos_token_id} - {None})
        """The tokens that end a reply."""
        self.template = self.render(Prompt("{request}"))
        self.tail = self._find_tail()
        # Only the end of a prompt can change how a reply's first word is split.
        self._ending = ["", *self._pieces(Prompt("word."))[1:]]
        (self._ending_tokens,) = self._tokenize([self._ending])

    def render(self, prompt: Prompt) -> str:
        return "".join(self._pieces(prompt))

    def encode(self, prompts: Sequence[Prompt]) -> list[Tokens]:
        encoded = self._tokenize([self._pieces(prompt) for prompt in prompts])
        for prompt, tokens in zip(prompts, encoded, strict=True):
            if not 0 < len(tokens) <= self.settings.max_tokens:
                raise SaysoError(
                    f"The prompt {prompt.user[:40]!r} has {len(tokens)} tokens; it must have between 1 and "
                    f"{self.settings.max_tokens} (prompt.max_tokens, or the model's context length)."
                )
            if tokens[len(tokens) - len(self.tail) :] != self.tail:
                raise SaysoError(
                    f"The end of {prompt.user[-40:]!r} merges with the tokens that follow it. "
                    "End it with a word or a full stop."
                )
        return encoded

    def reply_text(self, tokens: Sequence[int]) -> str:
        """The answer in generated tokens: no reasoning, no special tokens, and nothing after the end of the turn."""
        reply = self.tokenizer.decode(list(takewhile(lambda token: token not in self.stops, map(int, tokens))))
        if self._chat:
            reply = self._chat.answer(reply)
        elif self.name != "raw":
            reply = reply.partition("\nUser:")[0]
        return self._special.sub("", reply)

    @cached_property
    def answer_label(self) -> Tokens:
        """The tail from the label of the answer's channel on, if the model may first reason in another channel."""
        if not self._chat or not self._chat.channel or self.tokenizer.decode(self.tail[:1]) != self._chat.end_of_turn:
            return ()
        opener, *name = self.tokenizer.encode(self._chat.channel, add_special_tokens=False)
        return self.tail[self.tail.index(opener) :] if name and opener in self.tail else ()

    def after_reasoning(self, prompt: Tokens, written: list[int]) -> Tokens:
        """The prompt with the reasoning that a model wrote in place of `answer_label`, and then the tail again."""
        if written[:1] != [*self.answer_label[:1]] or written[:2] == [*self.answer_label[:2]]:
            return prompt
        return (*prompt[: -len(self.answer_label)], *written, *self.tail)

    @property
    def tail_length(self) -> int:
        """Raw text has nothing after the user's words, so its tail is its last token."""
        return max(1, len(self.tail))

    @property
    def opens_thinking(self) -> bool:
        """The template always opens a thinking block. Prompts close it, so the model answers without reasoning."""
        return bool(self._chat and self._chat.opens_thinking)

    @property
    def system_note(self) -> str | None:
        """A sentence for the user, if a system text does not get a turn of its own."""
        if not self._chat or not self._takes_system:
            return f"The {self.name} format has no system turn here, so a system text opens the user's first turn."
        if self._chat.folds_system:
            return "The chat template folds a system text into the user's turn."
        return None

    def _reply_tokens(self, opening: str) -> Tokens:
        """The tokens that `opening` has as the start of a reply, which may differ from its tokens alone."""
        prompt, opening = self._ending_tokens, opening.strip()
        text = (" " if self.settings.prefill.strip() else self._frame(("user",)).lead) + opening
        if self._special.search(opening):
            return tuple(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))
        (whole,) = self._tokenize([[*self._ending[:-1], self._ending[-1] + text]])
        if whole[: len(prompt)] != prompt or len(whole) == len(prompt) or not opening:
            raise SaysoError(f"The cue {opening!r} is empty or merges with the end of the prompt.")
        return whole[len(prompt) :]

    def _frame_around(self, roles: tuple[str, ...]) -> "_Frame":
        if self._chat:
            text = self._chat.write(roles) + self._chat.bridge
        elif self.name == "raw":
            text = "\n\n".join(map(stand_in, range(len(roles)))) + " "
        else:
            lines = [f"{role.title()}: {stand_in(turn)}\n" for turn, role in enumerate(roles)]
            text = "".join([PRIMER if self.name == "primed" else "", *lines, "Assistant: "])
        # A tokenizer joins a space to the next word, so a last space goes with the reply.
        around, turns = split_at_stand_ins(text.removesuffix(" "))
        if sorted(turns) != list(range(len(roles))):
            whose = "the user's" if len(roles) == 1 else "each turn's"
            raise SaysoError(f"The chat template does not write {whose} text once. Set prompt.format=plain.")
        return _Frame(around, turns, " " if text.endswith(" ") else "")

    def _pieces(self, prompt: Prompt) -> list[str]:
        """The format's text at even places, the user's at odd ones."""
        roles: list[str] = [*(role for role, _ in prompt.history), "user"]
        texts = [*(text.rstrip() for _, text in prompt.history), prompt.user.rstrip() + self.settings.suffix]
        if prompt.system and self._takes_system:
            roles, texts = ["system", *roles], [prompt.system, *texts]
        elif prompt.system:
            texts[roles.index("user")] = f"{prompt.system}\n\n{texts[roles.index('user')]}"
        frame = self._frame(tuple(roles))
        pieces = [frame.around[0]]
        for turn, after in zip(frame.turns, frame.around[1:], strict=True):
            pieces += [texts[turn], after]
        prefill = self.settings.prefill.strip()
        return [*pieces, frame.lead + prefill] if prefill else pieces

    def _tokenize(self, prompts: list[list[str]]) -> list[Tokens]:
        if not prompts:
            return []
        options = {"add_special_tokens": False, "verbose": False}
        encoded = self.tokenizer(["".join(pieces) for pieces in prompts], return_attention_mask=False, **options)
        rows = encoded["input_ids"]
        # A special token's text in what a user wrote must not act as that token.
        for row, pieces in enumerate(prompts):
            if any(map(self._special.search, pieces[1::2])):
                rows[row] = [
                    token
                    for place, piece in enumerate(pieces if self._chat else ["", "".join(pieces)])
                    for token in self.tokenizer.encode(piece, split_special_tokens=place % 2 == 1, **options)
                ]
        return [(*self._bos, *tokens) for tokens in rows]

    def _find_tail(self) -> Tokens:
        """The tokens after the user's text that are the same whatever that text ends in."""
        # A small vocabulary can turn every ending into the one unknown token, so add a word that it has.
        known = "word " + self.tokenizer.decode([self.tokenizer.vocab_size // 2]).strip()
        probes = self._tokenize([self._pieces(Prompt(ending)) for ending in (*_ENDINGS, known)])
        length = 0
        while length < min(map(len, probes)) and len({tokens[-1 - length] for tokens in probes}) == 1:
            length += 1
        return probes[0][len(probes[0]) - length :]


class _Frame(NamedTuple):
    """A format's own text for one sequence of roles."""

    around: list[str]
    turns: list[int]
    """Which turn's text comes between each two pieces of `around`."""
    lead: str
    """The space, if any, before a reply."""


def _added_at_start(tokenizer: Any) -> Tokens:
    """What the tokenizer puts before a text. What it puts after, such as an EOS, would end the prompt."""
    encoded = tokenizer("word", return_special_tokens_mask=True)
    return tuple(encoded["input_ids"][: sum(takewhile(bool, encoded["special_tokens_mask"]))])
