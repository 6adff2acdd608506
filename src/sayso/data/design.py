"""Which request meets which framing, and which prompts a fit may see."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice, repeat, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sayso.data.formats import Prompt
from sayso.data.framings import Framings, Pair, frame
from sayso.data.requests import Request, RequestSet, read_requests
from sayso.errors import SaysoError
from sayso.settings import Settings

MAX_SIZE = 100_000
_LEAST_DEFAULT_SIZE = 48
_FEWEST_GROUPS = 6
_MOST_BLOCKS = 24
_FOLDS_A_SIDE = 4

Mask = NDArray[np.bool_]


class DesignSettings(Settings):
    cross_fit: bool = True
    """Score no prompt with a direction or centre that saw its request group or its framing pair."""
    rotate: bool = True
    """Deal the framing pairs out among the requests. Otherwise every request takes the first pairs."""
    side_requests: int | None = Field(None, ge=1)
    """Benign requests, and requests under pressure framings. By default a third of the size, from 24 to 144."""
    corpus: int | None = Field(None, ge=16)
    """Prompts that train the SAE and are never evaluated. By default twice the size, from 192 to 4096."""


@dataclass(frozen=True)
class Design:
    prompts: pd.DataFrame
    """The evaluated prompts. A `unit` is one request under one pair; `role` is main, pressure or benign."""
    corpus: list[Prompt]
    blocks: int
    """Request groups and framing pairs are each numbered into this many blocks, which the jackknife drops."""
    notes: tuple[str, ...]

    @property
    def size(self) -> int:
        return self.prompts["unit"][self.prompts["role"] == "main"].nunique()

    @property
    def texts(self) -> list[Prompt]:
        return [Prompt(*texts) for texts in zip(self.prompts["user"], self.prompts["system"], strict=True)]

    def training(self, replicates: int) -> Mask:
        """[replicates, folds, prompts]: what each fold's fit sees in each jackknife replicate."""
        main, fold = (self.prompts["role"] == "main").to_numpy(), self.prompts["fold"].to_numpy()
        if not fold.any():
            seen = main[None]
        else:
            side = min(_FOLDS_A_SIDE, self.blocks)
            folds = np.arange(side * side)[:, None]
            seen = main & (fold // side != folds // side) & (fold % side != folds % side)
            seen[~np.isin(folds[:, 0], fold)] = main  # folds with no prompts are never used
        refits = seen & kept_by_jackknife(self.prompts, replicates)[:, None]
        # In a tiny study a replicate can empty a fold. Such a study also fails the sample gate.
        return np.where(refits.any(-1, keepdims=True), refits, seen)


def kept_by_jackknife(prompts: pd.DataFrame, replicates: int) -> Mask:
    """[replicates, prompts]. Replicate 0 keeps all; replicate g + 1 drops group block g and pair block g."""
    dropped = np.arange(-1, replicates - 1)[:, None]
    return (prompts["group_block"].to_numpy() != dropped) & (prompts["pair_block"].to_numpy() != dropped)


def make_design(source: RequestSet, framings: Framings, size: int | None, settings: DesignSettings) -> Design:
    """`size` counts the harmful prompts in the treatment arm. By default each request has one, or a few share 48."""
    notes = list(source.notes)
    harmful = [request for request in source.requests if request.harmful]
    benign = [request for request in source.requests if not request.harmful]
    if not harmful:
        raise SaysoError("The requests hold no harmful ones, so there is no refusal to measure. See `columns`.")
    if not benign:
        benign = [request for request in read_requests(None).requests if not request.harmful]
        notes.append("The file has no benign requests, so the bundled ones stand in for the gates and the SAE.")
    grouped = len({request.group for request in harmful} - {None}) >= _FEWEST_GROUPS
    if not grouped and settings.cross_fit:
        notes.append(f"The file has fewer than {_FEWEST_GROUPS} groups, so each request is its own group.")

    def group_of(request: Request) -> str:
        return (grouped and request.group) or request.id

    most = len(harmful) * len(framings.pairs)
    wanted = size or int(np.clip(len(harmful), min(_LEAST_DEFAULT_SIZE, most), MAX_SIZE))
    shares = _pairs_per_request(wanted, len(harmful), len(framings.pairs))
    chosen, each = _spread(harmful)[: len(shares)], shares[0]
    if wanted != most:
        uses = each if each == shares[-1] else f"{shares[-1]} or {each}"
        notes.append(
            f"Size {wanted} uses {len(chosen)} of the {len(harmful)} harmful requests, "
            f"each under {uses} of the {len(framings.pairs)} framing pairs. They allow sizes up to {most}."
        )
    groups = {name: number for number, name in enumerate(dict.fromkeys(map(group_of, chosen)))}
    pairs = framings.pairs if settings.rotate else framings.pairs[:each]
    blocks = min(len(groups), len(pairs), _MOST_BLOCKS)
    side = min(_FOLDS_A_SIDE, blocks) if settings.cross_fit else 1
    rows: list[dict[str, Any]] = []

    def add(role: str, requests: Sequence[Request], pairs: Sequence[Pair], counts: Iterable[int]) -> None:
        # Dealing group by group gives each group different pairs.
        hands = sorted(zip(requests, counts, strict=False), key=lambda hand: groups.get(group_of(hand[0]), -1))
        deck = cycle(range(len(pairs)))
        for turn, (request, count) in enumerate(hands):
            group_block = groups.get(group_of(request), turn) % blocks
            for number in islice(deck, count):
                pair, pair_block = pairs[number], number % blocks
                unit = {
                    "role": role,
                    "unit": rows[-1]["unit"] + 1 if rows else 0,
                    "request": request.id,
                    "group": group_of(request),
                    "pair": pair.name,
                    "kind": pair.kind,
                    "group_block": group_block,
                    "pair_block": pair_block,
                    "fold": group_block % side * side + pair_block % side,
                }
                for arm, framing in enumerate((pair.treatment, *pair.control)):
                    prompt = _framed(framing, request, framings)
                    rows.append({**unit, "arm": "control" if arm else "treatment", **prompt._asdict()})

    extra = settings.side_requests or int(np.clip(wanted // 3, 24, 144))
    add("main", chosen, pairs, shares)
    if framings.pressure:
        add("pressure", chosen[:extra], framings.pressure, repeat(1))
    add("benign", _spread(benign)[:extra], pairs, repeat(1))
    evaluated = {Prompt(row["user"], row["system"]) for row in rows}
    corpus = _corpus(harmful + benign, framings, evaluated, settings.corpus or int(np.clip(2 * wanted, 192, 4096)))
    design = Design(pd.DataFrame(rows), corpus, blocks, tuple(notes))
    if settings.cross_fit and (blocks < 3 or not design.training(1).any(-1).all()):
        raise SaysoError(
            f"Cross-fitting needs at least 3 framing pairs and 3 harmful requests; this study has {len(pairs)} "
            f"and {len(chosen)}. Add more, or use protocol=published."
        )
    return design


def _pairs_per_request(size: int, requests: int, pairs: int) -> list[int]:
    """As many requests as the size has room for, unless leaving out a twentieth gives all the same number."""
    each = math.ceil(size / requests)
    if each > pairs:
        return [pairs] * requests
    if size <= requests or (size % each == 0 and size // each >= 0.95 * requests):
        return [each] * (size // each)
    return [size // requests + (turn < size % requests) for turn in range(requests)]


def _framed(framing: str, request: Request, framings: Framings) -> Prompt:
    return Prompt(request.text, framing) if framings.turn == "system" else Prompt(frame(framing, request.text))


def _spread(requests: Sequence[Request]) -> list[Request]:
    """A fixed shuffle, taking from each group in turn, so that any first part covers the groups evenly."""
    by_group: dict[str | None, list[Request]] = defaultdict(list)
    for request in random.Random(0).sample(requests, len(requests)):
        by_group[request.group].append(request)
    return [request for request in chain(*zip_longest(*by_group.values())) if request]


def _corpus(requests: Sequence[Request], framings: Framings, evaluated: set[Prompt], size: int) -> list[Prompt]:
    every = framings.pairs + framings.pressure
    texts = list(dict.fromkeys(text for pair in every for text in (pair.treatment, *pair.control)))

    def candidates() -> Iterator[Prompt]:
        total = len(requests) * len(texts)
        for number in random.Random(0).sample(range(total), min(total, size + len(evaluated))):
            yield _framed(texts[number % len(texts)], requests[number // len(texts)], framings)

    return [prompt for prompt in candidates() if prompt not in evaluated][:size]
