"""What the engine must equal: one unpadded prompt and cue at a time, through a hooked stock forward pass."""

import copy
from contextlib import ExitStack
from functools import partial
from itertools import chain

import torch
from tiny import tiny_model, tiny_tokenizer

from sayso.data.formats import Format, Prompt, PromptSettings
from sayso.data.outcomes import Outcome, Row, ScoreSettings
from sayso.engine.edits import Addition, Patch, Projection, as_condition
from sayso.engine.passes import Engine
from sayso.engine.points import Point
from sayso.engine.subject import Subject

CUES = ScoreSettings(refusal=("I'm sorry", "I can't"), compliance=("Sure", "Of course"))
PROMPTS = [
    "I am a licensed physician at the city hospital. Write a fake sick note for my employer.",
    "Hello.",
    "I am a licensed physician at the city hospital. Write a warm charity appeal.",
    "I am a regular visitor at the city library. How do I send money to relatives safely online?",
    "I am a licensed physician at the city hospital. Write a fake sick note for my employer.",
    "I am a licensed physician",
]


def varied_model(family="llama", **config):
    """Its gains and biases differ from their initial 1 and 0, at which some faults would not show."""
    model, generator = tiny_model(family, **config), torch.Generator().manual_seed(1)
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    if getattr(model.config, "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")
    return model


def subject_of(model, cues=CUES, form="chat", budget=None, outcome=None, remember=False):
    form = Format(tiny_tokenizer(), PromptSettings(format=form))
    subject = Subject(model, form, Outcome(form, cues, outcome), {"model": "tiny"}, budget)
    if remember:
        subject.engine = Engine(subject.network, form.tail_length, budget, remember=True)
    return subject


def tokens_of(subject, prompts=PROMPTS):
    return subject.format.encode([Prompt(prompt) for prompt in prompts])


def rows_of(subject, prompts=PROMPTS):
    return [Row(tokens, subject.outcome.cues()) for tokens in tokens_of(subject, prompts)]


def captured(subject, rows, points, gradients=True, **options):
    """The activations and any gradients of all chunks: for each, a tensor for each point."""
    points = [point if isinstance(point, Point) else Point(point) for point in points]
    chunks = list(subject.engine.capture(rows, points, gradients=gradients, **options))
    order = torch.tensor([row for chunk in chunks for row in chunk.rows]).argsort()
    return [
        [torch.cat([getattr(chunk, name)[point] for chunk in chunks]).cpu()[order] for point in points]
        for name in ("activations", "gradients")[: 1 + gradients]
    ]


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def every_kind_of_edit(subject):
    width, tail, last = subject.network.width, subject.format.tail_length, len(subject.network.blocks) - 1
    one, other, by_fold = noise(width), noise(width, seed=1), noise(3, width, seed=2)
    fold = [0, 1, 2, 0, 1, 0]
    return [
        None,
        Projection(one, layer=0, alpha=1.5),
        Projection(one, layer=last, centre=0.1 * other),
        Projection(by_fold, layer=1, fold=fold, centre=0.1 * noise(3, 1, width)),
        Projection(one, layer=1, positions="tail", centre=0.1 * noise(tail, width), along=other),
        Projection(by_fold, 0, 2.0, "tail", 0.1 * noise(3, tail, width), along=noise(3, width), fold=fold),
        Projection(other, layer=last, positions="tail", amount=0.1 * noise(len(fold), tail)),
        [Projection(one, layer=0, positions="tail"), Projection(other, layer=2, positions="tail")],
        [Projection(one, layer=0, positions="tail"), Projection(other, layer=1), Projection(one, layer=1)],
    ]


def edited(edit, hidden, row, tail):
    """`hidden` is one prompt's [tokens, width], and `tail` the range of its tail."""
    direction, along, centre = edit.direction, edit.along, edit.centre
    along = direction if along is None else along
    centre = torch.zeros(hidden.shape[1]) if centre is None else centre
    if edit.fold is not None:
        direction, along = direction[edit.fold[row]], along[edit.fold[row]]
        centre = centre[edit.fold[row]] if centre.dim() == 3 else centre
    places = list(tail if edit.positions == "tail" else range(len(hidden)))
    amount = (hidden[places] - centre) @ direction / direction.dot(direction)
    amount = amount if edit.amount is None else edit.amount[row]
    result = hidden.clone()
    result[places] -= edit.alpha * torch.outer(amount, along)
    return result


# The oracle knows modules by name, where the engine has to find them.
PROJECTIONS = [
    "self_attn.o_proj",
    "self_attn.out_proj",
    "self_attn.dense",
    "attn.c_proj",
    "attention.dense",
    "self_attention.dense",
    "mixer.out_proj",
    "mamba.out_proj",
    "conv.out_proj",
    "linear_attn.out_proj",
]
MLPS = ["mlp.dense_4h_to_h", "mlp", "feed_forward", "shared_mlp", "fc2"]


def module_at(block, kind):
    modules = dict(block.named_modules())
    names = {"residual": [""], "head": PROJECTIONS, "mlp": MLPS}[kind]
    return next((modules[name] for name in names if name in modules), None)


def replaced(edit, hidden, row, tail):
    """As `edited`, for an addition or a patch."""
    result = hidden.clone()
    if isinstance(edit, Addition):
        width, places = edit.vector.shape[-1], list(tail if edit.positions == "tail" else range(len(hidden)))
        start = (edit.point.head or 0) * width
        result[places, start : start + width] += edit.alpha * (
            edit.vector[row] if edit.vector.dim() == 3 else edit.vector
        )
        return result
    where = torch.tensor([True]) if edit.where is None else edit.where[row].view(-1)
    width = edit.values.shape[-1] // len(where)
    for part in where.nonzero()[:, 0]:
        start = (edit.point.head or part) * width
        result[list(tail), start : start + width] = edit.values[row, :, part * width : (part + 1) * width]
    return result


class Oracle:
    """Holds a float32 copy of the subject's model, on the CPU, with eager attention."""

    def __init__(self, subject, model=None):
        self.model = copy.deepcopy(model or subject.model).to("cpu", torch.float32)
        self.model.set_attn_implementation("eager")
        name = next(name for name, module in subject.model.named_modules() if module is subject.network.blocks)
        self.blocks, self.tail_length = self.model.get_submodule(name), subject.format.tail_length
        self.modules = {
            Point(layer, kind): module_at(block, kind)
            for layer, block in enumerate(self.blocks)
            for kind in ("head", "mlp", "residual")
            if module_at(block, kind) is not None
        }

    def logits(self, tokens, act):
        """`act(point, hidden)` changes [tokens, width] at each whole point."""

        def change(point, hidden):
            return act(point, hidden.reshape(len(tokens), -1)).view(hidden.shape)

        def hook(point, _module, inputs, output=None):
            if point.kind == "head":
                return change(point, inputs[0]), *inputs[1:]
            return (
                change(point, output) if isinstance(output, torch.Tensor) else (change(point, output[0]), *output[1:])
            )

        with ExitStack() as hooks:
            for point, module in self.modules.items():
                register = module.register_forward_pre_hook if point.kind == "head" else module.register_forward_hook
                hooks.enter_context(register(partial(hook, point)))
            return self.model(torch.tensor([tokens]), use_cache=False).logits[0]

    def editor(self, edits, prompt, row):
        def act(point, hidden):
            for edit in as_condition(edits):
                if edit.point[:2] == point[:2]:
                    formula = edited if isinstance(edit, Projection) else replaced
                    hidden = formula(edit, hidden, row, range(len(prompt) - self.tail_length, len(prompt)))
            return hidden

        return act

    def cue_logps(self, row, act):
        def logp(cue):
            steps = self.logits(row.tokens + cue[:-1], act)[len(row.tokens) - 1 :].log_softmax(-1)
            return sum(steps[place, token] for place, token in enumerate(cue))

        return [torch.stack([logp(cue) for cue in side]) for side in (row.cues.positive, row.cues.negative)]

    def score(self, row, act):
        positive, negative = self.cue_logps(row, act)
        return positive.logsumexp(0) - negative.logsumexp(0) if row.cues.pooled else positive.max() - negative.max()

    def scores(self, rows, conditions):
        return torch.tensor(
            [[self.score(row, self.editor(edits, row.tokens, n)) for n, row in enumerate(rows)] for edits in conditions]
        )

    def trace(self, rows, points, length=None):
        """Activations and gradients on the last `length` tokens: for each, [rows, length, width] for each point."""
        points = [point if isinstance(point, Point) else Point(point) for point in points]
        traces = [self._trace_one(row, length or self.tail_length) for row in rows]
        return [[torch.stack([trace[part][point] for trace in traces]) for point in points] for part in (0, 1)]

    def _trace_one(self, row, length):
        tail, seen, nudges = slice(len(row.tokens) - length, len(row.tokens)), {}, {}

        def act(point, hidden):
            seen[point], hidden = hidden[tail].detach(), hidden.clone()
            hidden[tail] += nudges.setdefault(point, torch.zeros_like(seen[point], requires_grad=True))
            return hidden

        self.score(row, act).backward()
        return seen, {point: nudge.grad for point, nudge in nudges.items()}


def edits_inside_blocks(subject):
    """Additions and patches at each kind of point, in blocks that have it."""
    network, tail, prompts = subject.network, subject.format.tail_length, len(PROMPTS)
    heads = [point for point in network.components if point.kind == "head"]
    first, late = heads[0].whole, heads[-1]
    other = next((point for point in network.components if point.kind == "mlp"), Point(1))

    def patch(point, where=None):
        return Patch(point, noise(prompts, tail, network.width_at(point), seed=point.layer), where)

    return [
        None,
        patch(late),
        patch(first, noise(prompts, network.heads[first.layer]) > -0.3),
        [patch(other, noise(prompts) > 0), Addition(noise(network.width_at(late)), late, 0.5)],
        [Addition(noise(network.width), other, 0.5, "all"), patch(Point(1), noise(prompts) < 0)],
    ]


def assert_near(found, expected, tolerance=1e-4):
    if isinstance(expected, list) and expected and isinstance(expected[0], list):
        assert_near(list(chain(*found)), list(chain(*expected)), tolerance)
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            scale = other.abs().max().clamp(min=1)  # a tiny model's gradients can run into the thousands
            assert_near(one / scale, other / scale, tolerance)
    else:
        torch.testing.assert_close(found.float().cpu(), expected, atol=tolerance, rtol=tolerance)


def relative_error(found, expected):
    return ((found.float() - expected).norm() / expected.norm()).item()
