"""Reads the .skels files of Progressive Transformers, which have one clip on each line."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from jaxslt.data.clips import Clip, Frames, Location
from jaxslt.errors import JaxsltError, reading
from jaxslt.files import read_lines

_SKELETON = 150  # Values a frame, before its counter.
_LABELS = (".files", ".text", ".gloss")


def read_skels(path: Path) -> Iterator[tuple[Clip, Location]]:
    """Yield each line's clip. Its id, sentence and glosses are in the files beside this one."""

    def frames(start: int, size: int, number: int) -> Frames:
        what = f"{path}, line {number}"
        with reading(what, "a line of numbers"), path.open("rb") as file:
            file.seek(start)
            values = np.array(file.read(size).decode("utf-8-sig").split(), float)
        counter = values[_SKELETON :: _SKELETON + 1]
        if len(values) % (_SKELETON + 1) or (np.diff(counter) < 0).any():
            raise JaxsltError(f"{what} is not frames of {_SKELETON} values and a rising counter.")
        return Frames(values.reshape(-1, _SKELETON + 1)[:, :-1])

    readers, start = [], 0
    with reading(path, "a .skels file"), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                readers.append(partial(frames, start, len(line), number))
            start += len(line)
    columns = {".files": [str(number) for number in range(1, len(readers) + 1)]}
    for side in filter(Path.exists, map(path.with_suffix, _LABELS)):
        lines = read_lines(side)
        if len(lines) < len(readers) or any(line.strip() for line in lines[len(readers) :]):
            raise JaxsltError(
                f"{side} has {len(lines)} lines for the {len(readers)} clips of {path.name}."
            )
        columns[side.suffix] = [" ".join(line.split()) for line in lines]
    blank = [""] * len(readers)
    for read, *labels in zip(readers, *(columns.get(key, blank) for key in _LABELS), strict=False):
        yield Clip(*labels), Location(path, labels[0], content=read)
