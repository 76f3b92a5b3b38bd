"""A model in one safetensors file, with a JSON header and a checksum.

The metadata's one entry, `jaxslt`, holds `version`, `sha256` and `contents`. Tensors are float32
under their path in the network. A rounded matrix is instead a zlib stream of its integers.
"""

import hashlib
import math
import zlib
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt import files
from jaxslt.errors import JaxsltError, reading
from jaxslt.model.card import Card, Model
from jaxslt.storage import paths

VERSION = 3  # Older ones lack only what has a default.


class _Packing(msgspec.Struct):
    """The matrix is its little-endian signed integers of `size` bytes, times 2^-`bits`."""

    bits: int
    size: int
    shape: tuple[int, ...]


class _Contents(msgspec.Struct):
    card: Card
    packed: dict[str, _Packing]


class _Versioned(msgspec.Struct):
    version: int


class _Header(_Versioned):
    sha256: str
    contents: msgspec.Raw


def require_version(encoded: bytes | str, newest: int, what: Path) -> None:
    if (version := msgspec.json.decode(encoded, type=_Versioned).version) > newest:
        raise JaxsltError(
            f"{what} has format version {version}, and this jaxslt reads up to {newest}. "
            "Install a newer jaxslt."
        )


def _checksum(contents: bytes, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(contents)
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def _pack(matrix: np.ndarray, bits: int) -> tuple[np.ndarray, _Packing]:
    integers = np.ldexp(matrix, bits)
    size = next(size for size in (1, 2, 4, 8) if np.abs(integers).max() < 2 ** (8 * size - 1))
    # The integers are close to independent, so searching for repeats would only cost bits.
    coder = zlib.compressobj(memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    planes = integers.astype(f"<i{size}").reshape(-1, 1).view(np.uint8).T
    stream = coder.compress(planes.tobytes()) + coder.flush()
    return np.frombuffer(stream, np.uint8), _Packing(bits, size, matrix.shape)


def _unpack(stream: np.ndarray, packing: _Packing) -> np.ndarray:
    raw = zlib.decompressobj().decompress(stream.data, packing.size * math.prod(packing.shape))
    planes = np.frombuffer(raw, np.uint8).reshape(packing.size, -1)
    integers = np.ascontiguousarray(planes.T).view(f"<i{packing.size}").reshape(packing.shape)
    return integers.astype(np.float32) * np.float32(2.0**-packing.bits)


def save(model: Model, path: Path) -> None:
    tensors = {name: np.ascontiguousarray(x, "<f4") for name, x in model.arrays.items()}
    packed = {}
    for name, bits in model.bits.items():
        tensors[name], packed[name] = _pack(tensors[name], bits)
    config, private = paths.separate(model.card.config)
    contents = msgspec.json.encode(_Contents(replace(model.card, config=config), packed))
    header = _Header(VERSION, _checksum(contents, tensors), msgspec.Raw(contents))
    metadata = {"jaxslt": msgspec.json.encode(header).decode()}
    files.write(path, safetensors.numpy.save(tensors, metadata))
    paths.remember(header.sha256, private)


def load(path: Path) -> Model:
    with reading(path, "a whole jaxslt model file; it may be truncated"):
        with path.open("rb") as file:
            if file.read(2) in (b"PK", b"\x80\x02") and file.read(7)[-1:] != b"{":
                raise JaxsltError(f"{path} is a PyTorch file. Convert it with `jaxslt import`.")
        with safetensors.safe_open(path, "np") as opened:
            encoded = (opened.metadata() or {}).get("jaxslt", "{}")
            require_version(encoded, VERSION, path)
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        header = msgspec.json.decode(encoded, type=_Header)
        if header.version < 1 or _checksum(bytes(header.contents), tensors) != header.sha256:
            raise JaxsltError(
                f"{path} was altered after it was written: its checksum is wrong. "
                "Replace it with a good copy."
            )
        contents = msgspec.json.decode(header.contents, type=_Contents)
        for name, packing in contents.packed.items():
            tensors[name] = _unpack(tensors[name], packing)
    bits = {name: packing.bits for name, packing in contents.packed.items()}
    card = contents.card
    card = replace(card, config=paths.recall(header.sha256, card.config) or card.config)
    return Model(str(path), card, unflatten_dict(tensors, sep="/"), bits)
