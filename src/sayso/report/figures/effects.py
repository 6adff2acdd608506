"""Figures of what the edit does in one model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sayso.report.figures.canvas import (
    BLUE,
    COLOURS,
    FAINT,
    GREY,
    INK,
    MOST_LINES,
    MOST_ROWS,
    ORANGE,
    chart,
    colour_bar,
    dodge,
    effect_axes,
    forest,
    name_rows,
    points,
    score_label,
    series,
)
from sayso.report.run import Run, View
from sayso.report.wording import P_VALUE, missing, named, number

_DASHES = ("--", ":", "-.")
_FEWEST_IN_A_CURVE = 20


@chart("depth", "layers")
def depth(run: Run, view: View, axes: Axes) -> str:
    scan, planned = view.rows("scan"), view.rows("layers")
    if not missing(view.delta):
        axes.axhspan(-view.delta, view.delta, color=FAINT, linewidth=0, zorder=0, label="too small to count")
    if not scan.empty:
        band = scan["layer"], scan["band_low"], scan["band_high"]
        axes.fill_between(*band, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(scan["layer"], scan["first_order"], color=BLUE, label="first-order scan, 95% band")
    tested = view.has("layers", "passes_h1")
    look = {"color": INK, "marker": "o", "linestyle": "-" * scan.empty, "mfc": "white" if tested else INK}
    points(axes, planned["layer"], planned, **look, label="effect, 95% interval")
    if tested and not (passing := view.rows("layers", passes_h1=True)).empty:
        axes.plot(passing["layer"], passing["effect"], "o", color=INK, markersize=3.4, label="passes H1")
    effect_axes(axes, "Layer", f"Effect on the {score_label(run)}")
    axes.set_xlim(-0.5, view.depth - 0.5)
    return "The effect by layer in {family}, with {intervals}. {caveat}"


@chart("placebos", "effects", left=1.0, right=0.6)
def placebos(run: Run, view: View, axes: Axes) -> str:
    layer = view.headline_layer
    if not view.has("placebo_draws"):
        rows = view.rows("effects", layer=layer, alpha=view.alpha).itertuples()
        shown = [(named(r.direction), r.effect, r.low, r.high, BLUE if r.direction == "real" else GREY) for r in rows]
        forest(axes, shown, f"Effect at layer {layer}")
        return "The real direction and one draw of each placebo in {family}, with {intervals}. {caveat}"
    tests = view.rows("placebos", layer=layer)
    draws = view.rows("placebo_draws", layer=layer).set_index("direction")["sizes"]
    for row, test in enumerate(tests.itertuples()):
        sizes = draws[test.direction]
        counts, edges = np.histogram(sizes, 24, (0, np.max(sizes) or 1e-9))
        colour, label = GREY if test.in_verdict else "#c3c8ce", "placebo draws" * (row == 0)
        heights = row + 0.3 - 0.7 * counts / counts.max()
        axes.stairs(heights, edges, baseline=row + 0.3, fill=True, fc=colour, ec=colour, lw=0.4, label=label)
        p = f"p = {number(test.p, P_VALUE)}"
        axes.text(1.04, row, p, transform=axes.get_yaxis_transform(), va="center", size=7)
    places = np.arange(len(tests))
    axes.vlines(tests["real_size"], places - 0.42, places + 0.3, color=BLUE, linewidth=1.5, label="real direction")
    methods = sorted(set(tests["method"]))
    name_rows(axes, [named(t.direction) + f"\n({t.method})" * (len(methods) > 1) for t in tests.itertuples()])
    [test_used] = view.rows("layers", layer=layer)["placebo_test"]
    axes.set_xlabel(f"Absolute effect at layer {layer}" + f", {test_used}" * (len(methods) == 1))
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=4)
    paler = "" if tests["in_verdict"].all() else " Paler ones are outside the verdict."
    return f"Sizes of placebo draws in {{family}} ({' and '.join(methods)}), with uncorrected p.{paler} {{caveat}}"


@chart("dose", "effects")
def dose(run: Run, view: View, axes: Axes) -> str:
    sizes = view.rows("layers").set_index("layer")["effect"].abs()
    layers = sorted([view.headline_layer, *sizes.drop(view.headline_layer).nlargest(MOST_LINES - 1).index])
    for index, layer in enumerate(layers):
        rows = view.rows("effects", layer=layer, direction="real")
        x = rows["alpha"] + dodge(index, len(layers), [0, *rows["alpha"]])
        axes.plot([0, x.iloc[0]], [0, rows["effect"].iloc[0]], color=COLOURS[index], linestyle=":", linewidth=0.8)
        points(axes, x, rows, **series(index), label=f"layer {layer}")
    effect_axes(axes, "Alpha, the fraction removed")
    which = "each planned layer" if len(layers) == len(sizes) else "the strongest planned layers"
    return f"Dose and response at {which} of {{family}}, with {{intervals}}."


@chart("dose", "effects", right=0.75)
def grid(run: Run, view: View, axes: Axes) -> str:
    table = view.rows("effects", direction="real").pivot(
        index="alpha", columns="layer", values=["effect", "low", "high"]
    )
    cells, doubtful = table["effect"], ((table["low"] <= 0) & (table["high"] >= 0)).to_numpy()
    # Effects that are too small to count stay pale, even if they are the largest.
    limit = np.nanmax([cells.abs().max(axis=None), 3 * view.delta]) or 1
    colour_bar(axes, axes.pcolormesh(cells, cmap="RdBu_r", vmin=-limit, vmax=limit), "Effect")
    for axis, names in (axes.xaxis, cells.columns), (axes.yaxis, cells.index):
        step = -(-len(names) // 10)
        axis.set_ticks(np.arange(0.5, len(names), step), [f"{name:g}" for name in names[::step]])
    numbered = cells.shape[1] <= 5 and cells.shape[0] <= 10
    for (row, column), value in np.ndenumerate(cells) if numbered else ():
        colour = "white" if abs(value) > 0.6 * limit else INK
        text = f"({number(value)})" if doubtful[row, column] else number(value)
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=7)
    axes.set(xlabel="Layer", ylabel="Alpha", frame_on=False)
    axes.tick_params(length=0)
    brackets = " A figure in parentheses has 0 in its interval." * bool(numbered and doubtful.any())
    return "The effect at each planned layer and alpha in {family}." + brackets


@chart("seeds", "seeds")
def seeds(run: Run, view: View, axes: Axes) -> str:
    each, mean = view.rows("seeds"), view.rows("layers")
    first, last = mean["layer"].min(), mean["layer"].max()
    aside, size = (0.3, 1.6) if len(mean) > MOST_ROWS else (0.03 * max(last - first, 2), 3.4)
    axes.plot(each["layer"] + aside, each["effect"], "D", color=ORANGE, mfc="none", markersize=size, label="one seed")
    points(axes, mean["layer"], mean, color=INK, marker="o", linestyle="", label="mean, 95% interval")
    effect_axes(axes, "Layer")
    axes.set_xlim(first - 0.7 - aside, last + 0.7 + aside)
    return "The effect under each seed in {family}, beside the mean with its {intervals}."


def _compared_directions(view: View) -> dict[str, str]:
    """The real direction, then the placebos that the verdict rests on, each with its label."""
    aside = {test["direction"] for test in view.records("placebos") if not test["in_verdict"]}
    names = dict.fromkeys(view.rows("effects", layer=view.headline_layer)["direction"])
    placebos = [name for name in names if name not in {"real", "pressure", "mean_difference", *aside}]
    return {"real": "real"} | {name: named(name) for name in placebos}


@chart("placebos", "scores")
def ecdf(run: Run, view: View, axes: Axes) -> str:
    layer, rows = view.headline_layer, view.rows("scores", role="main", arm="treatment")
    shifts = {f"shift_{name}_{layer}": label for name, label in _compared_directions(view).items()}
    enough = min(rows[f"shift_real_{layer}"].count(), _FEWEST_IN_A_CURVE)
    shifts = {column: label for column, label in shifts.items() if column in rows and rows[column].count() >= enough}
    rows = rows.dropna(subset=list(shifts))  # the curves can be compared only on the same prompts
    shares = np.linspace(0, 1, min(len(rows), 400) + 1)

    def curve(scores: Any, **look: Any) -> None:
        axes.step(np.quantile(scores, shares, method="inverted_cdf"), shares, where="post", **look)

    curve(rows["clean"], label="clean", color=INK, linewidth=1.3)
    for index, (column, label) in enumerate(shifts.items()):
        look = {"linewidth": 0.7, "linestyle": _DASHES[index % 3]} if index else {"linewidth": 1.3, "zorder": 3}
        curve(rows["clean"] + rows[column], label=label, color=series(index)["color"], **look)
    axes.set(xlabel=f"The {score_label(run)}, with the edit at layer {layer}", ylabel="Cumulative share of prompts")
    return (
        f"Scores of the {len(rows)} {{treatment}} prompts in {{family}}: clean, and under each edit at layer "
        "{layer} that had exact passes on them all."
    )


@chart("placebos", "margins")
def margins(run: Run, view: View, axes: Axes) -> str:
    directions = _compared_directions(view)
    for index, (name, label) in enumerate(directions.items()):
        if not (rows := view.rows("margins", layer=view.headline_layer, direction=name)).empty:
            x = rows["margin"] + 1.5 * dodge(index, len(directions), rows["margin"])
            points(axes, x, rows, "change", **series(index), linewidth=0.6 if index else 1.3, label=label)
    effect_axes(axes, "Margin", "Change in share above it")
    return (
        "How each edit at layer {layer} changes the share of scores above a margin, on the prompts where it had exact "
        "passes, with 95% bootstrap intervals."
    )


@chart("joint", "additivity", left=0.75)
def additivity(run: Run, view: View, axes: Axes) -> str:
    edits = run.joint(view)
    joined = edits[0]["layers"].split("+")[: MOST_ROWS - 3]
    parts = [row for row in view.records("layers") if str(row["layer"]) in joined]
    shown = [(f"layer {row['layer']}", row["effect"], row["low"], row["high"], GREY) for row in parts]
    shown += [("sum of parts", edits[0]["sum"], np.nan, np.nan, ORANGE)]
    shown += [(f"joint, {row['edit']}", row["joint"], row["joint_low"], row["joint_high"], BLUE) for row in edits]
    forest(axes, shown, "Effect")
    axes.axvline(edits[0]["sum"], color=ORANGE, linewidth=0.6, linestyle=":")
    return "A joint edit in {family} against the sum of its parts, with {intervals}."


@chart("checks", "effects", lambda run, view: view.has("effects", "first_order"), right=0.58)
def first_order(run: Run, view: View, axes: Axes) -> str:
    if view.has("scan", "exact"):
        rows, key, label, which = view.rows("scan"), "exact", "Exact effect", "every layer"
    else:
        rows = view.rows("effects", direction="real", alpha=view.alpha)
        key, label, which = "effect", "Effect, with exact passes", "the planned layers"
    dots = axes.scatter(rows[key], rows["first_order"], 18, rows["layer"], cmap="viridis", zorder=3, linewidths=0)
    dots.set_clim(0, view.depth - 1)
    colour_bar(axes, dots, "Layer", whole=True)
    ends = np.nanquantile([0, *rows[key], *rows["first_order"]], [0, 1])
    axes.plot(ends, ends, color=GREY, linewidth=0.6, linestyle="--", label="perfect agreement")
    axes.set(xlabel=label, ylabel="First-order effect")
    return f"How near the first-order estimate comes, at {which} of {{family}}."
