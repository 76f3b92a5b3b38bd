"""Writes translations as subtitles or ELAN tiers, for the recordings that their clips are from."""

import itertools
import mimetypes
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from jaxslt import files, progress
from jaxslt.data.clips import Location
from jaxslt.data.frames import readers
from jaxslt.data.frames.video import VIDEOS, is_video_file
from jaxslt.data.manifests.cues import SUFFIXES, format_subtitles
from jaxslt.errors import JaxsltError, listing

_TimedText = tuple[str, float, float]  # With its start and end, in seconds of the recording.
_NOT_IN_XML = "\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff"


class Place(NamedTuple):
    """Where a clip is in its recording, in seconds.

    `times` returns the time at which each frame starts, and then the end of the last one.
    """

    recording: Path
    start: float
    end: float
    times: Callable[[], Float[np.ndarray, "frames_and_one"]]


class _Line(NamedTuple):
    place: Place
    sentence: str
    confidence: float
    glosses: Sequence[_TimedText]


def is_timed(path: Path) -> bool:
    """Tell whether a file's name asks for subtitles or for ELAN's format."""
    return path.suffix.lower() in SUFFIXES


def places(locations: Sequence[Location], fps: float | None = None) -> list[Place]:
    """Return each clip's recording and times. `fps` is for clips that state no frame rate."""
    if not locations:
        raise JaxsltError("Subtitles need clips that are parts of recordings. Write a .txt file.")
    found = []
    for location in locations:
        times, span = cache(partial(readers.times_of, location, fps)), location.span
        timed = span if span and span.unit == "seconds" else None
        start = timed.start if timed else times()[0]
        end = timed.end if timed and timed.end else times()[-1]
        found.append(Place(recording_of(location), float(start), float(end), times))
    return found


def recording_of(location: Location) -> Path:
    """Return the path that stands for a clip's recording. An array in a container has its key."""
    name = (location.key or "").lstrip("?").replace("/", "_")
    return location.path.parent / name if name else location.path


def targets(path: Path, recordings: Sequence[Path]) -> dict[Path, Path]:
    """Return the file to write for each recording: `path`, or for several, names made from it.

    The user has not named those, so none of them may exist.
    """
    distinct = list(dict.fromkeys(recordings))
    if len(distinct) == 1:
        return {distinct[0]: path}
    names = [recording.stem for recording in distinct]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    paths = [path.with_stem(f"{path.stem}-{name}") for name in names]
    if existing := [each for each in paths if os.path.lexists(each)]:
        raise JaxsltError(
            f"Each recording gets a file of its own, and {listing(existing, 3)} would be lost. "
            "Move that, or choose another `output=`."
        )
    return dict(zip(distinct, paths, strict=True))


def write(
    targets: Mapping[Path, Path],
    clips: Sequence[Place],
    sentences: Sequence[str],
    confidences: Sequence[float],
    glosses: Sequence[Sequence[tuple[str, int, int]]],
) -> None:
    """Write each recording's file, even if it has no clip.

    Only an ELAN file holds the confidences and the glosses. A gloss comes with its first frame,
    and the one after its last.
    """
    by_recording: dict[Path, list[_Line]] = {recording: [] for recording in targets}
    for place, sentence, sure, signs in zip(clips, sentences, confidences, glosses, strict=True):
        timed = [(text, place.times()[start], place.times()[end]) for text, start, end in signs]
        by_recording[place.recording].append(_Line(place, sentence, sure, timed))
    for recording, target in targets.items():
        lines = sorted(by_recording[recording], key=lambda line: line.place.start)
        form = target.suffix.lower()[1:]
        files.write(
            target, _elan(lines, recording, target) if form == "eaf" else _subtitles(lines, form)
        )


def _milliseconds(start: float, end: float) -> tuple[int, int]:
    first = round(float(start) * 1000)
    return first, max(round(float(end) * 1000), first + 1)


def _subtitles(lines: list[_Line], form: str) -> str:
    said = [line for line in lines if line.sentence.strip()]
    timed = (
        (*_milliseconds(x.place.start, x.place.end), _storable(x.sentence, "\0")) for x in said
    )
    return format_subtitles(timed, form)


def _storable(text: str, forbidden: str) -> str:
    """Replace each character that a format forbids by its symbol, such as ␀, and say so."""

    def symbol(found: re.Match[str]) -> str:
        return chr(0x2400 + ord(found[0])) if found[0] < " " else "\ufffd"

    stored = re.sub(f"[{forbidden}]", symbol, text)
    if stored != text:
        progress.warn(f"the file's format cannot hold {text!r}, so it has {stored!r}.")
    return stored


def _elan(lines: list[_Line], recording: Path, target: Path) -> bytes:
    from pympi.Elan import Eaf, to_adocument

    document = Eaf(author="jaxslt")
    document.remove_tier("default")
    videos = (recording, *(recording.with_suffix(suffix) for suffix in VIDEOS))
    if video := next((v for v in videos if is_video_file(v)), None):
        relative = Path(os.path.relpath(video.resolve(), target.resolve().parent)).as_posix()
        kind = mimetypes.guess_type(video.name)[0] or "video/*"
        document.add_linked_file(video.resolve().as_uri(), f"./{relative}", kind)
    tiers: dict[str, list[_TimedText]] = {
        "Translation": [(x.sentence, x.place.start, x.place.end) for x in lines],
        "Confidence": [(f"{x.confidence:.2f}", x.place.start, x.place.end) for x in lines],
        "Gloss": [gloss for line in lines for gloss in line.glosses],
    }
    for name, annotations in tiers.items():
        _add_tier(document, name, annotations)
    return bytes(ElementTree.tostring(to_adocument(document), "UTF-8", xml_declaration=True))


def _add_tier(document: Any, name: str, annotations: list[_TimedText]) -> None:
    """Add annotations to a tier. ELAN allows no overlap, so what overlaps gets another tier."""
    ends: dict[str, int] = {}
    for value, *seconds in sorted(annotations, key=lambda each: each[1]):
        start, end = _milliseconds(*seconds)
        names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
        tier = next(each for each in names if ends.get(each, 0) <= start)
        if tier not in ends:
            document.add_tier(tier)
        ends[tier] = end
        document.add_annotation(tier, start, end, _storable(value, _NOT_IN_XML))
