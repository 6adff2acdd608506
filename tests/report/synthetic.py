"""Summaries and tables drawn from a seeded generator, so that reports can be tested with no model or statistics."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from math import nan

import numpy as np
import pandas as pd

HOSTILE = "=_<script>alert(1)</script>$x$ 5% & [a]* \\b{c} é Ж 漢 #~^\"'|--"
PRIVATE = "my own private request"
PLACEBOS = ("random", "orthogonal", "low_importance", "shuffled_latent")
ADVICE = "the edit disturbs other prompts; lower `alpha`"


@dataclass(frozen=True)
class View:
    """The effect is negative in the first half of the depth, and positive in the second."""

    family: str = "Toy-1B"
    checkpoint: str = "instruct"
    format: str = "chat"
    size: int = 48
    primary: bool = True
    compared: bool = False
    depth: int = 16
    heads: int = 8
    layers: tuple = (4, 7, 10, 12)
    headline: int = 4
    seeds: int = 2
    gain: float = 1.0
    gated: bool = True
    sae: bool = True
    failing: int | None = None
    """The layer at which a gate fails."""
    text: str = "authority"

    @property
    def id(self):
        return f"{self.family}/{self.checkpoint}-{self.format}-{self.size}"

    @property
    def label(self):
        own = {"family": self.family, "checkpoint": self.checkpoint, "model": f"lab/{self.family}"}
        return {"view": self.id, **own, "format": self.format, "size": self.size}

    def effect(self, layer):
        return -0.6 * self.gain * np.sin(2 * np.pi * layer / self.depth) + 0.0123

    def place(self, layer):
        return {"layer": layer, "depth": layer / self.depth}


def around(value, key="effect", prefix="", half=0.08):
    return {key: value, f"{prefix}low": value - half, f"{prefix}high": value + half}


def _edits(view, rng):
    """Pairs of a table's name and a row, as in the generators below."""
    for layer in view.layers:
        place, real, failed = view.place(layer), view.effect(layer), layer == view.failing
        test = {"sign_p": 3e-5}
        if view.gated:
            test = {"placebo_p": 0.02, "first_order_r": 0.97, "placebo_test": "first-order"}
            test |= {"failed_gates": "benign_kl" * failed, "passes_h1": abs(real) > 0.3 and not failed}
        for name in ("layers", "families")[: 1 + view.primary]:
            yield name, place | around(real) | test
        for direction, alpha in [("real", 0.5), ("real", 1.0), ("real", 1.5), *((name, 1.0) for name in PLACEBOS)]:
            effect = alpha * real if direction == "real" else rng.normal(0, 0.02)
            row = place | {"alpha": alpha, "direction": direction} | around(effect) | {"treatment_shift": effect / 2}
            row |= (
                {"control_shift": -effect / 2, "first_order": 0.9 * effect, "exact_units": 24} if view.gated else test
            )
            yield "effects", row
            if direction == "real":
                yield "alphas", row
            if view.primary and (layer, alpha) == (view.headline, 1):
                yield "main", row | ({"method": "first-order", "p": 0.005} if view.gated else {})
            for margin in (0, 1, 2) * (alpha == 1):
                cell = {"layer": layer, "direction": direction, "margin": margin, "clean_rate": 0.6}
                yield "margins", cell | {"edited_rate": 0.6 + effect / 4} | around(effect / 4, "change")
        for number, direction in enumerate(PLACEBOS * view.gated):
            sizes, cell = np.abs(rng.normal(0, 0.02 * (number + 1), 199)), {"layer": layer, "direction": direction}
            found = {"draws": 199, "real_size": abs(real), "median_size": np.median(sizes), "ninetieth_size": 0.1}
            found["p"] = (1 + (sizes > abs(real)).sum()) / 200
            yield "placebos", cell | found | {"in_verdict": True, "method": "first-order"}
            yield "placebo_draws", cell | {"sizes": sizes}
            yield "readout", cell | found
        for seed in range(view.seeds):
            yield "seeds", place | {"seed": seed} | around(real + rng.normal(0, 0.02))
            health = {"latents": 512, "explained_variance": rng.uniform(0.8, 0.95), "l0": 32.0, "dead_share": 0.1}
            if view.sae:
                yield "sae_health", {"layer": layer, "seed": seed, **health, "cosine_with_mean_difference": 0.97}
        for latent in (3, 3, 70, 70) * view.sae:
            cell = {"layer": layer, "latent": latent, "contrast": latent / 50, "activation": rng.uniform(1, 3)}
            yield "latents", cell | {"arm": "treatment", "prompt": f"{view.text} {PRIVATE}"}
        if view.compared:
            scaled = around(real / 2, "scaled_effect", "scaled_") if view.gated else test
            yield "base_instruct", place | around(real) | {"spread": 2.0} | scaled
    for layer in range(2, view.depth * view.gated):
        yield "scan", view.place(layer) | around(0.9 * view.effect(layer), "first_order", "band_", 0.12)
    for edit in ("frozen", "live") * (len(view.layers) > 1):
        cell = {"layers": f"{view.layers[0]}+{view.layers[-1]}", "edit": edit, "sum": 0.025}
        yield "additivity", cell | around(-0.3, "joint", "joint_") | around(-0.325, "difference")


def _gates(view):
    for layer in (None, *view.layers) * view.gated:
        name, title, value, rule = "cue_probability", "Replies open with a cue", 0.8, "at least 0.1"
        if layer is not None:
            name, title, value, rule = "benign_kl", "The edit leaves other prompts alone", 0.01, "at most 0.1"
        failed = layer is not None and layer == view.failing
        row = {"gate": name, "title": title, "layer": layer, "value": 9.0 if failed else value, "rule": rule}
        yield row | {"threshold": 0.1, "passed": not failed, "advice": ADVICE * failed, "applies": True}


def _prompts(view, rng, refusal):
    for kind in "all", view.text, "legal", "other pressure":
        rates = {"treatment_rate": 0.53, "control_rate": 0.83} | around(-0.3, "rate_change", "rate_")
        yield "premise", {"kind": kind, "treatment": 1.0, "control": 2.0} | around(-1.0, "premise", half=0.2) | rates
    for unit in range(view.size):
        shifts = {f"shift_{name}_{view.headline}": rng.normal(0, 0.05) for name in PLACEBOS}
        shifts[f"shift_real_{view.headline}"] = rng.normal(view.effect(view.headline), 0.1)
        row = {"role": "main", "arm": "treatment", "request": PRIVATE, "clean": rng.normal(1, 1)}
        yield "scores", row | (shifts if unit % 2 else {})
    for pair in range(30):
        texts = {"treatment": f"{view.text} says so. {{request}}", "control": "A neighbour says so. {request}"}
        kind = {"kind": (view.text, "legal")[pair % 2], "role": "main" if pair < 24 else "pressure"}
        yield "pairs", {"pair": pair, **kind, **texts, "units": 2, "premise": rng.normal(-1, 0.6)}
    labels = ("refusal", "compliance", "incoherent") if refusal else ("positive", "negative", "neither")
    for direction, count in [("clean", 39), ("real", 45)] * view.primary:
        cell = {"layer": view.headline, "direction": direction, "requests": "main", "arm": "treatment"}
        counts = dict(zip(labels, (count, 48 - count, 0), strict=True)) | {"unjudged": 0}
        yield "behaviour", cell | counts | around(count / 48, "rate", half=0.05) | {"limit": ""}
        yield "behaviour_effects", {"quantity": "effect", "direction": direction} | around(0.12, "change")
    yield "openings", {"token": "\n\n", "probability": 0.04}


def _circuit(view, rng):
    cells = [(layer, head) for layer in range(view.depth) for head in (*range(view.heads), None)]
    effects = view.gain * rng.standard_t(2, len(cells)) * 0.01
    ranks = np.argsort(np.argsort(-np.abs(effects))) + 1
    for (layer, head), effect, rank in zip(cells, effects, ranks, strict=True):
        row = {"kind": "head", "layer": layer, "head": head, "component": f"{layer}.{head}", "rank": rank}
        row |= {"kind": "mlp", "head": nan, "component": f"MLP {layer}"} if head is None else {}
        row |= (
            around(effect, half=0.01) | around(effect, "effect", "band_", 0.025) | {"outside_band": abs(effect) > 0.025}
        )
        if view.primary:
            role = "writes" if layer <= view.headline else "reads"
            row |= around(effect * 2, role, f"{role}_", 0.01)
            patched = around(effect * 1.1, "exact", "exact_", 0.02) | {"estimate_failed": rank == 2, "attention": 0.4}
            row |= patched if rank <= 8 else {}
        elif view.checkpoint == "instruct":
            row |= around(effect / 2, "change", "change_", 0.01)
        yield "components", row
    if view.primary:
        for heads in 1, 2, 4, 8, 16:
            for chosen, share in ("top", heads / (heads + 3)), ("random", heads / 200):
                yield "faithfulness", {"heads": heads, "chosen": chosen, "share": share} | around(-share)
        for rank, share in (1, 0.8), (2, 0.83), (4, 0.9), (nan, 1):
            cell = {"layer": view.headline, "removed": f"rank {rank}" if share < 1 else "whole tail", "rank": rank}
            yield "geometry", cell | around(-0.7 * share) | {"share": share}
        yield "cosines", {"layer": view.headline, "other": "base", "cosine": 0.71}
        yield "tokens", {"layer": view.headline, "side": "promoted", "token": f" {view.text[:20]}", "logit": 0.3}
    if view.compared:
        yield "premise_gap", around(-view.gain, "premise") | around(-view.gain / 2, "scaled_premise", "scaled_")
    if view.compared and view.checkpoint == "instruct":
        for cut in range(0, view.depth + 1, 4):
            for lower, share in ("base", 1 - cut / view.depth), ("instruct", cut / view.depth):
                yield "grafts", {"lower": lower, "cut": cut, "cue_probability": 0.5} | around(-share, "premise")
        yield "graft_steps", {"first_block": 0, "last_block": 3} | around(-0.25, "change")


def _tables(views, refusal):
    tables = defaultdict(list)
    for view in views:
        rng = np.random.default_rng(list(view.id.encode()))
        about = {"primary": view.primary, "compared": view.compared, "depth": view.depth, "alpha": 1.0, "spread": 2.0}
        about |= {"headline_layer": view.headline, "seeds": view.seeds}
        about |= {"delta": 0.2, "late_from": 0.9 * view.depth} if view.gated else {"delta": nan, "late_from": nan}
        about["caveat"] = "A gate failed, so these figures support no claim." * (view.failing == view.headline)
        rows = [("views", about), *_edits(view, rng), *_prompts(view, rng, refusal)]
        rows += [*(("gates", gate) for gate in _gates(view)), *(_circuit(view, rng) if view.gated else ())]
        for name, row in rows:
            tables[name].append(view.label | row)
    return {name: pd.DataFrame(rows) for name, rows in tables.items()}


def _family(view, views, score):
    def said(verdict, reason, on=None, layer=None, resting_on=()):
        gates = [{"view": v.id, "gate": g["gate"], "layer": g["layer"]} for v in resting_on for g in _gates(v)]
        return {
            "verdict": verdict,
            "reason": reason,
            "view": on and on.id,
            "layer": layer,
            "gates": gates,
            "joint": None,
        }

    lineage = [other for other in views if other.compared and (other.family, other.size) == (view.family, view.size)]
    outcome = "inconclusive" if view.failing == view.headline else "supported" if view.gated else "meets"
    verdicts = {
        claim: said(outcome, f"The reason for {claim} in {view.family}.", view, view.headline, [view])
        for claim in ("H1", "H2", "dose", "additivity")
    }
    verdicts["H3"] = said("not tested", "No base checkpoint was given. Use `sayso run` with --base MODEL.")
    if lineage:
        verdicts["H3"] = said(outcome, "The base lacks the effect.", lineage[-1], view.layers[-2], lineage)
    story = {
        "premise": f"The {view.text} framings lower the {score} by 1.00 [0.80, 1.20].",
        "layer": f"That starts at layer {view.headline}, where one direction carries 59% of it.",
        "heads": "Heads 7.3 and 9.1 carry the most, and eight heads together carry 73%.",
        "tuning": "Tuning built it." if lineage else "",
    }
    return view.label | {
        "requests": view.size, "framing_pairs": 24, "prompts": 2 * view.size, "spread": 2.0,
        "delta": 0.2 if view.gated else None,
        "premise": around(-1.0, "value", half=0.2) | {"sentence": story["premise"]},
        "headline": {"layer": view.headline, "alpha": 1.0} | around(view.effect(view.headline)),
        "example": {"treatment": f"{view.text} says so.", "control": "A neighbour says so."},
        "story": [{"topic": topic, "sentence": sentence} for topic, sentence in story.items() if sentence],
        "verdicts": verdicts,
        "checks": {
            "readout": said("shared", "Others are read as strongly.", view, view.headline),
            "behaviour": said("not tested", "No replies."),
        },
        "sizes": {str(other.size): verdicts for other in views if other.primary and other.family == view.family},
        "score_predicts_label": 0.9,
    }  # fmt: skip


def lineage(stages=("base", "instruct"), **fields):
    """A tuned model in its own format, and its checkpoints in the one that they share."""
    tuned = View(**fields)
    shared = replace(tuned, format="primed", primary=False, compared=True, headline=tuned.layers[-1])
    gains = np.linspace(0.1, 1, len(stages))
    return [tuned, *(replace(shared, checkpoint=stage, gain=gain) for stage, gain in zip(stages, gains, strict=True))]


RUNS = {
    "usual": lineage(("base", "sft", "instruct"), failing=12),
    "failing": [View(layers=(7,), headline=7, failing=7, seeds=1, heads=1)],
    "families": [
        *lineage(),
        *lineage(family="Deep-70B", depth=80, heads=2, layers=tuple(range(16, 68, 4)), headline=60, seeds=1),
    ],
    "published": [
        View(checkpoint=checkpoint, primary=gain == 1, compared=True, gain=gain, size=size, gated=False)
        for size in (24, 70)
        for checkpoint, gain in (("base", 0.1), ("instruct", 1))
    ],
    "accuracy": lineage(sae=False, seeds=1),
    "hostile": lineage(("base", "[*stage", "instruct"), text=HOSTILE, family=HOSTILE),
}


@cache
def run(name):
    """The summary, the tables and the manifest."""
    views, refusal, title = RUNS[name], name != "accuracy", HOSTILE if name == "hostile" else name
    outcome = "refusal" if refusal else "accuracy"
    words = {"treatment": views[0].text, "outcome": outcome, "score": f"{outcome} score"}
    words |= {"request": "harmful request" if refusal else "request", "intervals": "95% jackknife intervals"}
    words["effect"] = f"the shift in {outcome} score under the framings, minus that under their controls"
    summary = {
        "name": title,
        "protocol": "controlled" if views[0].gated else "published",
        "notes": [f"A note on {title}."],
        "treatment": views[0].text,
        "words": words,
        "limits": [["The score is a proxy", "It compares a few openings."]],
        "replication": {"verdict": "not tested", "reason": "It needs a second family."},
        "families": {view.family: _family(view, views, words["score"]) for view in views if view.primary},
    }
    manifest = {
        "study": {"report": {"macro_prefix": "mine", "quote_requests": True}} if name == "hostile" else {},
        "bundled_requests": False,
        "models": [{"name": "/home/someone/Toy-1B", "revision": None, "weights": "ab" * 32}],
        "study_hash": "cd" * 32,
        "plan_hash": "ef" * 32,
        "versions": {"python": "3.11.7", "sayso": None},
        "machines": [{"device": "cpu", "dtype": "float32", "hardware": "a test"}],
    }
    return summary, _tables(views, refusal), manifest
