"""A split as clips whose frames are read on demand, with everything that is wrong with it."""

import collections
import contextlib
import dataclasses
import functools
import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from jaxtyping import Float32
from msgspec.structs import replace

from jaxslt import files, progress
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data import limits, store
from jaxslt.data.clips import KIND_NAMES, Clip, Kind, Location, Signal
from jaxslt.data.formats import manifests
from jaxslt.data.formats.manifests import Rows
from jaxslt.data.formats.readers import read_signal, signal_of_array
from jaxslt.data.poses import video
from jaxslt.errors import JaxsltError, counted, listing

Entries = list[tuple[Clip, Callable[[], Signal]]]
Warn = Callable[[str], None]


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str
    kind: Kind
    width: int
    clips: list[Clip]
    read: Callable[[int], Float32[np.ndarray, "frames width"]]
    problems: list[str]
    locations: Sequence[Location] = ()  # Of clips that are in files.

    def fingerprint(self) -> str:
        """Depends on the ids, sentences and signals in their order, and not on where they are."""
        rows = [(clip.id, clip.text, clip.digest) for clip in self.clips]
        return hashlib.sha256(msgspec.json.encode(rows)).hexdigest()

    def all_problems(self, *, references: bool) -> list[str]:
        problems = list(self.problems)
        if not self.clips:
            problems.append("There are no clips. Add a row for each.")
        counts = collections.Counter(clip.id for clip in self.clips)
        problems += [
            f"{name}: duplicate id, on {count} rows. Give each clip its own."
            for name, count in counts.items()
            if count > 1
        ]
        problems += [
            f"{name!r}: an id cannot hold | or a line break, which end it in output. Rename it."
            for name in counts
            if "|" in name or "\n" in name
        ]
        if references and self.clips and not any(clip.text for clip in self.clips):
            problems.append("No clip has a sentence. Add a text column, or name yours.")
        elif references:
            problems += [f"{c.id}: has no sentence. Fill it in." for c in self.clips if not c.text]
        return problems + [
            f"{clip.id}: its text is over the limit of {limits.CHARACTERS:,} characters. Split it."
            for clip in self.clips
            if max(len(clip.text), len(clip.gloss)) > limits.CHARACTERS
        ]

    def checked(self, *, references: bool) -> "Corpus":
        problems = self.all_problems(references=references)
        if len(problems) == 1:
            raise JaxsltError(f"{self.name}: {problems[0]}")
        if problems:
            shown = counted(problems)[:8]
            rest = ["`jaxslt data check` reports them all."] if shown != problems else []
            lines = [f"{self.name} has {len(problems):,} problems:", *shown, *rest]
            raise JaxsltError("\n  ".join(lines))
        return self


def load(
    paths: str | Sequence[str],
    config: DataConfig,
    split: str | None = None,
    warn: Warn = manifests.warn,
) -> Corpus:
    """One manifest, or several whose features are joined by clip id.

    Of a table with several splits, only the rows of `split` are read.
    """
    listed = [paths] if isinstance(paths, str) else paths
    parts = [_load(Path(path), config, split, warn) for path in listed]
    return parts[0] if len(parts) == 1 or config.source == "gloss" else _join(parts)


def of_mappings(
    clips: Sequence[Mapping[str, Any]], config: DataConfig, name: str, references: bool = True
) -> Corpus:
    """Clips in memory, each with `id`, `frames`, `text`, and perhaps `gloss` and `signer`."""
    needed = ["id", "gloss" if config.source == "gloss" else "frames", *["text"] * references]
    if not isinstance(clips, Iterable) or isinstance(clips, Mapping):
        raise JaxsltError(f"{name} must be a path or a list of clips, not {type(clips).__name__}.")
    entries: Entries = []
    for index, given in enumerate(clips):
        what = f"{name}[{index}]"
        if not isinstance(given, Mapping):
            raise JaxsltError(
                f"{what} is a {type(given).__name__}, not a dict of {listing(needed)}."
            )
        if absent := [key for key in needed if given.get(key) is None]:
            raise JaxsltError(
                f"{what} lacks {listing(absent)}. It has {listing(given) or 'no key'}."
            )
        fields = []
        for key in ("id", "text", "gloss", "signer"):
            try:
                fields.append(_words(given.get(key)))
            except ValueError as error:
                raise JaxsltError(f"{what}[{key!r}]: {error}. Give a string.") from error
        clip = Clip(fields[0], fields[1], fields[2], fields[3])
        if not clip.id:
            raise JaxsltError(f"{what} has an empty id. Give each clip its own.")
        read = partial(signal_of_array, given.get("frames", ()), config.pose, f"The clip {clip.id}")
        entries.append((clip, functools.cache(read)))
    if config.source == "gloss":
        return of_glosses(name, [clip for clip, _ in entries]).checked(references=references)
    return _survey(name, entries, None).checked(references=references)


def of_locations(
    name: str, rows: Sequence[tuple[Clip, Location]], pose: PoseConfig, fps: float | None = None
) -> Corpus:
    """Clips that are read where they lie, each time. One that has changed since is an error."""
    stamps = [_stamp([at.path]) for _, at in rows]
    corpus = _survey(name, _entries(rows, pose, fps), None)

    def read(index: int) -> Float32[np.ndarray, "frames width"]:
        path, values = rows[index][1].path, corpus.read(index)
        if (stamp := _stamp([path])) != stamps[index]:
            if _digest(np.ascontiguousarray(values).data) != corpus.clips[index].digest:
                raise JaxsltError(
                    f"{path} has changed since it was checked. Put it back, or start afresh."
                )
            stamps[index] = stamp
        return values

    return dataclasses.replace(corpus, read=read, locations=[at for _, at in rows])


def _entries(rows: Sequence[tuple[Clip, Location]], pose: PoseConfig, fps: float | None) -> Entries:
    """Estimates the poses of all videos first, on every core."""

    def estimate(path: Path) -> None:
        with contextlib.suppress(JaxsltError):  # Reading the clip reports it.
            video.estimate(path)

    videos = [p for p in dict.fromkeys(at.path for _, at in rows) if video.is_video(p)]
    if len(new := [p for p in videos if p.exists() and not video.cached(p).exists()]) > 1:
        video.in_parallel(estimate, new, None)
    return [(clip, partial(read_signal, at, pose, fps)) for clip, at in rows]


def _words(value: Any) -> str:
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        value = " ".join(value)
    if not isinstance(value, str | int | np.integer | None):
        raise ValueError(f"a {type(value).__name__} stands where text belongs")
    text = "" if value is None else str(value).encode().decode()
    return unicodedata.normalize("NFC", " ".join(text.split()))


def of_glosses(name: str, clips: Sequence[Clip]) -> Corpus:
    problems = [f"{clip.id}: has no glosses. Fill them in." for clip in clips if not clip.gloss]
    if problems and len(problems) == len(clips):
        problems = ["No clip has glosses. Add a gloss column, or name yours."]
    clips = [
        replace(c, frames=len(c.gloss.split()), digest=_digest(c.gloss.encode())) for c in clips
    ]
    return Corpus(name, "gloss", 0, clips, lambda index: np.empty((0, 0), np.float32), problems)


def _digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _load(path: Path, config: DataConfig, split: str | None, warn: Warn) -> Corpus:
    options = msgspec.json.encode([config.pose, config.root, config.columns, config.fps, split])
    name = _digest(os.fsencode(path.resolve()) + options)
    target, own = files.cache_folder() / "stores" / f"{name}.store", _stamp([path])
    # A pickle with its frames inside is slow to read, and its own stamp tells if it has changed.
    if config.source != "gloss" and (found := _fresh(target, own)):
        return of_store(str(path), found)
    warnings: list[str] = []
    rows = manifests.read_manifest(path, Path(config.root) if config.root else None, config.columns)
    rows = manifests.of_split(rows, split, path, warnings.append)
    if config.source != "gloss" and not (config.columns.start or config.columns.end):
        rows = _uncut(rows, path, warnings.append)
    for warning in warnings:
        warn(warning)
    if config.source == "gloss":
        corpus = of_glosses(str(path), [clip for clip, _ in rows])
        return dataclasses.replace(corpus, locations=[at._replace(content=None) for _, at in rows])
    if not config.pose.layout and all(_is_plain(at) for _, at in rows):
        return of_locations(str(path), rows, config.pose, config.fps)
    sources = list(dict.fromkeys(at.path for _, at in rows))
    if sources == [path] and path.suffix != ".skels" and not warnings:
        stamp, locations = own, []
    else:
        where = [(clip, str(at.path.absolute()), at.key, at.span) for clip, at in rows]
        stamp, locations = _stamp(sources, where), [at._replace(content=None) for _, at in rows]
    if found := _fresh(target, stamp):
        corpus = of_store(str(path), found)
    else:
        progress.say(f"Reading {path} into the feature store.")
        corpus = _stored(str(path), _entries(rows, config.pose, config.fps), target, stamp)
    return dataclasses.replace(corpus, locations=locations)


def _is_plain(location: Location) -> bool:
    return location.path.suffix == ".npy" and not location.content


def _uncut(rows: Rows, path: Path, warn: Warn) -> Rows:
    """fairseq's tables count an offset and a length in the video, and load an .npy file whole.

    Only a file that several rows share can be a recording, from which they cut.
    """
    uses = collections.Counter(at.path for _, at in rows)
    spanned = {at.path for _, at in rows if _is_plain(at) and at.span and at.span.unit == "frames"}
    if shared := sorted(each.name for each in spanned if uses[each] > 1):
        warn(f"{path}: signs_offset and signs_length cut {listing(shared, 3)}, which rows share.")
    if whole := {each for each in spanned if uses[each] == 1}:
        warn(
            f"{path}: {len(whole):,} .npy files are read whole, as if already cut. To cut them by "
            "signs_offset and signs_length, add --column start=signs_offset."
        )
    return [(clip, at._replace(span=None) if at.path in whole else at) for clip, at in rows]


def _stamp(paths: list[Path], extra: object = None) -> str:
    digest = hashlib.sha256(repr(extra).encode())
    for path in paths:
        try:
            for each in (
                video.images_in(path) or sorted(path.iterdir()) if path.is_dir() else [path]
            ):
                status = each.stat()
                digest.update(
                    f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};".encode()
                )
        except (OSError, ValueError):
            digest.update(b"missing;")
    return digest.hexdigest()


def _fresh(path: Path, stamp: str) -> store.Store | None:
    if (found := store.open_store(path)) is None or found.contents.stamp != stamp:
        return None
    files.mark_used(path)
    return found


class _Unfit(Exception):
    """Leaves no store behind for a corpus with problems."""


def _stored(name: str, entries: Entries, path: Path, stamp: str) -> Corpus:
    try:
        with files.atomic(path) as file:
            corpus = _survey(name, entries, file)
            if corpus.problems or not corpus.clips:
                raise _Unfit
            index = store.Index(store.VERSION, stamp, corpus.kind, corpus.width, corpus.clips)
            store.finish(file, index)
    except _Unfit:
        return corpus
    if (found := store.open_store(path)) is None:
        raise JaxsltError(f"{path} cannot be read back. Set JAXSLT_CACHE to another folder.")
    files.trim(path.parent)
    return of_store(name, found)


def of_store(name: str, opened: store.Store) -> Corpus:
    index, frames = opened
    ends = np.cumsum([0, *(clip.frames for clip in index.clips)])
    return Corpus(
        name, index.kind, index.width, index.clips, lambda i: frames[ends[i] : ends[i + 1]], []
    )


def _survey(name: str, entries: Entries, sink: BinaryIO | None) -> Corpus:
    """Reads every clip once, to measure and check it, and copies it to `sink` if there is one."""
    clips, problems = [], []
    shapes: dict[tuple[Kind, int], list[str]] = collections.defaultdict(list)
    for clip, read in progress.track(entries, f"Checking {Path(name).name}", len(entries)):
        try:
            signal: Signal = read()
        except video.NoEstimator:
            raise
        except JaxsltError as error:
            problems.append(str(error) if clip.id in str(error) else f"{clip.id}: {error}")
            clips.append(clip)
            continue
        values = np.ascontiguousarray(signal.values)
        clips.append(replace(clip, frames=len(values), digest=_digest(values.data)))
        shapes[signal.kind, values.shape[1]].append(clip.id)
        if sink is not None and not problems:
            store.append(sink, values)
    kind, width = max(shapes, key=lambda shape: len(shapes[shape]), default=("features", 0))
    for (other, size), names in shapes.items():
        if (other, size) != (kind, width):
            problems += [
                f"{each}: has {KIND_NAMES[other]} of width {size}, but most clips have "
                f"{KIND_NAMES[kind]} of width {width}. Extract them all alike."
                for each in names
            ]
    readers = [read for _, read in entries]
    return Corpus(name, kind, width, clips, lambda index: readers[index]().values, problems)


def _join(parts: list[Corpus]) -> Corpus:
    first = parts[0]
    places = [{clip.id: index for index, clip in enumerate(part.clips)} for part in parts]
    problems = [problem for part in parts for problem in part.problems]
    clips = list(first.clips)
    for part, place in zip(parts[1:], places[1:], strict=True):
        if odd := sorted(place.keys() ^ places[0].keys()):
            problems.append(f"{listing(odd)}: in only one of {first.name} and {part.name}.")
        if len(place) < len(part.clips):
            problems.append(f"{part.name} has duplicate ids. Give each clip its own.")
        for index, clip in enumerate(clips):
            other = part.clips[place[clip.id]] if clip.id in place else clip
            if other.frames != clip.frames or other.text not in ("", clip.text):
                problems.append(f"{clip.id}: its length or sentence is another in {part.name}.")
            clips[index] = replace(clip, digest=_digest((clip.digest + other.digest).encode()))

    def read(index: int) -> Float32[np.ndarray, "frames width"]:
        name = first.clips[index].id
        return np.hstack([part.read(at[name]) for part, at in zip(parts, places, strict=True)])

    name = " + ".join(part.name for part in parts)
    width = sum(part.width for part in parts)
    return Corpus(name, "features", width, clips, read, problems, first.locations)
