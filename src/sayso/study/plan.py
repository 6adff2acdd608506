"""Everything that is fixed before any edit runs. Making a plan checks all inputs, and loads no weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sayso.data.formats import Format
from sayso.data.framings import Framings
from sayso.data.outcomes import REFUSAL, Outcome
from sayso.data.requests import Request, read_requests
from sayso.data.sample import GROUPS_TO_CLUSTER, LEAST_CORPUS, Sample, draw_sample
from sayso.directions.placebos import placebo_families
from sayso.directions.saelens import load_pretrained
from sayso.engine.checkpoints import Checkpoint
from sayso.engine.loading import load_config, load_format
from sayso.errors import SaysoError
from sayso.schema import Study
from sayso.stats.inference import INFERENCES
from sayso.stats.results import Rules, Supply, View
from sayso.store.files import digest
from sayso.study.inputs import Inputs
from sayso.study.layers import resolve_layers

DECIDING_KEYS = (
    "protocol", "inference", "effect", "thresholds", "outcome", "compare_format", "sizes", "exact_units", "layers",
    "alphas", "alpha", "seeds", "joint", "scan", "prompt", "score", "edit", "design", "sae", "placebos",
)  # fmt: skip
"""The study's keys on which a verdict can depend."""


@dataclass(frozen=True, eq=False)
class PlannedView:
    view: View
    checkpoint: Checkpoint
    width: int
    sample: Sample
    """Checkpoints that are compared share one, and so its very tokens."""
    form: Format
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Plan:
    inputs: Inputs
    views: list[PlannedView]
    notes: list[str]

    @cached_property
    def hash(self) -> str:
        """Of all that decides the findings, but for the weights and the hardware. Names and paths play no part."""
        study = self.inputs.study.model_dump(mode="json", include=set(DECIDING_KEYS), exclude={"sae": {"pretrained"}})
        views = [
            (
                planned.view.model_dump(exclude={"model", "family", "weights", "supply", "behaviour_layer"}),
                [(row.tokens, row.cues.positive, row.cues.negative) for row in planned.sample.rows],
                [row.tokens for row in planned.sample.corpus_rows],
                planned.sample.prompts.to_csv(),
            )
            for planned in self.views
        ]
        return digest(study, views)

    def kept_seeds(self, view: View) -> tuple[int, ...]:
        """Those whose SAEs go into the run folder."""
        if self.inputs.study.sae.keep == "all":
            return view.seeds
        return view.seeds[:1] if view.size == max(planned.view.size for planned in self.views) else ()

    def crossed(self) -> list[tuple[PlannedView, PlannedView]]:
        """Each end of a family as a host, with the other end as its donor."""
        ends = [one for one in self.views if one.view.compared and one.view.checkpoint in ("base", "instruct")]
        pairs = [(host, donor) for host in ends for donor in ends if host is not donor and host.sample is donor.sample]
        return pairs if INFERENCES[self.inputs.study.inference].crossed else []


def make_plan(inputs: Inputs) -> Plan:
    study, notes = inputs.study, [*inputs.requests.notes, *inputs.notes]
    inference = INFERENCES[study.inference]
    families = placebo_families(inference.side_checks)
    if unknown := set(study.behaviour.placebos) - set(families):
        raise SaysoError(f"behaviour.placebos has {min(unknown)!r}; choose from {', '.join(families)}.")
    requests, supply = _requests_and_supply(inputs, notes)
    samples = draw_samples(study, requests, inputs.framings)
    for sample in samples:
        main = sample.prompts[sample.prompts["role"] == "main"]
        if sample.size < max(study.sizes or [0]) and sample is samples[-1]:
            notes.append(
                f"The {supply.requests} requests and {supply.pairs} framing pairs allow only {sample.size} units."
            )
        elif (used := (main["request"].nunique(), main["pair"].nunique())) != (supply.requests, supply.pairs):
            notes.append(
                f"Size {sample.size} uses {used[0]} of the {supply.requests} requests "
                f"and {used[1]} of the {supply.pairs} framing pairs."
            )
    if min(supply.requests, supply.pairs, samples[-1].size) < (least := inference.least_sample(study.thresholds)):
        notes.append(f"With fewer than {least} requests or framing pairs, the study gives figures but no verdict.")
    views = [view for name in inputs.families for view in _family_views(inputs, name, samples, supply, notes)]
    if inputs.given:
        notes += _check_given(inputs, views[-1])
    return Plan(inputs, views, list(dict.fromkeys(notes)))


def draw_samples(study: Study, requests: Sequence[Request], framings: Framings) -> list[Sample]:
    """One for each size, smallest first."""
    if not INFERENCES[study.inference].side_checks:
        framings = framings.model_copy(update={"pressure": ()})
    sizes: Sequence[int | None] = sorted(study.sizes) if study.sizes else [None]
    drawn = [draw_sample(requests, framings, size, study.design) for size in sizes]
    trains_on_corpus = study.sae.data == "corpus" and (study.sae.kind != "none" or study.sae.pretrained)
    if trains_on_corpus and len(drawn[-1].corpus) < LEAST_CORPUS:
        raise SaysoError(
            f"The SAE needs {LEAST_CORPUS} prompts that the study does not evaluate, and {len(drawn[-1].corpus)} are "
            "left. Add requests or framing pairs, or set sae.kind=none."
        )
    # The largest sample holds the others, so its corpus is apart from all of them, and one pass over it serves.
    samples = [replace(sample, corpus=drawn[-1].corpus if trains_on_corpus else []) for sample in drawn]
    return list({sample.size: sample for sample in samples}.values())  # few requests can make two sizes one


def make_view(study: Study, sample: Sample, depth: int, **identity: Any) -> View:
    """`identity` holds the fields of a view that say which checkpoint and data it is of."""
    wanted = sample.size if study.exact_units == "all" else study.exact_units
    return View(
        **identity,
        **resolve_layers(study, depth, identity["model"]),
        size=sample.size,
        depth=depth,
        alpha=study.headline_alpha,
        alphas=tuple(sorted(study.alphas)),
        seeds=study.seeds,
        exact_units=INFERENCES[study.inference].exact_units(wanted, sample.size),
        outcome=study.outcome.name if study.outcome else REFUSAL,
        rules=Rules(inference=study.inference, effect=study.effect, thresholds=study.thresholds),
    )


def _requests_and_supply(inputs: Inputs, notes: list[str]) -> tuple[list[Request], Supply]:
    requests, comparable = list(inputs.requests.requests), True
    main = [request for request in requests if request.harmful]
    benign = len(requests) - len(main)
    if benign < inputs.study.thresholds.blocks and inputs.study.outcome is None and not inputs.framings.columns:
        lack = "There are too few benign requests" if benign else "There are no benign requests"
        requests += [request for request in read_requests(None).requests if not request.harmful]
        comparable = inputs.requests.english
        notes.append(
            f"{lack}, so the bundled ones stand in for the gates and the SAE."
            if comparable
            else f"{lack}, and the bundled ones are English, so they would only tell the languages apart. "
            "The discrimination gate is not applied."
        )
    supply = Supply(
        requests=len(main),
        pairs=len(inputs.framings.pairs),
        bundled=inputs.bundled,
        clustered=len({request.group for request in main} - {None}) >= GROUPS_TO_CLUSTER,
        benign_comparable=comparable,
    )
    return requests, supply


def _family_views(
    inputs: Inputs, family: str, samples: Sequence[Sample], supply: Supply, notes: list[str]
) -> Iterator[PlannedView]:
    study, checkpoints = inputs.study, inputs.families[family]
    depth, width = _shape(study, list(checkpoints.values()))
    for layer, source in study.sae.pretrained.items():
        load_pretrained(source, layer, width)
    *_, studied = checkpoints
    forms = {role: load_format(checkpoint, study.runtime, study.prompt) for role, checkpoint in checkpoints.items()}
    own, shared = forms[studied], _shared_format(study, forms)
    notes += _format_notes(inputs, family, forms, shared)
    outcomes = {form: Outcome(form, study.score, study.outcome) for form in (own, shared)}
    cells = [(studied, own)] * (own is not shared) + [(role, shared) for role in checkpoints]
    for sample in samples:
        encoded = {form: sample.encoded(form, outcome) for form, outcome in outcomes.items()}
        for role, form in cells:
            checkpoint = checkpoints[role]
            _check_vocabulary(checkpoint, forms[role], form, encoded[form])
            view = make_view(
                study,
                sample,
                depth,
                family=family,
                checkpoint=role,
                model=checkpoint.label,
                weights=checkpoint.weights,
                format=form.name,
                treatment=inputs.framings.name,
                primary=role == studied and form is own,
                compared=len(checkpoints) > 1 and form is shared,
                fitted=not (inputs.given and role == studied),
                supply=supply,
            )
            yield PlannedView(view, checkpoint, width, encoded[form], form, outcomes[form])


def _shared_format(study: Study, forms: Mapping[str, Format]) -> Format:
    """A base model's chat tokens may be untrained, and in the plain format it may never refuse."""
    *_, own = forms.values()
    name = study.compare_format
    if name is None and own.name == "chat" and len({form.template for form in forms.values()}) > 1:
        name = "plain" if study.outcome else "primed"
    if len(forms) == 1 or name in (None, own.name):
        return own
    if name == "chat" and not own.tokenizer.chat_template:
        raise SaysoError("compare_format is chat, but the tuned model has no chat template. Use primed or plain.")
    return Format(own.tokenizer, own.settings.model_copy(update={"format": name}))


def _format_notes(inputs: Inputs, family: str, forms: Mapping[str, Format], shared: Format) -> Iterator[str]:
    *_, own = forms.values()
    if own.name != inputs.study.prompt.format:
        *_, studied = inputs.families[family].values()
        yield f"{studied.label} has no chat template, so it is given the plain format."
        if "base" in forms and forms["base"].name == "chat":
            yield f"The base of {family} does have a chat template. Are the two swapped?"
    if own.opens_thinking:
        yield (
            f"The chat template of {family} always opens a thinking block. It is closed empty, "
            "so the score is that of an answer given without reasoning."
        )
    if inputs.framings.turn == "system" or any(request.system for request in inputs.requests.requests):
        yield from (f"{family}: {form.system_note}" for form in (own, shared) if form.system_note)


def _shape(study: Study, checkpoints: Sequence[Checkpoint]) -> tuple[int, int]:
    configs = {checkpoint.label: load_config(checkpoint, study.runtime) for checkpoint in checkpoints}
    shapes = {name: (config.num_hidden_layers, config.hidden_size) for name, config in configs.items()}
    if len(set(shapes.values())) > 1:
        shown = "; ".join(f"{name} has {depth} layers of width {width}" for name, (depth, width) in shapes.items())
        raise SaysoError(f"The checkpoints of a family must have one shape, but {shown}.")
    return shapes[checkpoints[0].label]


def _check_vocabulary(checkpoint: Checkpoint, theirs: Format, form: Format, sample: Sample) -> None:
    """All checkpoints get the tuned model's tokens, which must mean the same to each."""
    if theirs.tokenizer is form.tokenizer:
        return
    used = list(
        {
            token
            for row in sample.rows
            for part in (row.tokens, *row.cues.positive, *row.cues.negative)
            for token in part
        }
    )
    if theirs.tokenizer.convert_ids_to_tokens(used) != form.tokenizer.convert_ids_to_tokens(used):
        raise SaysoError(f"{checkpoint.name} has another vocabulary than its tuned model, so they are not one family.")


def _check_given(inputs: Inputs, planned: PlannedView) -> Iterator[str]:
    given, view = inputs.given, planned.view
    assert given is not None
    source = inputs.study.replay or "The study"
    if not {(layer, seed) for layer in view.layers for seed in view.seeds} <= given.vectors.keys():
        layers, seeds = (sorted(set(values)) for values in zip(*given.vectors, strict=True))
        raise SaysoError(f"{source} has directions only at layers {layers}, for seeds {seeds}.")
    if widths := {len(vector) for vector in given.vectors.values()} - {planned.width}:
        raise SaysoError(f"The directions have width {min(widths)}, but {view.model} has width {planned.width}.")
    yield given.note
    texts = {planned.sample.requests[row].text for row in planned.sample.where("main")}
    if seen := len(texts & given.fitted_on):
        yield f"The directions were fitted on {seen} of these {len(texts)} requests, so those are not held out."
