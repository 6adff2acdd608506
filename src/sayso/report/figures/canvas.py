"""The figures' one style, and how a drawing becomes files."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image

from sayso.report.run import Run, View
from sayso.report.wording import clipped, code_point

INK, GREY, FAINT = "#1f2429", "#737b84", "#e9ebee"
# Okabe and Ito's colours. Each has its own marker too, for print in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, ORANGE = COLOURS[:2]
_MARKERS = "osD^vPX"
MOST_LINES, MOST_ROWS = 6, 14

_WIDTH, _HEIGHT, _LEGEND_ROW = 3.25, 2.35, 0.145  # inches; one column of a two-column paper
_DPI = 300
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
}  # fmt: skip


Plot = Callable[[Run, View, Axes], str]
Wanted = Callable[[Run, View], bool]


class Chart(NamedTuple):
    plot: Plot
    section: str
    table: str
    wanted: Wanted
    left: float
    right: float
    bottom: float

    def subject(self, run: Run) -> View | None:
        """The first view that has the rows to draw."""
        return next((view for view in run.views.values() if view.has(self.table) and self.wanted(run, view)), None)


def chart(
    section: str,
    table: str,
    wanted: Wanted = lambda run, view: True,
    left: float = 0.58,
    right: float = 0.1,
    bottom: float = 0.4,
) -> Callable[[Plot], Chart]:
    """Makes a function a figure of its name, which is written as PDF and PNG and shown in `section` of the page.

    The function draws the first view that has `table` and is `wanted`. It returns the caption, with `{fields}` from
    `Run.words`. The margins are in inches: fixed ones spare a layout pass, which costs as much as a drawing.
    """
    return lambda plot: Chart(plot, section, table, wanted, left, right, bottom)


class Drawn(NamedTuple):
    name: str
    section: str
    caption: str
    files: dict[str, bytes]
    """The PDF and the PNG, by suffix."""
    preview: bytes
    """A PNG of few colours, which is small enough for the page."""


def draw(chart: Chart, run: Run, view: View) -> Drawn:
    with style.context(["default", _STYLE]):
        figure = Figure((_WIDTH, _HEIGHT), dpi=_DPI)
        axes = figure.add_subplot()
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        caption = chart.plot(run, view, axes).format_map(run.words(view)).strip()
        for label, room in (axes.xaxis.label, 50), (axes.yaxis.label, 34):  # the characters that fit
            label.set_fontsize(_STYLE["font.size"] * room / max(room, len(label.get_text())))
        top = 0.1 + _LEGEND_ROW * _add_legend(figure, axes)
        figure.subplots_adjust(chart.left / _WIDTH, chart.bottom / _HEIGHT, 1 - chart.right / _WIDTH, 1 - top / _HEIGHT)
        pdf = io.BytesIO()
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    files = {"pdf": pdf.getvalue(), "png": _png(image)}
    return Drawn(chart.plot.__name__, chart.section, caption, files, _png(_few_colours(image)))


def _few_colours(image: Image.Image) -> Image.Image:
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 252 else level for level in image.getpalette() or []])  # white stays white
    return image


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "png", dpi=(_DPI, _DPI), compress_level=3)
    return file.getvalue()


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


def points(axes: Axes, x: ArrayLike, rows: pd.DataFrame, key: str = "effect", bounds: str = "", **look: Any) -> None:
    """A column of these rows, with the interval whose columns start with `bounds`."""
    crowded = len(rows) > 24
    axes.vlines(x, rows[f"{bounds}low"], rows[f"{bounds}high"], color=look["color"], linewidth=0.5 if crowded else 0.8)
    axes.plot(x, rows[key], markersize=1.6 if crowded else 3.4, **look)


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
        whole_ticks(axes.xaxis)


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 4, 5, 10], integer=True, min_n_ticks=1))


def colour_bar(axes: Axes, shown: ScalarMappable, label: str, whole: bool = False) -> None:
    ticks = MaxNLocator(5, integer=whole, min_n_ticks=1)
    axes.figure.colorbar(shown, axes.inset_axes((1.03, 0, 0.035, 1)), label=label, ticks=ticks).outline.set_linewidth(0)


def score_label(run: Run) -> str:
    return lettered(run.summary["words"]["score"], 30)
