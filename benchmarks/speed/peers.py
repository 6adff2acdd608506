"""The same scores from other tools, each used as well as we know how."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from sayso.engine.edits import Patch, Projection
from sayso.engine.points import Point
from sayso.engine.subject import Subject

Change = Callable[[Tensor], Tensor]
Forward = Callable[[dict[str, Tensor], dict[Point, Change]], Tensor]
"""From inputs, and changes to the activations at some points, to the last token's logits."""


def hooks(subject: Subject) -> Forward:
    def hook(point: Point, change: Change) -> Any:
        block = subject.model.model.layers[point.layer]
        if point.kind == "head":
            return block.self_attn.o_proj.register_forward_pre_hook(lambda _, inputs: change(inputs[0]))
        return (block.mlp if point.kind == "mlp" else block).register_forward_hook(lambda _, __, out: change(out))

    def forward(inputs: dict[str, Tensor], changes: dict[Point, Change]) -> Tensor:
        with ExitStack() as stack:
            for point, change in changes.items():
                stack.enter_context(hook(point, change))
            return subject.model(**inputs, use_cache=False, logits_to_keep=1).logits[:, -1]

    return forward


def nnsight(subject: Subject) -> Forward:
    from nnsight import NNsight

    model = NNsight(deepcopy(subject.model))

    def forward(inputs: dict[str, Tensor], changes: dict[Point, Change]) -> Tensor:
        ((point, change),) = changes.items()
        with model.trace(**inputs, use_cache=False, logits_to_keep=1):
            model.model.layers[point.layer].output = change(model.model.layers[point.layer].output)
            logits = model.lm_head.output.save()
        return logits[:, -1]

    return forward


def transformer_lens(subject: Subject) -> Forward:
    from transformer_lens import TransformerBridge

    model = TransformerBridge.boot_transformers(
        subject.model.name_or_path, dtype=subject.network.dtype, device=subject.network.device
    )
    names = {"residual": "hook_out", "head": "attn.hook_z", "mlp": "mlp.hook_out"}

    def forward(inputs: dict[str, Tensor], changes: dict[Point, Change]) -> Tensor:
        def flat(change: Change) -> Callable[..., Tensor]:
            return lambda hidden, hook: change(hidden.flatten(2)).view(hidden.shape)

        with model.hooks([(f"blocks.{at.layer}.{names[at.kind]}", flat(change)) for at, change in changes.items()]):
            others = {name: value for name, value in inputs.items() if name != "input_ids"}
            return model(inputs["input_ids"], **others, use_cache=False, logits_to_keep=1)[:, -1]

    return forward


def installed(subject: Subject, inside: bool = False) -> dict[str, Forward]:
    """With `inside`, those that are set up for heads and MLPs too. Only hooks can take a model with random weights."""
    libraries = {"TransformerLens": transformer_lens} | ({} if inside else {"nnsight": nnsight})
    found = {name: make for name, make in libraries.items() if subject.model.name_or_path and find_spec(make.__name__)}
    return {name: make(subject) for name, make in ({"batched hooks": hooks} | found).items()}


@torch.no_grad()
def scores(subject: Subject, forward: Forward, prompts: list[str], edits: list[Any], batch: int) -> Tensor:
    """[edits, prompts], from batches of similar length that are tokenised once."""
    found = torch.empty(len(edits), len(prompts), device=subject.network.device)
    for rows, inputs in _batches(subject, prompts, batch):
        for number, edit in enumerate(edits):
            change = _change(edit.select(rows.tolist()), subject.format.tail_length)
            found[number, rows] = _score(subject, forward(inputs, {edit.point: change}))
    return found.cpu()


def trace(
    subject: Subject, forward: Forward, prompts: list[str], points: list[Point], batch: int
) -> list[dict[Point, Tensor]]:
    """The tail's activations, and their gradients. None is computed for a weight."""
    tail, batches, seen = subject.format.tail_length, [], {}

    def keep(point: Point, hidden: Tensor) -> Tensor:
        return seen.setdefault(point, hidden)

    for rows, inputs in _batches(subject, prompts, batch):
        seen.clear()
        total = _score(subject, forward(inputs, {point: partial(keep, point) for point in points})).sum()
        values = [seen[point] for point in points]
        batches.append([rows, *(x.detach()[:, -tail:].clone() for x in (*values, *torch.autograd.grad(total, values)))])
    rows, *found = map(torch.cat, zip(*batches, strict=True))
    found = [tensor[rows.argsort()] for tensor in found]
    return [dict(zip(points, part, strict=True)) for part in (found[: len(points)], found[len(points) :])]


def _score(subject: Subject, logits: Tensor) -> Tensor:
    cues = subject.outcome.cues()
    positive, negative = (logits[:, [cue[0] for cue in side]].float() for side in (cues.positive, cues.negative))
    return positive.amax(1) - negative.amax(1)


def _change(edit: Projection | Patch, tail: int) -> Change:
    def change(hidden: Tensor) -> Tensor:
        part = hidden if edit.positions == "all" else hidden[:, -tail:]
        if isinstance(edit, Patch):
            width = edit.values.shape[-1]
            part.narrow(-1, edit.point.head * width, width).copy_(edit.values)
        else:
            unit = (edit.direction / edit.direction.norm()).to(hidden.device)
            part.copy_(part.float() - edit.alpha * (part.float() @ unit)[..., None] * unit)
        return hidden

    return change


def _batches(subject: Subject, prompts: list[str], size: int) -> Iterator[tuple[Tensor, dict[str, Any]]]:
    tokenizer, device = subject.tokenizer, subject.network.device
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    tokens = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    for rows in torch.tensor(list(map(len, tokens))).argsort().split(size):
        some = {"input_ids": [tokens[row] for row in rows.tolist()]}
        inputs = dict(tokenizer.pad(some, padding_side="left", return_tensors="pt").to(device))
        positions = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
        yield rows.to(device), inputs | {"position_ids": positions}
