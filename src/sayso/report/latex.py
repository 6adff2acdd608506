"""Tables as LaTeX that needs only booktabs, and that pdflatex compiles whatever text they hold."""

import re
from itertools import groupby

from pylatexenc import latexencode

from sayso.report.sheet import PROSE, Cell, Column, Sheet
from sayso.report.wording import code_point

# pylatexenc also knows characters that need a package or another font encoding. Those become code points.
_SETTABLE = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų‚„])[ -ſΑ-ω–-…−≤≥→€]")
_COMMANDS = {
    code: command for code, command in latexencode.get_builtin_uni2latex_dict().items() if _SETTABLE.match(chr(code))
} | {
    ord("|"): r"\textbar", ord("`"): r"\`{}",
    ord("["): "{[}", ord("*"): "{*}",  # at the start of a row, either would be read as an argument of the line break
}  # fmt: skip
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, _COMMANDS)],
    unknown_char_policy=lambda character: "{" + code_point(character) + "}",
    unknown_char_warning=False,
)
_LINES_A_PAGE = 45


def escaped(text: str) -> str:
    source = _ENCODER.unicode_to_latex(re.sub(r"[\s\x7f]+", " ", text).strip())
    return re.sub("-(?=-)", "-{}", source)  # two hyphens would be set as one dash


def math(figures: str) -> str:
    """A number or an interval, as `wording` writes it."""
    if not any(map(str.isdigit, figures)):
        return escaped(figures)
    figures = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", figures.replace("−", "-"))
    return "\\ensuremath{" + figures.replace("%", r"\%") + "}"


def _line(cells: list[Cell], columns: list[Column]) -> str:
    parts = []
    for cell, column in zip(cells, columns, strict=True):
        parts.append(math(cell.value) if column.numeric else escaped(cell.value))
        if column.bounds is not None:
            parts.append(math(cell.bounds))
    return " & ".join(parts) + r" \\"


def _tabular(sheet: Sheet, rows: list[tuple[list[str], list[Cell]]]) -> str:
    """Each row comes with the titles that it stands under."""
    shapes, headers, prose = [], [], sum(column.style == PROSE for column in sheet.columns)
    for column in sheet.columns:
        if column.bounds is not None:
            shapes += [r"r@{\ }", "l"]
            headers += [rf"\multicolumn{{2}}{{c}}{{{escaped(column.header)}}}"]
        else:
            wrapped = rf"p{{{0.4 if prose == 1 else 0.24}\linewidth}}"
            shapes += [wrapped if column.style == PROSE else "r" if column.numeric else "l"]
            headers += [escaped(column.header)]
    lines = [rf"\begin{{tabular}}{{{''.join(shapes)}}}", r"\toprule", " & ".join(headers) + r" \\"]
    for titles, group in groupby(rows, key=lambda row: row[0]):
        lines += [r"\midrule"]
        for title in titles:
            lines += [rf"\multicolumn{{{sheet.width}}}{{l}}{{\emph{{{escaped(title)}}}}} \\"]
        lines += [_line(cells, sheet.columns) for _, cells in group]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def table_source(sheet: Sheet) -> str:
    """A long table is several tabulars, since a longtable cannot stand in a float or in two columns."""
    step = _LINES_A_PAGE // (4 if any(column.style == PROSE for column in sheet.columns) else 1)
    rows = [(group.titles, row.cells) for group in sheet.groups for row in group.rows]
    parts = [_tabular(sheet, rows[start : start + step]) for start in range(0, len(rows), step)]
    return f"% {escaped(sheet.title)}. {escaped(sheet.caption)}\n" + "\n\\par\\medskip\\noindent\n".join(parts) + "\n"


def document_source(name: str, macro_prefix: str, sheets: list[Sheet]) -> str:
    headline = "In @Model{} the effect at layer @Layer{} is @Effect{} @EffectInterval{}. @Caveat"
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs}",
        r"\usepackage[margin=18mm]{geometry}",
        r"\input{macros.tex}",
        r"\setlength{\parindent}{0pt}",
        r"\begin{document}\raggedright",
        rf"\section*{{{escaped(name)}}}",
        headline.replace("@", f"\\{macro_prefix}"),
        r"\footnotesize",
    ]
    for sheet in sorted(sheets, key=lambda sheet: sheet.length > _LINES_A_PAGE):
        lines += [rf"\subsection*{{{escaped(sheet.title)}}}", rf"{escaped(sheet.caption)}\par\nopagebreak\medskip"]
        lines += [rf"\input{{{sheet.name}.tex}}"]
    return "\n".join([*lines, r"\end{document}", ""])
