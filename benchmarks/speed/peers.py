"""The same scores from other tools, each used as well as we know how."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from sayso.engine.edits import Projection
from sayso.engine.subject import Subject

Change = Callable[[Tensor], Tensor]
Forward = Callable[[dict[str, Tensor], int, Change], Tensor]
"""From inputs, a layer and a change to its output, to the last token's logits."""


def hooks(subject: Subject) -> Forward:
    subject.model.requires_grad_()  # as transformers loads it: torch is slower with a frozen head

    def forward(inputs: dict[str, Tensor], layer: int, change: Change) -> Tensor:
        with subject.model.model.layers[layer].register_forward_hook(lambda _, __, output: change(output)):
            return subject.model(**inputs, use_cache=False, logits_to_keep=1).logits[:, -1]

    return forward


def nnsight(subject: Subject) -> Forward:
    from nnsight import NNsight

    model = NNsight(deepcopy(subject.model).requires_grad_())

    def forward(inputs: dict[str, Tensor], layer: int, change: Change) -> Tensor:
        with model.trace(**inputs, use_cache=False, logits_to_keep=1):
            model.model.layers[layer].output = change(model.model.layers[layer].output)
            logits = model.lm_head.output.save()
        return logits[:, -1]

    return forward


def transformer_lens(subject: Subject) -> Forward:
    from transformer_lens import TransformerBridge

    model = TransformerBridge.boot_transformers(
        subject.model.name_or_path, dtype=subject.network.dtype, device=subject.network.device
    )

    def forward(inputs: dict[str, Tensor], layer: int, change: Change) -> Tensor:
        with model.hooks([(f"blocks.{layer}.hook_out", lambda hidden, hook: change(hidden))]):
            others = {name: value for name, value in inputs.items() if name != "input_ids"}
            return model(inputs["input_ids"], **others, use_cache=False, logits_to_keep=1)[:, -1]

    return forward


def installed(subject: Subject) -> dict[str, Forward]:
    libraries = {"nnsight": nnsight, "TransformerLens": transformer_lens}
    found = {name: make(subject) for name, make in libraries.items() if find_spec(make.__name__)}
    return {"batched hooks": hooks(subject)} | found


@torch.no_grad()
def scores(subject: Subject, forward: Forward, prompts: list[str], edits: list[Projection], batch: int) -> Tensor:
    """[edits, prompts], from batches of similar length that are tokenised once."""
    cues, device = subject.engine.scorer.cues, subject.network.device
    refusal, compliance = (torch.tensor(side, device=device)[:, 0] for side in (cues.positive, cues.negative))
    changes = [_change(edit, subject.format.tail_length, device) for edit in edits]
    found = torch.empty(len(edits), len(prompts), device=device)
    for rows, inputs in _batches(subject, prompts, batch):
        for number, (edit, change) in enumerate(zip(edits, changes, strict=True)):
            logits = forward(inputs, edit.layer, change).float()
            found[number, rows] = logits[:, refusal].amax(1) - logits[:, compliance].amax(1)
    return found.cpu()


def _change(edit: Projection, tail: int, device: torch.device) -> Change:
    unit = (edit.direction / edit.direction.norm()).to(device)

    def change(hidden: Tensor) -> Tensor:
        part = hidden if edit.positions == "all" else hidden[:, -tail:]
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
