"""Finds the clips of a held-out corpus that a model has been trained on, or chosen on."""

import collections
from collections.abc import Iterator
from pathlib import Path

from jaxslt.data.corpus import Corpus

_TOUCHING = 1  # Clips that follow each other may share so many frames, by rounding.


def shared_clips(held_out: Corpus, other: Corpus) -> list[str]:
    """Return the ids of the held-out clips that the other corpus has too.

    Clips are the same if their frames are. Different clips may well have the same glosses and the
    same sentence, so such a pair counts only under the same id, or if every held-out pair does.
    """
    if held_out.kind != "gloss":
        known = {clip.digest for clip in other.clips} - {""}
        return [clip.id for clip in held_out.clips if clip.digest in known]
    pairs = {(clip.gloss, clip.text) for clip in other.clips}
    if all((clip.gloss, clip.text) in pairs for clip in held_out.clips):
        return [clip.id for clip in held_out.clips]
    rows = {(clip.id, clip.gloss, clip.text) for clip in other.clips}
    return [clip.id for clip in held_out.clips if (clip.id, clip.gloss, clip.text) in rows]


def clips_within(held_out: Corpus, other: Corpus) -> list[str]:
    """Return what `shared_clips` does, and the clips that share frames of a recording with any."""
    if held_out.kind == "gloss":  # Its lengths count glosses, and say nothing of a recording.
        return shared_clips(held_out, other)
    spans = collections.defaultdict(list)
    for recording, start, end in _parts(other):
        spans[recording].append((start, end))
    overlapping = [
        clip.id
        for clip, (recording, start, end) in zip(held_out.clips, _parts(held_out), strict=False)
        if any(max(start, first) + _TOUCHING < min(end, last) for first, last in spans[recording])
    ]
    return list(dict.fromkeys(shared_clips(held_out, other) + overlapping))


def _parts(corpus: Corpus) -> Iterator[tuple[tuple[Path, str], float, float]]:
    """Yield each clip's recording, its first frame there and the one after its last."""
    for clip, at in zip(corpus.clips, corpus.locations, strict=False):
        start = at.span.start if at.span else 0
        if at.span and at.span.unit == "seconds":
            start *= clip.fps or 1
        yield (at.path.resolve(), (at.key or "").removeprefix("?")), start, start + clip.frames
