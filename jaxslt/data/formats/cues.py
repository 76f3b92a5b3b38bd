"""SubRip, WebVTT and ELAN files as the clips of one recording."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from jaxslt.data import limits
from jaxslt.data.formats.tables import column_name
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.files import read_text

SUFFIXES = (".srt", ".vtt", ".eaf")


class Cue(NamedTuple):
    start: float  # Seconds.
    end: float
    text: str
    gloss: str = ""
    signer: str = ""


class Annotated(NamedTuple):
    recordings: list[str]  # What the recording may be called, the likeliest first.
    cues: list[Cue]


def read_annotations(
    path: Path,
    usual: Mapping[str, Sequence[str]],
    choose: Callable[[Sequence[str]], Mapping[str, str]],
) -> Annotated:
    """Read a file's cues, and the names that its recording may have.

    `choose` takes an ELAN file's tiers, and returns those that the user named for the `text` and
    the `gloss`. A role that it leaves out gets a tier with one of its `usual` names.
    """
    own = [path.stem, re.sub(r"\.[a-z]{2,3}(-\w+)?$", "", path.stem)]  # As in film.en.srt.
    if path.suffix.lower() != ".eaf":
        return Annotated(own, _subtitles(path))
    from pympi.Elan import Eaf

    with reading(path, "an ELAN file"):
        document = Eaf(str(path.absolute()), suppress_version_warning=True)
        media = [m for m in document.media_descriptors if "audio" not in m.get("MIME_TYPE", "")]
        first = media[0] if media else {}
        urls = [unquote(first.get(key) or "") for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL")]
        linked = [urls[0].replace("\\", "/"), *(re.split(r"[/\\]", url)[-1] for url in urls)]
        offset = int(first.get("TIME_ORIGIN") or 0)
        chosen = choose([column_name(tier) for tier in document.tiers])
        cues = _tiers(document, usual, chosen, offset, path)
    return Annotated([*filter(None, linked), *own], cues)


def _subtitles(path: Path) -> list[Cue]:
    """pysubs2 takes any line with two times for a cue's, and every other line for text.

    So it gets each cue alone, without WebVTT's notes, cue names and times of words.
    """
    import pysubs2

    text = read_text(path)
    form = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    lines, cues = text.split("\n"), []
    starts = [
        n for n, line in enumerate(lines) if re.search(r"-->|^\s*\d+:\d[\d:.,]* *-+ *>", line)
    ]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        body = lines[start + 1 : end]
        if form == "vtt" and "" in body:
            body = body[: body.index("")]
        elif end < len(lines) and body and body[-1].strip().isdecimal():
            body = body[:-1]  # The next cue's number.
        if len(words := " ".join(body)) > 4 * limits.CHARACTERS:
            raise JaxsltError(f"{path}, line {start + 1}: the cue is far too long. Split it.")
        words = re.sub(r"<\d[\d:.]*>", "", words)
        with reading(f"{path}, line {start + 1},", "a cue with a start and an end"):
            # The second line is a placeholder, since a sentence may hold two times itself.
            (timed,) = pysubs2.SSAFile.from_string(f"{lines[start]}\n.", format_=form)
        timed.text = re.sub(r"</?[a-zA-Z][^<>]*>", "", words)
        plain = html.unescape(timed.plaintext) if form == "vtt" else timed.plaintext
        cues.append(Cue(timed.start / 1000, timed.end / 1000, plain))
    if not cues:
        raise JaxsltError(f"{path} has no cue such as 00:00:01,000 --> 00:00:02,500. Add one.")
    return cues


def _tiers(
    document: Any,
    usual: Mapping[str, Sequence[str]],
    chosen: Mapping[str, str],
    offset: int,
    path: Path,
) -> list[Cue]:
    filled = [name for name, (aligned, linked, *_) in document.tiers.items() if aligned or linked]

    def tier(role: str) -> str | None:
        wanted = [column_name(chosen[role])] if role in chosen else usual[role]
        found = [name for name in filled if column_name(name) in wanted]
        if len(found) == 1 or (role == "gloss" and role not in chosen and not found):
            return next(iter(found), None)
        if role == "text" and role not in chosen and len(filled) == 1:
            return str(filled[0])
        raise JaxsltError(
            f"{path} has annotations on the tiers {listing(filled, 30) or '(none)'}. Choose the "
            f'one with the {role}, by `columns={{"{role}": "TIER"}}` or data.columns.{role}.'
        )

    sentences, signs = tier("text"), tier("gloss")
    glosses, last = [], 0
    for start, end, value, *_ in document.get_annotation_data_for_tier(signs) if signs else ():
        last = last if start is None else start  # A subdivision need not have its own times.
        glosses.append(((last + (last if end is None else end)) / 2, value))
    glosses.sort(key=lambda gloss: gloss[0])
    signer, cues = document.tiers[sentences][2].get("PARTICIPANT") or "", []
    for start, end, value, *_ in document.get_annotation_data_for_tier(sentences):
        if start is None or end is None:
            raise JaxsltError(f"{path}: {value[:40]!r} on {sentences} has no times. Align it.")
        gloss = " ".join(sign for middle, sign in glosses if start <= middle < end)
        cues.append(Cue((start + offset) / 1000, (end + offset) / 1000, value, gloss, signer))
    return sorted(cues)
