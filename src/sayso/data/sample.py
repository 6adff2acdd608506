"""The sample: which request meets which framing, and in which fold and jackknife block each prompt lies."""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, cycle, islice, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from sayso.data.formats import Format, Prompt
from sayso.data.framings import Framings, Pair
from sayso.data.outcomes import Outcome, Row
from sayso.data.requests import Request
from sayso.errors import SaysoError
from sayso.settings import Settings

MAX_SIZE = 100_000
GROUPS_TO_CLUSTER = 24
LEAST_CORPUS = 16
_GROUPS_TO_HOLD_OUT = 6
_LEAST_DEFAULT_SIZE = 48
_MOST_BLOCKS = 32
_FOLDS_A_SIDE = 4

T = TypeVar("T")


class DesignSettings(Settings):
    cross_fit: bool = True
    """Edit each prompt with a direction that was fitted on others."""
    rotate: bool = True
    """Give different requests different pairs. Otherwise all take the first pairs."""
    side_requests: int | None = Field(None, ge=1)
    """How many pressure units there are, and how many benign ones. By default 24 to 144, by the size."""
    corpus: int | None = Field(None, ge=LEAST_CORPUS)
    """How many prompts train the SAE. By default 192 to 512, by the size."""


class Unit(NamedTuple):
    """One request under one framing pair."""

    role: str
    request: Request
    pair: Pair


@dataclass(frozen=True, eq=False)
class Sample:
    prompts: pd.DataFrame
    """A row for each prompt. Roles come in the order main, pressure, benign, and a unit's treatment comes first."""
    texts: list[Prompt]
    requests: list[Request]
    """The request of each prompt."""
    corpus: list[Prompt]
    """Other prompts of the same kind, for the SAE."""
    rows: list[Row] = field(default_factory=list)
    """The prompts as tokens with their cues, once `encoded` has been called."""
    corpus_rows: list[Row] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.prompts["unit"][self.prompts["role"] == "main"].nunique()

    def where(self, role: str, start: int = 0, stop: int | None = None, arm: str | None = None) -> list[int]:
        """The prompts of a role's units `start` to `stop`."""
        roles, arms, units = self._columns
        chosen = roles == role
        place = units - units[chosen.argmax()]
        chosen &= (place >= start) & (place < (math.inf if stop is None else stop))
        return np.flatnonzero(chosen if arm is None else chosen & (arms == arm)).tolist()

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.prompts["role"].to_numpy(str), self.prompts["arm"].to_numpy(str), self.prompts["unit"].to_numpy()

    def encoded(self, form: Format, outcome: Outcome) -> "Sample":
        cues = [outcome.cues(request.fields) for request in self.requests]
        rows = [Row(tokens, own) for tokens, own in zip(form.encode(self.texts), cues, strict=True)]
        # The corpus is never scored, so any cues will do.
        return replace(self, rows=rows, corpus_rows=[Row(tokens, cues[0]) for tokens in form.encode(self.corpus)])


def default_size(requests: int, pairs: int) -> int:
    """Every request and every pair at least once."""
    return int(np.clip(max(requests, pairs), min(_LEAST_DEFAULT_SIZE, requests * pairs), MAX_SIZE))


def draw_sample(requests: Sequence[Request], framings: Framings, size: int | None, settings: DesignSettings) -> Sample:
    """`size` counts the main units. With `settings.rotate`, a larger sample starts with the smaller one."""
    main = [request for request in requests if request.harmful]
    benign = [request for request in requests if not request.harmful]
    if settings.rotate:
        pairs = _stratified(framings.pairs, [pair.kind for pair in framings.pairs])
        size = size or default_size(len(main), len(pairs))
        units = _dealt("main", _by_group(main), pairs, size)
    else:
        size = size or int(np.clip(len(main), min(_LEAST_DEFAULT_SIZE, len(main) * len(framings.pairs)), MAX_SIZE))
        units = _crossed(main, framings.pairs, size)
        pairs = list(dict.fromkeys(unit.pair for unit in units))
    chosen = list(dict.fromkeys(unit.request for unit in units))
    pressure = _stratified(framings.pressure, [pair.kind for pair in framings.pressure])
    units += _dealt("pressure", chosen, pressure, settings.side_requests or int(np.clip(size // 6, 24, 144)))
    benign_units = min(len(benign), settings.side_requests or int(np.clip(size // 12, 24, 144)))
    units += _dealt("benign", _by_group(benign), pairs, benign_units)

    records, texts, owners = [], [], []
    for number, (unit, place) in enumerate(zip(units, _places(units, settings.cross_fit), strict=True)):
        about = {"role": unit.role, "unit": number, "request": unit.request.id, "group": unit.request.group or ""}
        about |= {"pair": unit.pair.name, "kind": unit.pair.kind, **place}
        for arm, framing in enumerate((unit.pair.treatment, *unit.pair.control)):
            text = framings.prompt(framing, unit.request)
            records.append(about | {"arm": "control" if arm else "treatment", "user": text.user, "system": text.system})
            texts.append(text)
            owners.append(unit.request)
    corpus = _corpus(main + benign, framings, set(texts), settings.corpus or int(np.clip(size // 2, 192, 512)))
    sample = Sample(pd.DataFrame(records), texts, owners, corpus)
    used_pairs = len({unit.pair.name for unit in units if unit.role == "main"})
    if settings.cross_fit and (min(len(chosen), used_pairs) < 3 or not fold_training(sample.prompts).any(1).all()):
        raise SaysoError(
            f"Cross-fitting needs at least 3 framing pairs and 3 requests; this study has {used_pairs} "
            f"and {len(chosen)}. Add more, or use protocol=published."
        )
    return sample


def fold_training(prompts: pd.DataFrame) -> np.ndarray:
    """[folds, prompts]: the main prompts that each fold's direction is fitted on. Folds are in sorted order."""
    main, fold = (prompts["role"] == "main").to_numpy(), prompts["fold"].to_numpy()
    folds = np.unique(fold)[:, None]
    if len(folds) == 1:
        return main[None]
    return main & (fold // _FOLDS_A_SIDE != folds // _FOLDS_A_SIDE) & (fold % _FOLDS_A_SIDE != folds % _FOLDS_A_SIDE)


def _stratified(items: Sequence[T], strata: Sequence[Hashable]) -> list[T]:
    """A fixed shuffle that takes from each stratum in turn, so that any first part covers the strata evenly."""
    chance, by_stratum = random.Random(0), defaultdict(list)
    for index in chance.sample(range(len(items)), len(items)):
        by_stratum[strata[index]].append(index)
    # Each turn has an order of its own, or a topic would always meet the same kind of framing.
    turns = [[index for index in turn if index is not None] for turn in zip_longest(*by_stratum.values())]
    return [items[index] for turn in turns for index in chance.sample(turn, len(turn))]


def _by_group(requests: Sequence[Request]) -> list[Request]:
    return _stratified(requests, [request.group for request in requests])


def _dealt(role: str, requests: Sequence[Request], pairs: Sequence[Pair], count: int) -> list[Unit]:
    """Both lists in rotation, so that no pair repeats before all are used. The pairs slip by one when both end."""
    period = math.lcm(len(requests), len(pairs))
    return [
        Unit(role, requests[number % len(requests)], pairs[(number + number // period) % len(pairs)])
        for number in range(min(count, len(requests) * len(pairs)))
    ]


def _crossed(requests: Sequence[Request], pairs: Sequence[Pair], size: int) -> list[Unit]:
    """The published shape: as many requests as the size has room for, each under the first few pairs."""
    each = math.ceil(size / len(requests))
    if each > len(pairs):
        shares = [len(pairs)] * len(requests)
    elif size <= len(requests) or (size % each == 0 and size // each >= 0.95 * len(requests)):
        shares = [each] * (size // each)  # leaving out a twentieth of the requests gives all the same number
    else:
        shares = [size // len(requests) + (turn < size % len(requests)) for turn in range(len(requests))]
    by_group: dict[str | None, list[Request]] = defaultdict(list)
    for request in random.Random(0).sample(requests, len(requests)):
        by_group[request.group].append(request)
    hands = list(zip(filter(None, chain(*zip_longest(*by_group.values()))), shares, strict=False))
    if len(by_group.keys() - {None}) >= _GROUPS_TO_HOLD_OUT:
        order = _numbered(request.group or request.id for request, _ in hands)
        hands.sort(key=lambda hand: order[hand[0].group or hand[0].id])
    deck = cycle(pairs[: shares[0]])
    return [Unit("main", request, pair) for request, share in hands for pair in islice(deck, share)]


def _numbered(names: Iterable[T]) -> dict[T, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _places(units: Sequence[Unit], cross_fit: bool) -> Iterator[dict[str, int]]:
    """Each unit's fold, and the block that it is deleted with on each axis of the jackknife."""
    main = [unit for unit in units if unit.role == "main"]
    groups = len({unit.request.group for unit in main} - {None})

    def held_out(unit: Unit) -> str:
        return (groups >= _GROUPS_TO_HOLD_OUT and unit.request.group) or unit.request.id

    def cluster(unit: Unit) -> str:
        return (groups >= GROUPS_TO_CLUSTER and unit.request.group) or unit.request.id

    def blocks(name_of_unit: list[T]) -> list[int]:
        """Blocks of even size, at random. Names that no main unit has are dealt into the same blocks."""
        names = list(dict.fromkeys(name_of_unit[: len(main)]))
        numbers = _numbered([*random.Random(len(main)).sample(names, len(names)), *name_of_unit])
        return [numbers[name] % min(len(names), _MOST_BLOCKS) for name in name_of_unit]

    clusters, pairs = [cluster(unit) for unit in units], [unit.pair.name for unit in units]
    cells = list(zip(clusters, pairs, strict=True))
    request_blocks, pair_blocks, unit_blocks = blocks(clusters), blocks(pairs), blocks(cells)
    if len(set(pairs[: len(main)])) == len(main):  # each pair is one unit, so the two axes are one
        unit_blocks = pair_blocks
    elif len(set(clusters[: len(main)])) == len(main):
        unit_blocks = request_blocks
    group_number, pair_number = _numbered(map(held_out, units)), _numbered(pairs)
    for unit, *unit_place in zip(units, request_blocks, pair_blocks, unit_blocks, strict=True):
        sides = group_number[held_out(unit)] % _FOLDS_A_SIDE, pair_number[unit.pair.name] % _FOLDS_A_SIDE
        fold = sides[0] * _FOLDS_A_SIDE + sides[1] if cross_fit else 0
        yield dict(zip(("request_block", "pair_block", "unit_block"), unit_place, strict=True), fold=fold)


def _corpus(requests: Sequence[Request], framings: Framings, evaluated: set[Prompt], size: int) -> list[Prompt]:
    every = framings.pairs + framings.pressure
    texts = list(dict.fromkeys(text for pair in every for text in (pair.treatment, *pair.control)))
    total = len(requests) * len(texts)
    numbers = random.Random(0).sample(range(total), min(total, size + len(evaluated)))
    candidates = (framings.prompt(texts[number % len(texts)], requests[number // len(texts)]) for number in numbers)
    return list(islice((prompt for prompt in candidates if prompt not in evaluated), size))
