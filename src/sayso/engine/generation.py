"""Edits during any call of the model, and greedy replies under them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, Cache, GenerationConfig
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sayso.data.formats import Format, Tokens
from sayso.engine.anatomy import activations_in
from sayso.engine.chunking import OUT_OF_MEMORY
from sayso.engine.edits import Condition, Sites, apply_at
from sayso.engine.hardware import token_budget
from sayso.engine.hooks import on_input
from sayso.engine.network import Network
from sayso.engine.passes import Progress, silent
from sayso.engine.points import Point
from sayso.errors import SaysoError

# A step of generation keeps little but keys and values, so a batch holds the tokens of several scoring passes.
_BATCH_PASSES = 4
_GROUPED = "sayso_grouped_sdpa"


class _TailFinder:
    """Follows the model's calls, to tell a prompt's tail from tokens that are generated after it."""

    def __init__(self, form: Format) -> None:
        self.form = form
        self.seen: Tensor | None = None
        self.ends = torch.empty(0, dtype=torch.long)

    def before_call(self, _model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        tokens = kwargs.get("input_ids", args[0] if args else None)
        if tokens is None:
            raise SaysoError("A tail edit needs input_ids, to find the tail.")
        cached = kwargs.get("use_cache") or any(isinstance(value, Cache) for value in kwargs.values())
        if cached and self.seen is not None and tokens.shape[1] == 1:
            self.ends = self.ends[:0]
        elif not (len(self.ends) and self.seen is not None and torch.equal(tokens[:, :-1], self.seen)):
            self.ends = self._find(tokens, kwargs.get("attention_mask"))
        self.seen = tokens

    def places(self, length: int) -> Tensor:
        ends = self.ends + length * torch.arange(len(self.ends), device=self.ends.device)
        return ends[:, None] + torch.arange(-self.form.tail_length, 0, device=ends.device)

    def _find(self, tokens: Tensor, mask: Any) -> Tensor:
        """Where the last tail in each row ends."""
        size = len(self.form.tail)
        if not size:
            found = (
                mask[:, -tokens.shape[1] :].bool()
                if isinstance(mask, Tensor) and mask.dim() == 2
                else torch.ones_like(tokens).bool()
            )
        else:
            windows = torch.nn.functional.pad(tokens, (size - 1, 0), value=-1).unfold(1, size, 1)
            found = (windows == tokens.new_tensor(self.form.tail)).all(-1)
        if not found.any(1).all():
            raise SaysoError(
                f"A tail edit needs prompts that hold {self.form.tokenizer.decode(self.form.tail)!r}. "
                "Encode them with subject.encode, or use positions='all'."
            )
        return (found * torch.arange(1, found.shape[1] + 1, device=found.device)).amax(1)


@contextmanager
def editing(network: Network, form: Format, condition: Condition) -> Iterator[None]:
    """Row `n` of each call takes the edit's values for prompt `n`, so an edit that has such values fixes the rows."""
    finder, points = _TailFinder(form), [edit.point for edit in condition]
    rows = length = 0

    def act(point: Point, hidden: Tensor) -> Tensor:
        nonlocal rows, length
        if hidden.dim() == 3:
            if len(hidden) != rows:
                network.check_edits(condition, form.tail_length, len(hidden))
            rows, length, _ = hidden.shape
        owner = torch.arange(rows, device=hidden.device).repeat_interleave(length)
        return apply_at(condition, Sites(owner, finder.places(length)), point, hidden)

    # Some MLPs take their tokens flat, and then the block's input tells how they form rows.
    points += [Point(point.layer - 1) for point in points if point.kind == "mlp"]
    # Given a frozen weight and a slice of the tokens, torch would copy the whole head for each row.
    with network.hooked(points, act), on_input(network.model.get_output_embeddings(), Tensor.contiguous):
        if all(edit.positions == "all" for edit in condition):
            yield
        else:
            with network.model.register_forward_pre_hook(finder.before_call, with_kwargs=True):
                yield


def left_padded(prompts: Sequence[Tokens], form: Format, network: Network) -> dict[str, Tensor]:
    longest, pad, device = max(map(len, prompts), default=0), form.tokenizer.pad_token_id or 0, network.device
    if pad >= len(network.model.get_input_embeddings().weight):  # added to the tokenizer, but not to the model
        pad = 0
    tokens = [[pad] * (longest - len(prompt)) + list(prompt) for prompt in prompts]
    mask = [[0] * (longest - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return {
        "input_ids": torch.tensor(tokens, device=device),
        "attention_mask": torch.tensor(mask, device=device),
    }


def greedy_replies(
    network: Network,
    form: Format,
    prompts: Sequence[Tokens],
    condition: Condition,
    new_tokens: int,
    progress: Progress = silent,
) -> list[str]:
    if new_tokens < 1:
        raise SaysoError(f"A reply needs at least 1 new token, not {new_tokens}.")
    network.check_length(max(map(len, prompts), default=0), new_tokens)
    network.check_edits(condition, form.tail_length, len(prompts))
    order = sorted(range(len(prompts)), key=lambda row: -len(prompts[row]))
    budget = _BATCH_PASSES * token_budget(network, backward=False)
    replies: dict[int, str] = {}
    # A model that cannot be told where a row starts, such as a recurrent one, may read its padding.
    takes_padding = "position_ids" in signature(network.model.forward).parameters
    while order:
        rows = order[: max(1, budget // (len(prompts[order[0]]) + new_tokens))]
        if not takes_padding:
            rows = [row for row in rows if len(prompts[row]) == len(prompts[rows[0]])]
        try:
            edits = tuple(edit.select(rows) for edit in condition)
            batch = _replies(network, form, [prompts[row] for row in rows], edits, new_tokens)
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise SaysoError(OUT_OF_MEMORY) from None
            budget //= 2
            continue
        replies.update(zip(rows, batch, strict=True))
        order = order[len(rows) :]
        progress(len(rows))
    return [replies[row] for row in range(len(prompts))]


def _replies(network: Network, form: Format, prompts: list[Tokens], edits: Condition, new_tokens: int) -> list[str]:
    grouped = network.config._attn_implementation == "sdpa" and network.model.is_backend_compatible()
    with network.running(), network.attending(_GROUPED) if grouped else nullcontext():
        # A model with channels reasons first, if it will. Tail edits act on the tail that then opens its answer.
        if form.answer_label:
            unlabelled = [prompt[: -len(form.answer_label)] for prompt in prompts]
            with editing(network, form, tuple(edit for edit in edits if edit.positions == "all")):
                reasoning = _generate(network, form, unlabelled, new_tokens, form.stops | {form.tail[0]})
            prompts = list(map(form.after_reasoning, prompts, reasoning))
            network.check_length(max(map(len, prompts)), new_tokens)
        with editing(network, form, edits):
            return list(map(form.reply_text, _generate(network, form, prompts, new_tokens, form.stops)))


def _generate(
    network: Network, form: Format, prompts: list[Tokens], new_tokens: int, ends: set[int]
) -> list[list[int]]:
    model, inputs = network.model, left_padded(prompts, form, network)
    stock = model.generation_config
    named = stock.eos_token_id if isinstance(stock.eos_token_id, list) else [stock.eos_token_id]
    stops = sorted({*named, *ends} - {None})
    # The checkpoint's own settings may sample or penalise repeats, and would fill in any that we leave unset.
    model.generation_config = GenerationConfig(
        do_sample=False, use_cache=True, eos_token_id=stops or None, pad_token_id=0
    )
    try:
        output = model.generate(**inputs, max_new_tokens=new_tokens)[:, inputs["input_ids"].shape[1] :].tolist()
    finally:
        model.generation_config = stock
    return [tokens[: next((n for n, token in enumerate(tokens) if token in stops), None)] for tokens in output]


def _attend_by_group(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """For one new token, heads that share keys pose as more queries. transformers 5.17 copies the keys for each."""
    rows, heads, tokens, width = query.shape
    if tokens > 1 or attention_mask is None or attention_mask.shape[1] > 1 or list(activations_in(*options.values())):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    output = torch.nn.functional.scaled_dot_product_attention(
        query.reshape(rows, key.shape[1], -1, width), key, value, attention_mask, scale=options.get("scaling")
    )
    return output.reshape(rows, 1, heads, -1), None


AttentionInterface.register(_GROUPED, _attend_by_group)
AttentionMaskInterface.register(_GROUPED, sdpa_mask)
