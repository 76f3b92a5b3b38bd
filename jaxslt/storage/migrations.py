"""Upgrades what an earlier release stored, so that all other code sees only today's formats.

A new field that has a default needs no migration. For any other change, raise the format's version
here, add a step for the older versions, and add a sample to tests/samples/formats.

A run that resumes is written again with the version of that day. A file of version 4 may therefore
lack whatever one of version 1 lacks.
"""

import bisect
import collections
import contextlib
import math
import re
from pathlib import Path
from typing import Annotated

import numpy as np
from jaxtyping import Int
from msgspec import Meta, Struct, convert, json
from msgspec.structs import replace

from jaxslt import files
from jaxslt.data.clips import Clip
from jaxslt.errors import JaxsltError
from jaxslt.storage.compression import packing
from jaxslt.storage.compression.packing import Code, Packed, Packing

MODEL_FILE_VERSION = 6
RUN_VERSION = 6
CHECKPOINT_VERSION = 2
ROUND_VERSION = 1


class _Versioned(Struct):
    version: int


def readable_version(encoded: bytes | str, newest: int, path: Path) -> int:
    """Return the `version` of stored JSON, and refuse one that is newer than this release."""
    version = json.decode(encoded, type=_Versioned).version
    if version > newest:
        raise JaxsltError(
            f"{path} has format version {version}, and this jaxslt reads up to {newest}. "
            "Install a newer jaxslt."
        )
    return version


def upgrade_run(encoded: bytes, path: Path) -> bytes:
    """Return a run.json in today's version."""
    version = readable_version(encoded, RUN_VERSION, path)
    record = json.decode(encoded)
    if version <= 4:
        record["changed_defaults"] = ["data.max_frames", "train.epochs"]
        record["changed_in_recipes"] = [
            *("data.max_frames", "data.stride", "data.pool"),
            *("model.initial_means", "model.initial_sigma"),
            *("train.epochs", "train.learning_rate", "train.validate_every"),
            *("decode.alpha", "decode.max_length", "decode.block_repeats"),
        ]
    if version <= 5:
        for key in ("changed_defaults", "changed_in_recipes"):
            record[key] = [*record.get(key, ()), "model.precision"]
    return json.encode(record | {"version": RUN_VERSION})


def upgrade_checkpoint(encoded: bytes, path: Path) -> bytes:
    """Return a checkpoint.json in today's version."""
    version = readable_version(encoded, CHECKPOINT_VERSION, path)
    record = json.decode(encoded)
    if version <= 1:
        renamed = {"best_bleu": "best_score", "plateau_bleu": "plateau_score"}
        progress = convert(record.get("progress"), dict)
        record["progress"] = {renamed.get(key, key): value for key, value in progress.items()}
    return json.encode(record | {"version": CHECKPOINT_VERSION})


def with_earlier_ids(clips: list[Clip]) -> list[Clip]:
    """Give the clips of a table without ids the ids that runs up to version 4 have hashed.

    Those had no times if the clip was the only one of its file.
    """
    names = [re.sub(r"_[\d.]+-[\d.]+$", "", clip.id) for clip in clips]
    counts = collections.Counter(names)
    pairs = zip(clips, names, strict=True)
    return [replace(clip, id=name) if counts[name] == 1 else clip for clip, name in pairs]


def copy_private_parts(folder: Path) -> None:
    """Copy into `folder` the private parts of model files up to version 3, which were cached.

    All of them are copied at once, since the user may delete the cache at any time.
    """
    with contextlib.suppress(OSError, JaxsltError):  # A model is whole without its private part.
        for cached in (files.cache_folder() / "models").glob("[!.]*"):
            if not (folder / cached.name).exists():
                files.write(folder / cached.name, cached.read_bytes())


# Up to version 4, a model file could code integers with asymmetric numeral systems (ANS; Duda,
# 2013), as the package constriction writes them.

_PROBABILITY_BITS = 24
_WORD_BITS = 32  # The decoder's state holds two words.


class _AnsCode(Code, kw_only=True):
    """A code that is ANS if it has `counts`: how often each integer from `lowest` up occurs."""

    lowest: Annotated[int, Meta(gt=-(2**31), lt=2**31)] = 0
    counts: Annotated[tuple[packing.Size, ...], Meta(max_length=2**12)] = ()


class _AnsPacking(_AnsCode, kw_only=True):
    groups: tuple[tuple[packing.Size, _AnsCode], ...] = ()


class _AnsContents(Struct):
    packed: dict[str, _AnsPacking]


def upgrade_matrices(
    version: int, contents: bytes, matrices: dict[str, tuple[Packed, Packing]]
) -> dict[str, tuple[Packed, Packing]]:
    """Return a model file's packed matrices in today's packing. Check their shapes first."""
    if version > 4:
        return matrices
    stored = json.decode(contents, type=_AnsContents).packed
    return {name: _without_ans(*matrix, stored[name]) for name, matrix in matrices.items()}


def _without_ans(packed: Packed, how: Packing, stored: _AnsPacking) -> tuple[Packed, Packing]:
    """Code a matrix's ANS streams again with zlib."""
    codes = [stored, *(code for _, code in stored.groups)]
    # Besides its weights, a matrix may hold the group of each row or column.
    if sum(sum(code.counts) for code in codes) > math.prod(how.shape) + max(how.shape):
        raise ValueError("a matrix is smaller than its counts")
    streams = []
    for stream, code in zip(packing.streams_of(packed, how), codes, strict=True):
        if code.counts:
            integers = _decode_ans(stream, code.counts) + code.lowest
            streams.append(packing.encode(integers, code.bits))
        else:
            streams.append((stream.tobytes(), Code(bits=code.bits, size=code.size)))
    return packing.joined(streams, how.shape, how.axis)


def _decode_ans(stream: Packed, counts: tuple[int, ...]) -> Int[np.ndarray, "length"]:
    """Return the symbols of an ANS stream, which are numbered from 0 like their `counts`."""
    # Each symbol owns one of 2^24 slots, and a share of the other slots by its frequency. The
    # writer added one symbol that never occurs.
    slots = 2**_PROBABILITY_BITS
    frequencies = np.array([*counts, 0], np.float64)
    scale = (slots - len(frequencies)) / max(frequencies.sum(), 1)
    before = np.cumsum(frequencies) - frequencies
    starts = ((before * scale).astype(np.int64) + np.arange(len(frequencies))).tolist()
    sizes = np.diff([*starts, slots]).tolist()

    words, state, least_state = stream.view("<u4").tolist(), 0, 2**_WORD_BITS
    while words and state < least_state:
        state = state << _WORD_BITS | words.pop()
    symbols = []
    for _ in range(sum(counts)):
        state, slot = divmod(state, slots)
        symbol = bisect.bisect_right(starts, slot) - 1
        state = state * sizes[symbol] + slot - starts[symbol]
        if state < least_state and words:
            state = state << _WORD_BITS | words.pop()
        symbols.append(symbol)
    found = np.array(symbols, np.int64)
    if state or words or tuple(np.bincount(found)) != counts:
        raise ValueError("a matrix does not decode to its counts")
    return found
