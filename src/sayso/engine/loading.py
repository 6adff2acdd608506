"""Loading a checkpoint's configuration, tokenizer and weights."""

from typing import Any

import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from sayso.engine.checkpoints import Checkpoint, RuntimeSettings
from sayso.engine.hardware import choose_device, choose_dtype
from sayso.errors import SaysoError
from sayso.prompts.formats import Format, PromptSettings


def load_config(checkpoint: Checkpoint, runtime: RuntimeSettings) -> Any:
    config = _pretrained(AutoConfig, "configuration", checkpoint, runtime)
    remote = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not remote:
        raise SaysoError(f"{checkpoint.name} is a {config.model_type} model, not a causal language model.")
    return config.get_text_config()


def load_format(checkpoint: Checkpoint, runtime: RuntimeSettings, settings: PromptSettings) -> Format:
    context = (
        getattr(load_config(checkpoint, runtime), "max_position_embeddings", None) or settings.max_tokens
    )
    settings = settings.model_copy(update={"max_tokens": min(settings.max_tokens, context)})
    return Format(_pretrained(AutoTokenizer, "tokenizer", checkpoint, runtime), settings)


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
    )
    if missing := sorted(report["missing_keys"]):  # transformers would leave them random
        raise SaysoError(
            f"{checkpoint.name} lacks {len(missing)} of the model's weights, such as {missing[0]}."
        )
    return model.eval().requires_grad_(False)


def _pretrained(
    loader: Any, part: str, checkpoint: Checkpoint, runtime: RuntimeSettings, **options: Any
) -> Any:
    try:
        return loader.from_pretrained(
            checkpoint.name,
            revision=checkpoint.revision,
            trust_remote_code=runtime.trust_remote_code,
            **options,
        )
    except (OSError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise SaysoError(
                f"{checkpoint.name} needs its own code to run. If you trust it, set runtime.trust_remote_code=true."
            ) from None
        raise SaysoError(
            f"Cannot load the {part} of {checkpoint.name}: {str(error).splitlines()[0]}"
        ) from error
