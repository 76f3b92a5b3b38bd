"""An ELAN file's videos and tiers, with every annotation at its time.

The XML is read directly, because pympi gives no times to a tier that is nested two deep.
"""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from jaxslt.data.formats.tables import tidy
from jaxslt.errors import reading


class Annotation(NamedTuple):
    """A value and its times in milliseconds.

    One that only subdivides another has estimated times, and `is_aligned` is then False.
    """

    start: int
    end: int
    value: str
    is_aligned: bool


class Tier(NamedTuple):
    """A tier's annotations in their order. `orphans` more refer to one that does not exist."""

    name: str
    participant: str
    annotations: list[Annotation]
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
    placed = _aligned_annotations(root)
    waiting = list(root.iter("REF_ANNOTATION"))
    # Each round gives times to one more level of nested tiers.
    while ready := [each for each in waiting if each.attrib["ANNOTATION_REF"] in placed]:
        for each in ready:
            parent = placed[each.attrib["ANNOTATION_REF"]]
            placed[each.attrib["ANNOTATION_ID"]] = parent._replace(value=_value(each))
        waiting = [each for each in waiting if each.attrib["ANNOTATION_ID"] not in placed]
    tiers = []
    for tier in root.iter("TIER"):
        elements = tier.findall("ANNOTATION/*")
        annotations = []
        for parts in _subdivisions(elements):
            found = [placed[name] for name in parts if name in placed]
            annotations += [x._replace(is_aligned=False) for x in found] if parts[1:] else found
        annotations.sort(key=lambda each: each.start)
        name, participant = tidy(tier.attrib["TIER_ID"]), tidy(tier.get("PARTICIPANT", ""))
        tiers.append(Tier(name, participant, annotations, len(elements) - len(annotations)))
    return tiers


def _aligned_annotations(root: ElementTree.Element) -> dict[str, Annotation]:
    """Return the annotations that have time slots, by id. A slot without a time gets the last."""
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
        found[each.attrib["ANNOTATION_ID"]] = Annotation(start, end, _value(each), is_aligned)
    return found


def _subdivisions(elements: list[ElementTree.Element]) -> list[list[str]]:
    """Return a tier's ids, with those that divide one parent in a list of their own, in order."""
    following = {each.get("PREVIOUS_ANNOTATION"): each.attrib["ANNOTATION_ID"] for each in elements}
    chains = [[e.attrib["ANNOTATION_ID"]] for e in elements if not e.get("PREVIOUS_ANNOTATION")]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following.pop(chain[-1]))
    return chains


def _value(annotation: ElementTree.Element) -> str:
    return " ".join(tidy(annotation.findtext("ANNOTATION_VALUE") or "").split())
