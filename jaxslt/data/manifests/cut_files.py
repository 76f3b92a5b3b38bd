"""Tells files that are cut already from recordings, by their lengths.

Many tables keep each clip's times in its source video, while their files hold only the clip. The
decision never uses data.fps, so that `data split`, which has none, takes the same one.
"""

import collections
import contextlib
import statistics
from pathlib import Path
from typing import NamedTuple

from jaxslt.data.clips import Clip, Location, Rows
from jaxslt.data.frames import arrays, readers, video
from jaxslt.data.manifests import dialects
from jaxslt.data.manifests.finding import is_named_after
from jaxslt.data.poses import points
from jaxslt.errors import JaxsltError
from jaxslt.progress import Warn

_SAMPLE = 9  # How many of a table's files are measured.
_EXACT = 2.5  # Frames. Tools that cut videos are exact to a frame or two.
_USUAL_RATES = (1, 120)  # Frames a second, from pooled features to motion capture.


class _Measured(NamedTuple):
    """A file's length, and its clip's times in the table's unit.

    Attributes:
        frames: the number of frames in the file.
        start, end: the clip's times.
        rate: the frames in one unit of those times, if the file or the unit says it.
        clip_rates: the fewest and the most frames in one unit that the clip's own file may have,
            since its features may be pooled and its ends padded.
    """

    frames: int
    start: float
    end: float
    rate: float | None
    clip_rates: tuple[float, float]

    @property
    def length(self) -> float:
        return self.end - self.start


def is_npy_file(location: Location) -> bool:
    """Tell whether a clip is in a plain .npy file, and not in memory or inside another file."""
    return location.path.suffix == ".npy" and not location.content


def without_spans_of_cut_files(rows: Rows, manifest: Path, warn: Warn) -> Rows:
    """Drop the span of each file that is cut already. `rows` are those of all splits."""
    doubtful = {index: at.span_columns for index, (_, at) in enumerate(rows) if at.span_columns}
    if not doubtful:
        return rows
    start, end = next(iter(doubtful.values()))
    if dialects.describe(start).dialect == dialects.FAIRSEQ:
        uses = collections.Counter(at.path for _, at in rows)
        whole = {i for i in doubtful if uses[rows[i][1].path] == 1 and _is_cut_npy_file(*rows[i])}
    else:
        whole = set(doubtful) if _are_all_cut([rows[index][1] for index in doubtful]) else set()
    if not whole:
        return rows
    warn(
        f"{manifest}: {len(whole):,} files are read whole, as if already cut. To cut them by "
        f'{start} and {end}, add `columns={{"start": "{start}"}}`.'
    )
    return [
        (clip, at._replace(span=None) if index in whole else at)
        for index, (clip, at) in enumerate(rows)
    ]


def _is_cut_npy_file(clip: Clip, location: Location) -> bool:
    """A file of fairseq's is cut if it is named after its clip, or too short for its span."""
    if not is_npy_file(location):
        return False
    if is_named_after(location.path.name, clip.id):
        return True
    assert location.span
    with contextlib.suppress(JaxsltError):  # Reading the clip reports it.
        shape = arrays.read_frames(location.path, None).values.shape
        return bool(shape) and shape[0] < (location.span.end or location.span.start)
    return False


def _are_all_cut(locations: list[Location]) -> bool:
    """Decide for a whole table, because the times of an early clip may fit into its cut file."""
    files = {(at.path, at.key): at for at in locations}
    if any(files[at.path, at.key].span != at.span for at in locations):
        return False  # Two clips come from one file.
    by_start = sorted(files.values(), key=lambda at: at.span.start if at.span else 0)
    places = {round(step * (len(by_start) - 1) / (_SAMPLE - 1)) for step in range(_SAMPLE)}
    sample = [each for place in places if (each := _measure(by_start[place]))]
    return bool(sample) and (_are_as_long_as_their_clips(sample) or _cannot_be_recordings(sample))


def _measure(location: Location) -> _Measured | None:
    """Return a file's length beside its clip's times, or None if they cannot be compared."""
    assert location.span
    start, end, unit = location.span
    try:
        frames, rate = _frames_and_rate(location)
    except JaxsltError:  # Reading the clip reports it.
        return None
    clip_rates: tuple[float, float]
    if unit == "frames":
        rate, clip_rates = 1, (1 / 32, 2)
    else:
        clip_rates = (rate / 2, rate * 2) if rate else _USUAL_RATES
    if end is None and rate:
        end = frames / rate
    if not frames or end is None or end <= start:
        return None
    return _Measured(frames, start, end, rate, clip_rates)


def _frames_and_rate(location: Location) -> tuple[int, float | None]:
    """Return a file's number of frames, and the rate that it states. No pose is estimated."""
    if video.is_video(location.path):
        return video.frames_and_rate(location.path)
    found = readers.read_stored(location)
    rate = found.fps if isinstance(found, points.Poses) else None
    return readers.frame_count(found), rate or None


def _are_as_long_as_their_clips(sample: list[_Measured]) -> bool:
    """Compare at the known rate, or else at any one rate that fits clips of different lengths."""
    if all(x.rate and abs(x.frames - x.length * x.rate) <= _EXACT for x in sample):
        return True
    lengths = [x.length for x in sample]
    if len(set(lengths)) < 3 or max(lengths) < 1.5 * min(lengths):
        return False
    rate = statistics.median(x.frames / x.length for x in sample)
    return all(abs(x.frames - x.length * rate) <= _EXACT for x in sample)


def _cannot_be_recordings(sample: list[_Measured]) -> bool:
    """Tell whether every file could be its clip, and the files end too early to be recordings."""
    if not all(x.clip_rates[0] <= x.frames / x.length <= x.clip_rates[1] for x in sample):
        return False
    timed = [(x, x.frames / (x.rate or _USUAL_RATES[0])) for x in sample]
    ends_early = [x.end > file_end for x, file_end in timed]
    return any(x.start >= file_end for x, file_end in timed) or statistics.mean(ends_early) > 0.5
