"""Reads a clip's array from an .npy file, an archive, a pickle or a text file, and checks it."""

import itertools
import math
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Float32

from jaxslt.data import limits
from jaxslt.data.clips import Frames
from jaxslt.data.frames import open_files, pickles, text_files
from jaxslt.data.manifests import records
from jaxslt.data.poses.point_arrays import fitting_layouts
from jaxslt.errors import JaxsltError, listing, reading

CONTAINERS = (".npz", ".h5", ".hdf5", ".zip")
PICKLES = (".pt", ".pth", ".pkl", ".pickle")
TEXTS = (".txt", ".csv", ".tsv", ".dat")
_WORTH_MAPPING = 2**20  # Bytes. Mapping and unmapping a smaller file costs more than reading it.


def as_numbers(array: Any, what: object) -> Float32[np.ndarray, "frames *width"]:
    """Check the type and the shape of a clip's array."""
    if array.dtype.kind not in "fiub" and array.dtype.name != "bfloat16":
        raise JaxsltError(f"{what} holds {array.dtype} values. Save real numbers.")
    if array.size == 0:
        raise JaxsltError(
            f"{what} is empty, with shape {array.shape}. Give it frames, or translate from "
            "glosses with data.source: gloss."
        )
    if array.ndim < 2:
        raise JaxsltError(f"{what} has shape {array.shape}. Save it as (frames, features).")
    frames, width = len(array), array.size // len(array)
    if frames > limits.FRAMES or width > limits.WIDTH:
        raise JaxsltError(
            f"{what} has {frames:,} frames of {width:,} features; the limits are "
            f"{limits.FRAMES:,} and {limits.WIDTH:,}. Cut it into sentences, or translate it "
            "with `segment=True`."
        )
    limits.check_values(array.shape, what)
    with np.errstate(all="ignore"):
        return np.asarray(array, np.float32)


def as_frames(array: Any, what: object) -> Float32[np.ndarray, "frames width"]:
    """Check a clip's array and flatten its trailing axes."""
    values = as_numbers(array, what)
    if values.ndim > 2 and values.shape[-1] in (2, 3, 4) and not np.isnan(values).all():
        missing = np.isnan(values[..., :2]).all(-1, keepdims=True)  # Points without x and y.
        values = np.where(missing, 0, values) if missing.any() else values
    values = values.reshape(len(array), -1)
    if not (finite := np.isfinite(values)).all():
        fits = " or ".join(fitting_layouts(array.shape))
        advice = (
            f"If they are missing points, set data.pose.layout to {fits}, whichever has their "
            "order (see docs/reference/clips.md). For another order, set data.pose.parts too."
        )
        raise JaxsltError(
            f"{what} has a NaN or infinite value in frame {finite.all(1).argmin()} "
            f"(counting from 0). {advice if fits else 'Mend the features or remove the clip.'}"
        )
    return values


def read_frames(path: Path, key: str | None) -> Frames:
    """Read the array at `key`.

    A key that starts with ? is a guess: if the file has only one array, that is read instead.
    Single values beside it, such as a frame rate, do not count.
    """
    pickled = path.suffix.lower() in PICKLES
    if path.suffix.lower() == ".npy":
        with reading(path, "a numeric .npy file"), path.open("rb") as file:
            pickled = b"'|O'" in file.read(64)  # The type, with which the header starts.
    if pickled:
        return records.frames_of_clip(pickles.load(path), path)
    if path.suffix.lower() in TEXTS:
        with reading(path, f"a numeric {path.suffix.lower()} file"):
            return text_files.read_text_frames(path)
    return Frames(_read_array(path, key))


def read_frame_files(folder: Path, files: Sequence[Path]) -> Frames:
    """Read a folder's .npy files, which are one frame each, as one array."""
    frames: list[np.ndarray] = []
    for file in files:
        frame = _read_array(file, None)
        frame = frame[0] if frame.ndim > 1 and len(frame) == 1 else frame
        # A frame is a vector, some points, or the points of two hands or two people.
        is_points = frame.ndim == 2 or (frame.ndim == 3 and len(frame) == 2)
        if frame.ndim != 1 and not (is_points and frame.shape[-1] <= 4):
            raise JaxsltError(
                f"{file} has shape {frame.shape}, so it seems to be a clip and not one frame of "
                f"{folder}. Give each such file its own row in a table, or flatten each frame."
            )
        if frames and frame.shape != frames[0].shape:
            raise JaxsltError(
                f"{file} has shape {frame.shape}, but {files[0].name} has {frames[0].shape}. "
                "Give all frames the same shape, with 0 or NaN for a missing point."
            )
        limits.check_values((len(files), *frame.shape), folder)
        frames.append(frame)
    return Frames(np.stack(frames))


def _read_array(path: Path, key: str | None) -> np.ndarray:
    suffix = path.suffix.lower()
    with reading(path, f"a numeric {suffix} file"):
        if suffix == ".npy":
            if path.stat().st_size > _WORTH_MAPPING:
                with pickles.NPY_HEADER_LOCK:
                    return np.lib.format.open_memmap(path, "r")
            with path.open("rb") as file:
                return _read_npy(file, path)
        if suffix == ".zip" and re.fullmatch(r"\d+:\d+", key or ""):  # fairseq's offset:length.
            with path.open("rb") as file:
                file.seek(int(str(key).split(":")[0]))
                return _read_npy(file, path)
        container, names = _open(path)
        name = _choose(container, names, key, path)
        if isinstance(container, zipfile.ZipFile):
            with container.open(f"{name}.npy") as member:
                return _read_npy(member, f"{path}:{name}")
        dataset = container[name]
        if dataset.external or dataset.is_virtual:
            raise JaxsltError(f"{path}:{name} points into other files. Store the values in it.")
        limits.check_values(dataset.shape, f"{path}:{name}")
        return np.asarray(dataset)


def array_name(path: Path, key: str | None) -> str:
    """Return the name of the array that `read_frames` takes from a container."""
    with reading(path, f"a numeric {path.suffix} file"):
        return _choose(*_open(path), key, path)


def _open(path: Path) -> tuple[Any, dict[str, None]]:
    """Return a container and its arrays' names. It stays open, since listing them is slow."""
    return open_files.cached(
        path, "archive", lambda: _open_afresh(path), lambda _: open_files.ARCHIVE_BYTES
    )


def _open_afresh(path: Path) -> tuple[Any, dict[str, None]]:
    if path.suffix.lower() in (".npz", ".zip"):
        archive = zipfile.ZipFile(path)
        return archive, dict.fromkeys(n[:-4] for n in archive.namelist() if n.endswith(".npy"))
    try:
        import h5py
    except ImportError as error:  # It has no build for the newest Python.
        raise JaxsltError(f"Reading {path} needs h5py. Run pip install h5py.") from error

    file = h5py.File(path, "r", locking=False)
    members: list[str] = []
    file.visit(members.append)  # It follows no link, so none can lead to another file.
    return file, dict.fromkeys(name for name in members if isinstance(file[name], h5py.Dataset))


def _is_single_value(container: Any, name: str) -> bool:
    if not isinstance(container, zipfile.ZipFile):
        return bool(container[name].size == 1)
    with container.open(f"{name}.npy") as member:
        shape, _, dtype = pickles.npy_header(member)
    return math.prod(shape) == 1 and dtype.kind != "O"  # One object may be a dict of arrays.


def _choose(container: Any, names: Collection[str], key: str | None, path: Path) -> str:
    wanted = (key or "").removeprefix("?").lstrip("/")
    if wanted in names:
        return wanted
    if key is None or key.startswith("?"):
        if len(names) == 1:
            return next(iter(names))
        arrays = (name for name in names if not _is_single_value(container, name))
        if len(first_two := list(itertools.islice(arrays, 2))) == 1:
            return first_two[0]
    nested = next(iter(names), "") if path.suffix.lower() in (".h5", ".hdf5") else ""
    if wanted and nested.count("/") > wanted.count("/"):
        raise JaxsltError(
            f"{path} keeps its arrays in nested HDF5 groups, such as {nested}, and has none named "
            f"{wanted}. Write {path.name}:KEY in a path column. Or load the file yourself, and "
            "pass the arrays from Python (see docs/reference/python.md)."
        )
    problem = f"has no array named {wanted}" if key else "holds several arrays"
    raise JaxsltError(f"{path} {problem}. Write {path.name}:KEY with one of {listing(names, 4)}.")


def _read_npy(file: IO[bytes], what: object) -> np.ndarray:
    shape, fortran, dtype = pickles.npy_header(file)
    limits.check_values(shape, what)
    if dtype.kind not in "fiub":
        raise JaxsltError(f"{what} holds {dtype} values. Save real numbers.")
    raw = file.read(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(raw, dtype).reshape(shape, order="F" if fortran else "C")
