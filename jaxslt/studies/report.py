"""A study as JSON, Markdown, LaTeX and one self-contained page. Text is escaped for each."""

import base64
import html
import json
import re
from pathlib import Path

from jaxslt import files
from jaxslt.studies.plots import learning_curves
from jaxslt.studies.tables import Json, Table, preamble, tables

_FIGURE = "Figure 1: learning curves"
_LATEX = {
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
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #1c1c1c; background: #fff }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .2rem }
p { color: #555; margin: .3rem 0 .7rem; overflow-wrap: anywhere }
div { overflow-x: auto }
img { width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .7rem; text-align: left; vertical-align: top;
         border-bottom: 1px solid #ddd }
th { border-bottom-color: #333; vertical-align: bottom; font-size: .85rem }
.numeric :is(td, th) + * { text-align: right }
.numeric td { white-space: nowrap }
"""


def markdown_table(table: Table) -> str:
    def row(cells: list[str]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    rule = "|---" + ("|--:" if table.numeric else "|---") * (len(table.header) - 1) + "|"
    lines = [f"## {_markdown(table.title)}", "", _markdown(table.caption), ""]
    return "\n".join([*lines, row(table.header), rule, *map(row, table.rows)])


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)


def markdown(results: Json) -> str:
    parts = [f"# {_markdown(results['title'])}", *map(_markdown, preamble(results))]
    parts += map(markdown_table, tables(results))
    return "\n\n".join([*parts, f"## {_FIGURE}", f"![{_FIGURE}](curves.svg)"]) + "\n"


def latex(results: Json) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    def row(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables(results):
        count = len(table.header)
        columns = "l" + "r" * (count - 1) if table.numeric else r"p{0.3\linewidth}" * count
        title = re.sub(r"^Table \d: ", "", table.title)
        caption = " ".join([f"{title[0].upper()}{title[1:]}.", table.caption, *preamble(results)])
        lines += [r"\begin{table}", r"\centering\small", rf"\caption{{{escape(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", row(table.header), r"\midrule"]
        lines += [*map(row, table.rows), r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def page(results: Json, curves: str) -> str:
    def element(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(text)}</{tag}>"

    def row(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>"

    def section(table: Table) -> str:
        rows = "\n".join([row("th", table.header), *(row("td", cells) for cells in table.rows)])
        opening = '<table class="numeric">' if table.numeric else "<table>"
        heading = element("h2", table.title) + element("p", table.caption)
        return f"{heading}<div>{opening}{rows}</table></div>"

    image = f"data:image/svg+xml;base64,{base64.b64encode(curves.encode()).decode()}"
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{element('title', results['title'])}<style>{_STYLE}</style>",
        element("h1", results["title"]),
        *(element("p", text) for text in preamble(results)),
        *(section(table) for table in tables(results) if table.numeric),
        f'{element("h2", _FIGURE)}<p>One line a seed.</p><img alt="{_FIGURE}" src="{image}">',
        *(section(table) for table in tables(results) if not table.numeric),
    ]
    return "\n".join(parts) + "\n</html>\n"


def write_report(results: Json, out: Path) -> None:
    curves = learning_curves(results["variants"])
    files.write(out / "results.json", json.dumps(results, indent=1, ensure_ascii=False) + "\n")
    files.write(out / "curves.svg", curves)
    files.write(out / "tables.md", markdown(results))
    files.write(out / "tables.tex", latex(results))
    files.write(out / "report.html", page(results, curves))
