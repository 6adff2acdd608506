"""SAEs to and from SAELens."""

from pathlib import Path
from typing import Any

from torch import Tensor

from sayso.directions.sae import Sae, explained_variance
from sayso.errors import SaysoError


def saelens_config(sae: Sae, model: str, layer: int) -> dict[str, Any]:
    """The `cfg.json` that lets SAELens load `sae.weights`."""
    return {
        "architecture": "topk" if sae.k else "standard",
        **({"k": sae.k, "rescale_acts_by_decoder_norm": False} if sae.k else {}),
        "d_in": sae.W_dec.shape[1],
        "d_sae": sae.W_dec.shape[0],
        "dtype": "float32",
        "device": "cpu",
        "apply_b_dec_to_input": bool(sae.k),
        "normalize_activations": "none",
        "reshape_activations": "none",
        "metadata": {"sae_lens_version": "6.0.0", "model_name": model, "hook_name": f"blocks.{layer}.hook_resid_post"},
    }


def load_pretrained(source: str, layer: int, width: int) -> Any:
    """The SAE in a folder, or `release:id`, if it says that it reads the output of block `layer`."""
    try:
        from sae_lens import SAE
    except ImportError:
        raise SaysoError(
            "sae.pretrained needs the saelens extra: pip install '.[saelens]' in sayso's folder."
        ) from None
    try:
        sae = SAE.load_from_disk(source) if Path(source).is_dir() else SAE.from_pretrained(*source.split(":", 1))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise SaysoError(f"SAELens cannot load {source}: {str(error).splitlines()[0]}") from error
    site = sae.cfg.metadata.hook_name
    fitting = (f"blocks.{layer}.hook_resid_post", f"blocks.{layer + 1}.hook_resid_pre", f"layers.{layer}")
    if sae.cfg.d_in != width or (site and not any(site == name or site.endswith(f".{name}") for name in fitting)):
        raise SaysoError(
            f"The SAE {source} reads {site} at width {sae.cfg.d_in}, not the output of block {layer} at width {width}."
        )
    return sae.float().eval().requires_grad_(False)


def check_reconstruction(sae: Any, residuals: Tensor, source: str, layer: int) -> None:
    """An SAE of another layer or model loads without complaint, and shows only in what it reconstructs."""
    explained = explained_variance(residuals, sae.decode(sae.encode(residuals)))
    if not explained > 0:
        raise SaysoError(
            f"The SAE {source} reconstructs layer {layer} worse than its mean does (explained variance "
            f"{explained:.2f}). It was probably trained on another layer or model."
        )
