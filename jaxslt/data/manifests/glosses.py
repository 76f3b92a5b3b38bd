"""Reads and writes a table's cell of glosses. A cell's meaning never depends on other cells."""

import re

from jaxslt.errors import JaxsltError

SEPARATORS = ("spaces", "slashes")
# The protocols of the DGS Corpus give each gloss its first and last frame, as in MEIN/5/18.
_WITH_FRAME_NUMBERS = re.compile(r"(?!\d+/)(.*[^/])?/+-?\d+/-?\d+")


def read_cell(cell: str, separator: str | None, column: str, where: str) -> str:
    """Return a cell's glosses with single spaces between them.

    `separator` is one of `SEPARATORS`, or None if neither the user nor a dialect has stated one.
    """
    if _is_list(cell):
        signs = [each[1:-1] for each in re.findall(r"'[^']*'|\"[^\"]*\"", cell)]
    elif separator == "slashes":
        signs = cell.split("/")
    else:
        signs = [_without_frame_numbers(sign) for sign in cell.split()]
        if separator is None and len(signs) == 1 and signs[0].count("/") > 1:
            raise JaxsltError(
                f"{where}: {cell[:40]!r} may be one gloss or several. Say what separates the "
                f'glosses, with `columns={{"gloss": "{column}:slashes"}}` or '
                f'`columns={{"gloss": "{column}:spaces"}}`.'
            )
    return " ".join(" ".join(signs).split())


def as_cell(glosses: str) -> str:
    """Return a cell that reads back as these glosses. A list keeps a sign such as AND/OR whole."""
    signs = glosses.split()
    may_be_split = len(signs) == 1 and "/" in glosses
    if not (may_be_split or _is_list(glosses) or any(map(_WITH_FRAME_NUMBERS.fullmatch, signs))):
        return glosses
    quoted = (f'"{sign}"' if "'" in sign else f"'{sign}'" for sign in signs)
    return f"[{', '.join(quoted)}]"


def _is_list(cell: str) -> bool:
    return cell.startswith(("['", '["')) and cell.endswith("]")


def _without_frame_numbers(sign: str) -> str:
    match = _WITH_FRAME_NUMBERS.fullmatch(sign)
    return (match[1] or "") if match else sign
