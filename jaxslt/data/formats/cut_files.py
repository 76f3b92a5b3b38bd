"""Tells the .npy files that are cut already from the recordings, in a table of fairseq's.

Some such tables count a clip's offset in its video, while their .npy files hold only the clip.
"""

import collections
import contextlib
from pathlib import Path

from jaxslt.data.clips import Clip, Location, Rows
from jaxslt.data.formats import arrays
from jaxslt.data.formats.finding import is_named_after
from jaxslt.errors import JaxsltError
from jaxslt.progress import Warn


def is_npy_file(location: Location) -> bool:
    """Tell whether a clip is in a plain .npy file, and not in memory or inside another file."""
    return location.path.suffix == ".npy" and not location.content


def without_spans_of_cut_files(rows: Rows, manifest: Path, warn: Warn) -> Rows:
    """Drop the span of each file that is cut already. `rows` are those of all splits."""
    uses = collections.Counter(at.path for _, at in rows)
    whole = {
        at.path: at.span_columns
        for clip, at in rows
        if at.span_columns and uses[at.path] == 1 and is_npy_file(at) and _is_cut(clip, at)
    }
    if not whole:
        return rows
    start, end = next(iter(whole.values()))
    warn(
        f"{manifest}: {len(whole):,} .npy files are read whole, as if already cut. To cut them by "
        f'{start} and {end}, add `columns={{"start": "{start}"}}`.'
    )
    return [(clip, at._replace(span=None) if at.path in whole else at) for clip, at in rows]


def _is_cut(clip: Clip, location: Location) -> bool:
    """A file is cut already if it is named after its clip, or too short to hold the clip's span."""
    if is_named_after(location.path.name, clip.id):
        return True
    assert location.span
    with contextlib.suppress(JaxsltError):  # Reading the clip reports it.
        shape = arrays.read_frames(location.path, None).values.shape
        return bool(shape) and shape[0] < (location.span.end or location.span.start)
    return False
