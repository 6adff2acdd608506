"""The real direction at each planned layer: removed, removed by degrees, and checked."""

from collections.abc import Iterator

from sayso.experiments.setup import Setup, Trial
from sayso.stats.results import Direction


def remove_direction(setup: Setup) -> Iterator[Trial]:
    for (layer, seed), fit in setup.fits.items():
        # Further seeds give nearly the first one's direction, so few passes tell how they differ from it.
        units = setup.subsample(1 if seed == setup.view.seeds[0] else 1 / 4)
        yield setup.projection(setup.key(layer, seed=seed), fit.contrast.directions, units)


def remove_direction_gated(setup: Setup) -> Iterator[Trial]:
    """With the further passes that gates and intervals need."""
    return (trial._replace(headline=True) for trial in remove_direction(setup))


def vary_dose(setup: Setup) -> Iterator[Trial]:
    for (layer, seed), fit in setup.fits.items():
        for alpha in setup.view.alphas:
            if alpha != setup.view.alpha:
                key = setup.key(layer, seed=seed, alpha=alpha)
                yield setup.projection(key, fit.contrast.directions[:1], setup.subsample(1 / 4))


def side_checks(setup: Setup) -> Iterator[Trial]:
    """An edit of size 0, which must change nothing; and the difference of means, which shows what the SAE adds."""
    view, units = setup.view, setup.subsample(1 / 4)
    if 0 not in view.alphas:
        yield setup.projection(
            setup.key(view.layers[-1], alpha=0.0), setup.contrast(view.layers[-1]).directions[:1], units
        )
    for layer in view.layers if setup.study.sae.kind != "none" or setup.given else ():
        plain = setup.mean_difference(layer)
        yield setup.projection(setup.key(layer, direction=Direction.MEAN_DIFFERENCE), plain.directions, units)


def describe_saes(setup: Setup) -> None:
    """Each SAE's health, and the latents that move the first seed's direction most."""
    health, latents = [], []
    for (layer, seed), fit in setup.fits.items():
        if fit.health:
            cosine = float(fit.contrast.whole @ setup.mean_difference(layer).whole)
            figures = fit.health | {"latents": int(fit.health["latents"]), "cosine_with_mean_difference": cosine}
            health.append({"layer": layer, "seed": seed} | figures)
        if seed != setup.view.seeds[0] or setup.given:
            continue
        for latent, contrast, row, activation in fit.top_latents:
            prompt = setup.sample.prompts.iloc[row]
            about = {"layer": layer, "latent": latent, "contrast": contrast, "activation": activation}
            latents.append(about | {"arm": prompt["arm"], "prompt": f"{prompt['system']} {prompt['user']}".strip()})
    setup.results.add_record("sae_health", health)
    setup.results.add_record("latents", latents)
