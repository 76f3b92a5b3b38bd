"""Reads and writes the cues of SubRip and WebVTT files, and keeps their text as it is.

pysubs2 only formats the times. As a reader, it would take braces and backslashes in the text for
markup, and any line with two times for the start of a cue.
"""

import html
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jaxslt import progress
from jaxslt.data import limits
from jaxslt.data.clips import SignTimes
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_text
from jaxslt.progress import Warn

SUFFIXES = (".srt", ".vtt", ".eaf")

_TIME = r"\d{1,9}(:\d{1,9}){1,2}[.,]\d+"
TIMING = re.compile(rf"\s*(?P<start>{_TIME})\s*-+\s*>\s*(?P<end>{_TIME})(\s|$)")
# A line that was meant to start a cue: it has a time and an arrow, or two times with fractions.
_BROKEN_TIMING = re.compile(
    rf"\s*\d+:\d[\d:.,]*\W*[>→]\s*(\d+:\d[\d:.,]*\s*)?$|\s*{_TIME}\D{{1,12}}\d+:\d|.*{_TIME}\W+{_TIME}"
)
_MARKUP = re.compile(
    r"</?([biusc]|font|span|v|lang|ruby|rt)(\.[\w.-]+)?>|<(font|span|v|lang)(\.[\w.-]+)? [^<>]*>"
    rf"|<{_TIME}>|\{{\\[a-z\d][^{{}}]*\}}",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_START_OF_MARKUP = re.compile(f"(?={_MARKUP.pattern}|{_LINE_BREAK.pattern}).", re.IGNORECASE)
_WEBVTT_BLOCK = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_INVISIBLE = "\u200b"  # A space without width.
_MOMENT = 0.05  # Seconds. Nobody can read a cue that is this short, or see a gap that is.


class Cue(NamedTuple):
    """A sentence with its times in seconds."""

    start: float
    end: float
    text: str
    gloss: str = ""
    signer: str = ""
    sign_times: SignTimes = ()


def read_subtitles(path: Path, warn: Warn = progress.warn) -> list[Cue]:
    """Read a SubRip or WebVTT file's cues, without their markup."""
    text = read_text(path)
    form = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    lines = text.split("\n")
    starts: list[int] = []
    times = []
    for index, line in enumerate(lines):
        starts_text = starts[-1:] == [index - 1]  # A sentence may well be about two times.
        if timing := TIMING.match(line):
            starts.append(index)
            times.append((_seconds(timing["start"]), _seconds(timing["end"])))
        elif not starts_text and _BROKEN_TIMING.match(line[:200]):
            raise _broken(path, lines, index)
    if not starts:
        raise JaxsltError(f"{path} has no cue such as 00:00:01,000 --> 00:00:02,500. Add one.")
    if form == "srt":
        _text_lines(path, lines, -1, starts[0], form)  # The first cue may be the broken one.
    cues = []
    for start, end, seconds in zip(starts, [*starts[1:], len(lines)], times, strict=True):
        body = "\n".join(_text_lines(path, lines, start, end, form))
        if len(body) > 4 * limits.CHARACTERS:
            raise JaxsltError(f"{path}, line {start + 1}: the cue is far too long. Split it.")
        body = _MARKUP.sub("", _LINE_BREAK.sub("\n", body))
        body = html.unescape(body) if form == "vtt" else body
        cues.append(Cue(*seconds, body.replace(_INVISIBLE, "")))
    cues = _unrolled(cues, path, warn)
    _warn_of_growing(cues, path, warn)
    return cues


def _seconds(time: str) -> float:
    """Return a time such as 01:02:03,500 or 02:03.500 in seconds, to the millisecond."""
    parts = reversed(time.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 3)


def _broken(path: Path, lines: list[str], index: int) -> JaxsltError:
    return JaxsltError(
        f"{path}, line {index + 1}: {lines[index][:80]!r} should be a cue's times. Write them as "
        "00:00:01,000 --> 00:00:02,500, with two plain hyphens in the arrow."
    )


def _text_lines(path: Path, lines: list[str], start: int, end: int, form: str) -> list[str]:
    """Return the text between the timing lines `start` and `end`.

    The next cue's number or name is left out, and so are WebVTT's notes.
    """
    runs = itertools.groupby(range(start + 1, end), key=lambda index: bool(lines[index].strip()))
    blocks = [list(block) for is_filled, block in runs if is_filled]
    if blocks and end < len(lines):
        last = blocks[-1][-1]
        stands_alone = len(blocks[-1]) == 1 and last > start + 1
        touches_next = last == end - 1
        is_number = lines[last].strip().isdecimal()
        is_name = form == "vtt" and stands_alone and touches_next
        if is_name or (is_number and (touches_next or stands_alone)):
            blocks[-1].pop()
    text: list[str] = []
    for block in filter(None, blocks):
        first, is_apart = lines[block[0]], block[0] > start + 1 or start < 0
        if is_apart and form == "vtt" and _WEBVTT_BLOCK.match(first):
            continue
        if is_apart and first.strip().isdecimal() and len(block) > 1:
            raise _broken(path, lines, block[1])
        if is_apart and text and (arrows := [index for index in block if "-->" in lines[index]]):
            raise _broken(path, lines, arrows[0])
        if form == "vtt" and text and not lines[block[0] - 1]:  # An empty line ends a cue.
            raise _broken(path, lines, block[0])
        text += [lines[index] for index in block]
    return text


def _unrolled(cues: list[Cue], path: Path, warn: Warn) -> list[Cue]:
    """Return the cues with their text on one line. Of rolling captions, only new lines are kept.

    Captions start to roll where a cue follows the one before it at once, repeats that one's last
    lines, and either adds a line or lasts only a moment. They roll for as long as lines repeat.
    """
    kept, rolled = [], []
    before: list[str] = []
    previous_end, is_rolling = 0.0, False
    for number, cue in enumerate(cues, 1):
        lines = [" ".join(line.split()) for line in cue.text.split("\n") if line.strip()]
        new = _new_lines(before, lines)
        follows_at_once = cue.start - previous_end < _MOMENT
        is_brief = cue.end - cue.start < _MOMENT
        if new != lines:
            is_rolling = is_rolling or (follows_at_once and (bool(new) or is_brief))
        elif lines:
            is_rolling = False
        if is_rolling:
            rolled.append(number)
        if new or not is_rolling:
            kept.append(cue._replace(text=" ".join(new if is_rolling else lines)))
        before, previous_end = lines, cue.end
    if rolled:
        warn(
            f"{path} has rolling captions (cue {listing(rolled, 3)}). Each line is read once, in "
            "the cue where it appears."
        )
    return kept


def _warn_of_growing(cues: list[Cue], path: Path, warn: Warn) -> None:
    """Warn of three cues in a row of which each repeats the one before and adds words.

    They are not refused, because a model may write such sentences, and those must be scored.
    """
    grows = [after.text.startswith(f"{cue.text} ") for cue, after in itertools.pairwise(cues)]
    if any(map(all, itertools.pairwise(grows))):
        warn(
            f"{path} seems to have rolling captions: some cues repeat the one before and add "
            "words. Each is read as a sentence. Keep only the complete ones."
        )


def _new_lines(before: list[str], lines: list[str]) -> list[str]:
    """Return a cue's lines without those at its top that the cue before it ended with."""
    for count in range(min(len(before), len(lines)), 0, -1):
        if before[-count:] == lines[:count]:
            return lines[count:]
    return lines


def format_subtitles(cues: Iterable[tuple[int, int, str]], form: str) -> str:
    """Return an "srt" or "vtt" file of cues, each with a start and an end in milliseconds."""
    from pysubs2.formats import get_format_class

    timestamp = get_format_class(form).ms_to_timestamp  # type: ignore[attr-defined]
    blocks = ["WEBVTT\n\n"] if form == "vtt" else []
    for number, (start, end, text) in enumerate(cues, 1):
        text = " ".join(text.split())
        if form == "vtt":
            text = html.escape(text, quote=False).replace("{\\", "{&#92;")
        else:
            # SubRip has no escapes. An invisible character keeps words from being read as markup.
            text = _START_OF_MARKUP.sub(rf"\g<0>{_INVISIBLE}", text)
            text = _INVISIBLE + text if TIMING.match(text) else text
        blocks.append(f"{number}\n{timestamp(start)} --> {timestamp(end)}\n{text}\n\n")
    return "".join(blocks)
