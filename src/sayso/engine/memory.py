"""Clean passes that are kept, so that later passes over the same prompts can start at their edit."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from torch import Tensor
from torch.utils._pytree import tree_leaves

from sayso.engine.attention import Keys


@dataclass
class CleanPass:
    """What is known so far of the unedited model on some nodes of a tree, by block."""

    inputs: dict[int, Tensor] = field(default_factory=dict)
    keys: dict[int, Keys] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """In bytes. A view holds on to all of its storage."""
        tensors = (leaf for leaf in tree_leaves((self.inputs, self.keys)) if isinstance(leaf, Tensor))
        storages = (tensor.untyped_storage() for tensor in tensors)
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


class Memory:
    """The most recently used clean passes that fit in `limit` bytes. They are stale once the model changes."""

    def __init__(self, limit: float = 0) -> None:
        self.limit = limit
        self.passes: dict[Hashable, CleanPass] = {}

    def recall(self, key: Hashable) -> CleanPass:
        """The pass that is kept under `key`, or a new one. The caller adds to it."""
        self.passes[key] = self.passes.pop(key, CleanPass())
        return self.passes[key]

    def trim(self) -> None:
        size = sum(clean.size for clean in self.passes.values())
        while self.passes and size >= self.limit:
            size -= self.passes.pop(next(iter(self.passes))).size
