"""Loading a checkpoint's configuration, tokenizer and weights."""

import copy
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from accelerate.utils import get_max_memory
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from sayso.data.formats import Format, PromptSettings
from sayso.engine.adapters import apply_adapter, without_wrapper
from sayso.engine.checkpoints import Checkpoint, RuntimeSettings, weight_files
from sayso.engine.hardware import choose_device, choose_dtype
from sayso.engine.network import context_length
from sayso.engine.repository import Repository, hub_error
from sayso.engine.selfcheck import check_model
from sayso.errors import SaysoError, one_line


def load_config(checkpoint: Checkpoint, runtime: RuntimeSettings) -> Any:
    """The configuration of the text model."""
    config = _whole_config(checkpoint, runtime)
    if not checkpoint.in_memory:
        _model_class(config, checkpoint)
    text = config.get_text_config()
    if not all(isinstance(getattr(text, key, None), int) for key in ("num_hidden_layers", "hidden_size")):
        raise SaysoError(f"{checkpoint.name} is a {config.model_type} model, with no single stack of blocks to edit.")
    return text


def load_format(checkpoint: Checkpoint, runtime: RuntimeSettings, settings: PromptSettings) -> Format:
    context = context_length(load_config(checkpoint, runtime)) or settings.max_tokens
    settings = settings.model_copy(update={"max_tokens": min(settings.max_tokens, context)})
    if checkpoint.tokenizer is not None:  # a copy, since each call resets a tokenizer's padding and truncation
        return Format(copy.deepcopy(checkpoint.tokenizer), settings)
    tokenizer = _load_tokenizer(checkpoint.tokenizer_files, runtime) if checkpoint.tokenizer_files else None
    # Given no vocabulary, transformers makes up an empty one.
    if tokenizer is None or not tokenizer.decode(tokenizer.encode("word"), skip_special_tokens=True):
        raise SaysoError(
            f"{checkpoint.name} has no tokenizer files. Save the original model's beside its weights: "
            "AutoTokenizer.from_pretrained(ORIGINAL).save_pretrained(FOLDER)."
        )
    return Format(tokenizer, settings)


def load_model(checkpoint: Checkpoint, runtime: RuntimeSettings) -> Any:
    """The transformers model, in evaluation mode, once it has passed the check on loading."""
    load_config(checkpoint, runtime)
    with _explained("weights", checkpoint.name), no_loading_bar():
        model = _borrow(checkpoint) if checkpoint.in_memory else _load_weights(checkpoint, runtime, dequantise=False)
        try:
            check_model(model)
        except SaysoError as error:
            if not getattr(model, "is_quantized", False):
                raise
            scheme = stored_quantisation(checkpoint, runtime)
            refusal = SaysoError(f"{error} It is quantised ({scheme}); load it in full precision.")
            if checkpoint.in_memory:
                raise refusal from None
        else:
            return model
        del model  # the second load needs its memory
        try:
            model = _load_weights(checkpoint, runtime, dequantise=True)
        except NotImplementedError:
            raise refusal from None
        check_model(model)
        return model


def stored_quantisation(checkpoint: Checkpoint, runtime: RuntimeSettings) -> str | None:
    """How the checkpoint's weights are quantised, if they are. No weights are loaded."""
    if not (settings := getattr(_whole_config(checkpoint, runtime), "quantization_config", None)):
        return None
    settings = dict(settings if isinstance(settings, dict) else settings.to_dict())
    bits = settings.get("bits") or next((bits for bits in (4, 8) if settings.get(f"load_in_{bits}bit")), None)
    method = settings.get("quant_method", "bitsandbytes")
    return getattr(method, "value", method) + (f" {bits}-bit" if bits else "")


@contextmanager
def no_loading_bar() -> Iterator[None]:
    """transformers' own bar would break into ours, and into a quiet run. Downloads keep theirs."""
    earlier = transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(earlier)


def _whole_config(checkpoint: Checkpoint, runtime: RuntimeSettings) -> Any:
    if checkpoint.base:
        return _whole_config(checkpoint.base, runtime)
    if checkpoint.files is None:
        return checkpoint.model.config
    with _explained("configuration", checkpoint.name):
        return _pretrained(AutoConfig, checkpoint.files, runtime)


def _model_class(config: Any, checkpoint: Checkpoint) -> Any:
    remote = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or remote:
        return AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not config.is_encoder_decoder:
        return AutoModelForImageTextToText
    # The text half of such a model, saved alone, has a config that neither mapping lists.
    for name in set(config.architectures or ()) & set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()):
        return getattr(transformers, name)
    raise SaysoError(f"{checkpoint.name} is a {config.model_type} model, not a causal language model.")


def _load_tokenizer(files: Repository, runtime: RuntimeSettings) -> Any:
    with _explained("tokenizer", files.name):
        tokenizer = _pretrained(AutoTokenizer, files, runtime)
        # transformers prefers this class wherever mistral-common is installed, but it has no template to read.
        if type(tokenizer).__name__ == "MistralCommonBackend":
            tokenizer = _pretrained(transformers.TokenizersBackend, files, runtime)
    # An image-text model may keep its template with its processor.
    tokenizer.chat_template = tokenizer.chat_template or files.read("chat_template.json").get("chat_template")
    return tokenizer


def _load_weights(checkpoint: Checkpoint, runtime: RuntimeSettings, dequantise: bool) -> Any:
    assert checkpoint.files is not None
    checkpoint.check_unchanged()
    if checkpoint.base:
        model = apply_adapter(_load_weights(checkpoint.base, runtime, dequantise), checkpoint.files)
    else:
        model = _load_whole(checkpoint, checkpoint.files, runtime, dequantise)
    checkpoint.check_unchanged()  # a trainer may have written while they were read
    checkpoint.files.keep_for_offline(weight_files(checkpoint.files))
    return model.eval()


def _load_whole(checkpoint: Checkpoint, files: Repository, runtime: RuntimeSettings, dequantise: bool) -> Any:
    config, device = _whole_config(checkpoint, runtime), choose_device(runtime.device)
    dtype = choose_dtype(runtime.dtype, device)
    options: dict[str, Any] = {"attn_implementation": "eager"} if _is_capped(config) else {}
    if dequantise:  # some schemes do it while loading, and the others after
        options["config"] = config
        config.quantization_config = config.quantization_config | {"dequantize": True}
    if isinstance(runtime.device_map, str) and device.type == "cpu":  # or a Mac's own GPU would be used
        free = get_max_memory()
        options["max_memory"] = {"cpu": free.get("cpu") or free["mps"]}
    # Weights that are converted on loading, such as experts, cannot be offloaded in their own files.
    offload = tempfile.TemporaryDirectory(prefix="sayso-offload-") if runtime.device_map else None
    model, report = _pretrained(
        _model_class(config, checkpoint),
        files,
        runtime,
        dtype=dtype,
        device_map=runtime.device_map or device,
        offload_folder=offload and offload.name,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **options,
    )
    if offload:
        weakref.finalize(model, offload.cleanup)
    missing = sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])])
    if missing:  # transformers would leave them random
        raise SaysoError(
            f"{checkpoint.name} lacks {len(missing)} of the weights that its config describes, such as {missing[0]}."
        )
    if dequantise and getattr(model, "is_quantized", False):
        model = model.dequantize(dtype)
        for parameter in model.parameters():  # those that were never quantised kept the file's precision
            parameter.data = parameter.data.to(dtype)
    return model


def _borrow(checkpoint: Checkpoint) -> Any:
    """The user's own model, or a twin that shares its weights if a setting has to differ."""
    checkpoint.check_unchanged()
    model = without_wrapper(checkpoint.model, checkpoint.name)
    drops_caps = _is_capped(model.config) and model.config.get_text_config()._attn_implementation != "eager"
    if not drops_caps and not any(module.training for module in model.modules()):
        return model
    tensors: list[nn.Parameter | torch.Tensor] = [*model.parameters(), *model.buffers()]
    twin = copy.deepcopy(model, {id(tensor): tensor for tensor in tensors})
    if drops_caps:
        twin.set_attn_implementation("eager")
    return twin.eval()


def _is_capped(config: Any) -> bool:
    """The default attention kernel leaves out soft caps."""
    return bool(getattr(config.get_text_config(), "attn_logit_softcapping", None))


def _pretrained(loader: Any, files: Repository, runtime: RuntimeSettings, **options: Any) -> Any:
    return loader.from_pretrained(
        files.name, revision=files.commit, trust_remote_code=runtime.trust_remote_code, **options
    )


@contextmanager
def _explained(part: str, name: str) -> Iterator[None]:
    try:
        yield
    except SaysoError:
        raise
    except torch.OutOfMemoryError:
        raise SaysoError(f"{name} does not fit on the GPU. Set runtime.device_map=auto.") from None
    except Exception as error:  # a bad file or a missing package raises errors of many kinds, deep in a library
        if isinstance(error.__cause__ or error, HfHubHTTPError | LocalEntryNotFoundError):
            raise hub_error(name, None, error) from None
        if "trust_remote_code" in str(error):
            raise SaysoError(
                f"{name} needs its own code to run. If you trust it, set runtime.trust_remote_code=true."
            ) from None
        raise SaysoError(f"Cannot load the {part} of {name}: {one_line(error)}") from error
