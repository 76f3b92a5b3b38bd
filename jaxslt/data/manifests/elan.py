"""Reads an ELAN file's videos and tiers, and finds the times of every annotation.

The XML is read directly, because pympi gives no times to a tier that is nested two deep.
"""

import collections
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from jaxslt.data.manifests.tables import tidy
from jaxslt.errors import reading


class TierEntry(NamedTuple):
    """An annotation's value, and its times in milliseconds.

    One that only subdivides another has estimated times, and `is_aligned` is then False.
    """

    start: int
    end: int
    value: str
    is_aligned: bool


class Tier(NamedTuple):
    """A tier's annotations in their order. `orphans` counts those whose parent is missing."""

    name: str
    participant: str
    annotations: list[TierEntry]
    orphans: int


class Video(NamedTuple):
    """A linked video. The file's time 0 is `offset` milliseconds into it."""

    name: str
    paths: list[str]  # Where it may be, the likeliest first.
    offset: int


class Document(NamedTuple):
    """The contents of an ELAN file."""

    path: Path
    videos: list[Video]
    tiers: list[Tier]


def read_elan(path: Path) -> Document:
    """Read an ELAN file."""
    with reading(path, "an ELAN file"):
        root = ElementTree.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it starts with <{root.tag}>")
        videos = [_video(each) for each in root.iter("MEDIA_DESCRIPTOR") if not _is_sound(each)]
        return Document(path, [video for video in videos if video.name], _tiers(root))


def _is_sound(media: ElementTree.Element) -> bool:
    return "audio" in media.get("MIME_TYPE", "") or media.get("MEDIA_URL", "").endswith(".wav")


def _video(media: ElementTree.Element) -> Video:
    relative, absolute = (
        unquote(media.get(key) or "").replace("\\", "/")
        for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL")
    )
    relative_name, name = (url.rpartition("/")[2] for url in (relative, absolute))
    # A file that was copied from another may keep that one's relative link.
    paths = [relative, name] if relative_name == name else [name, relative, relative_name]
    offset = int(media.get("TIME_ORIGIN") or 0)
    return Video(name or relative_name, list(filter(None, paths)), offset)


def _tiers(root: ElementTree.Element) -> list[Tier]:
    ids = collections.Counter(each.get("ANNOTATION_ID") for each in root.findall("TIER/*/*"))
    if twice := [name for name, count in ids.items() if count > 1]:
        raise ValueError(f"two annotations have the id {twice[0]}")
    placed = _aligned_annotations(root)
    # An annotation comes where its parent does, and among its parent's parts by its own place.
    order: dict[str, tuple[int, ...]] = {
        name: (each.start, number) for number, (name, each) in enumerate(placed.items())
    }
    waiting = [parts for tier in root.iter("TIER") for parts in _children_by_parent(tier)]
    # Each round gives times to one more level of nested tiers.
    while ready := [(parent, parts) for parent, parts in waiting if parent in placed]:
        waiting = [(parent, parts) for parent, parts in waiting if parent not in placed]
        for parent, parts in ready:
            start, end, _, is_aligned = placed[parent]
            for number, part in enumerate(parts):
                name = part.attrib["ANNOTATION_ID"]
                placed[name] = TierEntry(start, end, _value(part), is_aligned and len(parts) == 1)
                order[name] = (*order[parent], number)
    tiers = []
    for tier in root.iter("TIER"):
        names = [each.attrib["ANNOTATION_ID"] for each in tier.findall("ANNOTATION/*")]
        found = [placed[name] for name in sorted(placed.keys() & names, key=order.__getitem__)]
        name, participant = tidy(tier.attrib["TIER_ID"]), tidy(tier.get("PARTICIPANT", ""))
        tiers.append(Tier(name, participant, found, len(names) - len(found)))
    return tiers


def _aligned_annotations(root: ElementTree.Element) -> dict[str, TierEntry]:
    """Return the annotations that have time slots, by id.

    A slot without a time gets the time of the slot before it.
    """
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    estimates: dict[str, int] = {}
    found, time = {}, 0
    for each in root.iter("ALIGNABLE_ANNOTATION"):
        names, bounds = [each.attrib[f"TIME_SLOT_REF{number}"] for number in (1, 2)], []
        for name in names:
            stated = slots[name]
            time = estimates.setdefault(name, time) if stated is None else int(stated)
            bounds.append(time)
        start, end = bounds
        is_aligned = all(slots[name] is not None for name in names)
        found[each.attrib["ANNOTATION_ID"]] = TierEntry(start, end, _value(each), is_aligned)
    return found


def _children_by_parent(tier: ElementTree.Element) -> list[tuple[str, list[ElementTree.Element]]]:
    """Return the id of each annotation that the tier refers to, and its children in their order."""
    children = collections.defaultdict(list)
    for each in tier.iter("REF_ANNOTATION"):
        children[each.attrib["ANNOTATION_REF"]].append(each)
    return [(parent, _chained(parts)) for parent, parts in children.items()]


def _chained(parts: list[ElementTree.Element]) -> list[ElementTree.Element]:
    """Order parts that each name the one before. If that chain is broken, keep the file's order."""
    following = {each.get("PREVIOUS_ANNOTATION"): each for each in parts}
    chain, previous = [], None
    while previous in following:
        chain.append(following.pop(previous))
        previous = chain[-1].attrib["ANNOTATION_ID"]
    return chain if len(chain) == len(parts) else parts


def _value(annotation: ElementTree.Element) -> str:
    return " ".join(tidy(annotation.findtext("ANNOTATION_VALUE") or "").split())
