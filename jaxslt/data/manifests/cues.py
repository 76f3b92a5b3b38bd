"""The cues of SubRip and WebVTT files, read and written so that their text stays as it is.

pysubs2 reads and writes only the times. It would take braces and backslashes in the text for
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
from jaxslt.errors import JaxsltError, reading
from jaxslt.files import read_text
from jaxslt.progress import Warn

SUFFIXES = (".srt", ".vtt", ".eaf")

_TIME = r"\d+(:\d+){1,2}[.,]\d+"
TIMING = re.compile(rf"\s*{_TIME}\s*-+\s*>\s*{_TIME}(\s|$)")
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


class Cue(NamedTuple):
    """A sentence with its times in seconds."""

    start: float
    end: float
    text: str
    gloss: str = ""
    signer: str = ""


def read_subtitles(path: Path, warn: Warn = progress.warn) -> list[Cue]:
    """Read a SubRip or WebVTT file's cues, without their markup."""
    import pysubs2

    text = read_text(path)
    form = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    lines = text.split("\n")
    starts: list[int] = []
    for index, line in enumerate(lines):
        starts_text = starts[-1:] == [index - 1]  # A sentence may well be about two times.
        if TIMING.match(line):
            starts.append(index)
        elif not starts_text and _BROKEN_TIMING.match(line[:200]):
            raise _broken(path, lines, index)
    if not starts:
        raise JaxsltError(f"{path} has no cue such as 00:00:01,000 --> 00:00:02,500. Add one.")
    if form == "srt":
        _text_lines(path, lines, -1, starts[0], form)  # The first cue may be the broken one.
    cues = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        body = "\n".join(_text_lines(path, lines, start, end, form))
        if len(body) > 4 * limits.CHARACTERS:
            raise JaxsltError(f"{path}, line {start + 1}: the cue is far too long. Split it.")
        timing = lines[start].replace(",", ".") if form == "vtt" else lines[start]
        with reading(f"{path}, line {start + 1},", "a cue with a start and an end"):
            (timed,) = pysubs2.SSAFile.from_string(f"{timing}\n.", format_=form)
        body = _MARKUP.sub("", _LINE_BREAK.sub("\n", body))
        body = html.unescape(body) if form == "vtt" else body
        cues.append(Cue(timed.start / 1000, timed.end / 1000, body.replace(_INVISIBLE, "")))
    return [cue._replace(text=" ".join(cue.text.split())) for cue in _unrolled(cues, path, warn)]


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
    """Keep only the new lines of rolling captions, in which a cue repeats the lines before it."""
    shown = [[" ".join(x.split()) for x in cue.text.split("\n") if x.strip()] for cue in cues]
    new = shown[:1] + [_new_lines(*pair) for pair in itertools.pairwise(shown)]
    repeating = [lines for lines, whole in zip(new, shown, strict=True) if lines != whole]
    if len(repeating) > len(cues) / 3 and any(repeating):
        warn(f"{path} has rolling captions. Each line is read once, in the cue where it appears.")
        pairs = zip(cues, new, strict=True)
        return [cue._replace(text=" ".join(lines)) for cue, lines in pairs if lines]
    texts = [" ".join(lines) for lines in shown]
    growing = sum(after.startswith(f"{before} ") for before, after in itertools.pairwise(texts))
    if growing > len(cues) / 2:
        warn(
            f"{path} seems to have rolling captions: most cues repeat the one before and add some "
            "words. Each is read as a sentence. Keep only the complete ones."
        )
    return cues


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
