"""Renders tables and figures as Markdown, LaTeX or an HTML page. Text is escaped for each."""

import base64
import html
import re
from collections.abc import Sequence
from typing import NamedTuple

Cell = str | list[tuple[str, bool]]  # Text, or pieces of text and whether each is marked.


class Table(NamedTuple):
    """A table of plain text. If it is `numeric`, all columns but the first are right-aligned."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: bool = True


class Player(NamedTuple):
    """A panel above a table that shows the clicked row. `html` is escaped already."""

    html: str
    script: str
    caption: str


class SearchableTable(NamedTuple):
    """A long table that the reader of an HTML page can sort and search."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    player: Player | None = None


class Picture(NamedTuple):
    """An SVG image with its title and caption."""

    title: str
    caption: str
    svg: str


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
mark { background: #ffd9b8; text-decoration: underline; border-radius: 2px }
input { font: inherit; padding: .3rem .5rem; margin: 0 .7rem .5rem 0; width: min(20rem, 70%) }
@media screen { .rows { max-height: 60vh } }
.rows th { position: sticky; top: 0; background: #fff }
.listing { width: 100%; min-width: 40rem }
.listing td:first-child { font-size: .85rem; overflow-wrap: anywhere; min-width: 5rem }
th button { font: inherit; color: inherit; border: 0; background: none; padding: 0; cursor: pointer;
            text-align: left; white-space: nowrap }
th button::after { content: " ↕"; color: #888 }
[aria-sort=ascending] button::after { content: " ↑"; color: inherit }
[aria-sort=descending] button::after { content: " ↓"; color: inherit }
.player { display: flex; gap: 1rem; margin-bottom: .7rem }
.player canvas { flex: none; width: min(280px, 35vw); height: min(280px, 35vw);
                 background: #f4f5f7; border-radius: 4px }
.player > div { flex: 1; max-height: 280px }
.player button { font: inherit; width: 4.5rem; margin-right: .5rem; cursor: pointer }
.player input { box-sizing: border-box; width: 100%; margin: 0; padding: 0 }
.player small { display: block; margin: .4rem 0 .2rem; color: #555 }
.player [hidden] { display: none }
.time, .time div { position: relative; overflow: hidden }
.time span { position: absolute; box-sizing: border-box; padding: 0 .3rem; font-size: .85rem;
             line-height: 22px; text-align: center; white-space: nowrap; border-radius: 3px;
             background: linear-gradient(90deg, var(--colour) var(--filled), #eee 0) }
.signs span { --colour: #cfe3f3 }
.words span { --colour: #bfe5cf }
.words .doubtful { --colour: #ffc08f; text-decoration: underline }
.cursor { position: absolute; z-index: 1; height: 100%; border-left: 2px solid #1c1c1c80 }
.playable { cursor: pointer }
.playable:hover, .chosen { background: #eef4fa }
.playable td:first-child::before { content: "▶ "; color: #0072b2 }
"""
# The script sorts and searches the table before it. It is constant, so no user's text enters it.
_SCRIPT = """
const box = document.currentScript.parentNode, body = box.querySelector("tbody");
const rows = [...body.rows], search = box.querySelector("input[type=search]");
const heads = box.querySelectorAll("th");
const fold = text => text.normalize("NFC").toLowerCase();
const texts = rows.map(row => fold([...row.cells].map(cell => cell.textContent).join("\\n")));
const {compare} = new Intl.Collator(undefined, {numeric: true});
(search.oninput = () => {
  const wanted = fold(search.value.trim());
  rows.forEach((row, at) => row.hidden = !texts[at].includes(wanted));
  box.querySelector("output").value = `${rows.filter(row => !row.hidden).length} of ${rows.length}`;
})();
heads.forEach((head, column) => head.onclick = () => {
  const sign = head.getAttribute("aria-sort") == "ascending" ? -1 : 1;
  heads.forEach(each => each.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = row => row.cells[column].textContent;
  const sorted = [...rows].sort((a, b) => sign * compare(text(a), text(b)));
  body.replaceChildren();
  sorted.forEach(row => body.append(row));
});
"""


def markdown_table(table: Table) -> str:
    """Render a table as Markdown, under its title and caption."""

    def row(cells: list[str]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    rule = "|---" + ("|--:" if table.numeric else "|---") * (len(table.header) - 1) + "|"
    lines = [f"## {markdown_text(table.title)}", "", markdown_text(table.caption), ""]
    return "\n".join([*lines, row(table.header), rule, *map(row, table.rows)])


def markdown_text(text: str) -> str:
    """Escape the characters that Markdown would read as formatting."""
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)


def latex_table(table: Table) -> str:
    """Render a table as LaTeX, which needs the package booktabs."""

    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    def row(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    count = len(table.header)
    columns = "l" + "r" * (count - 1) if table.numeric else r"p{0.3\linewidth}" * count
    title = re.sub(r"^Table \d: ", "", table.title)
    caption = escape(f"{title[0].upper()}{title[1:]}. {table.caption}")
    lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", row(table.header), r"\midrule"]
    lines += [*map(row, table.rows), r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def page(
    title: str, preamble: Sequence[str], sections: Sequence[Table | SearchableTable | Picture]
) -> str:
    """Render one self-contained HTML page. `preamble` has the paragraphs under the title."""

    def element(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(text)}</{tag}>"

    def row(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>"

    def cell(pieces: Cell) -> str:
        pieces = [(pieces, False)] if isinstance(pieces, str) else pieces
        parts = (element("mark", text) if marked else html.escape(text) for text, marked in pieces)
        return f'<td dir="auto">{"".join(parts)}</td>'

    def searchable(section: SearchableTable) -> str:
        heads = "".join(f"<th>{element('button', name)}</th>" for name in section.header)
        player = section.player
        lines = [
            f"<section>{player.html if player else ''}",
            '<input type="search" placeholder="Search" aria-label="Search">',
            '<output></output><div class="rows">',
            f'<table class="listing"><thead><tr>{heads}</tr></thead><tbody>',
            *(f"<tr>{''.join(map(cell, cells))}</tr>" for cells in section.rows),
            f"</tbody></table></div><script>{{{_SCRIPT}}}</script>",
            f"<script>{{{player.script}}}</script></section>" if player else "</section>",
        ]
        return "\n".join(lines)

    def body(section: Table | SearchableTable | Picture) -> str:
        if isinstance(section, SearchableTable):
            return searchable(section)
        if isinstance(section, Picture):
            image = f"data:image/svg+xml;base64,{base64.b64encode(section.svg.encode()).decode()}"
            return f'<img alt="{html.escape(section.title)}" src="{image}">'
        rows = [row("th", section.header), *(row("td", cells) for cells in section.rows)]
        opening = '<table class="numeric">' if section.numeric else "<table>"
        return "\n".join([f"<div>{opening}", *rows, "</table></div>"])

    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{element('title', title)}<style>{_STYLE}</style>",
        element("h1", title),
        *(element("p", text) for text in preamble),
        *(element("h2", each.title) + element("p", each.caption) + body(each) for each in sections),
    ]
    return "\n".join(parts) + "\n</html>\n"
