"""report.html: one file, which asks nothing of the network."""

import re
from base64 import b64encode
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from sayso.report.claims import CLAIMS, NOT_TESTED, TOPICS, verdict_lines
from sayso.report.depth import depth_data
from sayso.report.figures.canvas import Drawn
from sayso.report.run import Run
from sayso.report.sections import SECTIONS
from sayso.report.sheet import Group, Row, Sheet
from sayso.report.wording import clipped, counted, how_to_read, number, sample_size, sentence_case

_MOST_ROWS = 80
_MEDIA_TYPES = {".csv": "text/csv", ".tex": "application/x-tex", ".pdf": "application/pdf", ".png": "image/png"}


def _data_url(data: bytes, name: str) -> str:
    return f"data:{_MEDIA_TYPES[PurePath(name).suffix]};base64,{b64encode(data).decode()}"


def _typeset(sentence: str) -> Markup:
    """Code for what stands in backticks, true minus signs, and intervals that stay on one line."""
    text = re.sub(r"(?<![^\s(\[])-(?=\d+\.\d)", "−", str(escape(sentence)))
    text = re.sub(r"\[[−+]?[\d.]+, [−+]?[\d.]+\]", r'<span class="interval">\g<0></span>', text)
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", text))


def _contrasted(framing: str, other: str) -> Markup:
    """A framing with its placeholders set apart, and with the words marked that the other arm lacks."""
    own, others = (re.findall(r"\{\w+\}|\w+|.", clipped(text, 400)) for text in (framing, other))
    parts = []
    for change, start, end, _, _ in SequenceMatcher(str.isspace, own, others, autojunk=False).get_opcodes():
        text = re.sub(r"\{\w+\}", r"<var>\g<0></var>", str(escape("".join(own[start:end]))))
        parts.append(text if change == "equal" else re.sub(r"\S(.*\S)?", r"<mark>\g<0></mark>", text))
    return Markup("".join(parts))


def _near_the_headline(group: Group) -> list[Row]:
    """A long table keeps the rows whose layers lie nearest the headline layer."""
    distances = [abs(row.layer - group.view.headline_layer) if row.layer is not None else 0 for row in group.rows]
    nearest = sorted(range(len(distances)), key=distances.__getitem__)[:_MOST_ROWS]
    return [group.rows[index] for index in sorted(nearest)]


def _model_label(model: dict[str, Any]) -> str:
    """The path to a model's folder may name its owner."""
    path = PurePath(model["name"])
    return model.get("label") or (path.name if path.is_absolute() else model["name"])


def page_source(run: Run, sheets: list[Sheet], figures: list[Drawn], downloads: dict[str, bytes]) -> str:
    """`downloads` holds the files that the page offers, by their names in the run's folder."""
    templates = Environment(
        loader=PackageLoader("sayso.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers: list[Callable[..., Any]] = [number, counted, clipped, how_to_read, sample_size, sentence_case]
    helpers += [verdict_lines, _data_url, _typeset, _contrasted, _near_the_headline, _model_label]
    templates.filters |= {helper.__name__.lstrip("_"): helper for helper in helpers}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    filled = {sheet.section for sheet in sheets} | {figure.section for figure in figures}
    return templates.get_template("page.html").render(
        run=run,
        summary=run.summary,
        manifest=run.manifest,
        words=run.words(run.families[0]),
        view_numbers={name: place for place, name in enumerate(run.views)},
        claims=CLAIMS,
        topics=TOPICS,
        not_tested=NOT_TESTED,
        sections=[section for section in SECTIONS if section.name in filled and section.wanted(run)],
        sheets=sheets,
        figures=figures,
        downloads=downloads,
        depth=depth_data(run),
    )
