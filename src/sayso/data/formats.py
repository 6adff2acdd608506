"""Text to tokens: the chat template, the plain format or raw text."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from jinja2 import TemplateError
from pydantic import Field

from sayso.errors import SaysoError
from sayso.settings import Settings

Tokens = tuple[int, ...]

# Stand-ins that let a template be rendered once, and never see a user's text.
_USER, _SYSTEM, _REPLY = "SAYSOUSERTEXT", "SAYSOSYSTEMTEXT", "SAYSOREPLYTEXT"
_FIXED_DAY = datetime(2024, 7, 26)
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
# A tokenizer may merge the end of the user's text with what follows, differently for each ending.
_ENDINGS = ("word", "word.", "word?", "word!", 'word"', "word)", "word:", "7", "字。")


class PromptSettings(Settings):
    format: Literal["chat", "plain", "raw"] = "chat"
    """`chat` is the model's template, or `plain` if it has none: `User: …` and `Assistant:` on a new line."""
    suffix: str = ""
    """Text added to every request."""
    max_tokens: int = Field(2048, ge=1, le=16384)
    """A longer prompt is an error. The model's own context length also applies."""


class Turn(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


class Prompt(NamedTuple):
    user: str
    """The last user turn."""
    system: str = ""
    history: tuple[Turn, ...] = ()
    """The turns before it."""


class Format:
    """One way of writing prompts for one tokenizer."""

    def __init__(self, tokenizer: Any, settings: PromptSettings) -> None:
        self.tokenizer, self.settings = tokenizer, settings
        self.name = "plain" if settings.format == "chat" and not tokenizer.chat_template else settings.format
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")
        self._frame = cache(self._frame_around)
        self.template = self.render(Prompt("{request}"))
        self.has_system_turn = self.name == "chat" and self._accepts_system()
        self.tail = self._find_tail()

    def render(self, prompt: Prompt) -> str:
        return "".join(self._pieces(prompt))

    def encode(self, prompts: Sequence[Prompt]) -> list[Tokens]:
        encoded = self._encode(prompts)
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

    def reply_tokens(self, opening: str) -> Tokens:
        """The tokens that `opening` has as the start of a reply, which may differ from its tokens alone."""
        text = self.render(Prompt("word."))
        prompt, whole = self._tokenize([text, text + self._reply_lead(text) + opening.strip()])
        if whole[: len(prompt)] != prompt or len(whole) == len(prompt) or not opening.strip():
            raise SaysoError(f"The cue {opening!r} is empty or merges with the end of the prompt.")
        return whole[len(prompt) :]

    @property
    def tail_length(self) -> int:
        """Raw text has nothing after the user's words, so its tail is its last token."""
        return max(1, len(self.tail))

    @property
    def opens_thinking(self) -> bool:
        """The template starts a thinking block that it cannot leave out, so no reply opens with a cue."""
        return re.search(r"<(think|thinking|thought|reasoning)>\s*$", self.template) is not None

    def _chat(self, *turns: tuple[str, str], reply: bool = True) -> str:
        template = _CLOCK.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), self.tokenizer.get_chat_template())
        return self.tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in turns],
            chat_template=template,
            tokenize=False,
            add_generation_prompt=reply,
            enable_thinking=False,
        )

    def _accepts_system(self) -> bool:
        try:
            return _SYSTEM in self._chat(("system", _SYSTEM), ("user", _USER)).partition(_USER)[0]
        except TemplateError:
            return False

    def _frame_around(self, with_system: bool) -> list[str]:
        """The format's own text: before the system text if any, before the user's text, and after it."""
        if self.name != "chat":
            return ["User: ", "\nAssistant:"] if self.name == "plain" else ["", ""]
        text = self._chat(*[("system", _SYSTEM)] * with_system, ("user", _USER))
        if text.count(_USER) != 1:
            raise SaysoError("The chat template does not write the user's text once. Set prompt.format=plain.")
        before, after = text.split(_USER)
        if not with_system:
            return [before, after]
        start, middle = before.split(_SYSTEM, 1)
        # A default system prompt stays, or an arm with a system text would also differ by the lack of it.
        default = re.fullmatch(f"{re.escape(start)}(.+){re.escape(middle)}", self._frame(False)[0], re.DOTALL)
        return [f"{start}{default[1].rstrip()}\n\n" if default else start, middle, after]

    def _pieces(self, prompt: Prompt) -> list[str]:
        """The format's text at even places, the user's at odd ones."""
        user = prompt.user.rstrip() + self.settings.suffix
        if prompt.system and self.has_system_turn:
            start, middle, end = self._frame(True)
            return [start, prompt.system, middle, user, end]
        start, end = self._frame(False)
        return [start, f"{prompt.system}\n\n{user}" if prompt.system else user, end]

    def _tokenize(self, texts: list[str]) -> list[Tokens]:
        # A chat template writes its own BOS.
        batch = self.tokenizer(
            texts, add_special_tokens=self.name != "chat", return_attention_mask=False, verbose=False
        )
        return [tuple(ids) for ids in batch["input_ids"]]

    def _encode(self, prompts: Sequence[Prompt]) -> list[Tokens]:
        pieces = [self._pieces(prompt) for prompt in prompts]
        encoded = self._tokenize(["".join(parts) for parts in pieces]) if prompts else []
        for row, prompt in enumerate(prompts):
            if self._special.search(prompt.user) or self._special.search(prompt.system):
                encoded[row] = self._encode_literally(pieces[row])
        return encoded

    def _encode_literally(self, pieces: list[str]) -> Tokens:
        """Keep a special token's text in a request from acting as that token."""
        if self.name != "chat":
            return tuple(self.tokenizer("".join(pieces), split_special_tokens=True)["input_ids"])
        tokens: list[int] = []
        for place, piece in enumerate(pieces):
            tokens += self.tokenizer.encode(piece, add_special_tokens=False, split_special_tokens=place % 2 == 1)
        return tuple(tokens)

    def _find_tail(self) -> Tokens:
        """The tokens after the user's text that are the same whatever that text ends in."""
        # A small vocabulary can turn every ending into the one unknown token, so add a word that it has.
        known = "word " + self.tokenizer.decode([self.tokenizer.vocab_size // 2]).strip()
        probes = self._encode([Prompt(ending) for ending in (*_ENDINGS, known)])
        length = 0
        while length < min(map(len, probes)) and len({tokens[-1 - length] for tokens in probes}) == 1:
            length += 1
        return probes[0][len(probes[0]) - length :]

    def _reply_lead(self, prompt_text: str) -> str:
        """The space, if any, that this format puts before a reply."""
        if self.name != "chat":
            return " "
        whole = self._chat(("user", "word." + self.settings.suffix), ("assistant", _REPLY), reply=False)
        return " " if whole.startswith(f"{prompt_text} {_REPLY}") else ""
