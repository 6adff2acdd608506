"""The check on loading: a few passes of a few tokens, which prove what every study relies on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sayso.engine.stack import find_stack, input_device
from sayso.errors import SaysoError, one_line

_TOKENS = 5
# Changes of the output that the finite difference aims at, in standard deviations of the logits, and the share by
# which the gradient may miss the best of them. Small steps drown in rounding, and large ones meet curvature.
_FULL_PRECISION = (2**-9, 2**-6, 2**-3), 0.05
_HALF_PRECISION = (2**-3, 2**-2, 2**-1, 1.0), 0.3


def check_model(model: Any) -> None:
    """Refuse, in one line, a model whose edits or gradients would be wrong."""
    try:
        with torch.inference_mode(False), torch.enable_grad():
            fault = _Check(model).fault()
    except (SaysoError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # whatever the model's own code raises
        fault = f"a pass of plain text fails with {type(error).__name__}: {one_line(error).rstrip('.')}"
    if fault:
        raise SaysoError(f"{type(model).__name__} cannot be studied: {fault}.")


class _Check:
    def __init__(self, model: Any) -> None:
        self.model, self.blocks = model, model.get_submodule(find_stack(model))
        config = model.config.get_text_config()
        self.width = config.hidden_size
        self.generator = torch.Generator().manual_seed(0)
        # The ends of a vocabulary hold special tokens, such as padding and the places of images.
        self.tokens = torch.randint(
            config.vocab_size // 8, config.vocab_size // 4, (_TOKENS,), generator=self.generator
        )
        self.half = model.dtype in (torch.bfloat16, torch.float16)

    def fault(self) -> str | None:
        # A pass without gradients comes first: some quantised layers repack their weights in it.
        return self._layout_fault() or self._gradient_fault()

    def _logits(self, tokens: Tensor, act: Callable[[int, Tensor], Tensor] = lambda _, hidden: hidden) -> Tensor:
        def hook(layer: int, _block: nn.Module, _inputs: Any, output: Any) -> Any:
            return act(layer, output) if isinstance(output, Tensor) else (act(layer, output[0]), *output[1:])

        with ExitStack() as hooks:
            for layer, block in enumerate(self.blocks):
                hooks.enter_context(block.register_forward_hook(partial(hook, layer)))
            tokens = tokens.to(input_device(self.model))
            return self.model(input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False).logits.float()

    @torch.no_grad()
    def _layout_fault(self) -> str | None:
        calls: list[tuple[int, list[int]]] = []

        def record(layer: int, hidden: Tensor) -> Tensor:
            calls.append((layer, list(hidden.shape)))
            return hidden

        tokens = self.tokens.repeat(2, 1)
        tokens[1, -1] += 1
        logits = self._logits(tokens, record)
        if [layer for layer, _ in calls] != list(range(len(self.blocks))):
            return "its blocks do not each run once, in order"
        for layer, shape in calls:
            if shape != [*tokens.shape, self.width]:
                return f"block {layer} gives a residual of shape {shape}, where [batch, tokens, width] is needed"
        if logits.shape[:-1] != tokens.shape or logits.isnan().any():
            return "it does not give a number for each token's logits"
        earlier, last = (logits[0] - logits[1]).nan_to_num().norm(dim=-1).split([_TOKENS - 1, 1])
        if earlier.mean() > (0.25 if self.half else 1e-3) * last:
            return "its tokens see later ones, so it is not causal"
        return None

    def _gradient_fault(self) -> str | None:
        residuals: list[Tensor] = []

        def keep(_: int, hidden: Tensor) -> Tensor:
            residuals.append(hidden.clone().requires_grad_())
            return residuals[-1].clone()

        with self._branch_inputs() as branches:
            logits = self._logits(self.tokens[None], keep)[0, -1]
        # Some models rule tokens out with the lowest logit there is.
        allowed = logits.detach().abs() < 1e4
        weights = torch.randn(int(allowed.sum()), generator=self.generator).to(logits.device)
        weights = (weights - weights.mean()) / (weights.norm() * logits.detach()[allowed].std())
        output, wanted = logits[allowed] @ weights, [*residuals, *branches.values()]
        found = torch.autograd.grad(output, wanted, allow_unused=True) if output.requires_grad else [None] * len(wanted)

        gradients = []
        for layer, gradient in enumerate(found[: len(residuals)]):
            if gradient is None or not gradient.any():
                return f"an edit after block {layer} does not reach the logits, or has no gradient"
            gradients.append(gradient)
        # A step along the gradient cannot show a part that the gradient lacks, so look for those directly.
        for branch, gradient in zip(reversed(branches), reversed(found), strict=False):
            if gradient is None and self._matters(branch):
                return f"no gradient passes through its {type(branch).__name__}"
        if not self._matches(residuals[0].detach(), gradients[0].float(), lambda rows: rows[:, allowed] @ weights):
            return "its gradients do not match a finite difference"
        return None

    @torch.no_grad()
    def _matches(self, residual: Tensor, gradient: Tensor, read: Callable[[Tensor], Tensor]) -> bool:
        """Whether a central difference along the gradient, after the first block, gives what the gradient says."""
        changes, tolerance = _HALF_PRECISION if self.half else _FULL_PRECISION
        # The first token is an attention sink, where most models are far from linear.
        direction = torch.cat([torch.zeros_like(gradient[:, :1]), gradient[:, 1:]], 1)
        steps = gradient.new_tensor(changes)[:, None, None] * direction / direction.square().sum()
        moved = (residual + torch.cat([steps, -steps])).to(residual.dtype)
        logits = self._logits(
            self.tokens.repeat(len(moved), 1), lambda layer, hidden: hidden if layer else moved.clone()
        )
        up, down = read(logits[:, -1]).cpu().chunk(2)
        ahead, behind = moved.float().chunk(2)
        expected = ((ahead - behind) * gradient).sum((1, 2)).cpu()
        return bool((((up - down) / expected - 1).abs() < tolerance).any())

    @contextmanager
    def _branch_inputs(self) -> Iterator[dict[nn.Module, Tensor]]:
        """Each part of a block that maps the residual's width to itself, with its own handle on its input."""
        inputs: dict[nn.Module, Tensor] = {}

        def before(part: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
            if not (args and self._is_wide(args[0]) and args[0].requires_grad and torch.is_grad_enabled()):
                return None
            inputs[part] = args[0].clone()
            return inputs[part], *args[1:]

        def after(part: nn.Module, _args: Any, output: Any) -> None:
            if not self._is_wide(output[0] if isinstance(output, tuple) else output):
                inputs.pop(part, None)

        with ExitStack() as hooks:
            for part in {part for block in self.blocks[1:] for part in block.modules() if part is not block}:
                hooks.enter_context(part.register_forward_pre_hook(before))
                hooks.enter_context(part.register_forward_hook(after))
            yield inputs

    def _is_wide(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value.is_floating_point() and value.shape[-1:] == (self.width,)

    @torch.no_grad()
    def _matters(self, part: nn.Module) -> bool:
        with part.register_forward_pre_hook(lambda _, args: (-args[0], *args[1:])):
            changed = self._logits(self.tokens[None])
        return not torch.allclose(changed, self._logits(self.tokens[None]), rtol=1e-3, atol=1e-3)
