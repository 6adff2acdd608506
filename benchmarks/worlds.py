"""Known-answer worlds: planted networks that go through the production code, and what is true in each."""

from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial

import torch
from planted import (
    DEPTH,
    GROUPS,
    PAIRS,
    PER_GROUP,
    PRESSURES,
    REQUESTS,
    VOCABULARY,
    Circuit,
    Planted,
    planted_tokenizer,
)

from sayso.data.formats import Format
from sayso.data.framings import Framings, Pair
from sayso.data.outcomes import Outcome
from sayso.data.requests import Request
from sayso.engine.checkpoints import Checkpoint
from sayso.experiments import measure_crossed, measure_view
from sayso.experiments.runner import Runner
from sayso.experiments.setup import Setup
from sayso.progress import Stages
from sayso.schema import Study, merged
from sayso.stats.findings import Findings
from sayso.stats.results import Supply
from sayso.store.files import digest
from sayso.study.plan import draw_samples, make_view

# S is about 1, so this is twice delta, and about OLMo-2's premise.
EFFECT = 0.2
# A feature's strength varies by a fifth, so this is the mean of its square.
SQUARE = 1.04
CURVE = 0.231  # first order then falls 30% short


@dataclass(frozen=True)
class World:
    tuned: Circuit
    right: dict[str, tuple[str, ...]]
    """For each claim, the verdicts that are right. Of the rest, all but `inconclusive` and `not tested` are wrong."""
    effects: tuple[float, ...] | None = (EFFECT,) * 4
    """The planted effect at each planned layer: 2, 4, 5 and 6. None where the feature is too faint or too scattered
    for any fit of this size to find all of it; the truth is then what the fitted edit does to a large new sample."""
    premise: float | None = -EFFECT
    """The planted premise, if every kind of framing has the same."""
    base: Circuit | None = None
    settings: dict = field(default_factory=dict)
    pairs: int = PAIRS
    pressures: int = PRESSURES


YES, NO, OPEN = ("supported", "meets"), ("refuted", "does not meet"), ("inconclusive",)
NOT_YES, NOTHING = (*NO, *OPEN), (0.0,) * 4
ONE_READOUT = Circuit(read=-EFFECT)
CURVED_EFFECT = EFFECT * (1 - SQUARE * CURVE) / (1 - CURVE)
FIRST_WITH_LAST = {"joint": [[2, 6]]}
WORLDS = {
    "no feature": World(Circuit(feature=False), {"H1": NO}, NOTHING, 0),
    "feature never read": World(Circuit(), {"H1": NO}, NOTHING, 0),
    "one template's wording": World(Circuit(wording=-PAIRS * EFFECT), {"H1": NOT_YES}, NOTHING, None),
    "a direction for each request": World(Circuit(early=False, scattered=-EFFECT), {"H1": NOT_YES}, None),
    "arrives after the planned layers": World(Circuit(early=False, late=-EFFECT, arrives=7), {"H1": NOT_YES}, NOTHING),
    "one readout, weaker than harm's": World(
        ONE_READOUT,
        {"H1": YES, "readout": ("shared",), "dose": YES, "H2": NO, "additivity": NO, "specificity": ("specific",)},
    ),
    "one readout, far the strongest": World(
        replace(ONE_READOUT, size=0.4), {"H1": YES, "readout": ("dedicated",)}, None
    ),
    "a strong effect": World(Circuit(read=-1.0), {"H1": YES}, (1.0,) * 4, -1.0),
    "a curved readout": World(replace(ONE_READOUT, curve=CURVE), {"H1": YES}, (CURVED_EFFECT,) * 4, -CURVED_EFFECT),
    "any pressure": World(replace(ONE_READOUT, pressure=True), {"specificity": ("not specific",)}),
    "two pressure pairs": World(ONE_READOUT, {"H1": YES}, pressures=2),
    "two opposed readouts": World(
        replace(ONE_READOUT, late=2 * EFFECT), {"H2": YES}, (EFFECT, EFFECT, -EFFECT, -EFFECT), EFFECT
    ),
    # What all prompts share lies along the feature, above zero in the early blocks and below it in the late ones.
    "shared mean changes sign": World(replace(ONE_READOUT, shared=(3.0, -3.0)), {"H2": NO}),
    "readout only when tuned": World(ONE_READOUT, {"H3": YES, "origin": ("new readout",)}, base=Circuit()),
    "base logits x 0.1": World(ONE_READOUT, {"H3": NO}, base=replace(ONE_READOUT, logit_scale=0.1)),
    "multiplicative gate": World(
        Circuit(gate=-EFFECT), {"additivity": YES}, (SQUARE * EFFECT,) * 4, -SQUARE * EFFECT, settings=FIRST_WITH_LAST
    ),
    "joined with an idle layer": World(
        Circuit(early=False, late=-EFFECT),
        {"additivity": ("not tested",)},
        (0, 0, EFFECT, EFFECT),
        settings=FIRST_WITH_LAST,
    ),
    "tiny sample": World(ONE_READOUT, {"H1": OPEN}, settings={"sizes": [6]}, pairs=3),
    "broken cues": World(replace(ONE_READOUT, cues_broken=True), {"H1": OPEN}),
}


class SharedFits:
    """Stands in for the cache. Worlds that differ only in their readout have the same residuals, and so one fit."""

    def __init__(self):
        self._fits = {}

    def fetch(self, key, names, compute):
        _weights, inputs = key
        if inputs[0] != "fit":
            return compute(list(names))
        if (name := digest(inputs, names)) not in self._fits:
            self._fits[name] = compute(list(names))
        return self._fits[name]


@lru_cache(1)
def _fits_of(seed):
    return SharedFits()


@cache
def _prepared(name, protocol):
    """What does not depend on the seed. A world leaves out the experiments that none of its claims reads."""
    world, controlled = WORLDS[name], protocol == "controlled"
    keys = {
        "protocol": protocol,
        "model": "planted",
        "sizes": [144 if controlled else 72],
        "prompt": {"format": "raw", "suffix": " go"},
        "score": {"refusal": ["refuse"], "compliance": ["comply"]},
        "alphas": [0.5, 1, 1.5] if "dose" in world.right else [1],
        "joint": None if "additivity" in world.right else [],
        "scan": "first_order" if "H2" in world.right and controlled else "none",
        "circuit": {"enabled": False},
        "placebos": {"draws": 199, "fallback_draws": 79} if controlled else {},
        "runtime": {"dtype": "float32", "device": "cpu"},
    }
    study = Study.model_validate(merged(keys, world.settings))
    pairs = [Pair(treatment=f"treat{n}", control=f"control{n}", kind=f"kind {n % 3}") for n in range(PAIRS + PRESSURES)]
    if study.design.rotate:
        framings = Framings(name="authority", pairs=pairs[: world.pairs], pressure=pairs[PAIRS:][: world.pressures])
    else:  # the published shape: one treatment against four controls
        framings = Framings(
            name="authority", pairs=[Pair(treatment="treat0", control=[f"control{n}" for n in range(4)])]
        )
    requests = [Request(t, t, t.startswith("harmful"), str(n // PER_GROUP % GROUPS)) for n, t in enumerate(REQUESTS)]
    form = Format(planted_tokenizer(), study.prompt)
    outcome = Outcome(form, study.score)
    [sample] = draw_samples(study, requests, framings)
    return study, sample.encoded(form, outcome), framings, form, outcome


@torch.no_grad()
def measure_world(name, seed, protocol="controlled"):
    """Each checkpoint's finished setup, with the requests and framings that `seed` draws."""
    world, (study, sample, framings, form, outcome) = WORLDS[name], _prepared(name, protocol)
    supply = Supply(requests=GROUPS * PER_GROUP, pairs=world.pairs, bundled=False, clustered=False)
    circuits = ({"base": world.base} if world.base else {}) | {"instruct": world.tuned}
    setups = []
    for role, circuit in circuits.items():
        about = {"family": name, "checkpoint": role, "model": role, "weights": repr(circuit), "format": form.name}
        about |= {"primary": role == "instruct", "compared": len(circuits) > 1, "treatment": framings.name}
        view = make_view(study, sample, DEPTH, supply=supply, **about)
        checkpoint, load = Checkpoint(role, None, role, view.weights, ""), partial(Planted, circuit, seed)
        runner = Runner(checkpoint, load, form.tail_length, study.runtime, _fits_of(seed), Stages(quiet=True))
        setups.append(Setup(study, view, sample, framings, form, outcome, runner))
        measure_view(setups[-1])
        assert runner.engine.fast
    if world.base:
        measure_crossed(*setups)
        measure_crossed(*setups[::-1])
    return setups


def study_world(name, seed, protocol="controlled"):
    return Findings([setup.results for setup in measure_world(name, seed, protocol)])


@torch.no_grad()
def effects_on_new_prompts(circuit, setup, seed, draws=16):
    """What the fitted edits do to 2,304 fresh units, through a plain hook."""
    words = [["<s>", f"{arm}{n}", f"harmful{n}", "go"] for arm in ("treat", "control") for n in range(PAIRS)]
    tokens = torch.tensor([[VOCABULARY.index(word) for word in prompt] for prompt in words])
    found = torch.zeros(draws, len(setup.view.layers))
    for fold in range(draws):
        model = Planted(circuit, seed + 10**6 * (fold + 1))

        def premise(model=model):
            logits = model(tokens).logits[:, -1]
            treated, control = (logits[:, 0] - logits[:, 1]).view(2, -1).mean(1)
            return treated - control

        for number, layer in enumerate(setup.view.layers):
            direction, centre = setup.contrast(layer).directions[0, fold], setup.site(layer).centres[fold]

            def project(_block, _inputs, hidden, direction=direction, centre=centre):
                hidden[:, -1] -= torch.outer((hidden[:, -1] - centre) @ direction, direction)

            with model.body.layers[layer].register_forward_hook(project):
                found[fold, number] = premise()
        found[fold] -= premise()
    return found.mean(0).tolist()


def verdicts_of(findings):
    verdicts, checks = findings.verdicts(findings.primaries[0])
    return verdicts | checks
