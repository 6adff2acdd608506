"""peft adapters, applied to a model in memory."""

from typing import Any

import torch

from sayso.engine.checkpoints import ADAPTER_CONFIG, weight_files
from sayso.engine.repository import Repository
from sayso.errors import SaysoError


def apply_adapter(model: Any, files: Repository) -> Any:
    """The transformers model with the adapter in its layers: merged if that is exact, and else beside the weights."""
    import peft  # it takes seconds to import

    if not (weights := weight_files(files)):
        raise SaysoError(f"The adapter {files.name} has no adapter_model.safetensors.")
    files.path(ADAPTER_CONFIG)
    folder = str(files.path(weights[0]).parent)
    config = peft.PeftConfig.from_pretrained(folder)
    _check_kind(config, files.name)
    with torch.random.fork_rng(devices=range(torch.cuda.device_count()) if model.device.type == "cuda" else []):
        _fit_vocabulary(model, peft.load_peft_weights(folder, device="cpu"))
        tuned = peft.PeftModel(model, config)
    report = tuned.load_adapter(folder, tuned.active_adapter, torch_device="cpu")
    # peft would go on without these. It saves a trained embedding twice, and one copy is always left over.
    if strays := [*report.missing_keys, *(key for key in report.unexpected_keys if ".modules_to_save." not in key)]:
        raise SaysoError(
            f"The adapter {files.name} does not fit its base in {len(strays)} weights, such as {strays[0]}."
        )
    model = tuned.merge_and_unload() if _merges_exactly(model, config) else tuned.get_base_model()
    for parameter in model.parameters():  # peft froze them
        parameter.requires_grad_(parameter.is_floating_point())
    return model


def without_wrapper(model: Any, name: str) -> Any:
    """The transformers model inside a peft model, whose layers hold the adapter, or inside a compiled one."""
    model = getattr(model, "_orig_mod", model)
    for config in getattr(model, "peft_config", {}).values():
        _check_kind(config, name)
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def _check_kind(config: Any, name: str) -> None:
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None) or config.peft_type == "XLORA":
        raise SaysoError(
            f"The {config.peft_type.value} adapter of {name} works on the prompt, not only within the layers, "
            "so it cannot be studied."
        )


def _fit_vocabulary(model: Any, weights: dict[str, torch.Tensor]) -> None:
    """An adapter that was trained with added tokens brings its whole embedding."""
    embedding = model.get_input_embeddings()
    path = next(name for name, module in model.named_modules() if module is embedding)
    for key, saved in weights.items():
        if key.endswith((f".{path}.weight", f".{path}.base_layer.weight")) and len(saved) != len(embedding.weight):
            model.resize_token_embeddings(len(saved), mean_resizing=False)
            return


def _merges_exactly(model: Any, config: Any) -> bool:
    """Fewer bits would round a small update away, and an update to one of two tied weights would change both."""
    ends = model.get_input_embeddings(), model.get_output_embeddings()
    tied = any(hasattr(end, "base_layer") for end in ends) and ends[0].weight is ends[1].weight
    plain = all(parameter.dtype == torch.float32 and not parameter.is_meta for parameter in model.parameters())
    return config.peft_type == "LORA" and not getattr(config, "lora_bias", False) and plain and not tied
