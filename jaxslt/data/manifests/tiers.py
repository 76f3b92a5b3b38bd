"""Finds each signer's tiers and video in an ELAN file, and turns those tiers into cues."""

import bisect
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxslt.data.clips import SignTimes
from jaxslt.data.manifests import columns
from jaxslt.data.manifests.cues import Cue
from jaxslt.data.manifests.dialects import NAMES
from jaxslt.data.manifests.elan import Document, Tier, TierEntry, Video
from jaxslt.data.manifests.tables import column_name
from jaxslt.errors import JaxsltError, listing
from jaxslt.progress import Warn


class Track(NamedTuple):
    """A tier of sentences in one file, with the tiers of its glosses.

    `named_video` is the user's name for its video, or for a part of that name.
    """

    document: Document
    sentences: Tier
    glosses: list[Tier]
    named_video: str | None = None


def choose_tracks(
    documents: Sequence[Document], given: Mapping[str, str], warn: Warn
) -> list[Track]:
    """Return the tracks of all files, by the tiers that a user has `given` or by the usual names.

    A tier that no file has is refused. A file that has none of the sentences' tiers is left out.
    """
    if other := sorted(given.keys() - {"text", "gloss", "path"}):
        warn(f"an ELAN file has no {listing(other)} column, so that name is not used.")
    texts, glosses = (_tier_names(documents, role, given) for role in ("text", "gloss"))
    videos = given["path"].split(columns.JOINER) if "path" in given else []
    if len(videos) > 1 and len(videos) != len(texts):
        raise JaxsltError(
            f"There are {len(videos)} videos ({listing(videos)}) for {len(texts) or 1} tiers of "
            "sentences. Name one video for each tier, in the same order."
        )
    video_of = dict(zip(texts, videos, strict=True)) if len(videos) > 1 else {}
    has_usual = any(_named(each, NAMES["text"]) for each in documents)
    tracks, left_out, without_glosses = [], [], []
    for document in documents:
        sentences = _named(document, texts) if texts else _usual_sentences(document, has_usual)
        if not sentences:
            left_out.append(document)
            continue
        signs = _named(document, glosses) if "gloss" in given else _usual(document, "gloss")
        if glosses and not signs:
            without_glosses.append(document.path.name)
        for tier, own in zip(sentences, _glosses_of(sentences, signs, document, warn), strict=True):
            video = video_of.get(column_name(tier.name), given.get("path"))
            tracks.append(Track(document, tier, own, video))
    if left_out and not tracks:
        raise _choose_a_tier(left_out[0], "text")
    if left_out:
        names, tier_name = [each.path.name for each in left_out], given.get("text", "a usual tier")
        warn(f"left out {listing(names)}, with no sentences on {tier_name}.")
    if without_glosses:
        warn(f"there are no glosses on {given['gloss']} in {listing(without_glosses)}.")
    return tracks


def _tier_names(documents: Sequence[Document], role: str, given: Mapping[str, str]) -> list[str]:
    """Return the tiers that a user named for a role, in the spelling of `column_name`."""
    existing = [column_name(tier.name) for each in documents for tier in each.tiers]
    if role not in given or (role == "gloss" and columns.is_none(given[role], existing)):
        return []
    is_one = column_name(given[role]) in existing
    names = [given[role]] if is_one else given[role].split(columns.JOINER)
    if missing := [name for name in names if column_name(name) not in existing]:
        raise _choose_a_tier(documents[0], role, f"There is no tier {missing[0]}. ")
    return list(dict.fromkeys(map(column_name, names)))


def _choose_a_tier(document: Document, role: str, cause: str = "") -> JaxsltError:
    filled = [tier.name for tier in document.tiers if tier.annotations]
    return JaxsltError(
        f"{cause}{document.path} has annotations on the tiers {listing(filled, 30) or '(none)'}. "
        f'Choose the one with the {role}, by `columns={{"{role}": "TIER"}}` or data.columns.{role}.'
    )


def _named(document: Document, names: Sequence[str]) -> list[Tier]:
    """Return the tiers that have annotations and one of `names`, in the order of the names."""
    filled = [(column_name(tier.name), tier) for tier in document.tiers if tier.annotations]
    found = [(name, tier) for wanted in names for name, tier in filled if name == wanted]
    if len(dict(found)) < len(found):
        raise JaxsltError(
            f"{document.path} has tiers whose names differ only in case, spaces or hyphens: "
            f"{listing(tier.name for _, tier in found)}. Rename one."
        )
    return [tier for _, tier in found]


def _usual(document: Document, role: str) -> list[Tier]:
    if len(found := _named(document, NAMES[role])) > 1:
        raise _choose_a_tier(document, role)
    return found


def _usual_sentences(document: Document, any_has_usual: bool) -> list[Tier]:
    """Return the tier with a usual name. If no file has one, a file's only tier will do."""
    filled = [tier for tier in document.tiers if tier.annotations]
    if any_has_usual:
        return _usual(document, "text")
    if len(filled) > 1:
        raise _choose_a_tier(document, "text")
    return filled


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _glosses_of(
    sentences: list[Tier], glosses: list[Tier], document: Document, warn: Warn
) -> list[list[Tier]]:
    """Return the tiers of glosses that belong to each tier of sentences, by their participants."""
    found: list[list[Tier]] = [[] for _ in sentences]
    for tier in glosses:
        is_stated = all(each.participant for each in (tier, *sentences))
        if not is_stated and len(sentences) > 1:
            raise JaxsltError(
                f"{document.path} does not say whose glosses are on {tier.name}. Give the tiers "
                "their participants in ELAN, or read one signer at a time."
            )
        for own, sentence_tier in zip(found, sentences, strict=True):
            if not is_stated or sentence_tier.participant == tier.participant:
                own.append(tier)
    unused = listing(tier.name for tier in glosses if not any(tier in own for own in found))
    if unused and not any(found):
        raise JaxsltError(
            f"{document.path}: the glosses on {unused} and the sentences have different "
            'participants. Name their own tier with `columns={"gloss": "TIER"}`, or none with '
            '`columns={"gloss": "none"}`, or correct the participants in ELAN.'
        )
    if unused:
        warn(f"{document.path}: {unused} is not used, since its signer has no sentences.")
    return found


def possible_videos(track: Track) -> list[Video]:
    """Return the linked videos that may show the track's signer."""
    videos = track.document.videos
    if track.named_video:
        wanted = track.named_video.strip().casefold()
        exact = [each for each in videos if wanted in (each.name.casefold(), _stem(each))]
        if found := exact or [each for each in videos if wanted in each.name.casefold()]:
            return found
        raise JaxsltError(
            f"{track.document.path} links no video whose name has {track.named_video}, only "
            f"{listing(each.name for each in videos) or '(none)'}. Name one of those, or give "
            "another recording as `root=`."
        )
    # The Corpus NGT has the participant in a video's name, as in CNGT0100_S002_b.mpg.
    participant = set(_words(track.sentences.participant))
    own = [each for each in videos if participant and participant <= set(_words(_stem(each)))]
    return own or videos


def _stem(video: Video) -> str:
    return os.path.splitext(video.name)[0].casefold()  # noqa: PTH122


def cues_of(track: Track, offset: int, warn: Warn) -> list[Cue]:
    """Return a track's sentences with their glosses, at their times in a video with this offset.

    A gloss belongs to the sentence that contains its midpoint.
    """
    path, sentences = track.document.path, track.sentences
    for tier in (sentences, *track.glosses):
        if tier.orphans:
            warn(f"{path}: left out {tier.orphans} annotations on {tier.name} that have no parent.")
    signs = _signs(track.glosses)
    by_middle = sorted(((x.start + x.end) / 2, index) for index, x in enumerate(signs))
    cues = []
    for start, end, value, is_aligned in sentences.annotations:
        if not is_aligned:
            raise JaxsltError(f"{path}: {value[:40]!r} on {sentences.name} has no times. Align it.")
        first, last = (bisect.bisect_left(by_middle, (time, 0)) for time in (start, end))
        inside = sorted(index for _, index in by_middle[first:last])
        gloss = " ".join(signs[index].value for index in inside)
        seconds = (start + offset) / 1000, (end + offset) / 1000
        times = _sign_times([signs[index] for index in inside], start, end)
        cues.append(Cue(*seconds, value, gloss, sentences.participant, times))
    return sorted(cues)


def _sign_times(signs: Sequence[TierEntry], start: int, end: int) -> SignTimes:
    """Return the glosses' times within their sentence, if each has times of its own."""
    if end <= start or not all(x.is_aligned and len(x.value.split()) == 1 for x in signs):
        return ()
    length = end - start
    return tuple(
        (max(x.start - start, 0) / length, min(x.end - start, length) / length) for x in signs
    )


def _signs(tiers: list[Tier]) -> list[TierEntry]:
    """Return the tiers' glosses in the order of their starts.

    Corpora write a two-handed sign on the tier of each hand. So a gloss is left out while another
    tier has the same one.
    """
    every = [(x, number) for number, tier in enumerate(tiers) for x in tier.annotations if x.value]
    signs = []
    latest: dict[str, tuple[int, int]] = {}  # When each gloss last ended, and on which tier.
    for sign, number in sorted(every, key=lambda each: each[0].start):
        end, tier = latest.get(sign.value, (sign.start, number))
        if tier == number or sign.start >= end:
            signs.append(sign)
            latest[sign.value] = sign.end, number
    return signs
