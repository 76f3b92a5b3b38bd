"""A rounded matrix as an entropy-coded stream of its integers."""

import math
import zlib
from typing import Annotated, Literal, get_args

import numpy as np
from jaxtyping import Float, UInt8
from msgspec import Meta, Struct, json
from msgspec.structs import asdict

from jaxslt.storage.compression import ans
from jaxslt.trained.card import Bits

Values = Float[np.ndarray, "*shape"]
Stream = UInt8[np.ndarray, "bytes"]
_Count = Annotated[int, Meta(ge=0, lt=2**40)]
_Size = Literal[1, 2, 4, 8]
_SYMBOLS = 2**12  # With more, their counts would cost more than they save.


class Code(Struct, kw_only=True, omit_defaults=True):
    """How a stream holds integers, which are to be multiplied by 2^-`bits`.

    With `counts`, of the integers from `lowest` up, it is ANS under their frequencies. Without, it
    is zlib of little-endian signed integers of `size` bytes, lowest bytes first.
    """

    bits: Annotated[float, Meta(ge=-64, le=64)]
    size: _Size = 1
    lowest: Annotated[int, Meta(gt=-(2**31), lt=2**31)] = 0
    counts: Annotated[tuple[_Count, ...], Meta(max_length=_SYMBOLS)] = ()


class Packing(Code, kw_only=True, omit_defaults=True):
    """How a stream holds a matrix.

    With `groups`, the rows (`axis` 0) or columns have different steps. The stream then begins with
    the group of each, and goes on with each group's weights, from the byte that is given.
    """

    shape: tuple[_Count, ...]
    axis: Literal[0, 1] = 0
    groups: tuple[tuple[_Count, Code], ...] = ()


def times_step(integers: np.ndarray, bits: Bits) -> Values:
    return integers.astype(np.float32) * np.asarray(2.0**-bits, np.float32)


def halved(values: Values) -> Values:
    """Round to float16, in which a value over 65,504 is infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(np.float32)


def pack(matrix: Values, bits: Bits) -> tuple[Stream, Packing]:
    """Code a matrix whose values are multiples of 2^-`bits`."""
    if not isinstance(bits, np.ndarray):
        stream, code = _encode(matrix, bits)
        return np.frombuffer(stream, np.uint8), Packing(**asdict(code), shape=matrix.shape)
    axis: Literal[0, 1] = 0 if bits.shape == (len(matrix), 1) else 1
    distinct, lines = np.unique(bits.ravel(), return_inverse=True)
    (stream, code), groups = _encode(lines, 0), []
    for group, t in enumerate(distinct.tolist()):
        more, its = _encode(matrix.compress(lines == group, axis), t)
        groups.append((len(stream), its))
        stream += more
    packing = Packing(**asdict(code), shape=matrix.shape, axis=axis, groups=tuple(groups))
    return np.frombuffer(stream, np.uint8), packing


def unpack(stream: Stream, packing: Packing) -> tuple[Values, Bits]:
    """Decode a matrix. A stream that is not what `packing` says raises an ordinary exception."""
    shape, axis = packing.shape, packing.axis
    if not packing.groups:
        return _decode(stream, packing, math.prod(shape)).reshape(shape), packing.bits
    starts, codes = zip(*packing.groups, strict=True)
    first, *streams = np.split(stream, starts)
    lines = _decode(first, packing, shape[axis])
    if np.unique(lines).tolist() != list(range(len(codes))):
        raise ValueError("a matrix has other groups than it lists")
    matrix, bits = np.empty(shape, np.float32), np.array([code.bits for code in codes])
    bits = np.expand_dims(bits[lines.astype(int)], 1 - axis)
    for group, (each, code) in enumerate(zip(streams, codes, strict=True)):
        chosen = np.broadcast_to(np.expand_dims(lines == group, 1 - axis), shape)
        matrix[chosen] = _decode(each, code, int(chosen.sum()))
    return matrix, bits


def _encode(values: Values, bits: float) -> tuple[bytes, Code]:
    """Code values in ANS or Huffman's code, whichever is shorter with the counts that ANS needs."""
    integers = np.rint(values.astype(np.float64) * 2.0**bits).astype(np.int64).ravel()
    size = next(size for size in get_args(_Size) if np.abs(integers).max() < 2 ** (8 * size - 1))
    # The integers are close to independent, so searching for repeats would only cost bits.
    huffman = zlib.compressobj(memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    planes = integers.astype(f"<i{size}").reshape(-1, 1).view(np.uint8).T
    codes = [(huffman.compress(planes.tobytes()) + huffman.flush(), Code(bits=bits, size=size))]
    if np.ptp(integers) < _SYMBOLS and size < 4:
        lowest = int(integers.min())
        counts = tuple(np.bincount(integers - lowest).tolist())
        if (words := ans.encode(integers - lowest, counts)) is not None:
            code = Code(bits=bits, lowest=lowest, counts=counts)
            codes.append((words.astype("<u4").tobytes(), code))
    return min(codes, key=lambda each: len(each[0]) + len(json.encode(each[1])))


def _decode(stream: Stream, code: Code, length: int) -> Values:
    if code.counts:
        symbols = ans.decode(stream.view("<u4").astype(np.uint32), code.counts, length)
        return times_step(symbols.astype(np.int64) + code.lowest, code.bits)
    raw = zlib.decompressobj().decompress(stream.data, max(1, code.size * length))
    planes = np.frombuffer(raw, np.uint8).reshape(code.size, length)
    return times_step(np.ascontiguousarray(planes.T).view(f"<i{code.size}")[:, 0], code.bits)
