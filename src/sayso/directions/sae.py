"""Sparse autoencoders on last-token residuals. Several layers train together, as one batch."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sayso.directions.settings import SaeSettings
from sayso.errors import SaysoError

_WEIGHTS_AT_ONCE = 2**26
_MOST_LATENTS = 1024


@dataclass(frozen=True)
class Sae:
    """Named and shaped as in SAELens. During training each tensor has a leading axis of layers."""

    W_enc: Tensor
    b_enc: Tensor
    W_dec: Tensor
    b_dec: Tensor
    k: int
    """Active latents. 0 means a ReLU SAE, whose input is not centred."""

    def encode(self, x: Tensor) -> Tensor:
        centred = x - self.b_dec.unsqueeze(-2) if self.k else x
        active = (centred @ self.W_enc + self.b_enc.unsqueeze(-2)).relu()
        if not self.k:
            return active
        top = active.topk(self.k, sorted=False)
        return torch.zeros_like(active).scatter(-1, top.indices, top.values)

    def decode(self, codes: Tensor) -> Tensor:
        return codes @ self.W_dec + self.b_dec.unsqueeze(-2)

    @property
    def weights(self) -> dict[str, Tensor]:
        return {"W_enc": self.W_enc, "b_enc": self.b_enc, "W_dec": self.W_dec, "b_dec": self.b_dec}


def explained_variance(x: Tensor, reconstruction: Tensor) -> float:
    """About the mean, which is large in a residual stream and would flatter any SAE."""
    return 1 - float((x - reconstruction).square().sum() / (x - x.mean(0)).square().sum())


def held_out_split(count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Rows to train on, and the tenth that is held out."""
    order = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
    held = max(2, count // 10)
    if count <= held:
        raise SaysoError(f"There are only {count} prompts to train the SAE on. Add requests.")
    return order[held:], order[:held]


def latent_count(settings: SaeSettings, prompts: int, width: int) -> int:
    return round(settings.expansion * width) if settings.expansion else min(prompts, 2 * width, _MOST_LATENTS)


def active_count(settings: SaeSettings, latents: int) -> int:
    """An SAE's `k`."""
    return min(settings.k, -(-latents // 2)) if settings.kind == "topk" else 0


def train_saes(residuals: Tensor, settings: SaeSettings, seed: int, device: torch.device) -> list[Sae]:
    """One SAE for each layer of `residuals` [layers, prompts, width]."""
    _, count, width = residuals.shape
    latents = latent_count(settings, count, width)
    saes = []
    for layers in residuals.split(max(1, _WEIGHTS_AT_ONCE // (latents * width))):
        with torch.enable_grad():
            stack = _train(layers.to(device, torch.float32), latents, settings, seed)
        saes += [Sae(**{name: x[n] for name, x in stack.weights.items()}, k=stack.k) for n in range(len(layers))]
    return saes


def _train(x: Tensor, latents: int, settings: SaeSettings, seed: int) -> Sae:
    generator = torch.Generator().manual_seed(seed)
    train, held = (x[:, rows] for rows in held_out_split(x.shape[1], seed))
    if settings.kind == "relu":
        return _descend(_uniform_start(x, latents, generator), train, held, settings, generator)
    mean = train.mean(1, keepdim=True)
    scale = (train - mean).square().sum(-1, keepdim=True).mean(1, keepdim=True).sqrt().clamp_min(1e-30)
    train, held = (train - mean) / scale, (held - mean) / scale
    sae = _descend(
        _principal_start(train, latents, active_count(settings, latents), generator), train, held, settings, generator
    )
    # Undo the scaling, so that the SAE takes the model's own residuals.
    return Sae(sae.W_enc, sae.b_enc * scale[:, 0], sae.W_dec, (sae.b_dec[:, None] * scale + mean)[:, 0], sae.k)


def _uniform_start(x: Tensor, latents: int, generator: torch.Generator) -> Sae:
    """As torch initialises two linear layers."""
    layers, _, width = x.shape

    def uniform(fan_in: int, *shape: int) -> Tensor:
        values = (2 * torch.rand(shape, generator=generator) - 1) / fan_in**0.5
        return values.to(x.device).expand(layers, *shape).clone()

    encoder = uniform(width, width, latents), uniform(width, latents)
    return Sae(*encoder, uniform(latents, latents, width), uniform(latents, width), k=0)


def _principal_start(x: Tensor, latents: int, k: int, generator: torch.Generator) -> Sae:
    """Opposed pairs of a random basis of the data's main subspace.

    From random weights, an SAE with a few hundred examples learns them by heart before it learns that subspace.
    """
    layers, count, width = x.shape
    half = -(-latents // 2)
    rank = min(half, count, width)
    basis = x.mT @ torch.randn(count, rank, generator=generator).to(x.device)
    for _ in range(2):
        basis = x.mT @ (x @ torch.linalg.qr(basis).Q)
    basis = torch.linalg.qr(basis).Q.mT
    if rank < half:  # more latents than dimensions: the rest start at random
        spare = torch.randn(half - rank, rank, generator=generator).to(x.device) @ basis
        basis = torch.cat([basis, spare / spare.norm(dim=-1, keepdim=True)], 1)
    decoder = torch.cat([basis, -basis], 1)[:, :latents]
    gain = torch.where(torch.arange(latents, device=x.device) % half < rank, 1.0, 0.05)
    zeros = x.new_zeros
    return Sae(
        (decoder.mT * gain).contiguous(),
        zeros(layers, latents),
        decoder.contiguous(),
        zeros(layers, width),
        k,
    )


def _descend(sae: Sae, train: Tensor, held: Tensor, settings: SaeSettings, generator: torch.Generator) -> Sae:
    """Adam with early stopping. Each layer keeps its own best epoch, whatever the other layers do."""
    weights = [weight.requires_grad_() for weight in sae.weights.values()]
    # A step of Adam is as large for each entry, so on a unit row it would grow with the width.
    rate = settings.learning_rate * (min(1.0, 8 / train.shape[-1] ** 0.5) if sae.k else 1.0)
    optimizer = torch.optim.Adam(weights, lr=rate, fused=True)

    def losses(x: Tensor) -> Tensor:
        codes = sae.encode(x)
        error = (sae.decode(codes) - x).square().mean((1, 2))
        return error * (x.shape[-1] if sae.k else 1) + settings.l1 * codes.mean((1, 2))

    best = [weight.detach().clone() for weight in weights]
    best_loss, waited = torch.full((len(train),), torch.inf), torch.zeros(len(train))
    for _ in range(settings.epochs):
        for rows in torch.randperm(train.shape[1], generator=generator).to(train.device).split(settings.batch):
            optimizer.zero_grad()
            losses(train[:, rows]).sum().backward()
            optimizer.step()
            if sae.k:
                sae.W_dec.data /= sae.W_dec.data.norm(dim=-1, keepdim=True)
        with torch.no_grad():
            loss = losses(held).cpu()
            better = (loss < best_loss) & (waited < settings.patience)
            waited = torch.where(better & (loss < best_loss * (1 - settings.tolerance)), 0, waited + 1)
            best_loss = torch.where(better, loss, best_loss)
            for kept, weight in zip(best, weights, strict=True):
                kept[better] = weight[better]
        if (waited >= settings.patience).all():
            break
    if not best_loss.isfinite().all():
        raise SaysoError("The SAE's loss is not finite. Lower sae.learning_rate.")
    return Sae(best[0], best[1], best[2], best[3], sae.k)
