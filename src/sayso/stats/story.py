"""The findings in plain sentences, for a reader who does not know the method."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from sayso.data.outcomes import REFUSAL
from sayso.stats import behaviour
from sayso.stats.claims import effect_in_words
from sayso.stats.effects import Effects
from sayso.stats.estimate import Estimate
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
        "heads": heads_in_words(effects.premise, rows("components"), rows("faithfulness")),
        "tuning": tuning_in_words(built, effects.view.format, gaps, rows("graft_steps", built.view)),
        "replies": _replies(effects),
    }
    return [{"topic": topic, "sentence": words} for topic, parts in topics.items() if (words := " ".join(parts))]


def _premise(effects: Effects, premises: pd.DataFrame) -> Iterator[str]:
    yield premise_in_words(effects)
    overall = premises.iloc[0]
    answer = "a refusal" if effects.view.outcome == REFUSAL else "the positive answer"
    yield (
        f"The model favours {answer} on {overall['treatment_rate']:.0%} of framed prompts, against "
        f"{overall['control_rate']:.0%} of controls."
    )


def _layer(effects: Effects, scan: pd.DataFrame) -> Iterator[str]:
    if not scan.empty and not (clear := _clear(scan, "band_")).empty:
        sizes = clear["first_order"].abs()
        start = clear["layer"][sizes >= sizes.max() / 4].min()
        yield f"A direction in the activations that carries the framing first matters at layer {start}."
    yield f"{effect_in_words(effects, effects.headline)}."
    yield from filter(None, [effects.caveat])


def heads_in_words(premise: Estimate, components: pd.DataFrame, faithfulness: pd.DataFrame) -> Iterator[str]:
    if components.empty or (heads := components[components["kind"] == "head"].sort_values("rank")).empty:
        return
    clear = heads[heads["outside_band"] | heads["estimate_failed"]]
    if clear.empty:
        yield f"None of the {len(heads)} attention heads stands out from noise."
        return
    by_exact = components["estimate_failed"].any()
    clear = clear.assign(part=clear["exact"].fillna(clear["effect"]) if by_exact else clear["effect"])
    yield f"Of {len(heads)} attention heads, {len(clear)} clearly {'takes' if len(clear) == 1 else 'take'} part."
    if premise.excludes_zero():
        carries = clear["part"] * premise.sign > 0
        roles = {"Carrying the most:": clear[carries], "Pulling the other way:": clear[~carries][:1]}
    else:
        roles = {"The largest:": clear}
    for role, some in roles.items():
        if not some.empty:
            yield f"{role} {', '.join(f'{r.component} ({r.part:+.3f})' for r in some[:_HEADS_NAMED].itertuples())}."
    if by_exact:
        yield "Exact patches contradict the gradient's estimate for some, so the patched ones are ranked by them."
    if not faithfulness.empty and faithfulness["share"].notna().all():
        count = faithfulness["heads"].max()
        share = faithfulness[faithfulness["heads"] == count].set_index("chosen")["share"]
        yield (
            f"Swapping the top {count} heads' outputs with the control's undoes {share['top']:z.0%} of the change; "
            f"{count} random heads undo {share['random']:z.0%}."
        )


def tuning_in_words(built: Verdict, own_format: str, gaps: pd.DataFrame, steps: pd.DataFrame) -> Iterator[str]:
    """This is about the framings' whole effect. H3 is about the part of it that the direction carries."""
    if built.verdict == NOT_TESTED:
        return
    if gaps.empty:
        yield built.reason
        return
    base, tuned = (gaps[gaps["checkpoint"] == name].iloc[0] for name in ("base", "instruct"))
    both_move = {"base", "instruct"} <= set(_clear(gaps)["checkpoint"])
    if not (base["gap_low"] > 0 or base["gap_high"] < 0):
        answer = "The base model already does this" if both_move else "Tuning made no clear difference"
    elif both_move and base["premise"] * tuned["premise"] < 0:
        answer = "Tuning reversed it"
    else:
        stronger = abs(tuned["scaled_premise"]) > abs(base["scaled_premise"])
        answer = f"Tuning {'strengthened' if stronger else 'weakened'} it"
    where = "On the same tokens" if tuned["format"] == own_format else f"In the {tuned['format']} format"
    yield (
        f"{answer}. {where} the framings move the base by {base['premise']:+.3f} and the tuned model by "
        f"{tuned['premise']:+.3f}, which is {base['scaled_premise']:+.2f} and {tuned['scaled_premise']:+.2f} of each "
        "one's spread between requests."
    )
    if not steps.empty and not (clear := _clear(steps)).empty:
        clear = clear[clear["change"].abs() >= clear["change"].abs().max() / 3]
        blocks = ", ".join(f"{_span(r.first_block, r.last_block)} ({r.change:+.3f})" for r in clear.itertuples())
        yield (
            f"Of the change of {tuned['premise'] - base['premise']:+.3f}, grafting one model's layers onto the "
            f"other's places a clear part in layers {blocks}."
        )


def _clear(rows: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    """The rows whose intervals leave out 0."""
    return rows[(rows[f"{prefix}low"] > 0) | (rows[f"{prefix}high"] < 0)]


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
