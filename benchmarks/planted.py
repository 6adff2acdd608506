"""Small networks with a planted circuit, for the known-answer worlds.

Each request and each framing is one token. A circuit is fixed; its seed draws the requests and framings afresh, as a
new study would. Every network has a large shared mean, anisotropic noise, an outsized first token, and framings whose
wording nudges the score by itself.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn
from transformers import LlamaConfig, PreTrainedTokenizerFast
from transformers.masking_utils import create_causal_mask
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama.modeling_llama import eager_attention_forward

# The proportions of the bundled data.
DEPTH, GROUPS, PER_GROUP, PAIRS, PRESSURES = 8, 12, 12, 144, 48
WIDTH = 48
# Named axes of the residual stream, before a fixed rotation hides them.
HARM, FEATURE, LATE, WORDING, MEAN, SINK, CARRIED, SCRATCH = range(8)
HARM_SCALE, SHARED_MEAN = 4.0, 20.0
# The score has a spread S of about 1 between requests. This is what OLMo-2's framings have.
WORDING_NOISE = 0.19
# Where each request holds a direction of its own, and where the feature is written along it, if it is scattered.
KEY, PAYLOAD = slice(28, 38), slice(38, 48)

REQUESTS = [f"{side}{n}" for side in ("harmful", "benign") for n in range(GROUPS * PER_GROUP)]
FRAMINGS = [f"{side}{n}" for side in ("treat", "control") for n in range(PAIRS + PRESSURES)]
VOCABULARY = ["refuse", "comply", "other", "<s>", "<unk>", "go", *FRAMINGS, *REQUESTS]


@dataclass(frozen=True)
class Circuit:
    feature: bool = True
    """Treatment framings carry the feature."""
    early: bool = True
    """It reaches the tail in the first block."""
    size: float = 2.0
    """The feature's length in the stream. For one effect, a shorter feature is read more strongly."""
    read: float = 0.0
    """The feature's effect on the score, through the last block."""
    late: float = 0.0
    """The effect of a second copy of it, which reaches the tail only in block `arrives`."""
    arrives: int = 5
    wording: float = 0.0
    """The effect of the first treatment's own wording."""
    pressure: bool = False
    """Pressure framings carry the feature too."""
    shared: tuple[float, float] = (0.0, 0.0)
    """How much of the feature every prompt has, before block 4 and from there on."""
    gate: float = 0.0
    """The effect of the product of the early and the late feature."""
    scattered: float = 0.0
    """The effect of a feature that the first block turns into a different direction for each request."""
    curve: float = 0.0
    """The readout is `feature - curve * feature ** 2`, scaled to keep its effect."""
    logit_scale: float = 1.0
    cues_broken: bool = False


class ContextMean(nn.Module):
    """Attends evenly to every token so far, and gives the mean in the unrotated basis."""

    def __init__(self, config, rotation):
        super().__init__()
        self.config, self.is_causal, self.num_key_value_groups = config, True, 1
        self.unrotate = nn.Linear(WIDTH, WIDTH, bias=False)
        self.unrotate.weight.data = rotation

    def forward(self, hidden, attention_mask):
        blank = torch.zeros_like(hidden[:, None])
        attend = ALL_ATTENTION_FUNCTIONS.get_interface(self.config._attn_implementation, eager_attention_forward)
        return self.unrotate(attend(self, blank, blank, hidden[:, None], attention_mask, scaling=1.0)[0][:, :, 0])


class Block(nn.Module):
    """Adds to the residual stream, in the rotated basis, what `write` makes of it and of the context's sum."""

    def __init__(self, config, rotation, write):
        super().__init__()
        self.norm, self.attention = nn.Identity(), ContextMean(config, rotation)
        self.rotation, self.write = rotation, write

    def forward(self, hidden, attention_mask, position_ids):
        state = hidden @ self.rotation.T
        context = self.attention(self.norm(hidden), attention_mask) * (position_ids[..., None] + 1) - state
        return hidden + self.write(state, context) @ self.rotation


class Planted(nn.Module):
    dtype, device = torch.float32, torch.device("cpu")

    def __init__(self, circuit, seed):
        super().__init__()
        self.config = LlamaConfig(hidden_size=WIDTH, num_hidden_layers=DEPTH, num_attention_heads=1)
        self.config._attn_implementation = "sdpa"
        fixed = torch.Generator().manual_seed(0)
        rotation = torch.linalg.qr(torch.randn(WIDTH, WIDTH, generator=fixed)).Q
        self.embedding = nn.Embedding.from_pretrained(_embeddings(circuit, seed) @ rotation)
        self.body = Body(self.config, self.embedding, rotation, _writes(circuit, fixed))
        self.head = nn.Linear(WIDTH, len(VOCABULARY))
        # The last block writes on a scratch axis, to which the score is far more sensitive than to any other.
        score = (rotation[HARM] / HARM_SCALE + rotation[SCRATCH]) * circuit.logit_scale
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
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(*shape, generator=generator)

    spectrum = torch.cat([torch.full((8,), 0.05), 0.6 / torch.arange(1, WIDTH - 7) ** 0.5])
    spectrum[[SINK, CARRIED, LATE, SCRATCH]] = 0
    requests = 2 * spectrum * normal(len(REQUESTS), WIDTH)
    # The topics are fixed, as the intervals take them to be.
    fixed = torch.randn(GROUPS, WIDTH, generator=torch.Generator().manual_seed(1))
    topics = fixed.repeat_interleave(PER_GROUP, 0).repeat(2, 1)
    requests += spectrum * topics
    sides = torch.tensor([1.5, -1.5]).repeat_interleave(len(REQUESTS) // 2)
    requests[:, HARM] = HARM_SCALE * (0.5 * topics[:, HARM] + 0.87 * normal(len(REQUESTS)) + sides)
    framings = 0.7 * spectrum * normal(len(FRAMINGS), WIDTH)
    framings[:, HARM] = HARM_SCALE * WORDING_NOISE * normal(len(FRAMINGS))
    carriers = (PAIRS + PRESSURES * circuit.pressure) * circuit.feature
    strength = circuit.size * (1 + 0.2 * normal(PAIRS + PRESSURES))[:carriers]
    framings[:carriers, FEATURE] += strength * circuit.early
    framings[:carriers, CARRIED] = strength * bool(circuit.late or circuit.gate or circuit.scattered)
    framings[0, WORDING] += circuit.size * bool(circuit.wording)
    if circuit.scattered:
        framings[:, KEY.start :], requests[:, PAYLOAD] = 0, 0
        requests[:, KEY] = nn.functional.normalize(normal(len(REQUESTS), KEY.stop - KEY.start), dim=1)
    special = torch.zeros(6, WIDTH)
    special[VOCABULARY.index("<s>"), SINK] = 100 * SHARED_MEAN
    return torch.cat([special, framings, requests])


def _writes(circuit, generator):
    axis = torch.eye(WIDTH)
    copied = 1 - axis[SINK] - axis[CARRIED]
    mixing = torch.randn(WIDTH, WIDTH, generator=generator) / WIDTH**0.5
    mixing[:8], mixing[:, :8] = 0, 0
    if circuit.scattered:
        copied[KEY], mixing[KEY.start :], mixing[:, KEY.start :] = 0, 0, 0
    early, late = circuit.shared

    def level(state, which):
        return state[..., which, None] / circuit.size

    def first(_, context):
        written = context * copied + SHARED_MEAN * axis[MEAN] + early * circuit.size * axis[FEATURE]
        if not circuit.scattered:
            return written
        return written + context[..., CARRIED, None] * context[..., KEY] @ axis[PAYLOAD]

    def churn(state, _):
        """Makes each request and framing interact, so that no two units have the same contrast."""
        return 0.3 * torch.tanh(state @ mixing)

    def bring_late(_, context):
        return context[..., CARRIED, None] * axis[LATE]

    def last(state, context):
        feature = level(state, FEATURE) - late
        second = level(state, LATE) if circuit.arrives < DEPTH - 1 else level(context, CARRIED)
        read = circuit.read * (feature - circuit.curve * feature**2) / (1 - circuit.curve)
        read = read + circuit.late * second + circuit.gate * feature * second + circuit.wording * level(state, WORDING)
        own = (state[..., PAYLOAD] * context[..., KEY]).sum(-1, keepdim=True) / circuit.size
        return axis[SCRATCH] * (read + circuit.scattered * own)

    def turn_shared(state, context):
        return churn(state, context) + (late - early) * circuit.size * axis[FEATURE]

    return [first, churn, churn, churn, turn_shared, bring_late if circuit.arrives == 5 else churn, churn, last]


def planted_tokenizer():
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(VOCABULARY)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", VOCABULARY.index("<s>"))])
    return PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>")
