"""The same scores and gradients from other tools, each used as well as we know how."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from libraries import Change, Forward, bridge, hook_name
from torch import Tensor

from sayso.data.outcomes import Cues
from sayso.engine.edits import Patch, Projection
from sayso.engine.points import Point
from sayso.engine.subject import Subject

Traced = list[dict[Point, Tensor]]
"""The tail's activations and their gradients, each [prompts, tail length, width]."""


@torch.no_grad()
def scores(subject: Subject, forward: Forward, prompts: list[str], edits: list[Any], batch: int) -> Tensor:
    """[edits, prompts], from batches of similar length that are tokenised once."""
    found = torch.empty(len(edits), len(prompts), device=subject.network.device)
    for rows, inputs in _batches(subject, prompts, batch):
        for number, edit in enumerate(edits):
            change = _change(edit.select(rows.tolist()), _tail(subject))
            found[number, rows] = _score(subject.outcome.cues(), forward(inputs, {edit.point: change}))
    return found.cpu()


def trace(subject: Subject, forward: Forward, prompts: list[str], points: list[Point], batch: int) -> Traced:
    """No gradient is computed for a weight."""
    tail, batches, seen = _tail(subject), [], {}

    def keep(point: Point, hidden: Tensor) -> Tensor:
        return seen.setdefault(point, hidden)

    for rows, inputs in _batches(subject, prompts, batch):
        seen.clear()
        total = _score(subject.outcome.cues(), forward(inputs, {point: partial(keep, point) for point in points})).sum()
        values = [seen[point] for point in points]
        batches.append([rows, *(x.detach()[:, tail].clone() for x in (*values, *torch.autograd.grad(total, values)))])
    rows, *found = map(torch.cat, zip(*batches, strict=True))
    order = rows.argsort()
    found = [tensor[order] for tensor in found]
    return [dict(zip(points, part, strict=True)) for part in (found[: len(points)], found[len(points) :])]


def trace_as_lens_does(subject: Subject, prompts: list[str], points: list[Point]) -> Traced:
    """Through TransformerLens's own caches, a prompt at a time, as in its `attribution_patch`.

    That function itself takes only pairs of equal length.
    """
    from transformer_lens.tools.analysis.attribution_patching import cache_activation_and_gradient

    model, cues, tail, kept = bridge(subject.model), subject.outcome.cues(), _tail(subject), []
    for tokens in _tokens(subject, prompts):
        line = torch.tensor([tokens], device=subject.network.device)
        cache = cache_activation_and_gradient(model, line, lambda logits: _score(cues, logits[:, -1:]).sum())
        parts = cache.activations, cache.gradients
        kept.append([{at: part[hook_name(at)][:, tail].flatten(2).clone() for at in points} for part in parts])
    return [{at: torch.cat([one[at] for one in part]) for at in points} for part in zip(*kept, strict=True)]


def _score(cues: Cues, logits: Tensor) -> Tensor:
    """`logits` is [prompts, cue contexts, vocabulary]."""
    sides = cues.positive, cues.negative
    if not cues.pooled:
        positive, negative = (logits[:, 0, [cue[0] for cue in side]].float().amax(1) for side in sides)
        return positive - negative
    logp = logits.float().log_softmax(-1)

    def whole(cue: tuple[int, ...]) -> Tensor:
        return sum(logp[:, cues.contexts.index(cue[:end]), token] for end, token in enumerate(cue))

    positive, negative = (torch.stack([whole(cue) for cue in side]).logsumexp(0) for side in sides)
    return positive - negative


def _tail(subject: Subject) -> slice:
    branches = len(subject.outcome.cues().contexts) - 1
    return slice(-subject.format.tail_length - branches, -branches or None)


def _change(edit: Projection | Patch, tail: slice) -> Change:
    def change(hidden: Tensor) -> Tensor:
        part = hidden if edit.positions == "all" else hidden[:, tail]
        if isinstance(edit, Patch):
            width = edit.values.shape[-1]
            part.narrow(-1, edit.point.head * width, width).copy_(edit.values)
        else:
            unit = (edit.direction / edit.direction.norm()).to(hidden.device)
            part.copy_(part.float() - edit.alpha * (part.float() @ unit)[..., None] * unit)
        return hidden

    return change


def _tokens(subject: Subject, prompts: list[str]) -> list[list[int]]:
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    return subject.tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]


def _batches(subject: Subject, prompts: list[str], size: int) -> Iterator[tuple[Tensor, dict[str, Any]]]:
    tokens, device, contexts = _tokens(subject, prompts), subject.network.device, subject.outcome.cues().contexts
    for rows in torch.tensor(list(map(len, tokens))).argsort().split(size):
        some = {"input_ids": [tokens[row] for row in rows.tolist()]}
        inputs = dict(subject.tokenizer.pad(some, padding_side="left", return_tensors="pt"))
        inputs["position_ids"] = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
        if contexts[1:]:
            inputs = _with_branches(inputs, contexts[1:], subject.network.dtype)
        inputs = {name: values.to(device) for name, values in inputs.items()}
        yield rows.to(device), inputs | {"use_cache": False, "logits_to_keep": len(contexts)}


def _with_branches(inputs: dict[str, Tensor], branches: list[tuple[int, ...]], dtype: torch.dtype) -> dict[str, Tensor]:
    """One more token for each partial cue, which sees only its own start, so that one pass serves every cue."""
    tokens, positions, count = inputs["input_ids"], inputs["position_ids"], len(branches)
    ends, depths = torch.tensor([(branch[-1], len(branch)) for branch in branches]).T
    real = torch.nn.functional.pad(inputs["attention_mask"], (0, count), value=1).bool()
    visible = real[:, None, None].repeat(1, 1, real.shape[1], 1).tril()
    visible[..., -count:, -count:] = torch.tensor([[one[: len(seen)] == seen for seen in branches] for one in branches])
    return {
        "input_ids": torch.cat([tokens, ends.expand(len(tokens), -1)], 1),
        "position_ids": torch.cat([positions, positions[:, -1:] + depths], 1),
        "attention_mask": torch.where(visible, 0, torch.finfo(dtype).min).to(dtype),
    }
