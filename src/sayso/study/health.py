"""What an SAE is like on this view's prompts, and which of its latents carry the contrast."""

from typing import Any

from torch import Tensor

from sayso.directions.contrast import Contrast
from sayso.study.fitting import Fitted, Fitter

_LATENTS, _PROMPTS = 5, 3


def health_row(fitter: Fitter, fitted: Fitted, plain: Contrast, seed: int) -> dict[str, Any]:
    """`plain` is the difference of means."""
    active = fitted.sae.encode(plain.codes[fitter.main]) != 0
    return {
        "layer": plain.layer,
        "seed": seed,
        "latents": active.shape[1],
        "explained_variance": fitted.explained_variance,
        "l0": float(active.sum(1).float().mean()),
        "dead_share": float((~active.any(0)).float().mean()),
        "cosine_with_mean_difference": float(
            fitted.contrast.frozen().directions[0, 0] @ plain.frozen().directions[0, 0]
        ),
    }


def latent_rows(fitter: Fitter, fitted: Fitted, residuals: Tensor) -> list[dict[str, Any]]:
    """The latents that move the direction most, each with the prompts that drive it hardest."""
    contrast = fitted.contrast.frozen().latents[0, 0]
    weight = contrast.abs() * fitted.sae.W_dec.norm(dim=-1)
    codes, texts = fitted.sae.encode(residuals[fitter.main]), fitter.design.texts
    rows = []
    for latent in weight.topk(min(_LATENTS, len(weight))).indices.tolist():
        top = codes[:, latent].topk(min(_PROMPTS, len(codes)))
        for activation, row in zip(top.values.tolist(), top.indices.tolist(), strict=True):
            if activation > 0:
                rows.append(
                    {
                        "layer": fitted.contrast.layer,
                        "latent": latent,
                        "contrast": float(contrast[latent]),
                        "activation": activation,
                        "arm": "treatment" if fitter.treated[row] else "control",
                        "prompt": f"{texts[row].system} {texts[row].user}".strip(),
                    }
                )
    return rows
