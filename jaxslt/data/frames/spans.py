"""Finds the frames of a recording that lie between a clip's start and its end."""

import numpy as np
from jaxtyping import Float

from jaxslt.data.clips import Span
from jaxslt.data.frames import video
from jaxslt.errors import JaxsltError

_IF_CUT = 'If the files are cut already, add `columns={"start": "none"}`.'


def frames_of(
    span: Span | None, frames: int, times: Float[np.ndarray, "frames_and_one"] | None, what: object
) -> slice:
    """Return a span's frames, from the one nearest its start to before the one nearest its end.

    A span outside the file is refused. Its end may lie up to a second after the file's.
    """
    if span is None:
        return slice(0, frames)
    if span.unit == "frames":
        times, slack = video.regular_times(frames, 1.0), 0.0
    elif times is None:
        raise JaxsltError(
            f"{what} has no frame rate, so start and end times cannot cut it. Set data.fps (for "
            f"translate, `fps=`). {_IF_CUT}"
        )
    else:
        slack = 1  # Subtitles often outlast a video by a moment.
    last = times[-1] if span.end is None else span.end
    # A file that is just as long as the span may be the clip itself, so it gets no slack. Tools
    # that cut videos are exact to a frame or two.
    tolerance = 2.5 * times[-1] / max(frames, 1)
    if abs(last - span.start - times[-1]) <= tolerance:
        slack = min(slack, tolerance)
    start, end = _nearest_frame(times, span.start), _nearest_frame(times, last)
    if start >= end or last > times[-1] + slack:
        seconds = f" in {times[-1]:g} seconds" if span.unit == "seconds" else ""
        raise JaxsltError(
            f"{what} has {frames} frames{seconds}, so {span.start:g} to {last:g} is no part of it. "
            f"Check the start and end, which are read as {span.unit}. A table's column can be "
            f'given another unit, as in `columns={{"start": "NAME:frames"}}`. {_IF_CUT}'
        )
    return slice(start, end)


def _nearest_frame(times: Float[np.ndarray, "frames_and_one"], time: float) -> int:
    """Return the frame that starts nearest to `time`, without going through all of `times`."""
    before = max(int(np.searchsorted(times, time, "right")) - 1, 0)
    around = times[before : before + 2]
    return round(float(np.interp(time, around, before + np.arange(len(around))).round(6)))
