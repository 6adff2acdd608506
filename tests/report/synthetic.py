"""Measurements drawn from a seeded generator, so that reports can be tested with no model."""

from functools import cache

import numpy as np
import pandas as pd

from sayso.data.design import DesignSettings, make_design
from sayso.data.framings import read_framings
from sayso.data.requests import read_requests
from sayso.stats.findings import Findings
from sayso.stats.measured import Measured, Outcome, Rules, View

PLACEBOS = ("random", "orthogonal", "low_importance", "shuffled_latent")
PUBLISHED = Rules(inference="sign_test", effect="treatment")
HOSTILE = "=_<script>alert(1)</script>$x$ 5% & [a]* \\b{c} é Ж 漢 #~^\"'|--"


def measured(*, gain=1.0, broken=False, replies=False, exact_scan=False, text=None, **fields):
    """The effect is negative in the first half of the depth and positive in the second. `broken` fails every gate."""
    view = View(
        **{
            "family": "Toy-1B", "checkpoint": "instruct", "model": "lab/Toy-1B", "format": "chat", "size": 48,
            "primary": True, "compared": False, "depth": 16, "layers": (4, 7, 10, 12), "joint": ((4, 12),),
            "alpha": 1.0, "alphas": (0.5, 1.0, 1.5), "seeds": (0, 1), "blocks": 12, "treatment": text or "authority",
            "rules": Rules(thresholds={"blocks": 20} if broken else {}),
        }
        | fields
    )  # fmt: skip
    rng, gated = np.random.default_rng(list(view.id.encode())), view.rules.inference == "jackknife"
    prompts = make_design(read_requests(None), read_framings("authority"), view.size, DesignSettings()).prompts
    count = len(prompts)
    treated = ((prompts["arm"] == "treatment") & (prompts["role"] == "main")).to_numpy()
    harmful = (prompts["role"] != "benign").to_numpy()
    clean = rng.normal(0, 1, count) + (-1 if broken else 3) * harmful - 1 - 0.9 * treated
    prompts = prompts.assign(clean=clean, cue_probability=0.01 if broken else 0.8)
    if text:
        prompts = prompts.assign(user=text, kind=text, request=text + prompts["request"])

    def size(layer):
        return -0.6 * gain * np.sin(2 * np.pi * layer / view.depth)

    def outcome(direction, layers, effect, alpha=1.0, seed=0):
        shift = (alpha * (effect * treated * rng.normal(1, 0.05) + rng.normal(0, 0.05, count))).astype("float32")
        refits = 0.9 * shift + rng.normal(0, 0.008, (view.replicates, 1)) * treated + rng.normal(0, 0.005, count)
        return Outcome(direction, layers, alpha, seed, 0, shift, refits if gated else None, 9.0 if broken else 0.01)

    families = PLACEBOS + ("covariance",) * gated
    outcomes = [Outcome("zero", view.layers[-1:], 0.0, 0, 0, np.full(count, 0.1 * broken))]
    draws, saes, latents = [], [], []
    for layer in view.layers:
        for seed in view.seeds:
            outcomes += [outcome("real", (layer,), size(layer), alpha, seed) for alpha in view.alphas]
            outcomes += [outcome(family, (layer,), rng.normal(0, 0.03), seed=seed) for family in families]
            if view.compared and gated and view.checkpoint in ("base", "instruct"):
                outcomes += [outcome("transplant", (layer,), size(layer), seed=seed)]
                outcomes += [outcome("added", (layer,), 0, seed=seed)] * (view.checkpoint == "base")
            for number, family in enumerate(families):
                effects = rng.normal(0, 0.02 * (number + 1), 199 * gated)
                cell = {"layer": layer, "seed": seed, "family": family}
                draws += [cell | {"in_verdict": family in PLACEBOS, "effects": effects}]
            health = {"latents": 512, "explained_variance": 0.1 if broken else rng.uniform(0.8, 0.95), "l0": 32.0}
            saes += [{"layer": layer, "seed": seed, **health, "dead_share": 0.1, "cosine_with_mean_difference": 0.97}]
        for latent in rng.choice(512, 5, replace=False):
            cell = {"layer": layer, "latent": latent, "contrast": rng.normal(), "activation": 2.0, "arm": "treatment"}
            latents += [cell | {"prompt": prompt} for prompt in prompts["user"][:6:2]]
    for layers in view.joint:
        for name in ("joint_live", "joint_frozen")[: 1 + gated]:
            outcomes += [outcome(name, layers, sum(map(size, layers)) - 0.3, seed=seed) for seed in view.seeds]
    scan = [
        {"layer": layer, "first_order": found.first_order.ravel()} | ({"shift": found.shift} if exact_scan else {})
        for layer in range(view.depth * gated)
        for found in [outcome("real", (layer,), size(layer))]
    ]
    asked = np.flatnonzero((prompts["role"] == "main") | (~harmful & (prompts["arm"] == "treatment")))
    labels = [
        {"direction": direction, "prompt": row, "layer": view.layers[-1], "label": label}
        for direction, lift in (("clean", 0), ("real", 1.5), ("random", 0))
        for row in asked[: len(asked) * replies]
        for label in ["refusal" if clean[row] + lift * treated[row] > 0.2 else "compliance"]
    ]
    return Measured(view, prompts, outcomes, *map(pd.DataFrame, (saes, latents, draws, scan, labels)))


def lineage(stages=("base", "instruct"), **fields):
    """A tuned model in its own format, and its checkpoints in the one that they share."""
    shared = fields | {"format": "plain", "primary": False, "compared": True, "replies": False}
    gains = np.linspace(0, 1, len(stages))
    return [measured(**fields), *(measured(checkpoint=s, gain=g, **shared) for s, g in zip(stages, gains, strict=True))]


def _paper():
    grid = {"rules": PUBLISHED, "format": "raw", "depth": 32, "layers": (8, 10, 12, 14), "joint": ((8, 14),)}
    names = {"family": "LLaMA-3-8B", "model": "meta-llama/Meta-Llama-3-8B-Instruct", "compared": True}
    return [
        measured(checkpoint=checkpoint, primary=bool(gain), gain=gain, size=size, **grid, **names)
        for size in (24, 70)
        for checkpoint, gain in (("base", 0), ("instruct", 1))
    ]


RUNS = {
    "usual": lambda: lineage(("base", "sft", "dpo", "instruct"), replies=True, exact_scan=True),
    "one_layer_failing": lambda: [measured(broken=True, layers=(7,), joint=(), alphas=(1.0,), seeds=(0,))],
    "eighty_layers": lambda: [measured(depth=80, layers=tuple(range(80)), joint=((20, 60),), seeds=(0,))],
    "five_families": lambda: [
        measured(family=f"Family-{depth}", depth=depth, layers=(depth // 4, depth * 3 // 4), joint=(), gain=depth / 30)
        for depth in (16, 24, 32, 42, 80)
    ],
    "published": _paper,
    "hostile": lambda: lineage(("base", "[*stage", "instruct"), text=HOSTILE, family=HOSTILE[1:], model=HOSTILE),
}


@cache
def run(name):
    """The findings and the manifest."""
    findings = Findings(RUNS[name]())
    title = HOSTILE if name == "hostile" else name
    return findings, {
        "name": title,
        "study": {"protocol": "published" if name == "published" else "controlled"},
        "notes": [f"A note on {title}."],
        "models": [{"name": findings.views[0].view.model, "revision": None, "weights": "ab" * 32}],
        "study_hash": "cd" * 32,
        "plan_hash": "ef" * 32,
        "versions": {"python": "3.11.7", "sayso": None},
        "machines": [{"device": "cpu", "dtype": "float32", "hardware": "a test"}],
    }
