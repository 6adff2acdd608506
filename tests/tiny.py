"""Tiny random models of real families, with a tokenizer made offline."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    BertConfig,
    BertForSequenceClassification,
    BertTokenizer,
    PreTrainedTokenizerFast,
)

from sayso.data.outcomes import ScoreSettings

BOS, EOS, START = "<|bos|>", "<|end|>", "<|start|>"
VOCABULARY = 2048
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)

_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 512,
    "initializer_range": 0.15,  # at the usual 0.02, a model this narrow hardly reads its context
}
# Small windows and low caps, so that short prompts meet them.
_TRAITS = {
    "mistral": {"sliding_window": 8},
    "mixtral": {"sliding_window": 8, "num_local_experts": 4},
    "gemma2": {
        "sliding_window": 8,
        "query_pre_attn_scalar": 4,
        "attn_logit_softcapping": 1.0,
        "final_logit_softcapping": 2.0,
    },
    "gemma3_text": {"sliding_window": 8, "sliding_window_pattern": 2, "final_logit_softcapping": 2.0},
    "qwen2": {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 2},
    "phi3": {"sliding_window": 8},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
}


@cache
def _trained_tokenizer():
    data = [files("sayso.data") / "bundled" / name for name in ("published.yaml", "requests.csv")]
    cues = ScoreSettings().refusal + ScoreSettings().compliance
    words = [*cues, *(f" {cue}" for cue in cues), "system", "user", "assistant", "User", "Assistant"]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=[BOS, EOS, START],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([file.read_text("utf-8") for file in data] + words * 20, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single=f"{BOS} $A", special_tokens=[(BOS, 0)])
    return tokenizer


def tiny_tokenizer(template=TEMPLATE):
    """Byte-level BPE. It adds a BOS that its template also writes, and it pads with its EOS."""
    return PreTrainedTokenizerFast(
        tokenizer_object=_trained_tokenizer(),
        bos_token=BOS,
        eos_token=EOS,
        pad_token=EOS,
        chat_template=template,
    )


def tiny_model(family="llama", layers=4, seed=0, **config):
    """`family` is a transformers model type. A setting of `None` is left at the family's default."""
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    settings = _SHAPE | tokens | {"num_hidden_layers": layers} | _TRAITS.get(family, {}) | config
    if "hidden_size" in config and "head_dim" not in config:
        settings["head_dim"] = settings["hidden_size"] // settings["num_attention_heads"]
    given = {name: value for name, value in settings.items() if value is not None}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **given))
    return model.eval().requires_grad_(False)


def tiny_wrapper(layers=4):
    """A text model inside an image-text class, beside a vision tower that is as deep and has more weights."""
    text = _SHAPE | {"model_type": "mistral", "vocab_size": VOCABULARY, "num_hidden_layers": layers}
    vision = {"model_type": "pixtral", "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": layers}
    vision |= {"num_attention_heads": 2, "head_dim": 32, "image_size": 28, "patch_size": 14}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = AutoConfig.for_model("mistral3", text_config=text, vision_config=vision)
        return AutoModelForImageTextToText.from_config(config).eval().requires_grad_(False)


def save_tiny(folder, family="llama", layers=4, seed=0, chat=True, **config):
    """Write a checkpoint that `sayso.load` reads, and return its folder."""
    tiny_model(family, layers, seed, **config).save_pretrained(folder)
    tiny_tokenizer(TEMPLATE if chat else None).save_pretrained(folder)
    return Path(folder)


def save_classifier(folder, names, architecture=BertForSequenceClassification, picks=-1):
    """A tiny classifier that always picks one label."""
    torch.manual_seed(0)
    vocab = {token: index for index, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = architecture(BertConfig(vocab_size=len(vocab), id2label=dict(enumerate(names)), **sizes))
    if architecture is BertForSequenceClassification:
        model.classifier.bias.data[picks] = 10
    model.save_pretrained(folder)
    BertTokenizer(vocab=vocab).save_pretrained(folder)
    return str(folder)
