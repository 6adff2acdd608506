"""Scoring and generation, side by side with the peers."""

from functools import partial
from typing import Any

import peers
import torch
from contest import best_batch, contest
from libraries import HOOKS, installed
from timing import Race, show
from torch import Tensor
from transformers import AutoModelForCausalLM
from workload import edits_for, prompts_for

from sayso.data.formats import Prompt
from sayso.data.outcomes import Cues, Row
from sayso.engine.subject import Subject


def sweep(subject: Subject, positions: str, race: Race, file: str | None = None) -> None:
    on_gpu = subject.network.device.type == "cuda"
    prompts = prompts_for(7, 140, file=file) if on_gpu else prompts_for(4, 12, file=file)
    edits = edits_for(subject, prompts, {"all": 4 if on_gpu else 8, "tail": 32}[positions], positions)
    length, family = subject.encode(prompts)["attention_mask"].sum(1).float().mean(), subject.network.config.model_type
    work = f"{len(edits)} edits, positions={positions}, {len(subject.outcome.cues().contexts) - 1} partial cues"
    print(f"\n{family}: {len(prompts)} prompts of {length:.0f} tokens, {work}")

    # A peer repeats the whole pass for each edit, so a sample gives its time for all of them.
    sample, forwards = edits[: 4 if on_gpu else 1], installed(subject.model)
    peer, sizes = partial(peers.scores, subject), (123, 245, 490) if on_gpu else (8, 24)
    size = best_batch(race, sizes, partial(peer, forwards[HOOKS], prompts[: sizes[-1]], sample[:1]))
    sides = {"sayso": partial(subject.score, prompts, edits)}
    sides |= {name: partial(peer, forward, prompts, sample, size) for name, forward in forwards.items()}
    contest(subject, race, sides, subject.score(prompts))


def one_prompt(subject: Subject, race: Race) -> None:
    prompts = prompts_for(1, 1)
    for positions in ("all", "tail"):
        edits = edits_for(subject, prompts, 1, positions)
        hooked = partial(peers.scores, subject, installed(subject.model)[HOOKS], prompts, edits, 1)
        sides = {"sayso": partial(subject.score, prompts, edits), "hooks": hooked}
        seconds, _ = race._replace(rounds=5 * race.rounds)(sides)
        times = ", ".join(f"{name} {1000 * spent:.1f} ms" for name, spent in seconds.items())
        print(f"One prompt, one edit, positions={positions}: {times}")


def answers(subject: Subject, race: Race) -> None:
    prompts = prompts_for(4, 12)
    conditions = [(), *((edit,) for edit in edits_for(subject, prompts, 2, "tail"))]
    tokens = subject.format.encode([Prompt(prompt) for prompt in prompts])

    def cues(n: int, longer: int = 0) -> Cues:
        return Cues(((100 + n,) * (4 + longer),), ((200 + n,) * 4,), pooled=True)

    shared = [Row(own, cues(0)) for own in tokens]
    varied = [Row(own, cues(n, longer=(-3, 3, -1, 1)[n % 4])) for n, own in enumerate(tokens)]
    print(f"\n{len(prompts)} prompts with two answers, of 4 tokens on average")
    lists = {"shared answers": shared, "an answer for each row": varied}
    seconds, _ = race({name: partial(subject.engine.sweep, rows, conditions) for name, rows in lists.items()})
    for name, spent in seconds.items():
        show(name, spent, seconds["shared answers"])


def own_calls(subject: Subject, race: Race) -> None:
    inputs, network = subject.encode(prompts_for(2, 8)), subject.network
    with network.device:
        stock = AutoModelForCausalLM.from_config(subject.model.config, dtype=network.dtype).eval()

    @torch.no_grad()
    def call(model: Any) -> Tensor:
        return model(**inputs, logits_to_keep=1).logits.cpu()

    print(f"\nA user's own call, on {len(inputs['input_ids'])} prompts")
    seconds, _ = race({"stock model": partial(call, stock), "subject.model": partial(call, subject.model)})
    for name, spent in seconds.items():
        show(name, spent, seconds["stock model"])


def generation(subject: Subject, race: Race) -> None:
    prompts, new_tokens = prompts_for(4, 6), 16
    on_all, on_tail = (edits_for(subject, prompts, 1, positions)[0] for positions in ("all", "tail"))
    edits = {"unedited": None, "edit on all tokens": on_all, "tail edit": on_tail}
    print(f"\n{len(prompts)} replies of up to {new_tokens} tokens")
    seconds, _ = race({name: partial(subject.generate, prompts, edit, new_tokens) for name, edit in edits.items()})
    for name, spent in seconds.items():
        show(name, spent, seconds["unedited"])
