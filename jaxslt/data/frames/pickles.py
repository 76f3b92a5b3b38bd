"""Pickles and PyTorch files, read without PyTorch and without running their code.

No name in a pickle is ever imported. The allowed ones map to stand-ins here that build plain
containers and numeric arrays, which are views of the file's bytes.
"""

import gzip
import io
import math
import pickle
import struct
import threading
import zipfile
from collections.abc import Callable, Sized
from functools import partial
from pathlib import Path
from typing import IO, Any, ClassVar, cast

import numpy as np

from jaxslt.data import limits
from jaxslt.errors import JaxsltError, reading

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_NPY = b"\x93NUMPY"
_STARTS = (_NPY, b"\x1f\x8b", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_STORAGES = {
    "Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": "<u2", "Bool": "?",
    "Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1",
}  # fmt: skip
_FACTORIES = ("dict", "list", "int", "str")  # A defaultdict names one, but is read as a dict.

# NumPy reads a header with Python's parser. In some versions of Python, such as 3.11.7, that parser
# fails by chance when two threads use it at once, as the threads that build batches would.
NPY_HEADER_LOCK = threading.Lock()


class _Refused(Exception):
    """The file is a pickle, but not one that we read."""


class Array:
    """A NumPy array or a tensor whose bytes may come later in the file."""

    def __init__(self, values: Callable[[], np.ndarray] | None = None) -> None:
        self._values = values
        self.objects: Any = None  # What an array of objects holds: a list, or its only value.

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, raw = state[-4:]
        if dtype.dtype.kind == "O":
            self.objects = raw if shape else raw[0]
        else:
            built = _from_buffer(raw, dtype, shape, "F" if fortran else "C")
            self._values, self.objects = built._values, built.objects

    def numpy(self) -> np.ndarray:
        if self._values is None:
            raise ValueError("an array holds no numbers")
        return self._values()


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        if not isinstance(code, str) or code[:1] not in "fiubUO" or not code[1:].isdecimal():
            raise _Refused("it holds an array of neither numbers nor text")
        self.dtype = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(raw: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> Array:
    values = np.frombuffer(raw, dtype.dtype).reshape(shape, order=order)
    if dtype.dtype.kind != "U":
        return Array(lambda: values)
    texts = Array()
    texts.objects = values
    return texts


class _Storage:
    def __init__(self, kind: str) -> None:
        self.kind, self.dtype = kind, np.dtype(_STORAGES[kind])
        self.values = np.empty(0, self.dtype)

    def fill(self, raw: bytes | memoryview) -> None:
        self.values = np.frombuffer(raw, self.dtype)
        if self.kind == "BFloat16":
            self.values = (self.values.astype(np.uint32) << 16).view(np.float32)


def _tensor(storage: _Storage, offset: int, shape: Any, strides: Any, *_: Any) -> Array:
    def values() -> np.ndarray:
        flat = storage.values
        if not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
            raise ValueError("a tensor has an impossible shape")
        if 0 in shape:
            return np.empty(shape, flat.dtype)
        last = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        if last >= len(flat) or math.prod(shape) > len(flat):
            raise ValueError("a tensor is larger than its data")
        steps = [step * flat.itemsize for step in strides]
        return np.lib.stride_tricks.as_strided(flat[offset:], shape, steps, writeable=False)

    return Array(values)


def _storage_from_bytes(budget: "_Budget", raw: bytes) -> Any:
    stream = io.BytesIO(raw)

    def view(size: int) -> memoryview:
        start = stream.tell()
        return memoryview(raw)[start : stream.seek(size, io.SEEK_CUR)]

    return _load_legacy(stream, view, budget)


def _scalar(dtype: _Dtype, raw: bytes) -> Any:
    return np.frombuffer(raw, dtype.dtype).item() if raw else ""


def _latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin1")  # How protocol 2 writes bytes; `encoding` is not trusted.


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": lambda pairs=(): {str.__str__(key): value for key, value in pairs},
    "collections.defaultdict": lambda factory=None: {},
    **{f"{module}.{name}": None for module in ("builtins", "__builtin__") for name in _FACTORIES},
    "_codecs.encode": _latin1,
    "__builtin__.bytes": lambda: b"",
    "numpy.ndarray": None,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": lambda *_: Array(),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.storage._load_from_bytes": _storage_from_bytes,
    **{f"torch.{kind}Storage": kind for kind in _STORAGES},
}


class _Budget:
    """The steps that a file of its size may take, and the bytes that they may copy.

    A few packed bytes can ask for a billion empty lists, or for one long text over and over.
    """

    def __init__(self, size: int) -> None:
        self.steps, self.bytes = 2**20 + 8 * size, 4 * limits.unpacked_bytes(size)

    def __getitem__(self, opcode: int) -> Any:
        self.steps -= 1
        if self.steps < 0 or self.bytes < 0:
            raise _Refused("it builds far more than a file of its size holds")
        return _Unpickler.dispatch[opcode]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        for each in arguments:
            if isinstance(each, Sized):
                self.bytes -= len(each) * (1 if isinstance(each, str | bytes) else 100)
        if function is _storage_from_bytes:  # It reads a nested pickle, on the same budget.
            return function(self, *arguments)
        return function(*arguments)


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, because its opcodes can be guarded and the C one's cannot."""

    stack: list[Any]
    read: Callable[[int], bytes]
    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)

    def __init__(self, file: Any, budget: _Budget) -> None:
        super().__init__(file)
        self.budget = self.__dict__["dispatch"] = budget  # So each opcode is counted.
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        full = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if full not in _ALLOWED:
            raise _Refused(f"it asks for {full[:80]}, and no code is run from a file")
        found = _ALLOWED[full]
        return partial(self.budget.call, found) if callable(found) else found

    def persistent_load(self, identity: Any) -> _Storage:
        _, kind, key, *_ = identity
        return self.storages.setdefault(str.__str__(key), _Storage(str.__str__(kind)))

    def _build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, Array | _Dtype):
            target.__setstate__(state)
        elif not isinstance(target, dict):  # A state dict's attributes are of no use to us.
            raise _Refused("it sets attributes of an object")

    def _bytearray(self) -> None:
        self.stack.append(self.read(*struct.unpack("<Q", self.read(8))))

    dispatch[pickle.BUILD[0]] = _build
    dispatch[pickle.BYTEARRAY8[0]] = _bytearray


def _guard_keys(opcode: bytes, keys: slice) -> None:
    """Hashing a nested tuple can take for ever, or overflow the C stack."""
    load = _Unpickler.dispatch[opcode[0]]

    def guarded(unpickler: _Unpickler) -> None:
        if any(isinstance(key, tuple | frozenset) for key in unpickler.stack[keys]):
            raise _Refused("it uses a container as a key")
        load(unpickler)

    _Unpickler.dispatch[opcode[0]] = guarded


_guard_keys(pickle.SETITEM, slice(-2, -1))
_guard_keys(pickle.SETITEMS, slice(0, None, 2))
_guard_keys(pickle.DICT, slice(0, None, 2))
_guard_keys(pickle.ADDITEMS, slice(None))
_guard_keys(pickle.FROZENSET, slice(None))


class _Limited:
    """A stream that refuses to yield more than `limit` bytes, before it allocates them."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, limit: int) -> None:
        self._stream, self._limit, self._left = stream, limit, limit

    def read(self, size: int) -> bytes:
        self._left -= size
        if self._left < 0 or size < 0:
            raise _Refused(f"it unpacks to over {self._limit:,} bytes, the limit at its size")
        return self._stream.read(size)

    def readline(self) -> bytes:
        line = self._stream.readline(4096)
        self._left -= len(line)
        return line


def _load_legacy(stream: Any, read: Callable[[int], bytes | memoryview], budget: _Budget) -> Any:
    """PyTorch before 1.6: three headers, the object, its storages' keys, then their bytes."""
    if _Unpickler(stream, budget).load() != _LEGACY_MAGIC:
        raise ValueError("PyTorch's magic number is missing")
    for _ in range(2):
        _Unpickler(stream, budget).load()
    unpickler = _Unpickler(stream, budget)
    result = unpickler.load()
    for key in _Unpickler(stream, budget).load():
        storage = unpickler.storages[str.__str__(key)]
        storage.fill(read(struct.unpack("<Q", read(8))[0] * storage.dtype.itemsize))
    return result


def _load_zip(path: Path, limit: int, budget: _Budget) -> Any:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise _Refused(f"it unpacks to over {limit:,} bytes, the limit at its size")
        name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        unpickler = _Unpickler(io.BytesIO(archive.read(name)), budget)
        result = unpickler.load()
        for key, storage in unpickler.storages.items():
            storage.fill(archive.read(f"{name.removesuffix('.pkl')}/{key}"))
    return result


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Read an .npy file's shape, whether its order is Fortran's, and its type.

    If the type is `object`, a pickle follows the header.
    """
    form, head = np.lib.format, cast(Any, _Limited(file, 2**16))
    is_first = form.read_magic(head) == (1, 0)
    with NPY_HEADER_LOCK:
        return (form.read_array_header_1_0 if is_first else form.read_array_header_2_0)(head)


def is_one(path: Path) -> bool:
    """Tell by its first bytes whether a file is a pickle, an .npy file or a PyTorch file."""
    with reading(path, "a file"), path.open("rb") as file:
        head = file.read(512)
    if head.startswith(b"PK"):
        return b"/data.pkl" in head
    return path.suffix.lower() in (".pkl", ".pickle") or head.startswith(_STARTS)


def load(path: Path) -> Any:
    """Read a file that `is_one` accepts, without running code. Its arrays become `Array`."""
    with reading(path, "a pickle or PyTorch file"), path.open("rb") as file:
        head, size = file.peek(16)[:16], path.stat().st_size
        limit, budget = limits.unpacked_bytes(size), _Budget(size)
        try:
            if head.startswith(b"PK"):
                return _load_zip(path, limit, budget)
            if _LEGACY_MAGIC.to_bytes(10, "little") in head:
                stream = _Limited(file, limit)
                return _load_legacy(stream, stream.read, budget)
            if head.startswith(_NPY) and not npy_header(file)[2].hasobject:
                raise JaxsltError(f"{path} is one array of numbers. List it in a manifest.")
            source = gzip.GzipFile(fileobj=file) if head[:1] == b"\x1f" else file
            if source is not file and source.peek(1)[:1] not in b"\x80(":
                raise JaxsltError(f"{path} is gzipped, and holds no pickle. Unpack it first.")
            stream = _Limited(source, limit)
            result = _Unpickler(stream, budget).load()
            stream.read(1)  # At the end of its data, gzip verifies the checksum.
            return result
        except _Refused as refusal:
            raise JaxsltError(
                f"{path} is refused: {refusal}. Save it again with plain values and arrays."
            ) from refusal
