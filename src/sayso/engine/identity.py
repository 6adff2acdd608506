"""Hashes of content, by which weights and tokenizers are told apart. Files are hashed without torch."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_WORTH_REMEMBERING = 2**24  # bytes
_CHECKSUM_WORDS = 1024
# These say where a model came from and how it was last used, not what it computes.
_HISTORY = {"_name_or_path", "transformers_version", "use_cache"}
_ADAPTER_HISTORY = {"base_model_name_or_path", "revision", "inference_mode", "peft_version", "auto_mapping"}


def hash_values(*values: Any) -> str:
    def plain(value: Any) -> Any:
        return sorted(value) if isinstance(value, set) else str(value)

    return hashlib.sha256(json.dumps(values, sort_keys=True, default=plain).encode()).hexdigest()


def essentials(config: Mapping[str, Any]) -> dict[str, Any]:
    """A model's or an adapter's settings, without the keys that leave its outputs alone."""
    return {
        str(key): essentials(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if key not in _HISTORY | _ADAPTER_HISTORY
    }


def hash_file(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only if the file system saw it change."""
    path = path.resolve()
    if path.parent.name == "blobs" and re.fullmatch(r"[0-9a-f]{64}", path.name):
        return path.name  # the hub's cache names a large file by this hash

    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    stat = path.stat()
    if stat.st_size < _WORTH_REMEMBERING:
        return read()
    return remembered(str(path), [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino], read)


def remembered(subject: str, stamp: Any, compute: Callable[[], Any]) -> Any:
    """What `compute` gave for this subject and stamp, kept in the user's cache folder if that can be written."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sayso", "hashes", hash_values(subject))
    with suppress(OSError, ValueError, TypeError):
        value, seal = json.loads(path.read_bytes())
        if seal == hash_values(stamp, value):  # so a damaged or half-written entry is a miss
            return value
    value = compute()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(json.dumps([value, hash_values(stamp, value)]).encode())
    return value


def hash_model(model: Any) -> str:
    """The identity of a model in memory: its tensors, its config, and the state of any adapters."""
    import torch
    from accelerate.utils.modeling import get_state_dict_offloaded_model

    multipliers = torch.randint(2**62, (_CHECKSUM_WORDS,), generator=torch.Generator().manual_seed(0)) * 2 + 1

    def hash_tensor(tensor: Any) -> str:
        """Each run of words is first reduced to a checksum where it lies, so that no weight need leave a GPU."""
        content = tensor.detach().contiguous().reshape(-1).view(torch.uint8)
        whole = len(content) - len(content) % (4 * _CHECKSUM_WORDS)
        runs = content[:whole].clone() if content.storage_offset() % 4 else content[:whole]
        weights = multipliers.to(tensor.device)
        sums = [(part * weights).sum(1) for part in runs.view(torch.int32).view(-1, _CHECKSUM_WORDS).split(4096)]
        reduced = torch.cat(sums).cpu().numpy().tobytes() + content[whole:].cpu().numpy().tobytes()
        return hash_values(tensor.dtype, tensor.shape, hashlib.sha256(reduced).hexdigest())

    offloaded = any(parameter.is_meta for parameter in model.parameters())
    state = get_state_dict_offloaded_model(model) if offloaded else model.state_dict()
    tensors = {name: hash_tensor(tensor) for name, tensor in state.items()}
    adapters = {name: essentials(config.to_dict()) for name, config in getattr(model, "peft_config", {}).items()}
    switches = [
        [vars(module).get(key) for key in ("scaling", "_active_adapter", "_disable_adapters")]
        for module in model.modules()
    ]
    return hash_values(tensors, essentials(model.config.to_dict()), adapters, switches)


def hash_tokenizer(tokenizer: Any) -> str:
    """The identity of a tokenizer in memory, with its template."""
    rules = json.loads(tokenizer.backend_tokenizer.to_str()) if tokenizer.is_fast else tokenizer.get_vocab()
    # Each call of a tokenizer leaves its own padding and truncation here.
    rules |= {"padding": None, "truncation": None}
    return hash_values(rules, tokenizer.special_tokens_map, tokenizer.chat_template)
