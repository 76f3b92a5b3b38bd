"""The one way from a user's data to a corpus, or to its rows."""

import dataclasses
from pathlib import Path

import msgspec
from msgspec.structs import replace

from jaxslt import guard, progress
from jaxslt.config.schema import Columns
from jaxslt.data import caching, in_memory, phoenix_checksums, saved_clips
from jaxslt.data.clips import Location, Rows
from jaxslt.data.corpus import NO_CLIPS, Corpus, duplicate_id_problems, raise_problems
from jaxslt.data.frames import numbering
from jaxslt.data.frames.estimator import NoEstimator
from jaxslt.data.frames.video import IMAGES
from jaxslt.data.joining import join
from jaxslt.data.manifests import cues, manifests
from jaxslt.data.manifests.finding import SUFFIXES
from jaxslt.data.scanning import clip_readers, gloss_corpus
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, counted
from jaxslt.progress import Warn

_FRAME_FILES = (".json", ".npy", *IMAGES)  # What a clip that is a folder consists of.


def open_corpus(spec: DataSpec, *, references: bool = True) -> Corpus:
    """Read and check a spec's clips. With `references`, every clip needs a sentence.

    An error in a config's own split starts with its key, as in "data.dev: ". Bare clips never
    need a sentence, and an empty list of them gives an empty corpus of width 0.
    """
    if spec.bare_clips is not None:
        return in_memory.corpus_of_bare_clips(open_rows(spec), spec)
    if spec.mappings is not None:
        needed = ["id", "gloss" if spec.config.source == "gloss" else "frames"]
        if references:
            needed.append("text")
        rows = in_memory.rows_of_mappings(spec.mappings, spec.name, needed)
        corpus = in_memory.corpus_in_memory(spec.name, rows, spec)
        return corpus.checked(references=references)
    try:
        return read_corpus(spec).checked(references=references)
    except JaxsltError as error:
        if spec.is_own_split and not isinstance(error, NoEstimator):
            raise JaxsltError(f"{spec.name}: {error}") from error
        raise


def read_corpus(spec: DataSpec, warn: Warn = progress.warn) -> Corpus:
    """Read a spec's manifests. Problems with clips are kept in the corpus, and not raised."""
    for warning in phoenix_checksums.differences(spec.paths):
        warn(warning)
    corpora = [_read_one_corpus(path, spec, warn) for path in spec.paths]
    if len(corpora) == 1 or spec.config.source == "gloss":
        return corpora[0]
    return join(corpora)


def open_rows(
    spec: DataSpec, *, all_splits: bool = False, suffixes: tuple[str, ...] = SUFFIXES
) -> Rows:
    """Return a spec's clips and their locations, without reading any frames.

    Except among bare clips, there must be a clip, and no id may occur twice. Of joined manifests,
    the first is read.

    Args:
        spec: the data.
        all_splits: keep the rows of every split, without a warning.
        suffixes: the suffixes to try, in order, on a clip's name that has none.
    """
    if spec.bare_clips is not None:
        rows = in_memory.rows_of_bare_clips(spec.bare_clips, spec.config)
        paths = (at.path for _, at in rows if not at.content)
        guard.protect(paths, "a part of a clip", _FRAME_FILES)
        return rows
    if spec.mappings is not None:
        name, rows = spec.name, in_memory.rows_of_mappings(spec.mappings, spec.name, ["id"])
    else:
        name, rows = str(spec.paths[0]), read_rows(spec.paths[0], spec, suffixes=suffixes)
        if not all_splits:
            rows = manifests.of_split(rows, spec.split, spec.paths[0])
    if not rows:
        raise_problems(name, [NO_CLIPS])
    raise_problems(name, duplicate_id_problems(clip.id for clip, _ in rows))
    return rows


def read_rows(
    path: Path, spec: DataSpec, warn: Warn = progress.warn, suffixes: tuple[str, ...] = SUFFIXES
) -> Rows:
    """Return all rows of one manifest, unchecked, under the spec's root and columns."""
    guard.protect([path], suffixes=cues.SUFFIXES)
    rows = _rows_of_manifest(path, spec, warn, suffixes)
    guard.protect((at.path for _, at in rows), f"a clip of {path}", _FRAME_FILES)
    return rows


def _rows_of_manifest(path: Path, spec: DataSpec, warn: Warn, suffixes: tuple[str, ...]) -> Rows:
    config = spec.config
    if saved_clips.is_saved_manifest(path):
        if spec.columns == Columns():
            return saved_clips.read_saved_manifest(path)
        return manifests.read_manifest(path, None, spec.columns, suffixes, warn=warn)
    root = Path(config.root) if config.root else None
    if spec.is_own_split:
        named = {role: name for role, name in msgspec.structs.asdict(spec.columns).items() if name}
        columns = replace(config.columns, **named)
        return manifests.read_manifest(path, root, columns, suffixes, warn=warn)
    return manifests.read_manifest(path, root, spec.columns, suffixes, config.columns, warn)


def _read_one_corpus(path: Path, spec: DataSpec, warn: Warn) -> Corpus:
    config, name = spec.config, str(path)
    guard.protect([path])
    store, own_stamp = caching.store_path(path, spec), caching.stamp_of([path])
    # A pickle with its frames inside is slow to read, and its own stamp tells if it has changed.
    if config.source != "gloss" and (cached := caching.cached_corpus(name, store, own_stamp)):
        return cached
    warnings: list[str] = []
    rows = read_rows(path, spec, warnings.append)
    rows = manifests.of_split(rows, spec.split, path)
    if config.source != "gloss":
        warnings += counted(numbering.gap_warnings(at.path for _, at in rows))
    for warning in warnings:
        warn(warning)
    locations = [at._replace(content=None) for _, at in rows]
    if config.source == "gloss":
        corpus = gloss_corpus(name, [clip for clip, _ in rows])
    elif not config.pose.layout and all(_is_npy_file(at) for _, at in rows):
        paths = [at.path for at in locations]
        corpus = caching.uncached_corpus(name, clip_readers(rows, spec), paths)
    else:
        sources = list(dict.fromkeys(at.path for at in locations))
        if sources == [path] and path.suffix != ".skels" and not warnings:
            stamp, locations = own_stamp, []
        else:
            listed = [(clip, str(at.path.absolute()), at.key, at.span) for clip, at in rows]
            stamp = caching.stamp_of(sources, listed)
        if cached := caching.cached_corpus(name, store, stamp):
            corpus = cached
        else:
            progress.say(f"Reading {path} into the feature store.")
            corpus = caching.cache_corpus(name, clip_readers(rows, spec), store, stamp)
    return dataclasses.replace(corpus, locations=locations)


def _is_npy_file(location: Location) -> bool:
    """Tell whether a clip is in a plain .npy file, and not in memory or inside another file."""
    return location.path.suffix == ".npy" and not location.content
