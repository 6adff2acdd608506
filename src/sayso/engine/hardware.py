"""Choices that follow from the machine: device, precision, and how much work fits in memory."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from sayso.engine.network import Network
from sayso.errors import SaysoError

_CPU_BUDGET = 2048
_GPU_BUDGET = 32768
_CPU_MEMORY_BYTES = 5 * 2**28
_IN_MEMORY_BYTES = 2**32


def choose_device(wanted: str) -> torch.device:
    if wanted == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(wanted)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SaysoError(f"runtime.device is {wanted}, but this machine has no such GPU.")
    return device


def choose_dtype(wanted: str, device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Emulated, it is slower than float32."""
    if wanted != "auto":
        return getattr(torch, wanted)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def token_budget(network: Network, backward: bool) -> int:
    """Tree nodes in one chunk. It depends on the card's size, not its load, so that reruns pack alike."""
    if network.device.type != "cuda":
        return _CPU_BUDGET // 2 if backward else _CPU_BUDGET
    node_bytes = len(network.blocks) * network.width * network.dtype.itemsize * (12 if backward else 4)
    return min(_GPU_BUDGET, 2 ** int(math.log2(max(256, 0.6 * _spare_bytes(network) / node_bytes))))


def memory_limit(network: Network) -> float:
    """How many bytes an engine may spend on remembering clean passes."""
    return 0.25 * _spare_bytes(network) if network.device.type == "cuda" else _CPU_MEMORY_BYTES


def fits_on_device(network: Network, size: int) -> bool:
    """Whether so many bytes can stay on the GPU beside a pass, which spares copying them out and back."""
    return network.device.type == "cuda" and size <= 0.12 * _spare_bytes(network)


def _spare_bytes(network: Network) -> float:
    total = torch.cuda.get_device_properties(network.device).total_memory
    capacity = total * torch.cuda.get_per_process_memory_fraction(network.device)
    return capacity - sum(p.nbytes for p in network.model.parameters() if p.device == network.device)


@contextmanager
def ordered_sums() -> Iterator[None]:
    """A GPU's backward kernels add in whatever order their threads finish, so that no two runs would agree."""
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before[0], warn_only=before[1])


def large_empty(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """A CPU tensor, backed by a nameless temporary file if it is too large to hold."""
    size = math.prod(shape) * dtype.itemsize
    if size <= _IN_MEMORY_BYTES:
        return torch.empty(shape, dtype=dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # so that a full disk is an error now, and no crash later
            os.posix_fallocate(file.fileno(), 0, size)
        return torch.from_numpy(np.memmap(file, mode="r+", shape=size)).view(dtype).view(shape)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.cpu.get_capabilities().get('cpu_name', 'CPU')}, {torch.get_num_threads()} threads"
