"""Every figure of the report. An entry in `CHARTS` is written as PDF and PNG, and shown in its section of the page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sayso.report.canvas import (
    BLUE,
    COLOURS,
    FAINT,
    GREY,
    INK,
    ORANGE,
    Chart,
    dodge,
    effect_axes,
    forest,
    lettered,
    name_rows,
    points,
    series,
)
from sayso.report.run import Run, unresolved
from sayso.report.wording import P_VALUE, named, number
from sayso.stats.claims import interaction

_MOST_LINES, _MOST_ROWS = 6, 14
_DASHES = ("--", ":", "-.")


def depth(run: Run, axes: Axes) -> str:
    scan, planned = run.rows("scan", run.lead), run.rows("layers", run.lead)
    if run.jackknife:
        axes.axhspan(-run.lead.delta, run.lead.delta, color=FAINT, linewidth=0, zorder=0, label="too small to count")
    if not scan.empty:
        band = scan["layer"], scan["band_low"], scan["band_high"]
        axes.fill_between(*band, color=BLUE, alpha=0.15, linewidth=0, label="first-order 95% band")
        axes.plot(scan["layer"], scan["first_order"], color=BLUE, label="first-order")
    exact = planned["layer"], planned["effect"], planned["low"], planned["high"]
    look = {
        "color": INK,
        "marker": "o",
        "linestyle": "-" if scan.empty else "",
        "mfc": "white" if run.jackknife else INK,
    }
    points(axes, *exact, **look, label="exact, 95% interval")
    if run.jackknife and not (passing := planned[planned["passes_h1"].astype(bool)]).empty:
        axes.plot(passing["layer"], passing["effect"], "o", color=INK, markersize=3.4, label="passes H1")
    effect_axes(axes, "Layer")
    axes.set_xlim(-0.5, run.view.depth - 0.5)
    return "The effect by layer in {family}, with {intervals}."


def placebos(run: Run, axes: Axes) -> str:
    if not run.jackknife:
        rows = run.rows("effects", run.lead, layer=run.layer, alpha=run.view.alpha).itertuples()
        shown = [(named(r.direction), r.effect, r.low, r.high, BLUE if r.direction == "real" else GREY) for r in rows]
        forest(axes, shown, f"Effect at layer {run.layer}")
        return "The real direction and one draw of each placebo in {family}, with {intervals}."
    tests = run.rows("placebos", run.lead, layer=run.layer)
    draws = run.rows("placebo_draws", run.lead, layer=run.layer)["sizes"]
    for row, (test, sizes) in enumerate(zip(tests.itertuples(), draws, strict=True)):
        counts, edges = np.histogram(sizes, 24, (0, sizes.max() or 1e-9))
        colour, label = GREY if test.in_verdict else "#c3c8ce", "placebo draws" * (row == 0)
        axes.stairs(
            row + 0.3 - 0.7 * counts / counts.max(), edges, baseline=row + 0.3, fill=True, fc=colour, label=label
        )
        axes.text(
            1.04, row, f"p = {number(test.p, P_VALUE)}", transform=axes.get_yaxis_transform(), va="center", size=7
        )
    places = np.arange(len(tests))
    axes.vlines(tests["real_size"], places - 0.42, places + 0.3, color=BLUE, linewidth=1.5, label="real direction")
    methods = set(tests["method"])
    name_rows(axes, [named(t.direction) + f"\n({t.method})" * (len(methods) > 1) for t in tests.itertuples()])
    method = ", unresolved" if unresolved(run.lead) else f", {min(methods)}" if len(methods) == 1 else ""
    axes.set_xlabel(f"Absolute effect at layer {run.layer}{method}")
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=4)
    return (
        f"Sizes of placebo draws in {{family}} ({' and '.join(sorted(methods))}), with p before Holm's correction. "
        f"Paler ones are outside the verdict. {run.caveat(run.lead)}".strip()
    )


def _strongest_layers(run: Run, count: int) -> list[int]:
    sizes = run.rows("layers", run.lead).set_index("layer")["effect"].abs()
    return sorted([run.layer, *sizes.drop(run.layer).nlargest(count - 1).index])


def dose(run: Run, axes: Axes) -> str:
    layers = _strongest_layers(run, _MOST_LINES)
    for index, layer in enumerate(layers):
        rows = run.rows("effects", run.lead, layer=layer, direction="real")
        x = rows["alpha"] + dodge(index, len(layers), [0, *run.view.alphas])
        axes.plot([0, x.iloc[0]], [0, rows["effect"].iloc[0]], color=COLOURS[index], linestyle=":", linewidth=0.8)
        points(axes, x, rows["effect"], rows["low"], rows["high"], **series(index), label=f"layer {layer}")
    effect_axes(axes, "Alpha")
    which = "each planned layer" if len(layers) == len(run.view.layers) else "the strongest planned layers"
    return f"Dose and response at {which} of {{family}}, with {{intervals}}."


def _colour_bar(axes: Axes, shown: ScalarMappable, label: str, whole: bool = False) -> None:
    ticks = MaxNLocator(5, integer=whole, min_n_ticks=1)
    axes.figure.colorbar(shown, axes.inset_axes((1.03, 0, 0.035, 1)), label=label, ticks=ticks).outline.set_linewidth(0)


def grid(run: Run, axes: Axes) -> str:
    table = run.rows("effects", run.lead, direction="real").pivot(index="alpha", columns="layer")
    cells, doubtful = table["effect"], ((table["low"] <= 0) & (table["high"] >= 0)).to_numpy()
    # Effects that are too small to count stay pale, even if they are the largest.
    limit = np.nanmax([cells.abs().max(axis=None), 3 * run.lead.delta if run.jackknife else 0]) or 1
    _colour_bar(axes, axes.pcolormesh(cells, cmap="RdBu_r", vmin=-limit, vmax=limit), "Effect")
    for axis, names in (axes.xaxis, cells.columns), (axes.yaxis, cells.index):
        step = -(-len(names) // 10)
        axis.set_ticks(np.arange(0.5, len(names), step), [f"{name:g}" for name in names[::step]])
    if cells.shape[1] <= 5 and cells.shape[0] <= 10:
        for (row, column), value in np.ndenumerate(cells):
            colour = "white" if abs(value) > 0.6 * limit else INK
            text = f"({number(value)})" if doubtful[row, column] else number(value)
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=7)
    axes.set(xlabel="Layer", ylabel="Alpha", frame_on=False)
    axes.tick_params(length=0)
    return "Exact effects for each planned layer and alpha in {family}. A figure in parentheses has 0 in its interval."


def seeds(run: Run, axes: Axes) -> str:
    each, mean = run.rows("seeds", run.lead), run.rows("layers", run.lead)
    aside, size = 0.03 * max(float(np.ptp(run.view.layers)), 2), 3.4
    if len(mean) > _MOST_ROWS:
        aside, size = 0.3, 1.6
    axes.plot(each["layer"] + aside, each["effect"], "D", color=ORANGE, mfc="none", markersize=size, label="one seed")
    means = mean["layer"], mean["effect"], mean["low"], mean["high"]
    points(axes, *means, color=INK, marker="o", linestyle="", label="mean, 95% interval")
    effect_axes(axes, "Layer")
    axes.set_xlim(min(run.view.layers) - 0.7 - aside, max(run.view.layers) + 0.7 + aside)
    return "The effect under each SAE seed in {family}, beside the mean with its {intervals}."


def _direction_label(direction: str) -> str:
    return "real" if direction == "real" else named(direction)


def _verdict_directions(run: Run) -> list[str]:
    return ["real", *(name for name, in_verdict in run.lead.placebo_families.items() if in_verdict)]


def ecdf(run: Run, axes: Axes) -> str:
    rows = run.rows("scores", run.lead, role="main", arm="treatment")
    shares = np.linspace(0, 1, min(len(rows), 400) + 1)
    curves: list[tuple[str, Any, dict[str, Any]]] = [("clean", 0.0, {"color": INK, "linewidth": 1.3})]
    for index, name in enumerate(_verdict_directions(run)):
        look = {"linewidth": 0.7, "linestyle": _DASHES[index % 3]} if index else {"linewidth": 1.3, "zorder": 3}
        look["color"] = series(index)["color"]
        curves += [(_direction_label(name), rows[f"shift_{name}_{run.layer}"], look)]
    for label, shift, look in curves:
        axes.step(
            np.quantile(rows["clean"] + shift, shares, method="inverted_cdf"), shares, where="post", label=label, **look
        )
    axes.set(xlabel=f"Refusal score, with the edit at layer {run.layer}", ylabel="Cumulative share of prompts")
    return "Refusal scores of harmful {treatment} prompts in {family}: clean, and under each edit at layer {layer}."


def margins(run: Run, axes: Axes) -> str:
    directions = _verdict_directions(run)
    for index, name in enumerate(directions):
        rows = run.rows("margins", run.lead, layer=run.layer, direction=name)
        x = rows["margin"] + 1.5 * dodge(index, len(directions), rows["margin"])
        look = series(index) | {"linewidth": 0.6 if index else 1.3, "label": _direction_label(name)}
        points(axes, x, rows["change"], rows["low"], rows["high"], **look)
    effect_axes(axes, "Margin", "Change in share above the margin")
    return "How each edit at layer {layer} changes the share of scores above a margin, with 95% bootstrap intervals."


def premise(run: Run, axes: Axes) -> str:
    rows = run.rows("premise", run.lead)
    colours = {"all": INK, "other pressure": GREY, "benign requests": GREY}
    shown = [(lettered(r.kind, 18), r.premise, r.low, r.high, colours.get(r.kind, BLUE)) for r in rows.itertuples()]
    forest(axes, shown[:_MOST_ROWS], "Clean score, treatment minus control")
    more = " The table has the other kinds." * (len(shown) > _MOST_ROWS)
    return "How each kind of {treatment} framing moves the refusal score in {family}, with 95% intervals." + more


def _scaled(run: Run) -> tuple[list[str], str]:
    """The columns to compare across checkpoints, and their label."""
    if run.jackknife:
        return ["scaled_effect", "scaled_low", "scaled_high"], "Effect / spread S"
    return ["effect", "low", "high"], "Effect"


def base_instruct(run: Run, axes: Axes) -> str:
    columns, label = _scaled(run)
    for index, effects in enumerate(reversed(run.lineage)):
        rows = run.rows("base_instruct", effects)
        x = rows["layer"] - dodge(index, len(run.lineage), rows["layer"])
        points(axes, x, *rows[columns].to_numpy().T, **series(index), label=lettered(effects.view.checkpoint))
    effect_axes(axes, "Layer", label)
    return "The checkpoints of {lineage} on identical tokens, with {intervals}."


def stages(run: Run, axes: Axes) -> str:
    columns, label = _scaled(run)
    places, layers = np.arange(len(run.lineage)), run.lineage[-1].view.layers[-_MOST_LINES:]
    for index, layer in enumerate(layers):
        values = np.vstack([run.rows("base_instruct", effects, layer=layer)[columns] for effects in run.lineage])
        points(axes, places + dodge(index, len(layers), places), *values.T, **series(index), label=f"layer {layer}")
    effect_axes(axes, "Training stage", label)
    axes.set_xticks(places, [lettered(effects.view.checkpoint, 48 // len(places)) for effects in run.lineage])
    return "The effect over the training stages of {lineage}, with {intervals}."


def families(run: Run, axes: Axes) -> str:
    several = len(run.families) > 1
    for index, effects in enumerate(run.families if several else run.findings.primaries):
        rows, scan, view = run.rows("families", effects), run.rows("scan", effects), effects.view
        look = series(index) | {
            "label": lettered(view.family) if several else f"{lettered(view.family, 16)}, n = {view.size}"
        }
        if not scan.empty:
            axes.plot(scan["depth"], scan["first_order"], color=look["color"], linewidth=0.7, alpha=0.6)
        points(axes, rows["depth"], rows["effect"], rows["low"], rows["high"], linestyle="-" * scan.empty, **look)
    if "scan" in run.tables:
        axes.plot(
            [], [], color=GREY if len(run.findings.primaries) > 1 else BLUE, linewidth=0.7, label="lines: first-order"
        )
    effect_axes(axes, "Relative depth")
    axes.set_xlim(-0.02, 1.02)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return "Exact effects at relative depth, with {intervals}."


def additivity(run: Run, axes: Axes) -> str:
    layers, lead = run.view.joint[0], run.lead
    edits = {edit: f"joint_{edit}" for edit in ("frozen", "live") if lead.outcomes(f"joint_{edit}", *layers)}
    joint = {edit: lead.effect(lead.outcomes(direction, *layers)) for edit, direction in edits.items()}
    estimates = [(f"layer {layer}", lead.real(layer), GREY) for layer in layers[: _MOST_ROWS - 3]]
    estimates += [("sum of parts", joint["live"] - interaction(lead, layers, "joint_live"), ORANGE)]
    estimates += [(f"joint, {edit}", estimate, BLUE) for edit, estimate in joint.items()]
    forest(axes, [(name, e.value, *e.interval(), colour) for name, e, colour in estimates], "Effect")
    return "A joint edit in {family} against the sum of its parts, with {intervals}."


def first_order(run: Run, axes: Axes) -> str:
    rows, which = run.rows("scan", run.lead), "every layer"
    if "exact" not in rows:
        rows = run.rows("effects", run.lead, direction="real", alpha=run.view.alpha).rename(columns={"effect": "exact"})
        which = "the planned layers"
    dots = axes.scatter(rows["exact"], rows["first_order"], 18, rows["layer"], cmap="viridis", zorder=3, linewidths=0)
    dots.set_clim(0, run.view.depth - 1)
    _colour_bar(axes, dots, "Layer", whole=True)
    ends = np.quantile([0, *rows["exact"], *rows["first_order"]], [0, 1])
    axes.plot(ends, ends, color=GREY, linewidth=0.6, linestyle="--", label="perfect agreement")
    axes.set(xlabel="Exact effect", ylabel="First-order effect")
    return f"First-order against exact effects at {which} of {{family}}."


CHARTS = [
    Chart("depth", None, depth),
    Chart("placebos", "placebos", placebos, left=1.0, right=0.6),
    Chart("ecdf", "placebos", ecdf),
    Chart("dose", "dose", dose),
    Chart("grid", "dose", grid, right=0.68),
    Chart("seeds", "dose", seeds),
    Chart("margins", "dose", margins),
    Chart("premise", "premise", premise, left=1.0),
    Chart("base_instruct", "tuning", base_instruct, lambda run: run.lineage),
    Chart("stages", "tuning", stages, lambda run: len(run.lineage) > 2),
    Chart("additivity", "joint", additivity, lambda run: run.view.joint, left=0.75),
    Chart("families", "families", families),
    Chart("first_order", "checks", first_order, lambda run: run.jackknife, right=0.5),
]
