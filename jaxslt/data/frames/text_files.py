"""Reads a text file of numbers that has one frame on each line, and perhaps a header."""

import collections
import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxslt.data.clips import Frames
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_lines

FROM_PYTHON = "Load it yourself, and pass the arrays from Python (see docs/reference/python.md)."
KALDI = "a Kaldi archive, which jaxslt does not read"

# These columns describe a frame or its clip, and are no features. docs/reference/clips.md lists
# them. The patterns are matched against names in lower case, without spaces or punctuation.
_NUMBER = "(id|idx|index|no|nr|num|number|count|name)"
_FRAME_COLUMN = re.compile(f"frame{_NUMBER}?")
_DESCRIBING_COLUMN = re.compile(
    "(frame|row|sample|sequence|seq|clip|video|file|take|signer|person|participant|subject"
    f"|label|class|target|sign|gloss|word|gesture|action){_NUMBER}?"
    "|(time|timestamp)(s|sec|seconds|ms)?|id|idx|index|fps|unnamed0"
)
# The names of a point's values, each with its place in the point.
_AXES = {"x": 0, "y": 1, "z": 2} | dict.fromkeys(
    ("v", "visibility", "c", "conf", "confidence", "score"), 3
)
_AXIS = re.compile(f"(?<![a-z])({'|'.join(_AXES)})(?![a-z])")


def read_text_frames(path: Path) -> Frames:
    """Read the numbers, without the columns that the header names as counters, times or labels."""
    lines = _filled_lines(path)
    comments = [line[2:] for line in itertools.takewhile(lambda line: line[:2] == "# ", lines)]
    lines = [line for line in lines if line[:2] != "# "]
    if lines and re.match(r"\S+ +\[( |$)", lines[0]):
        raise JaxsltError(f"{path} is {KALDI}. {FROM_PYTHON}")
    headings = list(itertools.takewhile(_is_heading, lines))
    if not headings and len(lines) > 1 and "." in lines[1]:  # pandas numbers unnamed columns.
        names = re.findall(r"[^,;\s]+", lines[0])
        headings = lines[:1] if names == list(map(str, range(max(len(names), 2)))) else []
    lines = lines[len(headings) :]
    if not lines:
        return Frames(np.empty((0, 0)))
    if headings:
        return _read_named_columns(headings[-1], lines, path)
    separator = _separator(lines[0])
    if comments and len(_cells(comments[-1], separator)) == len(_cells(lines[0], separator)):
        return _read_named_columns(comments[-1], lines, path)  # As np.savetxt writes a header.
    return Frames(_read_numbers(lines, path))


def _filled_lines(path: Path) -> list[str]:
    """Return the lines that hold anything. Empty cells between two frames may be a lost frame."""
    lines = [(number, line) for number, line in enumerate(read_lines(path), 1) if line.strip()]
    filled = {number: line for number, line in lines if line.strip(" \t,;")}
    if len(filled) < len(lines):
        frames = [n for n, line in filled.items() if line[:2] != "# " and not _is_heading(line)]
        for number, _ in lines:
            if frames and frames[0] < number < frames[-1] and number not in filled:
                raise JaxsltError(
                    f"{path}, line {number}: all its cells are empty. If it is a frame in which "
                    "nothing was found, write nan in each cell. Otherwise delete the line."
                )
    return list(filled.values())


def _is_heading(line: str) -> bool:
    """Tell a title or a header from a frame. A header may number columns, as in `frame,0,1,2`."""
    if not re.search(r"(^|[\s,;\"])[-+.]*(\d|nan|inf)", line, re.IGNORECASE):
        return True
    cells = [cell for cell in _cells(line, _separator(line)) if cell]
    if all(re.match(r"(?!nan|inf)[^\W\d]|\d+_", cell, re.I) for cell in cells):
        return True  # Each cell is a name, such as "hand 1" or "0_x".
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    others = [cell for cell in cells if not cell.isdecimal()]
    if len(numbers) < 2 or any(b != a + 1 for a, b in itertools.pairwise(numbers)):
        return False
    return all(map(_is_describing, others)) if others else line[0] in ",;"


def _separator(line: str) -> str:
    return next((mark for mark in "\t;," if mark in line), " ")


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _is_describing(name: str) -> bool:
    return bool(_DESCRIBING_COLUMN.fullmatch(_plain(name)))


def _read_named_columns(header: str, lines: list[str], path: Path) -> Frames:
    """Read the columns of features under a header. An empty cell is NaN."""
    separator = _separator(header)
    names, rows = _cells(header, separator), [_cells(line, separator) for line in lines]
    # A separator at the end of each line gives a last column without a name or values.
    while len(names) > 1 and not names[-1] and not any(any(row[len(names) - 1 :]) for row in rows):
        names.pop()
    for number, row in enumerate(rows):
        if len(row) < len(names) or any(row[len(names) :]):
            if len(names) > 1 and separator != " " and any(map(_is_describing, names)):
                raise JaxsltError(
                    f"{path} has {len(names)} columns, but {len(row)} values in frame {number} "
                    "(counting from 0). Give every frame a value or an empty cell in each column."
                )
            return Frames(_read_numbers(lines, path))  # The heading is a title.
    if not any(names[1:]) or (separator == "," and _separator(lines[0]) != ","):
        return Frames(_read_numbers(lines, path))  # This heading is a title too.
    names[0] = names[0] or "index"  # pandas numbers the rows in a first column without a name.
    for place, name in enumerate(names):
        if _FRAME_COLUMN.fullmatch(_plain(name)):
            _require_one_row_a_frame(name, [row[place] for row in rows], path)
    kept = [place for place, name in enumerate(names) if not _is_describing(name)]
    if not kept:
        raise JaxsltError(f"{path} has the columns {listing(names)}, and no column of features.")
    values = _read_numbers([";".join(row[place] or "nan" for place in kept) for row in rows], path)
    if values.shape[1] != len(kept):  # A cell holds several numbers.
        return Frames(values)
    names = [names[place] for place in kept]
    _refuse_counters(names, values, path)
    return Frames(values, point_order=_point_order(names))


def _point_order(names: list[str]) -> tuple[int, ...]:
    """Order the columns point by point, so that y0, y1, x0, x1 becomes x0, y0, x1, y1."""
    points: dict[tuple[str, int], list[tuple[int, int]]] = {}
    repeats = collections.Counter[str]()
    for place, name in enumerate(map(str.lower, names)):
        axis = _AXIS.search(name)
        # Two hands may have the same names, and are then told apart by their order.
        point = _AXIS.sub("", name, count=1), repeats[name]
        points.setdefault(point, []).append((_AXES[axis[0]] if axis else 0, place))
        repeats[name] += 1
    return tuple(place for columns in points.values() for _, place in sorted(columns))


def _require_one_row_a_frame(name: str, cells: list[str], path: Path) -> None:
    """Refuse frame numbers that do not rise, since the rows are then not one clip's frames."""
    numbers = [float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d*)?", cell)]
    for before, after in itertools.pairwise(numbers):
        if after <= before:
            raise JaxsltError(
                f"{path} has {name} {after:g} after {before:g}, so it seems to hold several clips, "
                "or a row for each point or hand. Save one clip in a file, with one frame on each "
                "line. Or pass the arrays from Python (see docs/reference/python.md)."
            )


def _refuse_counters(
    names: list[str], values: Float[np.ndarray, "frames width"], path: Path
) -> None:
    """Refuse columns of unknown names that count the rows, beside columns of measurements."""
    with np.errstate(invalid="ignore"):
        counts = (np.diff(values, axis=0) == 1).all(0) & (values[0] % 1 == 0)
        has_fractions = (values % 1 > 0).any()
    if len(values) > 2 and has_fractions and counts.any():
        raise JaxsltError(
            f"{path} has columns that count its rows, and so are no features: "
            f"{listing(itertools.compress(names, counts))}. Remove them, or name them `frame` or "
            "`index`, which are left out."
        )


def _read_numbers(lines: list[str], path: Path) -> Float[np.ndarray, "frames width"]:
    text = "\n".join(lines).replace('"', "")
    # Beside another separator, a comma between digits is a decimal mark.
    if "." not in text and re.search(r"\d[;\t ]+[-+]?\d", text):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if gap := re.search(r"^[,;]|[,;\t] *[,;\t] *[-+.\d]", text, re.MULTILINE):
        frame = text.count("\n", 0, gap.start())
        raise JaxsltError(f"{path} lacks a value in frame {frame} (counting from 0). Fill it in.")
    return np.loadtxt(io.StringIO(re.sub("[,;]", " ", text)), ndmin=2, comments=None)
