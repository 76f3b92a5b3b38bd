"""The parts of a report: tables, plots and the player of clips.

Their text is plain. `pages.py`, `markdown.py` and `latex.py` each escape it for their format.
"""

from typing import Any, NamedTuple

from jaxslt.scoring.scores import MarkedText


class ReportTable(NamedTuple):
    """A table of plain text, with its title.

    Attributes:
        caption: what a reader must know to understand the table.
        details: how it was measured. LaTeX has this in a comment, so that the caption is short.
        numeric: whether all columns but the first hold numbers, which are aligned to the right.
        key: a short name, which ends the table's label in LaTeX.
        bold: the row and the column of each cell that is shown in bold.
        block_starts: the rows that begin a new block. LaTeX draws a line above them.
    """

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    details: str = ""
    numeric: bool = True
    key: str = ""
    bold: frozenset[tuple[int, int]] = frozenset()
    block_starts: tuple[int, ...] = ()


class Player(NamedTuple):
    """A panel that plays the clip of the clicked row. `data` is what `player.js` reads."""

    caption: str
    data: dict[str, Any]


class SearchableTable(NamedTuple):
    """A table of clips that the reader of an HTML page can sort and search.

    The key of a row is its clip's index in the corpus, by which the player finds that clip.
    """

    title: str
    caption: str
    header: list[str]
    rows: dict[int, list[MarkedText]]
    player: Player | None = None


class Plot(NamedTuple):
    """An SVG image with its title and caption."""

    title: str
    caption: str
    svg: str


ReportSection = ReportTable | SearchableTable | Plot
