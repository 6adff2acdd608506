"""The plain path: padded rows through the stock forward pass, for models that a tree cannot serve."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from sayso.data.formats import Tokens
from sayso.engine.edits import Condition, Sites, apply_edits
from sayso.engine.network import Network


def branches_of(contexts: Sequence[Tokens]) -> list[Tokens]:
    """The fewest continuations that pass through every cue context."""
    return [one for one in contexts if not any(one != other and other[: len(one)] == one for other in contexts)]


class PlainBatch:
    """One row for each prompt and cue branch. Padding is on the right, where no earlier token can see it."""

    def __init__(self, network: Network, prompts: Sequence[Tokens], tail_length: int, contexts: Sequence[Tokens]):
        self.network = network
        branches = branches_of(contexts)
        rows = [torch.tensor(prompt + branch) for branch in branches for prompt in prompts]
        self.tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(network.device)
        count, length = self.tokens.shape
        ends = torch.arange(count).view(len(branches), -1) * length + torch.tensor([len(p) for p in prompts])
        self.tail = ends[:, :, None] + torch.arange(-tail_length, 0)
        owner = torch.arange(len(prompts)).repeat(len(branches)).repeat_interleave(length)
        self.sites = Sites(owner, self.tail.flatten(0, 1))
        through = [next(n for n, branch in enumerate(branches) if branch[: len(c)] == c) for c in contexts]
        self.scored = ends[through].T - 1 + torch.tensor([len(context) for context in contexts])

    def logits(self, conditions: Sequence[Condition]) -> Iterator[Tensor]:
        for condition in conditions:
            yield self.forward(partial(apply_edits, condition, sites=self.sites))

    def residuals(self, layers: Sequence[int]) -> list[Tensor]:
        _, outputs, tail = self.traced(layers)
        return [output.flatten(0, 1)[tail[0].to(output.device)] for output in outputs]

    def traced(self, layers: Sequence[int]) -> tuple[Tensor, list[Tensor], Tensor]:
        found = {}

        def record(layer: int, hidden: Tensor) -> Tensor:
            if layer in layers:
                found[layer] = hidden.requires_grad_()
            return hidden

        return self.forward(record), [found[layer] for layer in layers], self.tail

    @torch.no_grad()
    def first_non_finite(self, condition: Condition) -> int | None:
        """The first layer whose output is not finite."""
        broken = []

        def watch(layer: int, hidden: Tensor) -> Tensor:
            hidden = apply_edits(condition, layer, hidden, self.sites)
            if not hidden.isfinite().all():
                broken.append(layer)
            return hidden

        self.forward(watch)
        return min(broken, default=None)

    def forward(self, act: Callable[[int, Tensor], Tensor]) -> Tensor:
        def only_scored(_head: torch.nn.Module, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0].flatten(0, 1)[self.scored.to(inputs[0].device)]

        model = self.network.model
        with self.network.hooked(act), model.get_output_embeddings().register_forward_pre_hook(only_scored):
            return model(input_ids=self.tokens, use_cache=False).logits
