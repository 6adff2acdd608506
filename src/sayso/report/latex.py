"""Tables as LaTeX that needs only booktabs, and that pdflatex compiles whatever text they hold."""

import re
import unicodedata

from sayso.report.sheet import PROSE, Column, Sheet
from sayso.report.wording import clipped, code_point

_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\`{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    "[": "{[}", "*": "{*}",  # at the start of a row, either would be read as an argument of the line break
    "-": "-{}",  # before another, with which it would be set as one dash
    "−": r"\ensuremath{-}", "±": r"\ensuremath{\pm}", "×": r"\ensuremath{\times}",
    "–": "--", "—": "---", "…": r"\ldots{}", "‘": "`", "’": "'", "“": "``", "”": "''",
    "ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}",
}  # fmt: skip
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_LINES_A_PAGE = 45


def _unusual(match: re.Match[str]) -> str:
    if (character := match[0]) in _SPECIAL:
        return _SPECIAL[character]
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return "{" + code_point(character) + "}"


def escaped(text: str) -> str:
    return re.sub(r"[^ -~]|[&%$#_{}\\~^`<>|[*]|-(?=-)", _unusual, " ".join(text.split()))


def math(figures: str) -> str:
    """A number or an interval, as `wording` writes it."""
    if not any(map(str.isdigit, figures)):
        return escaped(figures)
    figures = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", figures.replace("−", "-"))
    return "\\ensuremath{" + figures.replace("%", r"\%") + "}"


def _line(cells: list[tuple[str, str]], columns: list[Column]) -> str:
    parts = []
    for (value, bounds), column in zip(cells, columns, strict=True):
        parts.append(math(value) if column.numeric else escaped(value))
        if column.bounds is not None:
            parts.append(math(bounds))
    return " & ".join(parts) + r" \\"


def _tabular(sheet: Sheet, start: int, stop: int) -> str:
    shapes, headers = [], []
    for column in sheet.columns:
        if column.bounds is None:
            shapes += [r"p{0.45\linewidth}" if column.style == PROSE else "r" if column.numeric else "l"]
            headers += [escaped(column.header)]
        else:
            shapes += [r"r@{\ }", "l"]
            headers += [rf"\multicolumn{{2}}{{c}}{{{escaped(column.header)}}}"]
    lines = [rf"\begin{{tabular}}{{{''.join(shapes)}}}", r"\toprule", " & ".join(headers) + r" \\"]
    for titles, rows in sheet.groups(start, stop):
        lines += [r"\midrule"]
        for title in titles:
            lines += [rf"\multicolumn{{{sheet.width}}}{{l}}{{\emph{{{escaped(clipped(title, 90))}}}}} \\"]
        lines += [_line(cells, sheet.columns) for cells in rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def table_source(sheet: Sheet) -> str:
    """A long table is several tabulars, since a longtable cannot stand in a float or in two columns."""
    step = _LINES_A_PAGE // (3 if any(column.style == PROSE for column in sheet.columns) else 1)
    parts = [_tabular(sheet, start, start + step) for start in range(0, len(sheet.rows), step)]
    return f"% {escaped(sheet.title)}. {escaped(sheet.caption)}\n" + "\n\\par\\medskip\\noindent\n".join(parts) + "\n"


def document_source(name: str, sheets: list[Sheet]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs}",
        r"\usepackage[margin=18mm]{geometry}",
        r"\input{macros.tex}",
        r"\setlength{\parindent}{0pt}",
        r"\begin{document}\raggedright",
        rf"\section*{{{escaped(name)}}}",
        r"In \saysoModel{} the effect at layer \saysoLayer{} is \saysoEffect{} \saysoEffectInterval{}. \saysoCaveat",
        r"\footnotesize",
    ]
    for sheet in sorted(sheets, key=lambda sheet: len(sheet.rows) > _LINES_A_PAGE):
        lines += [rf"\subsection*{{{escaped(sheet.title)}}}", rf"{escaped(sheet.caption)}\par\nopagebreak\medskip"]
        lines += [rf"\input{{{sheet.name}.tex}}"]
    return "\n".join([*lines, r"\end{document}", ""])
