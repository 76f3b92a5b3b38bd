"""Parts of a corpus that share no signer or no sentence, and manifests for them."""

import collections
import contextlib
import dataclasses
import hashlib
import io
import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from jaxslt import files
from jaxslt.config.schema import DataConfig
from jaxslt.data.clips import Clip, Frames, Location
from jaxslt.data.formats import manifests
from jaxslt.data.formats.tables import as_text, column_name, read_table
from jaxslt.errors import JaxsltError, listing
from jaxslt.progress import say, track

By = Literal["signer", "sentence", "both"]
UNUSED = "unused"
_TRIES = 100  # Orders of the signers and sentences, before a split by both counts as impossible.


def sentence_key(text: str) -> str:
    """The same for sentences that differ only in case, spacing or punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(each for each in folded if unicodedata.category(each)[0] not in "PZC")


def groups(clips: Sequence[Clip], by: str, name: object) -> dict[str, list[int]]:
    """The clips of each signer or sentence, under its first spelling and in that one's order."""
    role, key = ("signer", str.casefold) if by == "signer" else ("text", sentence_key)
    values = [getattr(clip, role) for clip in clips]
    if not any(values):
        raise JaxsltError(
            f"No clip of {name} has a {by}. Add a {role} column, or name yours with "
            f"--column {role}=NAME or data.columns.{role}."
        )
    if empty := [clip.id for clip, value in zip(clips, values, strict=True) if not value]:
        raise JaxsltError(f"{name} has no {by} for {listing(empty, 3)}. Fill it in.")
    found = collections.defaultdict(list)
    for index, value in enumerate(values):
        found[key(value)].append(index)
    named = {min(values[index] for index in each): each for each in found.values()}
    return {value: named[value] for value in sorted(named, key=str.casefold)}


def split(
    clips: Sequence[Clip], by: By, shares: Mapping[str, float], seed: int, name: object
) -> list[str]:
    """Each clip's part. By both, one whose signer and sentence part ways is `UNUSED`."""
    kinds = ("signer", "sentence") if by == "both" else (by,)
    grouped = {kind: list(groups(clips, kind, name).values()) for kind in kinds}
    for kind, each in grouped.items():
        if len(each) < len(shares):
            advice = " With --dev 0, two are enough." * (len(each) == 2)
            raise JaxsltError(
                f"{name} has {len(each)} {kind}{'s' * (len(each) > 1)}, and {listing(shares)} "
                f"need one each.{advice or ' Split it another way, or add clips.'}"
            )
    # Of sentences that several sign, a part keeps the product of its two shares.
    common = [each for each in grouped[kinds[-1]] if len({clips[i].signer for i in each}) > 1]
    power = 1 - sum(map(len, common)) / len(clips) / 2 if by == "both" else 1
    first = {part: share**power for part, share in shares.items()}
    random = np.random.RandomState(seed)  # Its stream is the same in every version of NumPy.
    for _ in range(_TRIES):
        parts = _deal(grouped[kinds[0]], [None] * len(clips), first, random)
        if by == "both":
            parts = _deal(grouped["sentence"], parts, shares, random)
        if shares.keys() <= set(parts):
            return parts
    raise JaxsltError(
        f"{name}: no split by both was found that leaves clips in each of {listing(shares)}. "
        "More signers need sentences of their own. Use --by signer or --by sentence."
    )


def _deal(
    grouped: Sequence[list[int]],
    before: Sequence[str | None],
    shares: Mapping[str, float],
    random: np.random.RandomState,
) -> list[str]:
    """Gives each group in turn to an empty part, or else to the one furthest below its share.

    A clip that has a part `before` can only stay in it. Groups with no choice go first.
    """

    def choices(group: list[int]) -> list[str]:
        had = {before[index] for index in group}
        return [part for part in shares if had & {None, part}]

    parts, sizes = [UNUSED] * len(before), dict.fromkeys(shares, 0)
    shuffled = (grouped[index] for index in random.permutation(len(grouped)))
    for group in sorted(shuffled, key=lambda group: len(choices(group)) > 1):
        kept = {x: [i for i in group if before[i] in (None, x)] for x in choices(group)}
        part = min(kept, key=lambda x: (sizes[x] > 0, (sizes[x] + len(kept[x]) / 2) / shares[x]))
        sizes[part] += len(kept[part])
        for index in kept[part]:
            parts[index] = part
    return parts


class Fold(NamedTuple):
    """Indices of clips: the other signers' to train on, and all of this signer's."""

    signer: str
    train: list[int]
    test: list[int]


def folds(clips: Sequence[Clip], held_out: set[str], name: object) -> list[Fold]:
    """One for each signer. `held_out` has the keys of sentences that none trains on."""
    allowed = {index for index, clip in enumerate(clips) if sentence_key(clip.text) not in held_out}
    signers = groups(clips, "signer", name)
    found = [Fold(signer, sorted(allowed - set(own)), own) for signer, own in signers.items()]
    if empty := [fold.signer for fold in found if not fold.train]:
        raise JaxsltError(
            f"{name} has nothing to train on without {empty[0]}. Folds need two signers, "
            "with sentences that are not held out."
        )
    return found


@dataclasses.dataclass(frozen=True)
class Listing:
    """A manifest's clips, and its rows under our column names for a file in another folder.

    No path can name a clip inside a pickle or a .skels file, so the rows name `copies` of those.
    """

    clips: list[Clip]
    rows: list[dict[str, str]]
    copies: dict[Path, Callable[[], Frames]]

    def write_copies(self) -> None:
        points = False
        for path, content in track(self.copies.items(), "Copying clips", len(self.copies)):
            frames, array = content(), io.BytesIO()
            np.save(array, frames.values, allow_pickle=False)
            points |= frames.are_points
            if not path.exists() or path.read_bytes() != array.getvalue():
                files.write(path, array.getvalue())
        if points:
            say("Warning: the copied clips are points only where data.pose.layout names them.")

    def text(self, chosen: Sequence[int], part: str) -> str:
        header = [name for name in self.rows[0] if name != "split"]
        cells = ([*(self.rows[index][name] for name in header), part] for index in chosen)
        return as_text([[*header, "split"], *cells])


def read(path: Path, config: DataConfig, folder: Path, only: str | None = None) -> Listing:
    """All rows, or those of the split `only`, with paths that lead from `folder` to the clips.

    Under a root the paths are absolute, so that they also hold while data.root is still set.
    """
    found = manifests.read_manifest(
        path, Path(config.root) if config.root else None, config.columns
    )
    counts = collections.Counter(clip.id for clip, _ in found)
    if not counts:
        raise JaxsltError(f"{path} has no clips. Add a row for each.")
    if twice := [name for name, count in counts.items() if count > 1]:
        raise JaxsltError(f"{path} has duplicate ids: {listing(twice)}. Give each clip its own.")
    ours = [{k: getattr(clip, k) for k in ("id", "text", "gloss", "signer")} for clip, _ in found]
    copies = {}
    if config.source != "gloss" and any(_is_there(at) for _, at in found):
        start = None if config.root else folder.resolve()
        for row, (_, at) in zip(ours, found, strict=True):
            if content := at.content:
                name = hashlib.sha256(os.fsencode(f"{at.path.resolve()}:{at.key}")).hexdigest()
                at = Location(folder / "clips" / f"{name[:24]}.npy", None, at.span)
                copies[at.path] = content
            row |= _place(at, start)
    elif config.source != "gloss":
        if config.root:
            raise JaxsltError(f"No clip of {path} is in {config.root}. Check --root or data.root.")
        say(f"Warning: no clip of {path} has a file. If they have frames, say where with --root.")
    rows = _merged(ours, _cells(path, config, len(found)))
    pairs = [(clip, row) for (clip, _), row in zip(found, rows, strict=True)]
    pairs = manifests.of_split(pairs, only, path) if only else pairs
    return Listing([clip for clip, _ in pairs], [row for _, row in pairs], copies)


def _is_there(at: Location) -> bool:
    try:
        return os.path.exists(at.path) and (at.content is None or bool(at.content()))
    except JaxsltError:  # A pickle of labels alone.
        return False


def _place(at: Location, start: Path | None) -> dict[str, str]:
    path = at.path.parent.resolve() / at.path.name
    named = Path(os.path.relpath(path, start) if start else path).as_posix()
    place = {"path": f"{named}:{at.key}" if at.key and not at.key.startswith("?") else named}
    if at.span is None:
        return place | {"start": "", "end": ""}
    if at.span.unit == "frames":  # The table's own columns say so, and ours would mean seconds.
        return place
    first, last = (np.format_float_positional(float(x or 0), trim="-") for x in at.span[:2])
    return place | {"start": first, "end": last}


def _cells(path: Path, config: DataConfig, count: int) -> dict[str, Sequence[str]]:
    """A table's columns as they are. Other kinds of manifest have none to keep."""
    known = {name for names in manifests.NAMES.values() for name in names}
    known |= {column_name(name) for name in msgspec.structs.astuple(config.columns) if name}
    columns: dict[str, Sequence[str]] = {}
    with contextlib.suppress(JaxsltError):
        header, lines = read_table(path, known)
        for place, name in enumerate(header if len(lines) == count else ()):
            if any(cells := [line[place] for _, line in lines]):
                columns[name if name and name not in columns else f"{name}_{place + 1}"] = cells
    return columns


def _merged(ours: list[dict[str, str]], theirs: dict[str, Sequence[str]]) -> list[dict[str, str]]:
    """Our columns come first, and the reader prefers them to any that the table had."""
    columns: dict[str, Sequence[str]] = {}
    for name in dict.fromkeys(name for row in ours for name in row):
        cells = [row.get(name, "") for row in ours]
        if any(cells) or theirs.keys() & set(manifests.NAMES[name]):
            columns[name] = cells
    if "signs_length" in theirs and not any(columns.get("end", ())):
        columns = {name: cells for name, cells in columns.items() if name not in ("start", "end")}
    for name, given in theirs.items():
        if name not in (*columns, "split"):
            columns[name] = given
        elif name not in ("path", "start", "end") and columns.get(name) != [
            " ".join(cell.split()) for cell in given
        ]:
            columns[f"original_{name}"] = given
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
