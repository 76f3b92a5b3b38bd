"""Renders text and tables as Markdown."""

import re

from jaxslt.reports.sections import ReportTable


def markdown_text(text: str) -> str:
    """Escape the characters that Markdown would read as formatting."""
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)


def markdown_table(table: ReportTable) -> str:
    """Render a table under its title, caption and details."""
    header = [markdown_text(name) for name in table.header]
    rows = [[markdown_text(cell) for cell in row] for row in table.rows]
    for row, column in table.bold:
        rows[row][column] = f"**{rows[row][column]}**"
    rule = "|---" + ("|--:" if table.numeric else "|---") * (len(header) - 1) + "|"
    caption = markdown_text(f"{table.caption} {table.details}".strip())
    lines = [f"## {markdown_text(table.title)}", "", caption, "", _line(header), rule]
    return "\n".join([*lines, *map(_line, rows)])


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
