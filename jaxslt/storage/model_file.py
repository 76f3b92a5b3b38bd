"""A model in one safetensors file, with a JSON header and a checksum.

The metadata's one entry, `jaxslt`, holds `version`, `sha256` and `contents`. Tensors are float32
under their path in the network. In a compressed model, a rounded matrix is packed (see
`packing`), and a vector is float16 where that loses nothing.
"""

import hashlib
import math
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import unflatten_dict

from jaxslt import files
from jaxslt.backend import runtime
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.model.extensions import WITH_PARAMETERS
from jaxslt.storage import migrations, private_part
from jaxslt.storage.compression import packing
from jaxslt.trained.card import Card, Model, misfits


class _Contents(msgspec.Struct):
    card: Card
    packed: dict[str, packing.Packing]


class _Header(msgspec.Struct):
    version: int
    sha256: str
    contents: msgspec.Raw


def _checksum(contents: bytes, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(contents)
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def _encode(model: Model) -> tuple[bytes, str]:
    """Return the bytes of the model's file, and the checksum of its contents."""
    tensors = {name: np.ascontiguousarray(x, "<f4") for name, x in model.arrays.items()}
    packed = {}
    for name, x in tensors.items():
        if name in model.bits:
            tensors[name], packed[name] = packing.pack(x, model.bits[name])
        elif model.bits and np.array_equal(x, packing.halved(x)):
            tensors[name] = x.astype("<f2")
    contents = msgspec.json.encode(_Contents(private_part.separate(model.card)[0], packed))
    checksum = _checksum(contents, tensors)
    header = _Header(migrations.MODEL_FILE_VERSION, checksum, msgspec.Raw(contents))
    metadata = {"jaxslt": msgspec.json.encode(header).decode()}
    return safetensors.numpy.save(tensors, metadata), checksum


def size(model: Model) -> int:
    """Return the number of bytes that the model's file would have."""
    return len(_encode(model)[0])


def save(model: Model, path: Path) -> None:
    """Write the model and a checksum of its contents to one file."""
    encoded, checksum = _encode(model)
    files.write(path, encoded)
    private_part.store(checksum, private_part.separate(model.card)[1])


def _require_fit(card: Card, shapes: dict[str, tuple[int, ...]], path: Path) -> None:
    """Check the shapes before anything is unpacked, since a few bytes can claim any size."""
    if (needed := 4 * sum(map(math.prod, shapes.values()))) > runtime.device_memory():
        raise JaxsltError(f"{path} claims {needed / 1e9:,.0f} GB of weights, more than fit here.")
    if card.extensions.keys() & WITH_PARAMETERS:
        return  # The user's module is not known yet. `Model.with_extensions` checks it.
    model = card.config.model
    layers = model.convolutions + model.encoder_layers + model.decoder_layers
    if card.pretrained:
        t5 = card.pretrained.architecture
        layers = t5.encoder_layers + t5.decoder_layers
    if layers > len(shapes):
        raise ValueError("it has fewer tensors than layers")
    if wrong := misfits(shapes, card.structure()):
        raise ValueError(f"its config does not fit {listing(wrong, 2)}")


def load(path: Path) -> Model:
    """Read a model file, and refuse one that is damaged or does not fit its own config."""
    with reading(path, "a whole jaxslt model file; it may be truncated"):
        with path.open("rb") as file:
            if file.read(2) in (b"PK", b"\x80\x02") and file.read(7)[-1:] != b"{":
                raise JaxsltError(f"{path} is a PyTorch file. Convert it with `jaxslt import`.")
        with safetensors.safe_open(path, "np") as opened:
            encoded = (opened.metadata() or {}).get("jaxslt", "{}")
            version = migrations.readable_version(encoded, migrations.MODEL_FILE_VERSION, path)
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        header = msgspec.json.decode(encoded, type=_Header)
        if version < 1 or _checksum(bytes(header.contents), tensors) != header.sha256:
            raise JaxsltError(
                f"{path} was altered after it was written: its checksum is wrong. "
                "Replace it with a good copy."
            )
        contents = msgspec.json.decode(header.contents, type=_Contents)
        shapes = {name: x.shape for name, x in (tensors | contents.packed).items()}
        _require_fit(contents.card, shapes, path)
        matrices = {name: (tensors[name], how) for name, how in contents.packed.items()}
        matrices = migrations.upgrade_matrices(version, bytes(header.contents), matrices)
        bits = {}
        for name, (packed, how) in matrices.items():
            tensors[name], bits[name] = packing.unpack(packed, how)
        if odd := [
            n for n, x in tensors.items() if x.dtype.kind != "f" or not np.isfinite(x).all()
        ]:
            raise ValueError(f"{listing(odd, 2)} must hold finite numbers")
        arrays = {name: x.astype(np.float32, copy=False) for name, x in tensors.items()}
    card = private_part.restored(header.sha256, contents.card)
    return Model(str(path), card, unflatten_dict(arrays, sep="/"), bits)
