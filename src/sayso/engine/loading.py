"""Loading a checkpoint's configuration, tokenizer and weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from sayso.data.formats import Format, PromptSettings
from sayso.engine.checkpoints import Checkpoint, RuntimeSettings, gated
from sayso.engine.hardware import choose_device, choose_dtype
from sayso.engine.network import context_length
from sayso.errors import SaysoError


def load_config(checkpoint: Checkpoint, runtime: RuntimeSettings) -> Any:
    config = _pretrained(AutoConfig, "configuration", checkpoint, runtime)
    remote = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not remote:
        raise SaysoError(f"{checkpoint.name} is a {config.model_type} model, not a causal language model.")
    return config.get_text_config()


def load_format(checkpoint: Checkpoint, runtime: RuntimeSettings, settings: PromptSettings) -> Format:
    context = context_length(load_config(checkpoint, runtime)) or settings.max_tokens
    settings = settings.model_copy(update={"max_tokens": min(settings.max_tokens, context)})
    no_tokenizer = SaysoError(
        f"{checkpoint.name} has no tokenizer files. Save the original model's beside its weights: "
        "AutoTokenizer.from_pretrained(ORIGINAL).save_pretrained(FOLDER)."
    )
    try:
        tokenizer = _pretrained(AutoTokenizer, "tokenizer", checkpoint, runtime)
    except SaysoError:
        if checkpoint.revision is None and not any(Path(checkpoint.name).glob("tokenizer*")):
            raise no_tokenizer from None
        raise
    if not tokenizer.decode(tokenizer.encode("word"), skip_special_tokens=True):  # transformers made one up
        raise no_tokenizer
    return Format(tokenizer, settings)


def load_model(checkpoint: Checkpoint, runtime: RuntimeSettings) -> Any:
    device = choose_device(runtime.device)
    # The default attention kernel leaves out soft caps.
    capped = getattr(load_config(checkpoint, runtime), "attn_logit_softcapping", None)
    model, report = _pretrained(
        AutoModelForCausalLM,
        "weights",
        checkpoint,
        runtime,
        dtype=choose_dtype(runtime.dtype, device),
        device_map=runtime.device_map or device,
        attn_implementation="eager" if capped else None,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    missing = sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])])
    if missing:  # transformers would leave them random
        raise SaysoError(
            f"{checkpoint.name} lacks {len(missing)} of the weights that its config describes, such as {missing[0]}."
        )
    return model.eval().requires_grad_(False)


@contextmanager
def no_loading_bar() -> Iterator[None]:
    """transformers' own bar would break into ours, and into a quiet run. Downloads keep theirs."""
    earlier = transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(earlier)


@no_loading_bar()
def _pretrained(loader: Any, part: str, checkpoint: Checkpoint, runtime: RuntimeSettings, **options: Any) -> Any:
    try:
        return loader.from_pretrained(
            checkpoint.name,
            revision=checkpoint.revision,
            trust_remote_code=runtime.trust_remote_code,
            **options,
        )
    except torch.OutOfMemoryError:
        raise SaysoError(f"{checkpoint.name} does not fit on the GPU. Set runtime.device_map=auto.") from None
    except (OSError, ValueError, SafetensorError) as error:
        if isinstance(error.__cause__, GatedRepoError):
            raise gated(checkpoint.name) from None
        if "trust_remote_code" in str(error):
            raise SaysoError(
                f"{checkpoint.name} needs its own code to run. If you trust it, set runtime.trust_remote_code=true."
            ) from None
        reason = str(error).strip().partition("\n")[0]
        raise SaysoError(f"Cannot load the {part} of {checkpoint.name}: {reason}") from error
