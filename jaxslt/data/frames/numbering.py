"""Gaps in a folder that has one numbered file for each frame."""

import collections
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jaxslt.data.frames import video
from jaxslt.errors import JaxsltError, listing


class Numbering(NamedTuple):
    """The numbers in the names of a folder's files. Two neighbouring frames are `step` apart."""

    numbers: list[int]
    step: int

    @property
    def positions(self) -> list[int]:
        """Each file's frame in the whole recording, counted from the first file."""
        return [(number - self.numbers[0]) // self.step for number in self.numbers]

    def missing(self, start: int = 0, stop: int | None = None) -> list[str]:
        """Return the ranges of numbers without a file, from position `start` to before `stop`."""
        ranges = []
        for before, after in itertools.pairwise(self.positions):
            bounds = max(before + 1, start), min(after, stop or after) - 1
            first, last = (self.numbers[0] + self.step * position for position in bounds)
            if first <= last:
                ranges.append(f"{first}-{last}" if first < last else str(first))
        return ranges


def numbering_with_gaps(folder: Path) -> Numbering | None:
    """Return the numbering of a folder's frames if some are missing, and otherwise None.

    Files at a regular distance, such as every second frame, have no gap.
    """
    if not os.path.isdir(folder):  # noqa: PTH112
        return None
    try:
        paths = video.images_in(folder) or folder.glob("[!.]*.[jJ][sS][oO][nN]")
    except JaxsltError:  # Reading the clip reports it.
        return None
    in_names = [re.findall(r"[0-9]+", path.stem) for path in paths]
    if len(set(map(len, in_names))) != 1:
        return None
    varying = [place for place in zip(*in_names, strict=True) if len(set(place)) > 1]
    if len(varying) != 1:
        return None
    numbers = sorted(map(int, varying[0]))
    distances = collections.Counter(b - a for a, b in itertools.pairwise(numbers))
    step = min(distances)
    if not step or len(distances) == 1 or any(distance % step for distance in distances):
        return None  # Or the numbers are no count of frames, but times or the like.
    return Numbering(numbers, step)


def gap_warnings(paths: Iterable[Path]) -> list[str]:
    """Return a warning for each folder among the clips' `paths` that lacks some frames."""
    return [
        f"{path} has no files for the frames {listing(numbering.missing())}. "
        "Its clips are read without those frames."
        for path in dict.fromkeys(paths)
        if (numbering := numbering_with_gaps(path))
    ]
