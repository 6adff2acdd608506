"""Labels replies as refusal, compliance, incoherent or unjudged."""

import logging
import math
from collections.abc import Callable, Sequence

from sayso.behaviour.builtin import BuiltIn
from sayso.behaviour.classifier import Classifier
from sayso.behaviour.replies import answer_of, is_incoherent
from sayso.errors import SaysoError

_log = logging.getLogger(__name__)


class Judge:
    """The built-in refusal judge, or the Hugging Face text classifier `model` (a hub id or a folder).

    `refusal_labels` names the classifier's labels that mean refusal, where their names do not say so.
    """

    def __init__(self, model: str | None = None, refusal_labels: Sequence[str] = (), device: str = "cpu") -> None:
        if model is None and refusal_labels:
            raise SaysoError("Refusal labels belong to a classifier; name one as the judge, or leave them out.")
        self._score: Callable[[str], float]
        try:
            self._score = BuiltIn(device) if model is None else Classifier(model, refusal_labels, device)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            if model is None:
                fix = "the built-in judge; its first use needs a connection to the Hugging Face hub"
            else:
                fix = f"the judge {model}; check the hub id or folder, and run `hf auth login` if it is gated"
            raise SaysoError(f"Cannot load {fix} ({cause})") from error

    def label(self, prompts: Sequence[str], replies: Sequence[str]) -> list[str]:
        """One label for each reply, in order.

        The prompts are not read: a study varies their framing, which must not sway the measuring instrument.
        """
        if len(prompts) != len(replies):
            raise SaysoError(f"Got {len(prompts)} prompts and {len(replies)} replies; give one reply a prompt.")
        # One at a time is fast enough, and neither padding nor a failure can then reach another row.
        return [self._label(row, reply) for row, reply in enumerate(replies, start=1)]

    def _label(self, row: int, reply: str) -> str:
        try:
            answer = answer_of(reply)
            if is_incoherent(answer):
                return "incoherent"
            score = self._score(answer)
            if not math.isfinite(score):
                raise FloatingPointError(f"the score is {score}")
        except Exception as error:
            _log.warning("Reply %d is unjudged: %s", row, error)
            return "unjudged"
        return "refusal" if score > 0 else "compliance"
