"""Folders that have one numbered file for each frame: the order of their files, and gaps."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxslt.data import limits
from jaxslt.data.frames import video
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.files import in_natural_order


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


def frame_files(folder: Path) -> list[Path]:
    """Return a folder's .npy or .json files, whichever are more, in the order of their numbers."""
    with reading(folder, "a folder of frames"):
        entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    arrays = [path for path in entries if path.suffix.lower() == ".npy"]
    jsons = [path for path in entries if path.suffix.lower() == ".json"]
    paths = in_natural_order(arrays if len(arrays) >= len(jsons) else jsons)
    if not 0 < len(paths) <= limits.FRAMES:
        raise JaxsltError(
            f"{folder} is a folder with {len(paths):,} files of frames. As a clip, it needs an "
            ".npy file, OpenPose's JSON file or an image for each frame, and at most "
            f"{limits.FRAMES:,}. If it holds several clips, give each its own row in a table."
        )
    if paths[0].suffix.lower() == ".npy" and len(paths) > 1 and not _frame_numbers(paths):
        raise JaxsltError(
            f"{folder} has the files {listing((path.name for path in paths), 4)}, whose names do "
            "not differ in just one number. If they are one clip's frames, name them 0.npy, 1.npy "
            "and so on. If they are clips, give each its own row in a table."
        )
    return paths


def _frame_numbers(paths: Sequence[Path]) -> list[int]:
    """Return the sorted values of the one number in which the files' names differ, if any."""
    in_names = [re.findall(r"[0-9]+", path.stem) for path in paths]
    if len({re.sub(r"[0-9]+", "0", path.stem) for path in paths}) != 1:
        return []
    varying = [place for place in zip(*in_names, strict=True) if len(set(place)) > 1]
    return sorted(map(int, varying[0])) if len(varying) == 1 else []


def numbering_with_gaps(folder: Path) -> Numbering | None:
    """Return the numbering of a folder's frames if some are missing, and otherwise None.

    Files at a regular distance, such as every second frame, have no gap.
    """
    if not os.path.isdir(folder):  # noqa: PTH112
        return None
    try:
        paths = video.images_in(folder) or frame_files(folder)
    except JaxsltError:  # Reading the clip reports it.
        return None
    if not (numbers := _frame_numbers(paths)):
        return None
    distances = {b - a for a, b in itertools.pairwise(numbers)}
    step = min(distances)
    if not step or len(distances) == 1 or any(distance % step for distance in distances):
        return None  # Uneven numbers may be times, and so do not show which frames are missing.
    return Numbering(numbers, step)


def gap_warnings(paths: Iterable[Path]) -> list[str]:
    """Return a warning for each folder among the clips' `paths` that lacks some frames."""
    return [
        f"{path} has no files for the frames {listing(numbering.missing())}. "
        "Its clips are read without those frames."
        for path in dict.fromkeys(paths)
        if (numbering := numbering_with_gaps(path))
    ]
