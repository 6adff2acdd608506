"""Training sparse autoencoders, several layers' at once."""

import torch
from torch import Tensor

from sayso.directions.sae import Sae, active_count, held_out_split, latent_count
from sayso.directions.settings import SaeSettings
from sayso.errors import SaysoError

_WEIGHTS_AT_ONCE = 2**26
_LATENT_AXES = {"W_enc": 2, "b_enc": 1, "W_dec": 1}
# After so many steps with no gradient, all that Adam can still move a weight is under 1e-5 of its learning rate.
_MOMENTUM_STEPS = 160
_WORTH_NARROWING = 0.8  # the share of latents that is left


def train_saes(residuals: Tensor, settings: SaeSettings, seed: int, device: torch.device) -> list[Sae]:
    """One SAE for each layer of `residuals` [layers, prompts, width]."""
    _, count, width = residuals.shape
    latents = latent_count(settings, count, width)
    generator, saes = torch.Generator().manual_seed(seed), []
    # Drawing a wide SAE's weights takes seconds, and every layer starts from the same ones.
    start = _uniform_start(width, latents, generator, device) if settings.kind == "relu" else None
    for layers in residuals.split(max(1, _WEIGHTS_AT_ONCE // (latents * width))):
        train, held = (layers.to(device, torch.float32)[:, rows] for rows in held_out_split(count, seed))
        if start is None:
            stack = _train_topk(train, held, latents, settings, generator.clone_state())
        else:
            copies = {name: torch.stack([weight] * len(layers)) for name, weight in start.weights.items()}
            stack = _descend(Sae(**copies, k=0), train, held, settings, generator.clone_state())
        saes += [Sae(**{name: x[n] for name, x in stack.weights.items()}, k=stack.k) for n in range(len(layers))]
    return saes


def _train_topk(train: Tensor, held: Tensor, latents: int, settings: SaeSettings, generator: torch.Generator) -> Sae:
    mean = train.mean(1, keepdim=True)
    scale = (train - mean).square().sum(-1, keepdim=True).mean(1, keepdim=True).sqrt().clamp_min(1e-30)
    train, held = (train - mean) / scale, (held - mean) / scale
    start = _principal_start(train, latents, active_count(settings, latents), generator)
    sae = _descend(start, train, held, settings, generator)
    # Undo the scaling, so that the SAE takes the model's own residuals.
    return Sae(sae.W_enc, sae.b_enc * scale[:, 0], sae.W_dec, (sae.b_dec[:, None] * scale + mean)[:, 0], sae.k)


def _uniform_start(width: int, latents: int, generator: torch.Generator, device: torch.device) -> Sae:
    """As torch initialises two linear layers."""

    def uniform(fan_in: int, *shape: int) -> Tensor:
        return (2 * torch.rand(shape, generator=generator).to(device) - 1) / fan_in**0.5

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


class _Learner:
    """Adam on a stack of SAEs, which leaves out the ReLU latents that have died.

    Most of a wide ReLU SAE's latents soon fire on no prompt. Nothing but their own weights could revive them, and
    those have no gradient. So once their momentum has run out they never change again, and add nothing to any loss.
    """

    def __init__(self, start: Sae, settings: SaeSettings, prompts: int) -> None:
        self._whole = self._sae = start
        _, latents, width = start.W_dec.shape
        self._l1, self._batch = settings.l1, min(settings.batch, prompts)
        # A step of Adam is as large for each entry, so on a unit row it would grow with the width.
        self._rate = settings.learning_rate * (min(1.0, 8 / width**0.5) if start.k else 1.0)
        self._optimizer = self._adam()
        self._recorded: tuple[torch.cuda.CUDAGraph, Tensor] | None = None
        self._live = torch.arange(latents, device=start.W_dec.device)
        self._silent_steps = torch.full_like(self._live, _MOMENTUM_STEPS)

    def losses(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each layer's loss, and whether each live latent fired."""
        sae, codes = self._sae, self._sae.encode(x)
        error = (sae.decode(codes) - x).square().mean((1, 2)) * (x.shape[-1] if sae.k else 1)
        live_share = len(self._live) / self._whole.b_enc.shape[1]
        return error + self._l1 * live_share * codes.mean((1, 2)), codes.any(dim=(0, 1))

    def step(self, x: Tensor) -> None:
        if self._recorded and x.shape == self._recorded[1].shape:
            self._recorded[1].copy_(x)
            self._recorded[0].replay()
            return
        with torch.enable_grad():
            losses, fired = self.losses(x)
            losses.sum().backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        if self._sae.k:
            self._sae.W_dec.div_(self._sae.W_dec.norm(dim=-1, keepdim=True))
        else:
            self._silent_steps.add_(1).masked_fill_(fired, 0)

    def weights(self) -> dict[str, Tensor]:
        """With the dead latents in their places."""
        for name, axis in _LATENT_AXES.items() if self._sae is not self._whole else ():
            self._whole.weights[name].index_copy_(axis, self._live, self._sae.weights[name])
        return self._whole.weights

    def drop_dead(self, epoch_steps: int, needed: Tensor) -> None:
        """A latent is dead if it stayed silent for a whole epoch after it stopped moving, and is not `needed`."""
        kept = (needed | (self._silent_steps < _MOMENTUM_STEPS + epoch_steps)).nonzero()[:, 0]
        if not 0 < len(kept) <= _WORTH_NARROWING * len(self._live):
            return

        def narrowed(name: str, values: Tensor) -> Tensor:
            return values.index_select(_LATENT_AXES[name], kept) if name in _LATENT_AXES and values.dim() else values

        self.weights()
        states = {name: self._optimizer.state[weight] for name, weight in self._sae.weights.items()}
        self._sae = Sae(**{name: narrowed(name, weight) for name, weight in self._sae.weights.items()}, k=0)
        self._optimizer = self._adam()
        for name, weight in self._sae.weights.items():
            self._optimizer.state[weight] = {part: narrowed(name, values) for part, values in states[name].items()}
        self._live, self._silent_steps = self._live[kept], self._silent_steps[kept]
        if kept.is_cuda and len(kept) * self._sae.W_dec.shape[-1] <= _WEIGHTS_AT_ONCE:
            self._record_step()

    def _record_step(self) -> None:
        """As a CUDA graph. Starting a small step's kernels one by one takes far longer than running them."""
        layers, _, width = self._sae.W_dec.shape
        graph, x, self._recorded = torch.cuda.CUDAGraph(), self._sae.W_dec.new_empty(layers, self._batch, width), None
        [options] = self._optimizer.param_groups
        options["capturable"] = True
        with (
            torch.cuda.device(x.device),
            torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"),
        ):
            self.step(x)
        options["capturable"], self._recorded = False, (graph, x)

    def _adam(self) -> torch.optim.Adam:
        return torch.optim.Adam([x.requires_grad_() for x in self._sae.weights.values()], self._rate, fused=True)


@torch.no_grad()
def _descend(start: Sae, train: Tensor, held: Tensor, settings: SaeSettings, generator: torch.Generator) -> Sae:
    """Adam with early stopping. Each layer keeps its own best epoch, whatever the other layers do."""
    learner = _Learner(start, settings, train.shape[1])
    best = {name: weight.clone() for name, weight in start.weights.items()}
    best_loss, waited = torch.full((len(train),), torch.inf), torch.zeros(len(train))
    for _ in range(settings.epochs):
        batches = torch.randperm(train.shape[1], generator=generator).to(train.device).split(settings.batch)
        for rows in batches:
            learner.step(train[:, rows])
        losses, fired = learner.losses(held)
        loss = losses.cpu()
        better = (loss < best_loss) & (waited < settings.patience)
        waited = torch.where(better & (loss < best_loss * (1 - settings.tolerance)), 0, waited + 1)
        best_loss = torch.where(better, loss, best_loss)
        for name, weight in learner.weights().items():
            best[name][better] = weight[better]
        if (waited >= settings.patience).all():
            break
        if not start.k:
            learner.drop_dead(len(batches), needed=fired)
    if not best_loss.isfinite().all():
        raise SaysoError("The SAE's loss is not finite. Lower sae.learning_rate.")
    return Sae(**best, k=start.k)
