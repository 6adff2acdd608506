"""The figures' one style, and how a drawing becomes files."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from sayso.report.run import Run
from sayso.report.wording import clipped, code_point

INK, GREY, FAINT = "#1f2429", "#737b84", "#e9ebee"
# Okabe and Ito's colours. Each has its own marker too, for print in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, ORANGE = COLOURS[:2]
_MARKERS = "osD^vPX"

_WIDTH, _HEIGHT, _BOTTOM, _LEGEND_ROW = 3.25, 2.35, 0.4, 0.145  # inches; one column of a two-column paper
_FONT = "STIXGeneral"  # comes with matplotlib, matches Times, and embeds in a third of the default font's time
_STYLE: dict[Any, Any] = {
    "font.family": _FONT, "font.size": 8.5, "legend.fontsize": 7.5, "xtick.labelsize": 7.5, "ytick.labelsize": 7.5,
    "text.color": INK, "axes.labelcolor": INK, "axes.edgecolor": GREY, "axes.linewidth": 0.5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-3, 5),
    "xtick.color": GREY, "xtick.labelcolor": INK, "xtick.major.size": 2.5, "xtick.major.width": 0.5,
    "ytick.color": GREY, "ytick.labelcolor": INK, "ytick.major.size": 2.5, "ytick.major.width": 0.5,
    "lines.linewidth": 1.1, "lines.markeredgewidth": 0.7,
    "legend.frameon": False, "legend.handlelength": 1.5, "legend.handletextpad": 0.5, "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.35, "legend.borderaxespad": 0.1,
    "text.parse_math": False,  # a name may hold dollar signs
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "svg.hashsalt": "sayso",
}  # fmt: skip


class Chart(NamedTuple):
    name: str
    section: str | None
    """The part of the page that shows it."""
    draw: Callable[[Run, Axes], str]
    """Returns the caption, with `{fields}` from `Run.words`."""
    wanted: Callable[[Run], object] = lambda run: True
    left: float = 0.58
    """Inches for the vertical axis's labels. Fixed margins spare a layout pass, which costs as much as a drawing."""
    right: float = 0.1


class Drawn(NamedTuple):
    name: str
    section: str | None
    caption: str
    svg: bytes


def write_figure(chart: Chart, run: Run, folder: Path) -> Drawn:
    with style.context(["default", _STYLE]):
        figure = Figure((_WIDTH, _HEIGHT))
        axes = figure.add_subplot()
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        caption = chart.draw(run, axes).format_map(run.words)
        top = 0.1 + _LEGEND_ROW * _add_legend(figure, axes)
        figure.subplots_adjust(chart.left / _WIDTH, _BOTTOM / _HEIGHT, 1 - chart.right / _WIDTH, 1 - top / _HEIGHT)
        svg = io.BytesIO()
        figure.savefig(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
        figure.savefig(folder / f"{chart.name}.png", dpi=300, pil_kwargs={"compress_level": 3})
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Drawn(chart.name, chart.section, caption, svg.getvalue())


def _add_legend(figure: Figure, axes: Axes) -> int:
    """Above the plot, where it hides no data. Returns its number of rows."""
    handles, labels = axes.get_legend_handles_labels()
    if not labels:
        return 0
    rows = -(-len(labels) // max(1, 66 // (max(map(len, labels)) + 7)))
    figure.legend(handles, labels, loc="upper center", ncols=-(-len(labels) // rows))
    return rows


def lettered(text: str, length: int = 24) -> str:
    """The user's text, as the figures' font can set it."""
    font = font_manager.get_font(font_manager.findfont(_FONT))
    shown = clipped("".join(c if c.isspace() or font.get_char_index(ord(c)) else code_point(c) for c in text), length)
    return f" {shown}" if shown.startswith("_") else shown  # a legend drops labels that open with an underscore


def series(index: int) -> dict[str, Any]:
    count = len(COLOURS)
    return {"color": COLOURS[index % count], "marker": _MARKERS[(index + index // count) % count]}


def dodge(index: int, count: int, places: ArrayLike) -> float:
    """A small step sideways, so that the intervals of several series do not cover each other."""
    return (index - (count - 1) / 2) * 0.014 * float(np.ptp(np.asarray(places)) or 1)


def points(axes: Axes, x: ArrayLike, y: ArrayLike, low: ArrayLike, high: ArrayLike, **look: Any) -> None:
    crowded = np.size(x) > 24
    axes.vlines(x, low, high, color=look["color"], linewidth=0.5 if crowded else 0.8)
    axes.plot(x, y, markersize=1.6 if crowded else 3.4, **look)


def forest(axes: Axes, rows: list[tuple[str, float, float, float, str]], label: str) -> None:
    """Each row is a name, a value, its interval and a colour."""
    names, values, lows, highs, colours = zip(*rows, strict=True)
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.hlines(range(len(rows)), lows, highs, colors=colours)
    axes.scatter(values, range(len(rows)), s=14, c=colours, linewidths=0, zorder=3)
    name_rows(axes, list(names))
    axes.set_xlabel(label)


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def effect_axes(axes: Axes, x: str, y: str = "Effect") -> None:
    axes.axhline(0, color=GREY, linewidth=0.5, zorder=1)
    axes.set(xlabel=x, ylabel=y)
    if x == "Layer":
        axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 4, 5, 10], integer=True, min_n_ticks=1))
