"""Reads subtitles and ELAN files as clips, each of which is a part of a recording."""

import collections
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt import files
from jaxslt.data.clips import Clip, Location, Rows, Span
from jaxslt.data.manifests import cues, tiers
from jaxslt.data.manifests.columns import JOINER, Choice, ColumnUse
from jaxslt.data.manifests.cues import Cue
from jaxslt.data.manifests.elan import Document, Video, read_elan
from jaxslt.data.manifests.finding import Finder
from jaxslt.data.manifests.tables import column_name, tidy
from jaxslt.data.manifests.tiers import Track
from jaxslt.errors import JaxsltError, listing
from jaxslt.progress import Warn

_WHOLE = Span(0, None, "seconds")


def files_in(folder: Path) -> list[Path]:
    """Return a folder's files of subtitles and its ELAN files."""
    every = files.in_natural_order(folder.glob("[!.]*"))
    return [path for path in every if path.suffix.lower() in cues.SUFFIXES]


def read_recordings(
    path: Path, choice: Choice, finder: Finder, warn: Warn
) -> tuple[Rows, ColumnUse]:
    """Return the clips of one file or of a folder of files, and the tiers that were read."""
    annotated = files_in(path) if path.is_dir() else [path]
    documents = [read_elan(each) for each in annotated if each.suffix.lower() == ".eaf"]
    by_file, use = (
        _of_elan_files(documents, choice, finder, warn) if documents else ({}, ColumnUse())
    )
    rows: Rows = []
    for each in annotated:
        if each.suffix.lower() == ".eaf":
            rows += by_file.get(each, [])
        else:
            recording = finder.recording(_own_names(each), _WHOLE)
            rows += _clips(each, each.stem, cues.read_subtitles(each, warn), recording, warn)
    if noises := [clip for clip, _ in rows if re.fullmatch(r"(\[[^\]]*\] ?)+", clip.text)]:
        warn(
            f"{path}: some cues are all in square brackets, such as {noises[0].text} "
            f"({listing((clip.id for clip in noises), 3)}). They are read as sentences. Delete "
            "them if nobody signs them."
        )
    return rows, use


def _own_names(path: Path) -> list[str]:
    return [path.stem, re.sub(r"\.[a-z]{2,3}(-\w+)?$", "", path.stem)]  # As in film.en.srt.


def _clips(
    path: Path, prefix: str, found: Sequence[Cue], recording: Location, warn: Warn
) -> Iterator[tuple[Clip, Location]]:
    """Yield a clip for each cue. A cue without a length has no frames, and is left out."""
    numbered = list(enumerate(found, 1))
    if backwards := [number for number, cue in numbered if cue.end < cue.start]:
        raise JaxsltError(f"{path}: cue {listing(backwards)} ends before its start. Correct it.")
    if empty := [number for number, cue in numbered if cue.end == cue.start]:
        warn(f"{path}: left out cue {listing(empty)}, which has no length.")
    for number, cue in numbered:
        if cue.end == cue.start:
            continue
        clip = Clip(f"{prefix}_{number}", " ".join(tidy(cue.text).split()), cue.gloss, cue.signer)
        clip = replace(clip, sign_times=cue.sign_times)
        yield clip, recording._replace(span=Span(cue.start, cue.end, "seconds"))


def _of_elan_files(
    documents: Sequence[Document], choice: Choice, finder: Finder, warn: Warn
) -> tuple[dict[Path, Rows], ColumnUse]:
    every = [tier for document in documents for tier in document.tiers]
    given = choice.among([column_name(tier.name) for tier in every])
    if "path" in choice.lacking and any(_links(each, choice.lacking["path"]) for each in documents):
        given["path"] = choice.lacking.pop("path")
    tracks = tiers.choose_tracks(documents, given, warn)
    tracks_in = collections.Counter(track.document.path for track in tracks)
    by_file: dict[Path, Rows] = collections.defaultdict(list)
    videos = []
    for track in tracks:
        path, prefix = track.document.path, track.document.path.stem
        if tracks_in[path] > 1:  # Several tiers would repeat the ids.
            prefix += "_" + re.sub(r"[\s/|]+", "_", track.sentences.name)
        recording, offset = _recording(track, finder)
        by_file[path] += _clips(path, prefix, tiers.cues_of(track, offset, warn), recording, warn)
        videos.append(recording.path.name)
    texts = dict.fromkeys(track.sentences.name for track in tracks)
    glosses = dict.fromkeys(tier.name for track in tracks for tier in track.glosses)
    used = {"text": JOINER.join(texts), "gloss": JOINER.join(glosses), "path": listing(videos, 3)}
    filled = dict.fromkeys(tier.name for tier in every if tier.annotations)
    ignored = [name for name in filled if name not in texts and name not in glosses]
    return by_file, ColumnUse({role: name for role, name in used.items() if name}, ignored)


def _links(document: Document, given: str) -> bool:
    names = " ".join(video.name for video in document.videos).casefold()
    return all(part.strip().casefold() in names for part in given.split(JOINER))


def _recording(track: Track, finder: Finder) -> tuple[Location, int]:
    """Return the recording of a track's signer, and its offset in milliseconds."""
    path, videos = track.document.path, tiers.possible_videos(track)
    # A recording that is named after the ELAN file could stand for any of several videos.
    own = [] if len(track.document.videos) > 1 or track.named_video else _own_names(path)

    def find(video: Video) -> Location:
        return finder.recording([*video.paths, *own], _WHOLE)

    if not videos:
        return finder.recording(own, _WHOLE), 0
    if finder.root_is_recording:
        videos = [each for each in videos if Path(each.name).stem == finder.root.stem] or videos
        is_clear = len({each.offset for each in videos}) == 1
    else:
        # Where no video is there, only the text is of use, and it is the same for all.
        is_clear = len(videos) == 1 or not any(os.path.exists(find(each).path) for each in videos)
    if not is_clear:
        raise JaxsltError(
            f"{path} links {listing(each.name for each in videos)}. Which shows "
            f"{track.sentences.name}? Name the video, or a part of its name, with "
            '`columns={"path": "NAME"}`. For several tiers, name one video for each.'
        )
    return find(videos[0]), videos[0].offset
