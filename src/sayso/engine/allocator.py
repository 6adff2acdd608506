"""A setting of the C allocator. It holds for the whole process, so only the command applies it."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """By default glibc hands each block's activations back to the system, and the next must fault them in."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
