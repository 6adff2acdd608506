"""Figures that compare framings, checkpoints and families."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from sayso.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    MOST_LINES,
    MOST_ROWS,
    chart,
    dodge,
    effect_axes,
    forest,
    lettered,
    name_rows,
    points,
    score_label,
    series,
)
from sayso.report.run import Run, View


@chart("premise", "premise", left=1.0)
def premise(run: Run, view: View, axes: Axes) -> str:
    colours = {"all": INK, "other pressure": GREY, "benign requests": GREY}
    rows = view.rows("premise").itertuples()
    shown = [(lettered(r.kind, 18), r.premise, r.low, r.high, colours.get(r.kind, BLUE)) for r in rows]
    forest(axes, shown[:MOST_ROWS], f"Change in the {score_label(run)}")
    more = " The table has the other kinds." * (len(shown) > MOST_ROWS)
    return "How each kind of {treatment} framing moves the {score} in {family}, with 95% intervals." + more


@chart("premise", "pairs", left=1.0)
def pairs(run: Run, view: View, axes: Axes) -> str:
    order = {kind: place for place, kind in enumerate(view.rows("premise")["kind"])}  # as in the figure beside it
    rows = view.rows("pairs").sort_values("kind", key=lambda kinds: kinds.map(order), kind="stable")
    main = rows["role"] == "main"
    kinds = rows["kind"] if rows.loc[main, "kind"].nunique() < MOST_ROWS else rows["kind"].mask(main, "all")
    places, names = pd.factorize(kinds.where(main, "other pressure"))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.scatter(rows["premise"], places + jitter, 7, np.where(main, BLUE, GREY), alpha=0.7, linewidths=0)
    name_rows(axes, [lettered(name, 18) for name in names])
    axes.set_xlabel(f"Change in the {score_label(run)}")
    return "The premise in {family}, a dot for each framing pair. Each rests on few requests, so chance spreads them."


def _scaled(view: View) -> tuple[str, str, str]:
    """The column to compare across checkpoints, the prefix of its bounds, and its label."""
    if view.has("base_instruct", "scaled_effect"):
        return "scaled_effect", "scaled_", "Effect / spread S"
    return "effect", "", "Effect"


@chart("tuning", "base_instruct")
def base_instruct(run: Run, view: View, axes: Axes) -> str:
    (key, bounds, label), lineage = _scaled(view), run.lineage(view)
    for index, checkpoint in enumerate(reversed(lineage)):
        rows = checkpoint.rows("base_instruct")
        x = rows["layer"] - dodge(index, len(lineage), rows["layer"])
        points(axes, x, rows, key, bounds, **series(index), label=lettered(checkpoint.checkpoint))
    effect_axes(axes, "Layer", label)
    return "The checkpoints of {family} on identical tokens, with {intervals}."


@chart("tuning", "base_instruct", lambda run, view: len(run.lineage(view)) > 2)
def stages(run: Run, view: View, axes: Axes) -> str:
    (key, bounds, label), lineage = _scaled(view), run.lineage(view)
    places, layers = np.arange(len(lineage)), list(lineage[-1].rows("base_instruct")["layer"])[-MOST_LINES:]
    for index, layer in enumerate(layers):
        rows = pd.concat([checkpoint.rows("base_instruct", layer=layer) for checkpoint in lineage])
        x = places + dodge(index, len(layers), places)
        points(axes, x, rows, key, bounds, **series(index), label=f"layer {layer}")
    effect_axes(axes, "Training stage", label)
    axes.set_xticks(places, [lettered(checkpoint.checkpoint, max(4, 48 // len(places))) for checkpoint in lineage])
    return "The effect over the training stages of {family}, with {intervals}."


@chart("tuning", "grafts")
def grafts(run: Run, view: View, axes: Axes) -> str:
    for index, (lower, label) in enumerate(
        [("base", "base below, tuned above"), ("instruct", "tuned below, base above")]
    ):
        rows = view.rows("grafts", lower=lower).sort_values("cut")
        points(axes, rows["cut"] + dodge(index, 2, rows["cut"]), rows, "premise", **series(index), label=label)
    effect_axes(axes, "Blocks below the cut", "Premise")
    cuts = sorted(set(view.rows("grafts")["cut"]))
    axes.set_xticks(cuts[:: -(-len(cuts) // 10)])
    return (
        "The premise in grafts of {family} and its base, with 95% intervals. The ends are the two checkpoints, and a "
        "curve moves where tuning changed the premise."
    )


@chart("families", "families")
def families(run: Run, view: View, axes: Axes) -> str:
    several = len(run.families) > 1
    for index, model in enumerate(run.families if several else run.primaries):
        rows, scan, look = model.rows("families"), model.rows("scan"), series(index)
        if not scan.empty:
            axes.plot(scan["depth"], scan["first_order"], color=look["color"], linewidth=0.7, alpha=0.6)
        label = lettered(model.family) if several else f"{lettered(model.family, 16)}, n = {model.size}"
        points(axes, rows["depth"], rows, linestyle="-" * scan.empty, label=label, **look)
    if "scan" in run.tables:
        axes.plot([], [], color=GREY if len(run.primaries) > 1 else BLUE, linewidth=0.7, label="lines: first-order")
    effect_axes(axes, "Relative depth")
    axes.set_xlim(-0.02, 1.02)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return "The effect at relative depth, with {intervals}."
