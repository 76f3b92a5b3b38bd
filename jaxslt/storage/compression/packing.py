"""Packs a rounded matrix into bytes: its integers, compressed with zlib."""

import itertools
import math
import zlib
from collections.abc import Sequence
from typing import Annotated, Literal, get_args

import numpy as np
from jaxtyping import Float, Int, UInt8
from msgspec import Meta, Struct

from jaxslt.trained.card import Bits

Values = Float[np.ndarray, "*shape"]
Integers = Int[np.ndarray, "*shape"]
Packed = UInt8[np.ndarray, "bytes"]
Size = Annotated[int, Meta(ge=0, lt=2**40)]
_IntegerBytes = Literal[1, 2, 4, 8]


class Code(Struct, kw_only=True, omit_defaults=True):
    """How a zlib stream holds integers, which are to be multiplied by 2^-`bits`.

    They are signed and little-endian, and have `size` bytes each. The lowest bytes of all the
    integers come first.
    """

    bits: Annotated[float, Meta(ge=-64, le=64)]
    size: _IntegerBytes = 1


class Packing(Code, kw_only=True, omit_defaults=True):
    """How a tensor of bytes holds a matrix.

    Without `groups`, it is one stream. With them, the rows (`axis` 0) or the columns have different
    steps, and the first stream gives the group of each. A stream of each group's weights follows,
    and `groups` has its first byte and its code.
    """

    shape: tuple[Size, ...]
    axis: Literal[0, 1] = 0
    groups: tuple[tuple[Size, Code], ...] = ()


def times_step(integers: np.ndarray, bits: Bits) -> Values:
    """Multiply integers by the rounding step, 2^-`bits`."""
    return integers.astype(np.float32) * np.asarray(2.0**-bits, np.float32)


def halved(values: Values) -> Values:
    """Round to float16, in which a value over 65,504 is infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(np.float32)


def pack(matrix: Values, bits: Bits) -> tuple[Packed, Packing]:
    """Pack a matrix whose values are multiples of 2^-`bits`."""
    integers = np.rint(matrix.astype(np.float64) * 2.0**bits).astype(np.int64)
    if not isinstance(bits, np.ndarray):
        return joined([encode(integers, bits)], matrix.shape, 0)
    axis: Literal[0, 1] = 0 if bits.shape == (len(matrix), 1) else 1
    distinct, groups = np.unique(bits.ravel(), return_inverse=True)
    streams = [encode(groups, 0)]
    for group, group_bits in enumerate(distinct.tolist()):
        streams.append(encode(integers.compress(groups == group, axis), group_bits))
    return joined(streams, matrix.shape, axis)


def unpack(packed: Packed, how: Packing) -> tuple[Values, Bits]:
    """Return a matrix and its bits. Bytes that are not what `how` says raise an exception."""
    shape, axis = how.shape, how.axis
    first, *streams = streams_of(packed, how)
    if not how.groups:
        return times_step(_decode(first, how, math.prod(shape)), how.bits).reshape(shape), how.bits
    codes = [code for _, code in how.groups]
    groups = times_step(_decode(first, how, shape[axis]), how.bits)
    if np.unique(groups).tolist() != list(range(len(codes))):
        raise ValueError("a matrix has other groups than it lists")
    matrix = np.empty(shape, np.float32)
    for group, (stream, code) in enumerate(zip(streams, codes, strict=True)):
        chosen = np.broadcast_to(np.expand_dims(groups == group, 1 - axis), shape)
        matrix[chosen] = times_step(_decode(stream, code, int(chosen.sum())), code.bits)
    bits = np.array([code.bits for code in codes])[groups.astype(int)]
    return matrix, np.expand_dims(bits, 1 - axis)


def joined(
    streams: Sequence[tuple[bytes, Code]], shape: tuple[int, ...], axis: Literal[0, 1]
) -> tuple[Packed, Packing]:
    """Join a matrix's first stream and those of its groups."""
    pieces, (first, *codes) = zip(*streams, strict=True)
    groups = tuple(zip(itertools.accumulate(map(len, pieces[:-1])), codes, strict=True))
    how = Packing(bits=first.bits, size=first.size, shape=shape, axis=axis, groups=groups)
    return np.frombuffer(b"".join(pieces), np.uint8), how


def streams_of(packed: Packed, how: Packing) -> list[Packed]:
    """Return a matrix's first stream, and then those of its groups."""
    return np.split(packed, [start for start, _ in how.groups])


def encode(integers: Integers, bits: float) -> tuple[bytes, Code]:
    """Compress integers into one stream."""
    largest = np.abs(integers).max()
    size = next(size for size in get_args(_IntegerBytes) if largest < 2 ** (8 * size - 1))
    planes = integers.astype(f"<i{size}").reshape(-1, 1).view(np.uint8).T.tobytes()
    # The integers are close to independent, so a search for repeats would only cost bits. But
    # Huffman's code needs a bit for each, and where most are 0, coding their runs is shorter.
    streams = []
    for strategy in (zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE):
        compressor = zlib.compressobj(memLevel=9, strategy=strategy)
        streams.append(compressor.compress(planes) + compressor.flush())
    return min(streams, key=len), Code(bits=bits, size=size)


def _decode(stream: Packed, code: Code, length: int) -> Integers:
    raw = zlib.decompressobj().decompress(stream.data, max(1, code.size * length))
    planes = np.frombuffer(raw, np.uint8).reshape(code.size, length)
    return np.ascontiguousarray(planes.T).view(f"<i{code.size}")[:, 0]
