"""A teacher's sentences as further training examples. The vocabulary stays the references'."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_lines


def taught_clips(path: str | None, train: Corpus, used: Sequence[int]) -> list[tuple[int, Clip]]:
    """Return the used clips with their sentences from the file, and their places in `train`."""
    if path is None:
        return []
    taught = dict(line.partition("|")[::2] for line in read_lines(Path(path)))
    if absent := [train.clips[at].id for at in used if train.clips[at].id not in taught]:
        raise JaxsltError(
            f"train.distilled: {path} has no line for {listing(absent, 3)} of {train.name}. "
            "Distil again on these clips, with a new `out=`."
        )
    clips = ((at, replace(train.clips[at], text=taught[train.clips[at].id])) for at in used)
    return [(at, clip) for at, clip in clips if clip.text]
