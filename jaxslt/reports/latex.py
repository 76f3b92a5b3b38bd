"""Renders tables as LaTeX that a paper of one or two columns can include as it is."""

import re
import textwrap
from collections.abc import Sequence

from jaxslt.reports.sections import ReportTable

_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # They would be options of \\.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "α": r"$\alpha$",
        "\n": " ",  # An empty line would end the paragraph inside a caption.
    }
)
# About this many characters fit into one column of a two-column paper. The space around each of
# a table's columns takes as much as two more.
_COLUMN_CHARACTERS = 54
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def latex_tables(tables: Sequence[ReportTable], name: str, comment: str) -> str:
    """Render the tables, under a comment. Each gets a label of its own, tab:NAME:KEY."""
    parts = [_comment(r"Needs \usepackage{booktabs,graphicx}.") + "\n" + _comment(comment)]
    labels: list[str] = []
    for number, table in enumerate(tables, 1):
        label = f"tab:{_for_label(name)}:{_for_label(table.key)}"
        while label in labels:  # Two keys may differ only in characters that a label cannot have.
            label += f"-{number}"
        labels.append(label)
        parts.append(_float(table, label))
    return "\n\n".join(parts) + "\n"


def _for_label(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9.]+", text.lower()))


def _comment(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="% ", subsequent_indent="% ")


def _float(table: ReportTable, label: str) -> str:
    """Render one table with its caption. If it is too wide for one column, it spans both."""
    columns = zip(table.header, *table.rows, strict=True)
    characters = sum(max(map(len, column)) + 2 for column in columns)
    environment = "table" if table.numeric and characters <= _COLUMN_CHARACTERS else "table*"
    caption = f"{table.title}. {table.caption}".strip().translate(_ESCAPES)
    lines = [
        _comment(table.details),
        rf"\begin{{{environment}}}[tp]",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\label{{{label}}}",
        r"\smallskip",
        _SHRINK_TO_FIT,
        _tabular(table) + "}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines).lstrip()


def _tabular(table: ReportTable) -> str:
    count = len(table.header)
    if table.numeric:
        columns = "l" + "r" * (count - 1)
    else:
        columns = rf"*{{{count}}}{{p{{\dimexpr\linewidth/{count}-2\tabcolsep}}}}"
    header = [name.translate(_ESCAPES) for name in table.header]
    rows = [[cell.translate(_ESCAPES) for cell in row] for row in table.rows]
    for row, column in table.bold:
        rows[row][column] = rf"\textbf{{{rows[row][column]}}}"
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", " & ".join(header) + r" \\"]
    for number, cells in enumerate(rows):
        if number == 0 or number in table.block_starts:
            lines.append(r"\midrule")
        elif not table.numeric:  # Sentences take several lines, and need space between them.
            lines.append(r"\addlinespace")
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
