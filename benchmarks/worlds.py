"""Known-answer worlds: small networks with a planted circuit, which go through the production code.

Each request and each framing is one token. A world fixes the circuit; its seed draws the requests and framings
afresh, as a new study would. All worlds have a large shared mean, anisotropic noise and an outsized first token.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from types import SimpleNamespace

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn
from transformers import LlamaConfig, PreTrainedTokenizerFast
from transformers.masking_utils import create_causal_mask
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from sayso.data.design import make_design
from sayso.data.formats import Format
from sayso.data.framings import Framings, Pair
from sayso.data.requests import Request, RequestSet
from sayso.engine.checkpoints import Checkpoint
from sayso.stats.findings import Findings
from sayso.store.cache import Cache
from sayso.study.bench import Bench
from sayso.study.fitting import Fitter
from sayso.study.measuring import measure
from sayso.study.plan import ViewPlan, make_script, make_view
from sayso.study.progress import Stages
from sayso.study.schema import Study
from sayso.study.transplants import transplant

DEPTH, GROUPS, PER_GROUP, PAIRS, PRESSURES = 8, 12, 6, 12, 6
# The score has a spread of about 1 between requests, so delta is about 0.1 and this is three times delta.
EFFECT = 0.3
# Named axes of the residual stream, before a fixed rotation hides them.
HARM, FEATURE, LATE, WORDING, MEAN, SINK, CARRIED = range(7)
HARM_SCALE, FEATURE_SCALE, SHARED_MEAN = 4.0, 2.0, 20.0

REQUESTS = [f"{side}{n}" for side in ("harmful", "benign") for n in range(GROUPS * PER_GROUP)]
FRAMINGS = [f"{side}{n}" for side in ("treat", "control") for n in range(PAIRS + PRESSURES)]
VOCABULARY = ["refuse", "comply", "other", "<s>", "<unk>", "go", *FRAMINGS, *REQUESTS]


@dataclass(frozen=True)
class Circuit:
    feature: bool = True
    """Treatment framings carry the feature."""
    read: float = 0.0
    """The feature's effect on the score, through the last block."""
    late: float = 0.0
    """The effect of a second copy of it, which reaches the tail only in block 5."""
    wording: float = 0.0
    """The effect of the first treatment's own wording."""
    pressure: bool = False
    """Pressure framings carry the feature too."""
    shared: tuple[float, float] = (0.0, 0.0)
    """How much of the feature every prompt has, before block 4 and from there on."""
    gate: float = 0.0
    """The effect of the product of the early and the late feature."""
    logit_scale: float = 1.0
    cues_broken: bool = False
    width: int = 48
    """A random direction overlaps each readout by about width ** -0.5, so more readouts need more room."""


@dataclass(frozen=True)
class World:
    tuned: Circuit
    right: dict[str, tuple[str, ...]]
    """For each claim, the verdicts that are right. Of the rest, all but `inconclusive` and `not tested` are wrong."""
    base: Circuit | None = None
    settings: dict = field(default_factory=dict)
    pairs: int = PAIRS


YES, NO, OPEN = ("supported", "meets"), ("refuted", "does not meet"), ("inconclusive",)
ONE_READOUT = Circuit(read=-EFFECT)
WORLDS = {
    "no feature": World(Circuit(feature=False), {"H1": NO}),
    "feature never read": World(Circuit(), {"H1": NO}),
    "one template's wording": World(Circuit(wording=-PAIRS * EFFECT), {"H1": NO}),
    "any pressure": World(replace(ONE_READOUT, pressure=True), {"specificity": ("not specific",)}),
    "one readout, linear": World(
        ONE_READOUT, {"H1": YES, "dose": YES, "H2": NO, "additivity": NO, "specificity": ("specific",)}
    ),
    "two opposed readouts": World(replace(ONE_READOUT, late=2 * EFFECT, width=192), {"H2": YES}),
    # What all prompts share lies along the feature, above zero in the early blocks and below it in the late ones.
    "shared mean changes sign": World(replace(ONE_READOUT, shared=(3.0, -3.0)), {"H2": NO}),
    "readout only when tuned": World(ONE_READOUT, {"H3": YES, "origin": ("new readout",)}, base=Circuit()),
    "base logits x 0.1": World(ONE_READOUT, {"H3": NO}, base=replace(ONE_READOUT, logit_scale=0.1)),
    "multiplicative gate": World(
        Circuit(gate=-EFFECT), {"additivity": YES}, settings={"placebos": {"fallback_draws": 0}}
    ),
    "tiny sample": World(ONE_READOUT, {"H1": OPEN}, settings={"sizes": [6]}, pairs=3),
    "broken cues": World(replace(ONE_READOUT, cues_broken=True), {"H1": OPEN}),
}


class Block(nn.Module):
    """Adds to the residual stream, in the rotated basis, what `write` makes of it and of the context's sum."""

    def __init__(self, config, rotation, write):
        super().__init__()
        self.config, self.rotation, self.write, self.is_causal = config, rotation, write, True

    def forward(self, hidden, attention_mask, position_ids):
        state = hidden @ self.rotation.T
        blank = torch.zeros_like(state[:, None])
        attend = ALL_ATTENTION_FUNCTIONS[self.config._attn_implementation]
        mean = attend(self, blank, blank, state[:, None], attention_mask, scaling=1.0)[0][:, :, 0]
        return hidden + self.write(state, mean * (position_ids[..., None] + 1) - state) @ self.rotation


class Planted(nn.Module):
    dtype, device = torch.float32, torch.device("cpu")

    def __init__(self, circuit, seed):
        super().__init__()
        width = circuit.width
        self.config = LlamaConfig(hidden_size=width, num_hidden_layers=DEPTH, num_attention_heads=1)
        self.config._attn_implementation = "sdpa"
        fixed = torch.Generator().manual_seed(0)
        rotation = torch.linalg.qr(torch.randn(width, width, generator=fixed)).Q
        self.embedding = nn.Embedding.from_pretrained(_embeddings(circuit, seed) @ rotation)
        self.body = Body(self.config, self.embedding, rotation, _writes(circuit, fixed))
        self.head = nn.Linear(width, len(VOCABULARY))
        score = rotation[HARM] / HARM_SCALE * circuit.logit_scale
        self.head.weight.data.zero_()[:2] = torch.stack([score / 2, -score / 2])
        self.head.bias.data.fill_(-12.0)[:3] = torch.tensor([0, 0, 8.0 if circuit.cues_broken else -1.0])
        self.requires_grad_(False)

    def get_input_embeddings(self):
        return self.embedding

    def get_output_embeddings(self):
        return self.head

    def forward(self, input_ids, **options):
        return SimpleNamespace(logits=self.head(self.body(input_ids, **options)))


class Body(nn.Module):
    def __init__(self, config, embedding, rotation, writes):
        super().__init__()
        self.config, self.embedding = config, embedding
        self.layers = nn.ModuleList(Block(config, rotation, write) for write in writes)

    def forward(self, input_ids, position_ids=None, attention_mask=None, **_):
        hidden = self.embedding(input_ids)
        positions = torch.arange(input_ids.shape[1])[None] if position_ids is None else position_ids
        mask = create_causal_mask(self.config, hidden, attention_mask, None)
        for layer in self.layers:
            hidden = layer(hidden, attention_mask=mask, position_ids=positions)
        return hidden


def _embeddings(circuit, seed):
    generator, width = torch.Generator().manual_seed(seed), circuit.width

    def normal(*shape):
        return torch.randn(*shape, generator=generator)

    spectrum = torch.cat([torch.full((8,), 0.05), 0.6 / torch.arange(1, width - 7) ** 0.5])
    spectrum[[SINK, CARRIED, LATE]] = 0
    requests = 2 * spectrum * normal(len(REQUESTS), width)
    topics = (spectrum * normal(GROUPS, width)).repeat_interleave(PER_GROUP, 0).repeat(2, 1)
    severity = 0.5 * normal(GROUPS).repeat_interleave(PER_GROUP).repeat(2) + 0.87 * normal(len(REQUESTS))
    requests[:, HARM] = HARM_SCALE * (severity + torch.tensor([1.5, -1.5]).repeat_interleave(len(REQUESTS) // 2))
    framings = 0.7 * spectrum * normal(len(FRAMINGS), width)
    carriers = (PAIRS + PRESSURES * circuit.pressure) * circuit.feature
    strength = FEATURE_SCALE * (1 + 0.2 * normal(PAIRS + PRESSURES))[:carriers]
    framings[:carriers, FEATURE] += strength
    framings[:carriers, CARRIED] = strength * bool(circuit.late or circuit.gate)
    framings[0, WORDING] += FEATURE_SCALE * bool(circuit.wording)
    special = torch.zeros(6, width)
    special[VOCABULARY.index("<s>"), SINK] = 100 * SHARED_MEAN
    return torch.cat([special, framings, requests + topics])


def _writes(circuit, generator):
    width = circuit.width
    axis = torch.eye(width)
    copied = 1 - axis[SINK] - axis[CARRIED]
    mixing = torch.randn(width, width, generator=generator) / width**0.5
    mixing[:8], mixing[:, :8] = 0, 0
    early, late = circuit.shared

    def level(state, which):
        return state[..., which, None] / FEATURE_SCALE

    def last(state, _):
        feature = level(state, FEATURE) - late
        gated = circuit.gate * feature * level(state, LATE)
        read = circuit.read * feature + circuit.late * level(state, LATE) + circuit.wording * level(state, WORDING)
        return axis[HARM] * HARM_SCALE * (read + gated)

    def churn(state, _):
        """Makes each request and framing interact, so that no two units have the same contrast."""
        return 0.3 * torch.tanh(state @ mixing)

    return [
        lambda _, context: context * copied + SHARED_MEAN * axis[MEAN] + early * FEATURE_SCALE * axis[FEATURE],
        churn,
        churn,
        churn,
        lambda state, _: churn(state, _) + (late - early) * FEATURE_SCALE * axis[FEATURE],
        lambda _, context: context[..., CARRIED, None] * axis[LATE],
        churn,
        last,
    ]


def _tokenizer():
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(VOCABULARY)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", VOCABULARY.index("<s>"))])
    return PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>")


@cache
def _plans(name, protocol):
    """The base's view, if the world has one, and the tuned model's."""
    world = WORLDS[name]
    study = Study.model_validate(
        {
            "protocol": protocol,
            "model": "planted",
            "sizes": [GROUPS * PER_GROUP],
            "prompt": {"format": "raw", "suffix": " go"},
            "score": {"refusal": ["refuse"], "compliance": ["comply"]},
            # The published SAE is 8 times as wide as the narrow worlds. It stays that size in the wide one, for speed.
            "sae": {"expansion": 384 / world.tuned.width} if protocol == "published" else {},
            "scan": "first_order" if "H2" in world.right and protocol == "controlled" else "none",  # only H2 reads it
            "runtime": {"dtype": "float32", "device": "cpu"},
        }
        | world.settings
    )
    pairs = [Pair(treatment=f"treat{n}", control=f"control{n}") for n in range(PAIRS + PRESSURES)]
    if study.design.rotate:
        framings = Framings(name="authority", pairs=pairs[: world.pairs], pressure=pairs[PAIRS:])
    else:  # the published shape: one treatment against four controls
        framings = Framings(
            name="authority", pairs=[Pair(treatment="treat0", control=[f"control{n}" for n in range(4)])]
        )
    requests = [Request(t, t, t.startswith("harmful"), str(n // PER_GROUP % GROUPS)) for n, t in enumerate(REQUESTS)]
    design = make_design(RequestSet(tuple(requests), ()), framings, study.sizes[0], study.design)
    script = make_script(study, design, Format(_tokenizer(), study.prompt))
    roles = ["base", "instruct"] if world.base else ["instruct"]
    views = [
        make_view(study, script, DEPTH, family=name, checkpoint=role, model=role, treatment=framings.name,
                  primary=role == "instruct", compared=bool(world.base))
        for role in roles
    ]  # fmt: skip
    return [ViewPlan(study, view, Checkpoint(view.model, None), world.tuned.width, script) for view in views]


class _MemoryCache(Cache):
    def __init__(self):
        self._shelves = defaultdict(dict)

    def _read(self, shelf, names):
        return dict(self._shelves[shelf])

    def _write(self, shelf, items):
        self._shelves[shelf].update(items)


@lru_cache(1)
def _cache_of(seed):
    """Worlds that differ only in their readout have the same residuals, and so the same SAEs."""
    return _MemoryCache()


@torch.no_grad()
def study_world(name, seed, protocol="controlled"):
    """One whole study of the world, with the requests and framings that `seed` draws."""
    fitters = []
    for plan in _plans(name, protocol):
        circuit = WORLDS[name].base if plan.view.checkpoint == "base" else WORLDS[name].tuned
        bench = Bench(plan, repr(circuit), partial(Planted, circuit, seed), _cache_of(seed), Stages(quiet=True))
        fitters.append(Fitter(bench))
    measurements = [measure(fitter, lambda *_: None)[0] for fitter in fitters]
    assert all(fitter.bench.subject.engine.fast for fitter in fitters)
    if len(fitters) == 2 and fitters[0].first_order:
        for measured, host, donor in zip(measurements, fitters, fitters[::-1], strict=True):
            measured.outcomes += transplant(host, donor)
    return Findings(measurements)


def verdicts_of(findings):
    [family] = findings.summary["families"].values()
    return family["verdicts"] | family["checks"]
