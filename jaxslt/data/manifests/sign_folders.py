"""Reads a folder with one subfolder for each sign. A subfolder's name is its clips' label."""

from collections.abc import Sequence
from pathlib import Path

from jaxslt import files
from jaxslt.data.clips import Clip, Location, Rows
from jaxslt.data.frames.arrays import TEXTS
from jaxslt.data.frames.video import VIDEOS
from jaxslt.data.manifests.dialects import SPLIT_NAMES
from jaxslt.data.manifests.tables import tidy
from jaxslt.errors import JaxsltError, reading

_ADVICE = (
    "Keep each sign's clips in a folder with its name, as in kite/1.mp4. For any other order, list "
    "the clips in a table with the columns path and text."
)


def read_sign_folders(folder: Path, suffixes: Sequence[str]) -> Rows:
    """Return the clips at SIGN/CLIP or SPLIT/SIGN/CLIP. A clip is a file or a folder of frames.

    Of files that differ only in their suffix, the one whose suffix is first in `suffixes` is read.
    """
    has_splits = has_split_folders(folder)
    rows = []
    for parent in _subfolders(folder) if has_splits else [folder]:
        loose = [path for path in _clips_in(parent, suffixes).values() if not path.is_dir()]
        if loose := [path for path in loose if path.suffix.lower() not in TEXTS]:
            raise JaxsltError(f"{loose[0]} is in no sign's folder, so it has no label. {_ADVICE}")
        for sign in _subfolders(parent):
            clips = _clips_in(sign, suffixes)
            if not clips and _entries(sign):
                raise JaxsltError(
                    f"{sign} holds no clips, only files such as {_entries(sign)[0].name}. If those "
                    f"are the frames of one clip, it has no label. {_ADVICE}"
                )
            for name, path in clips.items():
                _refuse_folder_of_clips(path)
                clip_id = (sign.relative_to(folder) / name).as_posix()
                rows.append((labelled_clip(clip_id, has_splits), Location(path)))
    if not rows:
        raise JaxsltError(f"{folder} has no clips, and no .srt, .vtt or .eaf files. {_ADVICE}")
    return rows


def has_split_folders(folder: Path) -> bool:
    """Tell whether all subfolders are named after splits. One alone may be the sign TRAIN."""
    return all(path.name.lower() in SPLIT_NAMES for path in _subfolders(folder))


def labelled_clip(clip_id: str, has_splits: bool) -> Clip:
    """Return the clip with an id such as kite/1 or train/kite/1. Other depths give no label."""
    folders = tidy(clip_id).split("/")[:-1]
    split = folders.pop(0) if has_splits and folders else ""
    label = " ".join(folders[0].split()) if len(folders) == 1 else ""
    return Clip(tidy(clip_id), label, split=split)


def _entries(folder: Path) -> list[Path]:
    with reading(folder, "a folder of clips"):
        shown = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
        return files.in_natural_order(shown)


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.is_dir()]


def _clips_in(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    """Return a folder's clips by their names, which have no suffix."""
    ranks = {suffix: rank for rank, suffix in enumerate(dict.fromkeys((*suffixes, *TEXTS)))}
    found: dict[str, list[tuple[int, Path]]] = {}
    for path in _entries(folder):
        name, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix.lower())
        if suffix in ranks and (suffix or path.is_dir()):
            found.setdefault(name, []).append((ranks[suffix], path))
    return {name: min(ranked)[1] for name, ranked in found.items()}


def _refuse_folder_of_clips(path: Path) -> None:
    """Refuse a further level of folders, as in SIGNER/SIGN/CLIP, where the label is unclear."""
    for entry in _entries(path) if path.is_dir() else ():
        if entry.suffix.lower() in (".pose", *VIDEOS):
            raise JaxsltError(
                f"{entry} is two folders deep, so either name may be its label. {_ADVICE}"
            )
