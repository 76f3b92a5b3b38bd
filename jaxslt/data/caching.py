"""Keeps a corpus in a feature store in the cache, and notices when its files change."""

import dataclasses
import hashlib
import os
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float32

from jaxslt import files
from jaxslt.data import store
from jaxslt.data.corpus import Corpus, digest
from jaxslt.data.scanning import ClipReaders, scan
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError

# Raise this whenever the same files come to be read differently, so that no older store is used.
_READING_RULES = 2


def store_path(manifest: Path, spec: DataSpec) -> Path:
    """Return where the cache keeps this manifest's frames, as the spec reads them."""
    config = spec.config
    of_config = config.pose, config.root, config.columns, config.fps
    options = (*of_config, spec.split, spec.columns, spec.is_own_split, spec.target)
    name = digest(os.fsencode(manifest.resolve()) + msgspec.json.encode(options))
    return files.cache_folder() / "stores" / f"{name}.store"


def stamp_of(paths: list[Path], extra: object = None) -> str:
    """Return a hash that changes when the size or time of a file does, or when `extra` does."""
    stamp = hashlib.sha256(repr((_READING_RULES, extra)).encode())
    for path in paths:
        try:
            stamp.update(repr(files.stamp(path)).encode())
        except JaxsltError:
            stamp.update(b"missing;")
    return stamp.hexdigest()


def cached_corpus(name: str, path: Path, stamp: str) -> Corpus | None:
    """Return the corpus in the store at `path`, or None if it is absent or has another stamp."""
    found = store.open_store(path)
    if found is None or found.contents.stamp != stamp:
        return None
    files.mark_used(path)
    return corpus_of_store(name, found)


class _HasProblems(Exception):
    """Stops the writing of a store, so that none is left for a corpus with problems."""


def cache_corpus(name: str, readers: ClipReaders, path: Path, stamp: str) -> Corpus:
    """Read the clips into a new store at `path`, and return the corpus."""
    try:
        with files.atomic(path) as file:
            corpus = scan(name, readers, file)
            if corpus.problems or not corpus.clips:
                raise _HasProblems
            index = store.Index(store.VERSION, stamp, corpus.kind, corpus.width, corpus.clips)
            store.finish(file, index)
    except _HasProblems:
        return corpus
    if (found := store.open_store(path)) is None:
        raise JaxsltError(f"{path} cannot be read back. Set JAXSLT_CACHE to another folder.")
    files.trim(path.parent)
    return corpus_of_store(name, found)


def corpus_of_store(name: str, opened: store.Store) -> Corpus:
    """Return the corpus that an open feature store holds."""
    index, frames = opened
    ends = np.cumsum([0, *(clip.frames for clip in index.clips)])
    return Corpus(
        name, index.kind, index.width, index.clips, lambda i: frames[ends[i] : ends[i + 1]], []
    )


def uncached_corpus(name: str, readers: ClipReaders, paths: list[Path]) -> Corpus:
    """Return a corpus that reads each clip from its own file in `paths`, every time.

    Reading a clip whose frames have changed since this call is an error.
    """
    stamps = [stamp_of([path]) for path in paths]
    corpus = scan(name, readers)

    def read(index: int) -> Float32[np.ndarray, "frames width"]:
        values = corpus.read(index)
        if (stamp := stamp_of([paths[index]])) != stamps[index]:
            if digest(np.ascontiguousarray(values).data) != corpus.clips[index].digest:
                raise JaxsltError(
                    f"{paths[index]} has changed since it was checked. "
                    "Put it back, or start afresh."
                )
            stamps[index] = stamp
        return values

    return dataclasses.replace(corpus, read=read)
