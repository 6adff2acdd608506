"""Whether a prefix tree serves a model, found by trying it and not from a list of families."""

import logging
from contextlib import suppress

import torch

from sayso.data.outcomes import Row
from sayso.engine import attention
from sayso.engine.anatomy import Parts
from sayso.engine.edits import Projection
from sayso.engine.hooks import without_hooks
from sayso.engine.network import Network
from sayso.engine.plain_batch import PlainBatch
from sayso.engine.recurrence import keeps_state
from sayso.engine.tree import NO_CUES
from sayso.engine.tree_batch import TreeBatch

_log = logging.getLogger("sayso")


def _stray_convolution(block: torch.nn.Module, parts: Parts) -> bool:
    """Outside a mixer that runs along paths, it would mix neighbouring nodes, whichever prompt they are in."""
    names = (name for name, module in block.named_modules() if isinstance(module, torch.nn.Conv1d))
    return not all(parts.input_projections and name.startswith(f"{parts.mixer}.") for name in names)


def tree_is_exact(network: Network) -> bool:
    """Whether a tree serves the model: with cached states if it has recurrent mixers and they allow, or without."""
    with suppress(Exception), without_hooks(network.model), network.running():  # caches differ from model to model
        network.caches_states = keeps_state(network)
    if network.caches_states and _equals_stock(network):
        return True
    network.caches_states = False
    return _equals_stock(network)


def _equals_stock(network: Network) -> bool:
    """Compare a tree pass with the stock forward pass, on prompts that branch.

    Half precision hides small faults from such a comparison. So the tree code also refuses any model that
    is not a chain of blocks, each mixing tokens once, in a way that the tree can follow.
    """
    generator = torch.Generator().manual_seed(0)
    size = network.model.get_input_embeddings().weight.shape[0]
    ids = torch.randint(size // 4, size // 2, (5, 9), generator=generator).tolist()
    rows = [Row(tuple(ids[0][:2] + own[2 + shorter :]), NO_CUES) for shorter, own in enumerate(ids)]
    direction, late = torch.randn(network.width, generator=generator), max(0, len(network.blocks) - 2)
    # A strong early edit runs first: whatever blocks remember between calls would spoil the late one.
    strong = Projection(direction, layer=0, alpha=network.width**0.5)
    compared = Projection(direction, layer=late, positions="tail")
    with without_hooks(network.model), network.running(quick=False):
        stock = next(PlainBatch(network, rows, 2).run([(compared,)])).float()
    try:
        if any(map(_stray_convolution, network.blocks, network.parts)):
            return False
        with without_hooks(network.model), network.running(), network.attending(attention.NAME):
            _, ours = TreeBatch(network, rows, 2).run([(strong,), (compared,)])
    except Exception as error:  # blocks that cannot take a tree fail in any number of ways
        _log.debug("Using plain batches: %r", error)
        return False
    # The median, because in a mixture of experts rounding can send the odd prompt to another expert.
    gap = ((ours - stock).std(-1).median() / stock.std()).item()
    _log.debug("A tree pass differs from the stock one by %.2g of the logits' spread.", gap)
    return gap <= (1e-3 if network.dtype == torch.float32 else 0.1)
