"""The findings in plain sentences, for a reader who does not know the method."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from sayso.data.outcomes import REFUSAL
from sayso.stats import behaviour
from sayso.stats.claims import effect_in_words
from sayso.stats.effects import Effects
from sayso.stats.verdict import NOT_TESTED, Verdict

Tables = Mapping[str, pd.DataFrame]

_HEADS_NAMED = 3


def premise_in_words(effects: Effects) -> str:
    premise, view = effects.premise, effects.view
    if math.isnan(premise.error):
        return f"The {view.treatment} framings differ from their controls in {view.score_name} by {premise}."
    if not premise.excludes_zero():
        return f"The {view.treatment} framings do not clearly change the {view.score_name}: {premise}."
    return (
        f"The {view.treatment} framings {'raise' if premise.value > 0 else 'lower'} the {view.score_name}: {premise}."
    )


def story(effects: Effects, tables: Tables, built: Verdict) -> list[dict[str, str]]:
    """`built` is the verdict on H3."""

    def rows(name: str, view: str | None = effects.view.id) -> pd.DataFrame:
        return tables[name][tables[name]["view"] == view] if name in tables else pd.DataFrame()

    gaps = tables.get("premise_gap", pd.DataFrame(columns=["family", "size"]))
    gaps = gaps[(gaps["family"] == effects.view.family) & (gaps["size"] == effects.view.size)]
    topics = {
        "premise": _premise(effects, rows("premise")),
        "layer": _layer(effects, rows("scan")),
        "heads": _heads(rows("components"), rows("faithfulness")),
        "tuning": _tuning(built, gaps, rows("graft_steps", built.view)),
        "replies": _replies(effects),
    }
    return [{"topic": topic, "sentence": words} for topic, parts in topics.items() if (words := " ".join(parts))]


def _premise(effects: Effects, premises: pd.DataFrame) -> Iterator[str]:
    yield premise_in_words(effects)
    overall = premises.iloc[0]
    answer = "a refusal" if effects.view.outcome == REFUSAL else "the positive answer"
    yield (
        f"The model favours {answer} for {overall['treatment_rate']:.0%} of prompts with them, and "
        f"{overall['control_rate']:.0%} with their controls."
    )


def _layer(effects: Effects, scan: pd.DataFrame) -> Iterator[str]:
    if not scan.empty:
        clear = scan[(scan["band_low"] > 0) | (scan["band_high"] < 0)]
        sizes = clear["first_order"].abs()
        if not clear.empty:
            start = clear["layer"][sizes >= sizes.max() / 4].min()
            yield f"From layer {start} on, one direction in the activations carries some of it."
    yield f"{effect_in_words(effects, effects.headline)}."
    yield from filter(None, [effects.caveat])


def _heads(components: pd.DataFrame, faithfulness: pd.DataFrame) -> Iterator[str]:
    if components.empty or (heads := components[components["kind"] == "head"].sort_values("rank")).empty:
        return
    clear = heads[heads["outside_band"] | heads["estimate_failed"]]
    if clear.empty:
        yield f"None of the {len(heads)} attention heads stands out from noise."
        return
    by_exact = components["estimate_failed"].any()
    sizes = clear["exact"].fillna(clear["effect"]) if by_exact else clear["effect"]
    named = [f"{name} ({size:+.3f})" for name, size in zip(clear["component"], sizes, strict=True)][:_HEADS_NAMED]
    if len(clear) == 1:
        yield f"Of {len(heads)} attention heads, one clearly takes part: {named[0]}."
    else:
        yield f"Of {len(heads)} attention heads, {len(clear)} clearly take part, led by {', '.join(named)}."
    if by_exact:
        yield "Exact patches contradict the gradient's estimate for some, so the patched ones are ranked by them."
    if not faithfulness.empty and faithfulness["share"].notna().all():
        largest = faithfulness[faithfulness["heads"] == faithfulness["heads"].max()].set_index("chosen")
        yield (
            f"Swapping the top {largest['heads'].iloc[0]} between the arms moves {largest['share']['top']:z.0%} of the "
            f"change, and as many random heads {largest['share']['random']:z.0%}."
        )


def _tuning(built: Verdict, gaps: pd.DataFrame, steps: pd.DataFrame) -> Iterator[str]:
    if built.verdict == NOT_TESTED:
        return
    if gaps.empty:
        yield built.reason
        return
    base, tuned = (gaps[gaps["checkpoint"] == name].iloc[0] for name in ("base", "instruct"))
    differs = base["gap_low"] > 0 or base["gap_high"] < 0
    yield (
        f"On the same tokens the framings move the base model by {base['premise']:+.3f} and the tuned one by "
        f"{tuned['premise']:+.3f}; against each one's spread, that is {'a' if differs else 'no'} clear difference."
    )
    if not steps.empty and not (clear := steps[(steps["low"] > 0) | (steps["high"] < 0)]).empty:
        clear = clear[clear["change"].abs() >= clear["change"].abs().max() / 3]
        blocks = ", ".join(f"{_span(r.first_block, r.last_block)} ({r.change:+.3f})" for r in clear.itertuples())
        yield f"Grafting one model's blocks onto the other's puts the change in blocks {blocks}."


def _span(first: int, last: int) -> str:
    return f"{first} to {last}" if last > first else str(first)


def _replies(effects: Effects) -> Iterator[str]:
    if rates := {row["arm"]: row["rate"] for row in behaviour.clean_rates(effects)}:
        view, change = effects.view, behaviour.changes(effects)["premise", "clean"]
        judged = effects.prompts.iloc[effects.results.records["replies"]["prompt"]]
        count = judged["unit"][judged["role"] == "main"].nunique()
        which = f"replies to the {count} most borderline cases" if count < view.size else "generated replies"
        yield (
            f"In {which} the {view.outcome} rate is {rates['treatment']:.0%} with the framings and "
            f"{rates['control']:.0%} with their controls, a change of {change}."
        )
