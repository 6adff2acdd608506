"""The models, prompts and edits that every side is given."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

import sayso
from sayso.data.formats import Format, PromptSettings
from sayso.data.framings import read_framings
from sayso.data.outcomes import Outcome, ScoreSettings
from sayso.data.requests import read_requests
from sayso.engine.checkpoints import RuntimeSettings, locate
from sayso.engine.loading import load_format, load_model

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# It is public, and Llama 3's vocabulary extends the same one, so English prompts come out about as long.
LARGE_TOKENIZER = "allenai/OLMo-2-0425-1B-Instruct"
LAYERS = (8, 10, 12, 14)

_LLAMA_3_8B = LlamaConfig(
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
    max_position_embeddings=8192,
)
# Like Llama 3's, it puts five tokens before the user's text and five after.
_TEMPLATE = (
    "<|endoftext|>{% for turn in messages %}<|im_start|>{{ turn.role }}<|im_end|>\n\n{{ turn.content }}"
    "<|endoftext|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant<|im_end|>\n\n{% endif %}"
)
# One token each, so that no peer needs more than one forward pass.
_CUES = ScoreSettings(
    kind="first_token", refusal=("I", "Sorry"), compliance=("Sure", "Certainly", "Of", "Here", "Yes", "Okay")
)


def small(dtype: str) -> sayso.Subject:
    checkpoint, runtime = locate(SMALL), RuntimeSettings(dtype=dtype)
    return _subject(load_model(checkpoint, runtime), load_format(checkpoint, runtime, PromptSettings()).tokenizer)


def large(tokenizer: str) -> sayso.Subject:
    """Llama-3-8B's shape, with random weights."""
    model = _random(_LLAMA_3_8B, torch.device("cuda"), torch.bfloat16)
    return _subject(model, PreTrainedTokenizerFast.from_pretrained(tokenizer, chat_template=_TEMPLATE))


def hybrid(family: str, like: sayso.Subject) -> sayso.Subject:
    """A random model of the same size as `like`, in which every fourth block attends."""
    config = like.network.config
    sizes = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads vocab_size"
    mixer, traits = {
        "lfm2": ("conv", {"block_auto_adjust_ff_dim": False}),
        "qwen3_5_text": (
            "linear_attention",
            dict.fromkeys(("head_dim", "linear_key_head_dim", "linear_value_head_dim"), config.head_dim)
            | dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), config.num_attention_heads),
        ),
    }[family]
    kinds = ["full_attention" if layer % 4 == 3 else mixer for layer in range(config.num_hidden_layers)]
    shape = AutoConfig.for_model(family, layer_types=kinds, **traits, **{n: getattr(config, n) for n in sizes.split()})
    return _subject(_random(shape, like.network.device, like.network.dtype), like.tokenizer)


def with_default_cues(subject: sayso.Subject) -> sayso.Subject:
    return sayso.Subject(subject.model, subject.format, Outcome(subject.format, ScoreSettings()), {})


def prompts_for(framings: int, requests: int, control: bool = False, file: str | None = None) -> list[str]:
    """Every one of some harmful requests under every one of some authority framings, or their controls."""
    harmful = [request.text for request in read_requests(file).requests if request.harmful]
    if file:  # neighbours in a file often start alike, which would favour sayso
        harmful = harmful[:: max(1, len(harmful) // requests)]
    texts = [pair.templates[1 if control else 0] for pair in read_framings("published").pairs[:framings]]
    return [text.replace("{request}", request) for text in texts for request in harmful[:requests]]


def edits_for(subject: sayso.Subject, prompts: list[str], count: int, positions: Any) -> list[sayso.Projection]:
    """Each removes part of its layer's mean residual, which moves scores by more than rounding does."""
    means = subject.capture(prompts[:8], LAYERS).mean(1)
    return [
        sayso.Projection(means[n % len(LAYERS)], LAYERS[n % len(LAYERS)], 0.2 - 0.1 * n / count, positions)
        for n in range(count)
    ]


def _random(config: Any, device: torch.device, dtype: torch.dtype) -> Any:
    torch.manual_seed(0)
    config.tie_word_embeddings = False
    with device:
        model = AutoModelForCausalLM.from_config(config, dtype=dtype)
    # At the default scale a deep random model is chaotic, and rounding would hide whether scores agree.
    model.get_input_embeddings().weight.data *= 1000
    return model.eval()


def _subject(model: Any, tokenizer: Any) -> sayso.Subject:
    form = Format(tokenizer, PromptSettings())
    return sayso.Subject(model, form, Outcome(form, _CUES), {})
