"""From logits to scores, for prompts that each have cues of their own."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from sayso.data.formats import Tokens
from sayso.data.outcomes import Cues
from sayso.engine.kernels import Swap, swapped
from sayso.engine.tree import Ints

_REFINED = 16


class Reading(NamedTuple):
    """A next-token distribution that a score needs: `depth` tokens into a pass that goes on with `branch`."""

    branch: Tokens
    depth: int


class Scores(NamedTuple):
    score: Tensor
    cue_probability: Tensor
    next_token: Tensor
    """[prompts, vocabulary]: the log-probabilities of each reply's first token."""


@lru_cache(maxsize=4096)
def readings(cues: Cues, apart: bool) -> list[Reading]:
    """One for each cue context, in order. With `apart`, cues that start alike are still read from separate passes."""
    every = cues.positive + cues.negative
    return sorted({Reading((), 0), *(_reading(cue, depth, apart) for cue in every for depth in range(len(cue)))})


def _reading(cue: Tokens, depth: int, apart: bool) -> Reading:
    return Reading(cue[: -1 if apart else depth], depth)


@lru_cache(maxsize=4096)
def _steps(cues: Cues, apart: bool) -> Ints:
    """A row for each token of each cue: its side, cue and depth, the index of its reading, and the token."""
    index = {reading: number for number, reading in enumerate(readings(cues, apart))}
    return np.array(
        [
            (side, number, depth, index[_reading(cue, depth, apart)], token)
            for side, its_cues in enumerate((cues.positive, cues.negative))
            for number, cue in enumerate(its_cues)
            for depth, token in enumerate(cue)
        ]
    )


class Scorer:
    """Reads the scores of one chunk of prompts, from logits that hold each prompt's `readings` in turn."""

    def __init__(self, cues: Sequence[Cues], score_only: bool = False, apart: bool = False) -> None:
        counts = np.array([len(readings(own, apart)) for own in cues])
        first, steps = counts.cumsum() - counts, [_steps(own, apart) for own in cues]
        row = np.repeat(np.arange(len(cues)), [len(own) for own in steps])
        side, cue, depth, reading, token = np.concatenate(steps).T
        vocabulary, among_cues = np.unique(token, return_inverse=True)
        # The normaliser cancels from a score of one-token cues, which then needs no other token's logit.
        self._narrow = score_only and not apart and counts.max() == 1
        table = np.full((2, len(cues), 2, cue.max() + 1, depth.max() + 1), -1)
        table[:, row, side, cue, depth] = first[row] + reading, among_cues if self._narrow else token
        self._table = torch.from_numpy(table)
        self._first, self._vocabulary = torch.from_numpy(first), torch.from_numpy(vocabulary)
        self._pooled = torch.tensor([own.pooled for own in cues])

    def read(self, logits: Tensor) -> Scores:
        """`logits` is [readings, vocabulary]."""
        logp = logits.float().log_softmax(-1)
        reading, token = self._table.to(logp.device)
        real = reading >= 0
        cues = logp[reading, token].where(real, 0).sum(-1).where(real[..., 0], -torch.inf)
        sides = cues.logsumexp(-1).where(self._pooled.to(logp.device)[:, None], cues.amax(-1))
        first = logp.detach() if len(logp) == len(sides) else logp.detach()[self._first.to(logp.device)]
        return Scores(sides[:, 0] - sides[:, 1], cues.exp().sum((1, 2)), first)

    def precise_head(self, model: Any) -> AbstractContextManager[Any]:
        """Give float32 logits, where half precision would move in steps as large as the effects.

        Only the cues and the likeliest tokens are recomputed. The rest hardly touch the normaliser.
        """
        head = model.get_output_embeddings()
        if self._narrow:
            return swapped([Swap(head, "forward", lambda hidden: _exact_logits(head, hidden, self._vocabulary))])
        return head.register_forward_hook(self._refine, prepend=True)

    def _refine(self, head: nn.Linear, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
        if logits.dtype == torch.float32:
            return logits
        likeliest = logits.detach().topk(min(_REFINED, logits.shape[-1]), sorted=False).indices
        cues, hidden = self._vocabulary.to(logits.device), inputs[0].to(logits.device)
        refined = logits.float().scatter_(-1, likeliest, _exact_logits(head, hidden, likeliest))
        return refined.index_copy_(-1, cues, _exact_logits(head, hidden, cues))


def _exact_logits(head: nn.Linear, hidden: Tensor, tokens: Tensor) -> Tensor:
    """`tokens` is one list for all rows of `hidden`, or a list for each."""
    with align_module_device(head, hidden.device if head.weight.is_meta else None):
        tokens, rows = tokens.to(head.weight.device), hidden.to(head.weight.device, torch.float32)
        logits = (rows[..., None, :] @ head.weight[tokens].float().mT).squeeze(-2)
        return (logits if head.bias is None else logits + head.bias[tokens]).to(hidden.device)
