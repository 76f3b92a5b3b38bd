"""Saves clips from memory as files, and reads the manifest that lists them.

The manifest has one JSON object a line, with the keys of `_SavedClip`. Its text was checked before
it was saved. So it is read back exactly, and `data.root` and `data.columns` do not apply to it.
"""

import io
from pathlib import Path

import msgspec
import numpy as np

from jaxslt import files, progress
from jaxslt.data import in_memory
from jaxslt.data.clips import Clip, Location, Rows
from jaxslt.data.frames.arrays import as_numbers
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, reading

VERSION = 1
_FIRST_BYTES = b'{"jaxslt_clips":'


class _SavedClip(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: int = msgspec.field(name="jaxslt_clips")
    id: str
    text: str
    gloss: str
    signer: str
    path: str  # Relative to the manifest's folder. Empty if the model reads glosses.


def save_corpus(spec: DataSpec, manifest: Path) -> None:
    """Write a spec's mappings to a .jsonl manifest, and their frames to a folder of its name.

    Call it after `open_corpus` has checked the spec. The manifest then gives a corpus with the
    same fingerprints. Files that are already right are left as they are.
    """
    if spec.mappings is None:
        raise ValueError("Only clips that were given as mappings are saved.")
    rows, lines = in_memory.rows_of_mappings(spec.mappings, spec.name, ["id"]), []
    tracked = progress.track(rows, f"Saving {manifest.stem}", len(rows))
    for number, (clip, location) in enumerate(tracked):
        path = ""
        if spec.config.source != "gloss" and location.content:
            path = f"{manifest.stem}/{number}.npy"
            save_array(manifest.parent / path, as_numbers(location.content().values, clip.id))
        saved = _SavedClip(VERSION, clip.id, clip.text, clip.gloss, clip.signer, path)
        lines.append(msgspec.json.encode(saved) + b"\n")
    _write_if_changed(manifest, b"".join(lines))


def save_array(path: Path, values: np.ndarray) -> None:
    """Write an .npy file, unless it already holds these values."""
    buffer = io.BytesIO()
    np.save(buffer, values, allow_pickle=False)
    _write_if_changed(path, buffer.getvalue())


def is_saved_manifest(path: Path) -> bool:
    """Return whether `save_corpus` wrote this file."""
    if path.suffix != ".jsonl":
        return False
    with reading(path, "a manifest"), path.open("rb") as file:
        return file.read(len(_FIRST_BYTES)) == _FIRST_BYTES


def read_saved_manifest(path: Path) -> Rows:
    """Return the rows of a manifest that `save_corpus` wrote."""
    with reading(path, "a manifest of saved clips"):
        saved = msgspec.json.Decoder(_SavedClip).decode_lines(path.read_bytes())
    if any(each.version > VERSION for each in saved):
        raise JaxsltError(f"{path} was written by a newer jaxslt. Upgrade jaxslt.")
    rows = []
    for number, each in enumerate(saved):
        frames = path.parent / (each.path or f"{path.stem}/{number}.npy")
        rows.append((Clip(each.id, each.text, each.gloss, each.signer), Location(frames)))
    return rows


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        files.write(path, content)
