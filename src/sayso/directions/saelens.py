"""SAEs to and from SAELens."""

import math
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from sayso.directions.sae import Sae, active_count, explained_variance
from sayso.directions.settings import SaeSettings
from sayso.errors import SaysoError

_MOST_OF_CHANCE_ERROR = 1 / 3
_SHUFFLES, _PROMPTS_CHECKED = 19, 64


def saelens_config(settings: SaeSettings, latents: int, width: int, model: str, layer: int) -> dict[str, Any]:
    """The `cfg.json` that lets SAELens load the weights of an SAE that was trained here."""
    k = active_count(settings, latents)
    return {
        "architecture": "topk" if k else "standard",
        **({"k": k, "rescale_acts_by_decoder_norm": False} if k else {}),
        "d_in": width,
        "d_sae": latents,
        "dtype": "float32",
        "device": "cpu",
        "apply_b_dec_to_input": bool(k),
        "normalize_activations": "none",
        "reshape_activations": "none",
        "metadata": {"sae_lens_version": "6.0.0", "model_name": model, "hook_name": f"blocks.{layer}.hook_resid_post"},
    }


def load_pretrained(source: str, layer: int, width: int) -> Any:
    """The SAE in a folder, or `release:id`, if it says that it reads the output of block `layer`."""
    sae = _load(source).eval().requires_grad_(False)
    site = sae.cfg.metadata.hook_name
    fitting = (f"blocks.{layer}.hook_resid_post", f"blocks.{layer + 1}.hook_resid_pre", f"layers.{layer}")
    if sae.cfg.d_in != width or (site and not any(site == name or site.endswith(f".{name}") for name in fitting)):
        raise SaysoError(
            f"The SAE {source} reads {site or 'its site'} at width {sae.cfg.d_in}, "
            f"not the output of block {layer} at width {width}."
        )
    if sae.cfg.architecture().endswith(("transcoder", "temporal")):
        raise SaysoError(f"{source} is a {sae.cfg.architecture()} model. It does not reconstruct a residual by itself.")
    if getattr(sae.cfg, "rescale_acts_by_decoder_norm", False):
        sae.fold_W_dec_norm()  # it decodes with unit rows, and the direction is made from `W_dec` as it stands
    return sae


def _load(source: str) -> Any:
    try:
        from sae_lens import SAE
        from sae_lens.loading.pretrained_sae_loaders import sae_lens_disk_loader, sparsify_disk_loader
    except ImportError:
        raise SaysoError(
            "sae.pretrained needs the saelens extra: pip install '.[saelens]' in sayso's folder."
        ) from None
    folder, (release, _, name) = Path(source), source.partition(":")
    if not folder.is_dir() and not name:
        raise SaysoError(f"sae.pretrained: {source} is neither a folder nor a SAELens `release:id`.")
    try:
        if not folder.is_dir():
            return SAE.from_pretrained(release, name, dtype="float32")
        converter = sparsify_disk_loader if (folder / "sae.safetensors").is_file() else sae_lens_disk_loader
        return SAE.load_from_disk(folder, dtype="float32", converter=converter)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
        raise SaysoError(f"SAELens cannot load {source}: {' '.join(str(error).split())[:300]}") from error


def check_reconstruction(sae: Any, residuals: Tensor, source: str, layer: int) -> None:
    """An SAE of another layer or model loads without complaint, and shows only in what it reconstructs.

    Variance about the mean cannot tell: our prompts all end in one token, so a good SAE's error may exceed it, and a
    wide SAE explains much of any vector. But only one that knows this space does better than on shuffled coordinates.
    Prompts so alike are nearly one vector, whose error under one shuffle is luck. So it must beat the best of many.
    """

    def error(x: Tensor) -> float:
        return float((x - sae.decode(sae.encode(x))).square().sum())

    residuals, generator = residuals[:_PROMPTS_CHECKED], torch.Generator().manual_seed(0)
    orders = (torch.randperm(residuals.shape[1], generator=generator) for _ in range(_SHUFFLES))
    by_chance = min(float(residuals.square().sum()), *(error(residuals[:, order]) for order in orders))
    share = error(residuals) / by_chance if by_chance else math.inf
    if not share <= _MOST_OF_CHANCE_ERROR:
        raise SaysoError(
            f"The SAE {source} does not reconstruct layer {layer}: its error is {share:.0%} of an unrelated SAE's, "
            f"and must be at most {_MOST_OF_CHANCE_ERROR:.0%}. It was probably trained on another layer or model."
        )


def explained_by(sae: Any, residuals: Tensor) -> float:
    """The explained variance of one of our SAEs, or of a pretrained one.

    The latter has learnt from other text, and errs much alike on all our prompts. That shared error cancels in a
    contrast, so it does not count.
    """
    rebuilt = sae.decode(sae.encode(residuals))
    shared_error = 0 if isinstance(sae, Sae) else (residuals - rebuilt).mean(0)
    return explained_variance(residuals, rebuilt + shared_error)
