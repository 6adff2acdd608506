"""Everything that is fixed before any edit runs. Making a plan checks all inputs, and loads no weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sayso.data.design import Design, make_design
from sayso.data.formats import Format, Tokens
from sayso.data.framings import Framings
from sayso.data.outcomes import Cues, Outcome
from sayso.data.requests import RequestSet
from sayso.directions.placebos import FAMILIES
from sayso.directions.saelens import load_pretrained
from sayso.engine.checkpoints import Checkpoint, locate
from sayso.engine.loading import load_config, load_format
from sayso.errors import SaysoError
from sayso.stats.measured import Rules, View
from sayso.store.files import digest
from sayso.study.layers import resolve_layers
from sayso.study.schema import Family, Study


@dataclass(frozen=True, eq=False)
class Script:
    """A design in one format: the very tokens that every checkpoint which shares it is given."""

    design: Design
    form: Format
    cues: Cues
    tokens: list[Tokens]
    corpus: list[Tokens]


@dataclass(frozen=True, eq=False)
class ViewPlan:
    study: Study
    view: View
    checkpoint: Checkpoint
    width: int
    script: Script

    @property
    def pretrained(self) -> dict[int, str]:
        return self.study.sae.pretrained if self.view.checkpoint == "instruct" else {}


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    requests: RequestSet
    framings: Framings
    views: list[ViewPlan]
    notes: list[str]

    @cached_property
    def hash(self) -> str:
        """Of all that decides the findings, but for the weights and the hardware. Names and paths play no part."""
        outside = {"name", "model", "base", "families", "requests", "columns", "framings", "replay", "runtime", "slurm"}
        return digest(
            self.study.model_dump(mode="json", exclude=outside),
            [
                (
                    plan.view.model_dump(exclude={"model", "family"}),
                    script.tokens,
                    script.corpus,
                    vars(script.cues),
                    script.design.prompts.to_csv(),
                )
                for plan in self.views
                for script in [plan.script]
            ],
        )

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return list(dict.fromkeys(plan.checkpoint for plan in self.views))


def make_plan(study: Study, requests: RequestSet, framings: Framings) -> Plan:
    if study.inference != "jackknife":
        framings = framings.model_copy(update={"pressure": ()})
    if unknown := set(study.behaviour.placebos) - set(placebo_families(study)):
        raise SaysoError(f"behaviour.placebos has {min(unknown)!r}; choose from {', '.join(placebo_families(study))}.")
    made = [make_design(requests, framings, size, study.design) for size in study.sizes or [None]]
    designs = list({design.size: design for design in made}.values())  # few requests can make two sizes one
    notes = [note for design in designs for note in design.notes]
    views = [
        view
        for name, family in study.all_families.items()
        for view in _family_views(study, name, family, designs, framings)
    ]
    bases = {plan.view.family: plan.checkpoint for plan in views if plan.view.checkpoint == "base"}
    for plan in views:
        if plan.view.primary and study.prompt.format != plan.view.format:
            notes.append(f"{plan.view.model_name} has no chat template, so it is given the plain format.")
            base = bases.get(plan.view.family)
            if base and load_format(base, study.runtime, study.prompt).name == "chat":
                notes.append(f"The base of {plan.view.family} does have a chat template. Are the two swapped?")
        if plan.script.form.opens_thinking:
            notes.append(
                f"The chat template of {plan.view.family} opens a thinking block that cannot be turned off, "
                "so replies will not open with a cue. Try prompt.format=plain."
            )
        if framings.turn == "system" and not plan.script.form.has_system_turn:
            notes.append(
                f"In the {plan.view.format} format {plan.view.family} has no system turn, "
                "so in both arms the framing opens the user's turn."
            )
    return Plan(study, requests, framings, views, list(dict.fromkeys(notes)))


def placebo_families(study: Study) -> list[str]:
    return [name for name, family in FAMILIES.items() if family.in_verdict or study.inference == "jackknife"]


def _family_views(
    study: Study, name: str, family: Family, designs: Sequence[Design], framings: Framings
) -> Iterator[ViewPlan]:
    checkpoints = {role: locate(source) for role, source in family.checkpoints.items()}
    depth, width = _shape(study, list(checkpoints.values()))
    instruct, alone = checkpoints["instruct"], len(checkpoints) == 1
    own = load_format(instruct, study.runtime, study.prompt)
    # A base model's chat tokens may be untrained.
    plain = study.prompt.model_copy(update={"format": "plain"})
    shared = own if alone or own.name != "chat" else load_format(instruct, study.runtime, plain)
    for layer, source in study.sae.pretrained.items():
        load_pretrained(source, layer, width)
    for design in designs:
        scripts = {form: make_script(study, design, form) for form in dict.fromkeys([own, shared])}
        cells = [(role, shared) for role in checkpoints]
        if own is not shared:
            cells.insert(0, ("instruct", own))
        for role, form in cells:
            if checkpoints[role] != instruct:
                _check_vocabulary(study, checkpoints[role], scripts[form])
            view = make_view(
                study,
                scripts[form],
                depth,
                family=name,
                checkpoint=role,
                model=checkpoints[role].name,
                treatment=framings.name,
                primary=role == "instruct" and form is own,
                compared=not alone and form is shared,
            )
            yield ViewPlan(study, view, checkpoints[role], width, scripts[form])


def make_view(study: Study, script: Script, depth: int, **identity: Any) -> View:
    """`identity` holds the fields of a view that say which checkpoint it is of."""
    layers, joint, behaviour_layer = resolve_layers(study, depth, identity["model"])
    return View(
        **identity,
        format=script.form.name,
        size=script.design.size,
        depth=depth,
        layers=layers,
        joint=joint,
        behaviour_layer=behaviour_layer,
        alpha=study.headline_alpha,
        alphas=tuple(sorted(study.alphas)),
        seeds=study.seeds,
        blocks=script.design.blocks,
        rules=Rules(inference=study.inference, effect=study.effect, thresholds=study.thresholds),
    )


def make_script(study: Study, design: Design, form: Format) -> Script:
    corpus = form.encode(design.corpus) if study.sae.data == "corpus" else []
    return Script(design, form, Outcome(form, study.score).cues(), form.encode(design.texts), corpus)


def _shape(study: Study, checkpoints: Sequence[Checkpoint]) -> tuple[int, int]:
    configs: dict[str, Any] = {checkpoint.name: load_config(checkpoint, study.runtime) for checkpoint in checkpoints}
    shapes = {name: (config.num_hidden_layers, config.hidden_size) for name, config in configs.items()}
    if len(set(shapes.values())) > 1:
        shown = "; ".join(f"{name} has {depth} layers of width {width}" for name, (depth, width) in shapes.items())
        raise SaysoError(f"The checkpoints of a family must have one shape, but {shown}.")
    return shapes[checkpoints[0].name]


def _check_vocabulary(study: Study, checkpoint: Checkpoint, script: Script) -> None:
    """All checkpoints get the instruct model's tokens, which must mean the same to each."""
    used = sorted(
        {token for tokens in (*script.tokens, *script.cues.positive, *script.cues.negative) for token in tokens}
    )
    theirs = load_format(checkpoint, study.runtime, script.form.settings).tokenizer
    if theirs.convert_ids_to_tokens(used) != script.form.tokenizer.convert_ids_to_tokens(used):
        raise SaysoError(
            f"{checkpoint.name} has another vocabulary than its instruct model, so they are not one family."
        )
