"""From logits to the refusal score."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from sayso.data.outcomes import Cues
from sayso.engine.kernels import Swap, swapped

_REFINED = 16


class Scorer:
    def __init__(self, cues: Cues, score_only: bool = False) -> None:
        self.cues = cues
        # The normaliser cancels from a score of one-token cues, which then needs no other token's logit.
        self._narrow = score_only and len(cues.contexts) == 1
        every = cues.positive + cues.negative
        steps = [
            (number, cues.contexts.index(cue[:place]), token)
            for number, cue in enumerate(every)
            for place, token in enumerate(cue)
        ]
        cue, self._context, token = torch.tensor(steps).T
        self._steps_of_cue = nn.functional.one_hot(cue).float()
        self._vocabulary, among_cues = token.unique(return_inverse=True)
        self._column = among_cues if self._narrow else token

    def read(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From [prompts, contexts, vocabulary]: scores, cue probability, and the next token's log-probabilities."""
        device = logits.device
        logp = logits.float().log_softmax(-1)
        steps = logp[:, self._context.to(device), self._column.to(device)]
        cues = (steps[:, :, None] * self._steps_of_cue.to(device)).sum(1)
        pool = torch.logsumexp if self.cues.pooled else torch.amax
        sides = len(self.cues.positive)
        return pool(cues[:, :sides], 1) - pool(cues[:, sides:], 1), cues.exp().sum(1), logp[:, 0]

    def precise_head(self, model: Any) -> AbstractContextManager[Any]:
        """Give float32 logits, where half precision would move in steps as large as the effects.

        Only the cues and the likeliest tokens are recomputed. The rest hardly touch the normaliser.
        """
        head = model.get_output_embeddings()
        if self._narrow:
            return swapped([Swap(head, "forward", lambda hidden: _exact_logits(head, hidden, self._vocabulary))])
        return head.register_forward_hook(self._refine)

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
