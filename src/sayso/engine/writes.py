"""Splitting a residual's part along a direction among the components that wrote it."""

import torch
from torch import Tensor

from sayso.engine.hooks import without_hooks
from sayso.engine.network import Network
from sayso.engine.points import EMBEDDING, Point


def points_for_writes(network: Network, layer: int) -> list[Point]:
    inside = dict.fromkeys(point.whole for point in network.components if point.layer <= layer)
    return [EMBEDDING, *map(Point, range(layer + 1)), *inside]


def split_writes(network: Network, layer: int, activations: dict[Point, Tensor], directions: Tensor) -> Tensor:
    """[rows, 1 + components up to `layer`], from one token's activations and a direction for each row.

    A block's heads share its output bias evenly, and its MLP is credited with all that the mixer did not add.
    """
    directions = directions.to(network.device, torch.float32)
    columns = [(activations[EMBEDDING] * directions).sum(-1, keepdim=True)]
    with without_hooks(network.model), network.running(gradients=True):
        for block, parts in enumerate(network.parts[: layer + 1]):
            added = activations[Point(block)].float() - activations[Point(block - 1)].float()
            rest = (added * directions).sum(-1, keepdim=True)
            if parts.heads:
                heads, mixer = _heads(network, block, activations, added, directions)
                mixer = mixer if parts.mlps else rest
                columns.append(heads + (mixer - heads.sum(-1, keepdim=True)) / parts.heads)
                rest = rest - mixer
            if parts.mlps:
                columns.append(rest)
    return torch.cat(columns, -1)


def _heads(
    network: Network, layer: int, activations: dict[Point, Tensor], added: Tensor, directions: Tensor
) -> tuple[Tensor, Tensor]:
    """What each head adds along the directions, and what the whole mixer does, with its bias."""
    parts, heads = network.parts[layer], activations[Point(layer, "head")].clone().requires_grad_()
    output = network.part(layer, parts.projection)(heads) if parts.projection else heads
    output = output.to(network.device)

    def gain(norm: str) -> Tensor:
        ones = added.new_ones(1, 1, network.width)
        return network.part(layer, norm)(ones.to(network.dtype))[0, 0].to(ones) if norm else ones[0, 0]

    # On its way to the residual, a branch is multiplied by its post-norm's gains and by one number for each token,
    # which holds the norm's divisor and any multiplier of the model's. Least squares recovers those numbers.
    mixer_gain = gain(parts.mixer_norm)
    branches = [output.detach() * mixer_gain]
    if parts.mlps:
        branches.append(activations[Point(layer, "mlp")] * gain(parts.mlp_norm))
    scale = (torch.linalg.pinv(torch.stack(branches, -1).double()) @ added.double()[..., None])[:, 0].float()
    mixer = (output * mixer_gain * scale * directions).sum(-1, keepdim=True)
    (slope,) = torch.autograd.grad(mixer.sum(), heads)
    return (heads.detach().float() * slope).unflatten(-1, (parts.heads, -1)).sum(-1), mixer.detach()
