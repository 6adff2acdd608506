"""Everything that a study reads, found and identified. This imports no torch, so a finished run is seen at once."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sayso.behaviour.identity import judge_identity
from sayso.data.framings import BUNDLED_FRAMINGS, Framings, read_framings
from sayso.data.outcomes import REFUSAL
from sayso.data.placeholders import placeholders
from sayso.data.requests import BUNDLED_REQUESTS, RequestSet, read_requests
from sayso.engine.checkpoints import Checkpoint, locate, training_stages
from sayso.errors import SaysoError
from sayso.schema import Family, Study, findable
from sayso.store.cache import VERSION
from sayso.store.files import digest, source_digest
from sayso.store.migration import framings_of_format_1
from sayso.study.replay import GivenDirections, own_directions, stored_directions

# The study names these by paths, or they do not bear on the findings.
_BY_CONTENT = {"model", "base", "families", "requests", "columns", "framings", "replay", "directions", "slurm"}


@dataclass(frozen=True, eq=False)
class Inputs:
    study: Study
    requests: RequestSet
    framings: Framings
    families: dict[str, dict[str, Checkpoint]]
    """Each family's checkpoints by role, in training order. The last is the one that is studied."""
    bundled_requests: bool
    given: GivenDirections | None = None
    judge: Callable[[str, dict[str, Any]], Any] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return list(dict.fromkeys(checkpoint for roles in self.families.values() for checkpoint in roles.values()))

    @property
    def bundled(self) -> bool:
        return self.bundled_requests and self.study.framings in BUNDLED_FRAMINGS

    @cached_property
    def data_hashes(self) -> dict[str, str]:
        return {
            "requests_hash": digest([request.record() for request in self.requests.requests]),
            "framings_hash": digest(self.framings.model_dump(exclude_none=True)),
        }

    @cached_property
    def hash(self) -> str:
        """Of everything that a finished folder's content depends on, but for the hardware."""
        study, behaviour = self.study, self.study.behaviour
        return digest(
            VERSION,
            study.model_dump(mode="json", exclude=_BY_CONTENT),
            self.data_hashes,
            {
                name: [(role, found.label, found.weights, found.tokenizer_hash) for role, found in roles.items()]
                for name, roles in self.families.items()
            },
            [source_digest(source) for source in study.sae.pretrained.values()],
            behaviour.enabled and not study.outcome and judge_identity(behaviour.judge, behaviour.refusal_labels),
            self.given and [(key, vector.tobytes()) for key, vector in self.given.vectors.items()],
        )


def gather_inputs(
    study: Study,
    *,
    models: Mapping[str, Checkpoint] | None = None,
    tokenizer: Any = None,
    table: Any = None,
    given: GivenDirections | None = None,
    judge: Callable[[str, dict[str, Any]], Any] | None = None,
) -> Inputs:
    """The keywords hold what a study file cannot, such as `models` in memory and requests as a `table`."""
    framings, outcome = read_framings(framings_of_format_1(study.framings) or study.framings), study.outcome
    needs = framings.columns | (placeholders(*outcome.positive, *outcome.negative) if outcome else set())
    refusal = outcome is None or outcome.name == REFUSAL
    requests = read_requests(study.requests if table is None else table, study.columns, needs=needs, labelled=refusal)
    if not any(request.harmful for request in requests.requests):
        raise SaysoError("The requests hold only benign ones, so there is nothing to study. See `columns`.")
    if study.slurm is not None and (models or judge or tokenizer):
        raise SaysoError("A Slurm job cannot be given a model, tokenizer or judge from memory. Save it, and name it.")

    def find(source: str) -> Checkpoint:
        return (models or {}).get(source) or locate(findable(source), tokenizer)

    notes: list[str] = []
    families = {
        name: _checkpoints(family, find, notes) if study.model else {r: find(s) for r, s in family.checkpoints.items()}
        for name, family in study.all_families.items()
    }
    if study.replay:
        given = stored_directions(study, families)
        families = {name: {given.role: roles["instruct"]} for name, roles in families.items()}
    elif study.directions and not given:
        given = own_directions(Path(study.directions), study.seeds)
    if given and not study.replay:
        study = study.model_copy(update={"layers": tuple(sorted({layer for layer, _ in given.vectors}))})
    bundled = table is None and (study.requests is None or study.requests in BUNDLED_REQUESTS)
    return Inputs(study, requests, framings, _told_apart(families), bundled, given, judge, notes)


def _checkpoints(family: Family, find: Callable[[str], Checkpoint], notes: list[str]) -> dict[str, Checkpoint]:
    """A lone `model` brings its own history: an adapter its parent, and a training run its stages."""
    tuned = find(family.instruct)
    if (base := family.base) is None and tuned.parent and not tuned.in_memory:
        base = tuned.parent
        notes.append(f"{tuned.label} is an adapter, so it is compared with its parent, {find(base).label}.")
    stages = {name: find(path) for name, path in training_stages(family.instruct).items()}
    earlier = {name: found for name, found in stages.items() if found.weights != tuned.weights}
    return ({"base": find(base)} if base else {}) | earlier | {"instruct": tuned}


def _told_apart(families: dict[str, dict[str, Checkpoint]]) -> dict[str, dict[str, Checkpoint]]:
    """Different weights under one name get the start of their hash beside it."""
    distinct = {(found.label, found.weights) for roles in families.values() for found in roles.values()}
    uses = Counter(label for label, _ in distinct)

    def labelled(found: Checkpoint) -> Checkpoint:
        return replace(found, label=f"{found.label} ({found.weights[:7]})") if uses[found.label] > 1 else found

    return {name: {role: labelled(found) for role, found in roles.items()} for name, roles in families.items()}
