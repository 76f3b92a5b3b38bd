"""Reads clips that a program passes as Python objects: mappings, arrays, paths or glosses."""

import dataclasses
import functools
import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxslt import progress
from jaxslt.config.schema import DataConfig
from jaxslt.data.clips import Clip, Frames, Location, Rows
from jaxslt.data.corpus import Corpus
from jaxslt.data.frames.numbering import gap_warnings
from jaxslt.data.frames.readers import as_array, require_openable
from jaxslt.data.manifests.finding import locate
from jaxslt.data.scanning import clip_readers, gloss_corpus, scan
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, counted, listing


def rows_of_mappings(mappings: Sequence[Any], name: str, needed: Sequence[str]) -> Rows:
    """Return a row for each mapping, which must have the keys `needed`.

    A mapping's keys are `id`, `frames`, `text`, `gloss` and `signer`. Where no id is needed, a
    clip without one gets its index.
    """
    rows = []
    for index, given in enumerate(mappings):
        what = f"{name}[{index}]"
        if not isinstance(given, Mapping):
            raise JaxsltError(
                f"{what} is a {type(given).__name__}, not a dict of {listing(needed)}."
            )
        if absent := [key for key in needed if given.get(key) is None]:
            raise JaxsltError(
                f"{what} lacks {listing(absent)}. It has {listing(given) or 'no key'}."
            )
        fields = {"id": index} | {key: value for key, value in given.items() if value is not None}
        clip_id, text, gloss, signer = (
            _as_text(fields.get(key, ""), f"{what}[{key!r}]")
            for key in ("id", "text", "gloss", "signer")
        )
        if not clip_id:
            raise JaxsltError(f"{what} has an empty id. Give each clip its own.")
        location = _array_location(given.get("frames", ()), f"The clip {clip_id}")
        rows.append((Clip(clip_id, text, gloss, signer), location))
    return rows


def rows_of_bare_clips(clips: Sequence[Any], config: DataConfig) -> Rows:
    """Return a row for each array, path or string of glosses. A path is its clip's id."""
    rows = []
    for number, given in enumerate(clips, 1):
        what = f"Clip {number}"
        if config.source == "gloss":
            if not isinstance(given, str) or os.path.isfile(given):
                raise JaxsltError(f"{what} has frames, but the model takes a string of glosses.")
            rows.append((Clip(what, gloss=given.strip()), _array_location((), what)))
        elif isinstance(given, str | os.PathLike):
            rows.append((Clip(os.fspath(given)), locate(os.fspath(given))))
        else:
            rows.append((Clip(what), _array_location(given, what)))
    return rows


def corpus_in_memory(name: str, rows: Rows, spec: DataSpec) -> Corpus:
    """Read the rows' frames once, and return a corpus that keeps them in memory."""
    if spec.config.source == "gloss":
        return gloss_corpus(name, [clip for clip, _ in rows])
    return scan(name, [(clip, functools.cache(read)) for clip, read in clip_readers(rows, spec)])


def corpus_of_bare_clips(rows: Rows, spec: DataSpec) -> Corpus:
    """Return the checked corpus of arrays, paths or glosses. It may be empty or repeat a clip."""
    require_openable(location for _, location in rows)
    for warning in counted(gap_warnings(at.path for _, at in rows if not at.content)):
        progress.warn(warning)
    # All its clips have one kind and width, so a message about those can name the first clip.
    corpus = corpus_in_memory(rows[0][0].id if rows else "clips", rows, spec)
    if spec.config.source == "gloss":
        for clip in corpus.clips:
            gloss_corpus(clip.id, [clip]).checked(references=False)
    elif corpus.problems:
        raise JaxsltError("\n".join(counted(corpus.problems)))
    if any(location.content for _, location in rows):
        return corpus
    return dataclasses.replace(corpus, locations=[location for _, location in rows])


def _array_location(array: Any, what: str) -> Location:
    """Return the location of an array in memory. Its path serves only to name it in messages."""
    return Location(Path(what), content=lambda: Frames(as_array(array, what)))


def _as_text(value: Any, what: str) -> str:
    """Return a string, a whole number or a list of words as text with single spaces."""
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        value = " ".join(value)
    if not isinstance(value, str | int | np.integer):
        kind = type(value).__name__
        raise JaxsltError(f"{what}: a {kind} stands where text belongs. Give a string.")
    try:
        str(value).encode()
    except UnicodeEncodeError as error:
        raise JaxsltError(f"{what}: {error}. Give a string.") from error
    return unicodedata.normalize("NFC", " ".join(str(value).split()))
