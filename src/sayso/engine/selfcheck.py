"""The check on loading: a few passes of a few tokens, which prove what every study relies on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sayso.engine.anatomy import first_output
from sayso.engine.hooks import on_output, without_hooks
from sayso.engine.kernels import without_cudnn_attention
from sayso.engine.stack import find_stack, input_device
from sayso.errors import SaysoError, one_line

_TOKENS = 5
_READ = -2  # the logits are read here, so that the last token should not matter
# The steps of a finite difference, and the share by which the gradient may miss the best of them, for (half precision,
# block by block). Small steps drown in rounding, and large ones meet curvature. For the whole model, a step is the
# change that it should make, in standard deviations of the logits; for one block, it is a share of the residual's norm.
_STEPS = {
    (False, False): ((2**-9, 2**-6, 2**-3), 0.05),
    (True, False): ((2**-3, 2**-2, 2**-1, 1.0), 0.3),
    (False, True): ((2**-12, 2**-9, 2**-6), 0.01),
    (True, True): ((2**-8, 2**-7, 2**-6, 2**-5, 2**-3), 0.15),
}


def check_model(model: Any) -> None:
    """Refuse, in one line, a model whose edits or gradients would be wrong."""
    try:
        with torch.inference_mode(False), torch.enable_grad(), without_hooks(model), without_cudnn_attention():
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
        with ExitStack() as hooks:
            for layer, block in enumerate(self.blocks):
                hooks.enter_context(on_output(block, partial(act, layer)))
            tokens = tokens.to(input_device(self.model))
            return self.model(input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=False).logits.float()

    @torch.no_grad()
    def _layout_fault(self) -> str | None:
        calls: list[tuple[int, list[int]]] = []

        def record(layer: int, hidden: Tensor) -> Tensor:
            calls.append((layer, list(hidden.shape)))
            return hidden

        tokens = self.tokens.repeat(2, 1)
        logits = self._logits(tokens, record)
        if [layer for layer, _ in calls] != list(range(len(self.blocks))):
            return "its blocks do not each run once, in order"
        for layer, shape in calls:
            if shape != [*tokens.shape, self.width]:
                return f"block {layer} gives a residual of shape {shape}, where [batch, tokens, width] is needed"
        if logits.shape[:-1] != tokens.shape or logits.isnan().any():
            return "it does not give a number for each token's logits"
        return None

    def _gradient_fault(self) -> str | None:
        residuals: list[Tensor] = []

        def keep(_: int, hidden: Tensor) -> Tensor:
            residuals.append(hidden.clone().requires_grad_())
            return residuals[-1].clone()

        with self._branch_inputs() as branches:
            logits = self._logits(self.tokens[None], keep)[0, _READ]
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
            if gradient[:, -1].float().norm() > (1e-2 if self.half else 1e-4) * gradient.float().norm():
                return "its tokens see later ones, so it is not causal"
            gradients.append(gradient)
        # A step along the gradient cannot show a part that the gradient lacks, so look for those directly.
        for branch, gradient in zip(reversed(branches), reversed(found), strict=False):
            if (gradient is None or not gradient.any()) and self._matters(branch):
                return f"no gradient passes through its {type(branch).__name__}"

        def read(logits: Tensor) -> Tensor:
            return logits[:, _READ, allowed] @ weights

        # Rounding and the choice of experts can make a deep model too rough to test as a whole. A quantised one gets
        # no second test, since its gradients are the likeliest to be wrong and it can be dequantised.
        tests = [False] if getattr(self.model, "is_quantized", False) else [False, True]
        if not any(self._matches(residuals, gradients, read, by_block) for by_block in tests):
            return "its gradients do not match a finite difference"
        return None

    @torch.no_grad()
    def _matches(
        self, residuals: list[Tensor], gradients: list[Tensor], read: Callable[[Tensor], Tensor], by_block: bool
    ) -> bool:
        """Whether central differences along the gradient give what it says, from the first block or through each."""
        sizes, tolerance = _STEPS[self.half, by_block]
        expected, found = [], []

        def step(layer: int, hidden: Tensor) -> Tensor:
            if layer and not by_block:
                return hidden
            residual, gradient = residuals[layer].float(), gradients[layer].float()
            if layer:
                found.append(_difference((hidden * gradient).sum((1, 2))))
            # The first token is an attention sink, where most models are far from linear.
            direction = torch.cat([torch.zeros_like(gradient[:, :1]), gradient[:, 1:]], 1)
            unit = residual[:, 1:].norm() if by_block else 1 / direction.norm()
            steps = gradient.new_tensor(sizes)[:, None, None] * unit * direction / direction.norm()
            moved = (residual + torch.cat([steps, -steps])).to(hidden.dtype)
            expected.append(_difference((moved * gradient).sum((1, 2))))
            return moved

        found.append(_difference(read(self._logits(self.tokens.repeat(2 * len(sizes), 1), step))))
        return bool(((torch.stack(found) / torch.stack(expected) - 1).abs() < tolerance).any(1).all())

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
            if not self._is_wide(first_output(output)):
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


def _difference(values: Tensor) -> Tensor:
    ahead, behind = values.cpu().chunk(2)
    return ahead - behind
