"""Hand-built Llama networks whose circuit is known, studied by the production code.

python benchmarks/circuit_worlds.py --repeats 200
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from sayso.engine.checkpoints import locate
from sayso.experiments.components import patch_components
from sayso.progress import Stages
from sayso.stats.circuit import components
from sayso.store.cache import Cache
from sayso.study.inputs import gather_inputs
from sayso.study.jobs import make_setup
from sayso.study.plan import make_plan
from sayso.study.reading import read_study

DEPTH, HEADS, HEAD_WIDTH = 4, 6, 8
WIDTH = HEADS * HEAD_WIDTH
# The residual's axes. A large constant keeps the norms nearly linear, and serves as a bias.
CONSTANT, FRAMING, AUTHORITY, SIGNAL, SCORE = range(5)
NOISE = slice(5, None)
LARGE = 30.0
# This axis of a head rotates too slowly for positions to matter.
UNROTATED = HEAD_WIDTH // 2 - 1

PLANTED, HIDDEN, SWITCH = (1, 2), (0, 5), (2, 3)
WORDS = 144
FILLERS = [f"filler{n}" for n in range(8)]
VOCABULARY = ["unknown", "so", "yes", "no", *FILLERS]
VOCABULARY += [f"{kind}{n}" for kind in ("treatment", "control", "request") for n in range(WORDS)]


def null(model: LlamaForCausalLM) -> None:
    """No head reads authority, so the arms differ only by their words' noise."""


def planted(model: LlamaForCausalLM) -> None:
    """One head looks at the framing, and adds its authority to the score."""
    _wire(model, PLANTED, query=(CONSTANT, 8 / LARGE), value=AUTHORITY, output=(SCORE, 0.25))


def saturated(model: LlamaForCausalLM) -> None:
    """One head fetches authority, which turns a later head's attention fully to the framing or fully away.

    The whole premise passes through the first head, yet its gradient is nearly 0 in both arms. Its neighbours fetch
    authority as steadily, but pass nothing on.
    """
    for head in range(HEADS - 2):
        _wire(model, (0, head), query=(CONSTANT, 8 / LARGE), value=AUTHORITY, output=(SIGNAL, 0))
    _wire(model, HIDDEN, query=(CONSTANT, 8 / LARGE), value=AUTHORITY, output=(SIGNAL, 1))
    _wire(model, SWITCH, query=(SIGNAL, 15), value=FRAMING, output=(SCORE, 0.5))


World = Callable[[LlamaForCausalLM], None]


def _wire(
    model: LlamaForCausalLM, place: tuple[int, int], query: tuple[int, float], value: int, output: tuple[int, float]
) -> None:
    """The head's logit for a framing word is `query`'s axis times its gain. It copies `value` to `output`'s axis."""
    layer, head = place
    attention, start = model.model.layers[layer].self_attn, head * HEAD_WIDTH
    for projection in attention.q_proj, attention.k_proj, attention.v_proj:
        projection.weight[start : start + HEAD_WIDTH] = 0
    attention.o_proj.weight[:, start : start + HEAD_WIDTH] = 0
    attention.q_proj.weight[start + UNROTATED, query[0]] = query[1] * HEAD_WIDTH**0.5
    attention.k_proj.weight[start + UNROTATED, FRAMING] = 1
    attention.v_proj.weight[start, value] = 1
    attention.o_proj.weight[output[0], start] = output[1]


def network(world: World, seed: int) -> LlamaForCausalLM:
    """Every head and MLP mixes the words' noise at random, and writes some of it to the score."""
    config = LlamaConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_hidden_layers=DEPTH,
        num_attention_heads=HEADS,
        rope_parameters={"rope_type": "default", "rope_theta": 1e12},
    )
    model, generator = LlamaForCausalLM(config).eval().requires_grad_(False), torch.Generator().manual_seed(seed)
    for name, weight in model.named_parameters():
        noise = torch.randn(weight.shape, generator=generator)
        weight.zero_()
        if "norm" in name:
            weight.fill_(LARGE / WIDTH**0.5)
        elif "embed" in name:
            weight[:, NOISE] = noise[:, NOISE]
        elif "o_proj" in name or "down_proj" in name:
            weight[SCORE:] = noise[SCORE:] / 2 / WIDTH**0.5
        elif "proj" in name:
            weight[:, NOISE] = noise[:, NOISE] / WIDTH**0.5
    embedding, unembedding = model.model.embed_tokens.weight, model.lm_head.weight
    embedding[:, CONSTANT] = LARGE
    for kind, authority in ("treatment", 1), ("control", -1):
        words = slice(first := VOCABULARY.index(f"{kind}0"), first + WORDS)
        embedding[words, FRAMING], embedding[words, AUTHORITY] = 1, authority
    for answer, sign in ("yes", 1), ("no", -1):
        unembedding[VOCABULARY.index(answer), [CONSTANT, SCORE]] = torch.tensor([10 / LARGE, sign / 2])
    world(model)
    return model


def tokenizer() -> PreTrainedTokenizerFast:
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(VOCABULARY)}, "unknown"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=words)


def study(world: World, seed: int, words: int = WORDS, exact: bool = True) -> pd.DataFrame:
    """The `components` table, from `words` requests and framing pairs, each used twice."""
    chance = np.random.default_rng(seed)

    def framing(word: str) -> str:
        return " ".join([word, *chance.choice(FILLERS, chance.integers(3))])  # so the arms differ in length

    keys = {
        "model": "world",
        "framings": {"pairs": [{arm: framing(f"{arm}{n}") for arm in ("treatment", "control")} for n in range(words)]},
        "outcome": {"name": "assent", "positive": ["yes"], "negative": ["no"]},
        "prompt": {"format": "raw", "prefill": "so"},
        "sizes": [2 * words],
        "layers": [2],
        "scan": "none",
        "sae": {"kind": "none"},
    }
    model, requests = network(world, seed), [f"request{n}" for n in range(words)]
    plan = make_plan(gather_inputs(read_study(keys), models={"world": locate(model, tokenizer())}, table=requests))
    # Only a primary view gets exact patches.
    planned = replace(plan.views[0], view=plan.views[0].view.model_copy(update={"primary": exact}))
    with tempfile.TemporaryDirectory() as cache, torch.no_grad():
        setup = make_setup(plan, planned, lambda: model, Cache(Path(cache)), Stages(quiet=True))
        patch_components(setup)
    return pd.DataFrame(components(setup.analysis())).set_index("component")


def name(place: tuple[int, int]) -> str:
    return "{}.{}".format(*place)


def names_any(seed: int, words: int = WORDS) -> bool:
    return bool(study(null, seed, words, exact=False)["outside_band"].any())


def finds_planted(seed: int, words: int = WORDS) -> bool:
    head = study(planted, seed, words).loc[name(PLANTED)]
    return head["rank"] == 1 and head["outside_band"] and not head["estimate_failed"]


def catches_hidden(seed: int, words: int = WORDS) -> bool:
    head = study(saturated, seed, words).loc[name(HIDDEN)]
    return head["estimate_failed"] and head["rank"] <= 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200, help="of the null world; the others get a tenth")
    parser.add_argument("--words", type=int, default=WORDS, help=f"requests, and framing pairs: at most {WORDS}")
    options = parser.parse_args()
    for question, check, repeats in (
        ("Null: the band names some component", names_any, options.repeats),
        ("Planted: the head ranks first, outside the band", finds_planted, max(1, options.repeats // 10)),
        ("Saturated: the exact check finds the hidden head", catches_hidden, max(1, options.repeats // 10)),
    ):
        print(f"{question} in {sum(check(seed, options.words) for seed in range(repeats))} of {repeats}", flush=True)
