"""Figures of the heads and MLPs that carry the premise, and of the direction's place among them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import BoxStyle, FancyBboxPatch

from sayso.report.figures.canvas import (
    BLUE,
    FAINT,
    GREY,
    INK,
    MOST_ROWS,
    ORANGE,
    chart,
    colour_bar,
    effect_axes,
    forest,
    name_rows,
    points,
    whole_ticks,
)
from sayso.report.run import ROLES, Run, View
from sayso.report.wording import SHARE, number

_PART = "Part in the premise"


def _names(rows: pd.DataFrame) -> list[str]:
    return [
        f"head {row['component']}" if row["kind"] == "head" else row["component"] for row in rows.to_dict("records")
    ]


@chart("depth", "components", left=0.5, right=0.75)
def head_map(run: Run, view: View, axes: Axes) -> str:
    rows = view.rows("components")
    heads = int(rows["head"].fillna(-1).max()) + 1
    # The MLPs get a row at least a twelfth as tall as the map, after a gap.
    tall = max(1, heads / 12)
    edges = np.r_[np.arange(heads + 1), heads + 0.4 * tall, heads + 1.4 * tall] - 0.5
    row = rows["head"].fillna(heads + 1).astype(int).to_numpy()
    cells = np.full((heads + 2, view.depth), np.nan)
    cells[row, rows["layer"]] = rows["effect"]
    # An MLP can outweigh every head, and would wash the heads out.
    limit = np.nanmax(np.abs(cells[:heads] if heads else cells)) or 1
    mesh = axes.pcolormesh(np.arange(view.depth + 1) - 0.5, edges, cells, cmap="RdBu_r", vmin=-limit, vmax=limit)
    colour_bar(axes, mesh, _PART)
    middles, clear = (edges[:-1] + edges[1:]) / 2, rows["outside_band"].to_numpy(bool)
    colours = np.where(rows["effect"].abs()[clear] > 0.6 * limit, "white", INK)
    axes.scatter(rows["layer"][clear], middles[row[clear]], min(2.5, 40 / max(heads, 1)), colours, linewidths=0)
    ticks = range(0, heads - int(tall), -(-heads // 8) or 1)
    axes.set_yticks([*ticks, middles[-1]], [*map(str, ticks), "MLP"])
    whole_ticks(axes.xaxis)
    axes.set(xlabel="Layer", ylabel="Head", frame_on=False, ylim=(edges[-1], edges[0]))
    axes.tick_params(length=0)
    return (
        "Each head's and MLP's estimated part in the premise of {family}. A dot marks those outside a band that holds "
        "for all together. The colours stop at the largest head."
    )


def _has_circuit(run: Run, view: View) -> bool:
    return any(len(view.circuit(role)) for role in ROLES)


def _node(axes: Axes, x: float, y: float, width: float, height: float, colour: str) -> None:
    shape = BoxStyle("round", pad=0, rounding_size=0.04)
    corner = x - width / 2, y - height / 2
    axes.add_patch(FancyBboxPatch(corner, width, height, shape, fc=colour, ec=GREY, linewidth=0.6, zorder=3))


@chart("depth", "components", _has_circuit, left=0.05, right=0.05, bottom=0.05)
def circuit(run: Run, view: View, axes: Axes) -> str:
    """The coordinates are about an inch to the unit, with the direction at the origin."""
    _node(axes, 0, 0, 0.56, 0.42, FAINT)
    axes.text(0, 0, f"direction\nlayer {view.circuit_layer}", ha="center", va="center")
    along = np.linspace(0, 1, 30)
    eased = (1 - np.cos(np.pi * along)) / 2
    for side, role, heading in (-1, "writes", "Writers"), (1, "reads", "Readers"):
        rows = view.circuit(role)
        axes.text(1.06 * side, 1.02, heading if len(rows) else f"No clear {heading.lower()}", ha="center")
        for place, (name, value) in enumerate(zip(_names(rows), rows.get(role, []), strict=True)):
            x, y = 1.06 * side, 0.38 * ((len(rows) - 1) / 2 - place)
            _node(axes, x, y, 0.94, 0.22, "white")
            axes.text(x - 0.43, y, name, va="center_baseline", size=7.5)
            axes.text(x + 0.43, y, number(value), ha="right", va="center_baseline", size=7.5)
            width, colour = 0.5 + 2 * abs(value) / rows[role].abs().max(), ORANGE if value > 0 else BLUE
            axes.plot(side * (0.28 + 0.31 * along), y * (0.2 + 0.8 * eased), color=colour, linewidth=width)
    axes.annotate("", (0.3, 1.05), (-0.3, 1.05), arrowprops={"arrowstyle": "->", "color": GREY, "linewidth": 0.6})
    axes.set(xlim=(-1.57, 1.57), ylim=(-1.0, 1.2))
    axes.set_axis_off()
    return (
        "The circuit in {family}. Writers add to the contrast between the arms along the direction, in the "
        "activations' units. Readers pass on the effect of removing it, in the score's. These are the largest whose "
        "intervals exclude 0. Orange is positive, and blue negative."
    )


@chart("circuit", "components", left=0.72)
def components(run: Run, view: View, axes: Axes) -> str:
    rows = view.rows("components").nsmallest(MOST_ROWS - 2, "rank")
    places = np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.hlines(places, rows["band_low"], rows["band_high"], color=BLUE, alpha=0.2, linewidth=4, label="95% band")
    axes.hlines(places, rows["low"], rows["high"], color=BLUE)
    axes.plot(rows["effect"], places, "o", color=BLUE, markersize=3.4, label="estimate")
    if view.has("components", "exact"):
        axes.plot(rows["exact"], places, "D", color=ORANGE, mfc="none", markersize=3.8, label="exact patch")
    name_rows(axes, _names(rows))
    axes.set_xlabel(_PART)
    return (
        "The leading components of {family}, with 95% intervals and a band that holds for all together. Their parts "
        "overlap, and do not add up."
    )


@chart("circuit", "faithfulness")
def faithfulness(run: Run, view: View, axes: Axes) -> str:
    for chosen, label, colour, marker in ("top", "leading heads", BLUE, "o"), ("random", "random heads", GREY, "s"):
        rows = view.rows("faithfulness", chosen=chosen)
        points(axes, rows["heads"], rows, color=colour, marker=marker, label=label)
    [whole] = view.rows("premise", kind="all")["premise"]
    axes.axhline(whole, color=INK, linewidth=0.6, linestyle="--", label="the premise")
    effect_axes(axes, "Heads patched together", _PART)
    counts = view.rows("faithfulness")["heads"].unique()
    axes.set_xscale("log")
    axes.set_xticks(counts, list(map(str, counts)))
    axes.minorticks_off()
    return "How much of the premise a few heads carry in {family}, with 95% intervals. They were chosen on other folds."


@chart("direction", "geometry", left=0.7, right=0.45)
def geometry(run: Run, view: View, axes: Axes) -> str:
    layer = view.rows("geometry")["layer"].iloc[0]
    rows = view.rows("geometry", layer=layer)
    shown = [(r.removed, r.effect, r.low, r.high, INK if np.isnan(r.rank) else BLUE) for r in rows.itertuples()]
    forest(axes, shown, f"Effect at layer {layer}")
    for place, share in enumerate(rows["share"]):
        axes.text(1.18, place, number(share, SHARE), transform=axes.get_yaxis_transform(), ha="right", va="center")
    return (
        "The effect of removing 1, 2 or more axes in {family}, with 95% intervals. At the right, its share of the "
        "effect of swapping the whole tail."
    )
