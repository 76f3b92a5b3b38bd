"""Opens video that nobody has translated, and cuts its long recordings into pieces at pauses."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from jaxslt.data import limits
from jaxslt.data.clips import Clip, Location, Rows, Span
from jaxslt.data.corpus import Corpus
from jaxslt.data.frame_rates import ASSUMED_RATE
from jaxslt.data.frames import readers
from jaxslt.data.in_memory import corpus_in_memory
from jaxslt.data.inputs import Inputs
from jaxslt.data.opening import open_rows
from jaxslt.data.poses.points import NobodyFound
from jaxslt.data.scanning import estimate_poses
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.progress import say
from jaxslt.segmentation.pauses import FrameMask, Pauses, runs_of

_PAUSE_SECONDS = 0.7  # A pause of this length always ends a piece.
_MARGIN_SECONDS = 0.3  # A piece keeps this much of a pause, as a training clip does.
_LEAST_SECONDS = 0.7


def open_untranslated(spec: DataSpec, inputs: Inputs, longest: int) -> Corpus:
    """Return clips without labels, none of which is much longer than `longest` frames.

    `longest` is the length of the longest known sentence at the rate of `inputs`. A clip of over
    twice that length counts as a recording. Any sentences and glosses in the manifest are ignored.
    """
    rows = [(Clip(clip.id, signer=clip.signer), at) for clip, at in open_rows(spec)]
    estimate_poses(rows)
    pieces = [piece for row in rows for piece in _pieces(*row, spec, inputs, longest)]
    if not pieces:
        raise JaxsltError(f"No signing was found in {spec.name}. The hands must be in view.")
    if pieces != rows:
        say(f"Cut the long recordings of {spec.name} at their pauses, into {len(pieces):,} clips.")
    corpus = corpus_in_memory(spec.name, pieces, spec).checked(references=False)
    return dataclasses.replace(corpus, locations=[at._replace(content=None) for _, at in pieces])


def _pieces(clip: Clip, location: Location, spec: DataSpec, inputs: Inputs, longest: int) -> Rows:
    """Return a row as it is if it may hold one sentence, and otherwise a row for each piece."""
    config = spec.config
    try:
        stored = readers.read_stored(location)
        part = readers.clip_part(location, stored, config.fps)
        _, rate = readers.clip_frames(location, stored, config.fps)
    except JaxsltError:
        return [(clip, location)]  # Reading the corpus reports it, with all other problems.
    most = longest * inputs.frame_step(rate)
    if part.stop - part.start <= 2 * most:
        return [(clip, location)]
    fps = rate or ASSUMED_RATE
    pauses, moving = Pauses(inputs, fps), []
    for start in range(part.start, part.stop, limits.FRAMES):
        frames = readers.cut(stored, slice(start, min(start + limits.FRAMES, part.stop)))
        try:
            signal = readers.signal_of(frames, config.pose, location.path)
        except NobodyFound:
            moving.append(np.zeros(readers.frame_count(frames), bool))
            continue
        inputs.require(signal.kind, signal.values.shape[1], location.path)
        moving.append(pauses.moving(signal.values))
    spans = (
        Span(part.start + start, part.start + end, "frames")
        for start, end in signed_spans(np.concatenate(moving), fps, most)
    )
    return [
        (replace(clip, id=f"{clip.id}#{number}"), location._replace(span=span))
        for number, span in enumerate(spans, 1)
    ]


def signed_spans(moving: FrameMask, fps: float, most: float) -> Iterator[tuple[int, int]]:
    """Yield the spans of movement. Each is cut at its longest pause until it fits in `most`."""
    margin, waiting = round(_MARGIN_SECONDS * fps), [runs_of(moving)]
    while waiting:
        if not (runs := waiting.pop()):
            continue
        start, end = runs[0][0], runs[-1][1]
        gaps = [after[0] - before[1] for before, after in itertools.pairwise(runs)]
        if gaps and (end - start > most or max(gaps) >= _PAUSE_SECONDS * fps):
            cut = 1 + int(np.argmax(gaps))
            waiting += [runs[cut:], runs[:cut]]
        elif end - start > most:
            middle = (start + end) // 2
            waiting += [[(middle, end)], [(start, middle)]]
        elif end - start >= _LEAST_SECONDS * fps:
            yield max(0, start - margin), min(len(moving), end + margin)
