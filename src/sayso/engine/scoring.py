"""From logits to the refusal score."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from sayso.prompts.cues import Cues

_REFINED = 16


class Scorer:
    def __init__(self, cues: Cues) -> None:
        self.cues = cues
        every = cues.refusal + cues.compliance
        steps = [
            (number, cues.contexts.index(cue[:place]), token)
            for number, cue in enumerate(every)
            for place, token in enumerate(cue)
        ]
        cue, self._context, self._token = torch.tensor(steps).T
        self._steps_of_cue = nn.functional.one_hot(cue).float()
        self._vocabulary = self._token.unique()

    def read(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From [prompts, contexts, vocabulary]: scores, cue probability, and the next token's log-probabilities."""
        device = logits.device
        logp = logits.float().log_softmax(-1)
        steps = logp[:, self._context.to(device), self._token.to(device)]
        cues = (steps[:, :, None] * self._steps_of_cue.to(device)).sum(1)
        pool = torch.logsumexp if self.cues.pooled else torch.amax
        sides = len(self.cues.refusal)
        return pool(cues[:, :sides], 1) - pool(cues[:, sides:], 1), cues.exp().sum(1), logp[:, 0]

    @contextmanager
    def precise_head(self, model: Any) -> Iterator[None]:
        """Give float32 logits, where half precision would move in steps as large as the effects.

        Only the cues and the likeliest tokens are recomputed. The rest hardly touch the normaliser.
        """

        def refine(head: nn.Linear, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
            if logits.dtype == torch.float32:
                return logits
            cues = self._vocabulary.to(logits.device).expand(*logits.shape[:-1], -1)
            likeliest = logits.topk(min(_REFINED, logits.shape[-1]), sorted=False).indices
            refined = logits.float()
            with align_module_device(head, logits.device):
                for tokens in (likeliest, cues):
                    exact = (head.weight[tokens].float() * inputs[0].to(refined)[..., None, :]).sum(-1)
                    refined.scatter_(-1, tokens, exact if head.bias is None else exact + head.bias[tokens])
            return refined

        with model.get_output_embeddings().register_forward_hook(refine):
            yield
