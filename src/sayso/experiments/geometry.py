"""Whether one direction is enough at the headline layer, and what the directions mean."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from sayso.data.outcomes import REFUSAL
from sayso.directions.contrast import unit
from sayso.engine.edits import Patch
from sayso.engine.points import Point
from sayso.experiments.components import other_arm
from sayso.experiments.setup import Setup, Trial, together
from sayso.stats.results import ConditionKey, Operation

_RANKS = (2, 4, 8)
_TOKENS = 10


def vary_rank(setup: Setup) -> Iterator[Trial]:
    if not setup.study.circuit.enabled:
        return
    setup.results.add_record("vectors", _vectors(setup))
    if not setup.view.primary:
        return
    layer, units = setup.analysis().headline, setup.subsample(1 / 2)
    setup.results.add_record("tokens", _tokens(setup, layer))
    # The axes are orthonormal, so projecting them out in turn projects out their span.
    axes = [setup.projection(setup.key(layer), axis[None], units) for axis in _axes(setup, layer)]
    yield from (together(setup.key(layer, rank=rank), axes[:rank]) for rank in _RANKS if rank <= len(axes))
    if setup.study.effect == "difference":
        site = setup.site(layer)
        swapped = other_arm(site.residuals, setup.folds.treated)
        predicted = ((swapped - site.residuals) * site.gradients).sum((1, 2))[None].cpu()
        patch = Patch(Point(layer + setup.study.edit.offset), swapped.cpu())
        yield Trial(ConditionKey.without_direction(Operation.PATCH_TAIL, (layer,)), (patch,), predicted, units)


def _axes(setup: Setup, layer: int) -> Tensor:
    """[rank, folds, width]: the direction, then the main axes of what it leaves of each pair's mean contrast."""
    folds, residuals = setup.folds, setup.last_tokens(layer)
    contrasts = residuals - other_arm(residuals, folds.treated)
    pair = torch.tensor(pd.factorize(setup.sample.prompts["pair"])[0][: len(residuals)], device=residuals.device)
    bases = []
    for seen, direction in zip(folds.seen & folds.treated, setup.contrast(layer).directions[0], strict=True):
        _, member, counts = pair[seen].unique(return_inverse=True, return_counts=True)
        means = torch.nn.functional.one_hot(member).T.float() @ contrasts[seen] / counts[:, None]
        rest = (means - torch.outer(means @ direction, direction)).double()
        sizes, mixes = torch.linalg.eigh(rest @ rest.T)
        strong = (sizes > 1e-8 * sizes[-1]).nonzero()[:, 0].flip(0)[: max(_RANKS) - 1]
        bases.append(torch.cat([direction[None], (mixes[:, strong].T @ rest / sizes[strong, None].sqrt()).float()]))
    return torch.stack([basis[: min(map(len, bases))] for basis in bases], 1)


def _vectors(setup: Setup) -> Iterator[dict[str, Any]]:
    """Unit vectors to take cosines between."""
    name = f"{'harmful' if setup.view.outcome == REFUSAL else 'studied'} minus benign"
    for layer in setup.view.layers:
        yield {"name": "real", "layer": layer, "values": setup.contrast(layer).whole.cpu().numpy()}
        if setup.benign_centres:
            studied = (setup.folds.whole_controls @ setup.last_tokens(layer)).cpu()
            difference = unit(studied - setup.benign_centres[layer][-1], f"The {name} direction")
            yield {"name": name, "layer": layer, "values": difference.numpy()}


def _tokens(setup: Setup, layer: int) -> Iterator[dict[str, Any]]:
    """What a step along the direction does to the logits, if it skips the later blocks."""
    centre, direction = setup.folds.whole_controls @ setup.last_tokens(layer), setup.contrast(layer).whole

    def slopes() -> Tensor:
        network = setup.runner.engine.network
        # The head is nearly linear, so a long step costs little, and half precision would lose a short one.
        step = centre.norm() * direction / 2
        up, down = network.unembed(torch.stack([centre + step, centre - step])[:, None].to(network.dtype))[:, 0].float()
        change = (up - down) / centre.norm()
        return change - change.mean()

    found = setup.runner.cached_tensor(("logit lens", centre, direction), "slopes", slopes)[: len(setup.form.tokenizer)]
    for side, sign in ("promoted", 1), ("suppressed", -1):
        for token in (sign * found).topk(min(_TOKENS, len(found))).indices.tolist():
            text = setup.form.tokenizer.decode([token])
            yield {"layer": layer, "side": side, "token": text, "logit": float(found[token])}
