"""The formats of NIST's sclite, in which sign language recognition is scored.

STM    RECORDING CHANNEL SIGNER START END WORDS...
CTM    RECORDING CHANNEL START DURATION WORD [CONFIDENCE]
TRN    WORDS... (ID)
"""

import bisect
import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxslt.errors import JaxsltError, listing
from jaxslt.scoring.sentences.sentence_file import Segment, Sentences, Source, most

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_STM = re.compile(rf"(\S+) (\S+) \S+ ({_NUMBER}) ({_NUMBER})(?: (.*))?")
_CTM = re.compile(rf"(\S+) (\S+) ({_NUMBER}) ({_NUMBER})(?: (\S+))?(?: (?:{_NUMBER}|NA)(?: .*)?)?")
_TRN = re.compile(r"(.*?) ?\(([^()]+)\)")
_UNSCORED = "IGNORE_TIME_SEGMENT_IN_SCORING"


class _Word(NamedTuple):
    start: float
    middle: float
    text: str


def looks_like_stm(source: Source) -> bool:
    return _looks_like(_STM, source)


def looks_like_ctm(source: Source) -> bool:
    return _looks_like(_CTM, source)


def _looks_like(pattern: re.Pattern[str], source: Source) -> bool:
    """Tell whether most lines have this form, with a usual channel and a decimal time."""

    def fits(line: str) -> bool:
        found = pattern.fullmatch(line)
        return bool(found and re.fullmatch(r"[\dA-B]", found[2]) and "." in found[3] + found[4])

    return most(fits, _lines(source).values())


def _lines(source: Source) -> dict[int, str]:
    """Return the lines by their number, without empty ones and comments."""
    numbered = ((number, " ".join(line.split())) for number, line in enumerate(source.lines, 1))
    return {number: line for number, line in numbered if line and not line.startswith(";;")}


def _fields(pattern: re.Pattern[str], form: str, source: Source) -> list[tuple[str, ...]]:
    rows = []
    for number, line in _lines(source).items():
        where = f"{source.path}, line {number}"
        if not (found := pattern.fullmatch(line)):
            raise JaxsltError(f"{where} is {line[:100]!r}. Write it as {form}.")
        if re.search(r"(^| )\{ .* / .*\}|<ALT(_BEGIN)?>", line):
            raise JaxsltError(f"{where} offers alternative words, which are not scored. Keep one.")
        rows.append(found.groups(""))
    return rows


def read_trn(source: Source) -> Sentences:
    """Read a file whose lines end in their id."""
    rows = _fields(_TRN, "WORDS (ID)", source)
    ids, texts = [name for _, name in rows], [text for text, _ in rows]
    return Sentences(str(source.path), ids, texts, are_glosses=True)


def read_stm(source: Source) -> Sentences:
    """Read a file with a line for each sentence. A recording's only sentence has its name as id."""
    rows = _fields(_STM, "RECORDING CHANNEL SIGNER START END WORDS", source)
    # A label such as <o,f0,male> may precede the words. A gloss such as <unk> is none.
    all_have_labels = len(rows) > 1 and all(words.startswith("<") for *_, words in rows)
    label = re.compile(r"^<\S*>" if all_have_labels else r"^<\S*,\S*>")
    segments, texts, unscored = [], [], []
    for recording, channel, start, end, words in rows:
        segment, text = Segment(recording, channel, float(start), float(end)), label.sub("", words)
        if text.strip().upper() == _UNSCORED:
            unscored.append(segment)
        else:
            segments.append(segment)
            texts.append(text)
    counts = collections.Counter(each.recording for each in segments)
    ids = [
        x.recording if counts[x.recording] == 1 else f"{x.recording}_{x.channel}_{x.start}"
        for x in segments
    ]
    name = str(source.path)
    return Sentences(name, ids, texts, are_glosses=True, segments=segments, unscored=unscored)


def read_ctm(source: Source) -> Sentences:
    """Read a file with a line for each word, and join the words into the references' sentences."""
    tracks: dict[tuple[str, str], list[_Word]] = collections.defaultdict(list)
    rows = _fields(_CTM, "RECORDING CHANNEL START DURATION WORD", source)
    for recording, channel, start, duration, text in rows:
        word = _Word(float(start), float(start) + float(duration) / 2, text)
        tracks[recording, channel].append(word)
    for words in tracks.values():
        words.sort(key=lambda word: word.start)
    known = source.known
    if known.ids and any(segment.channel for segment in known.segments):
        ids, sentences = known.ids, _into_segments(tracks, source)
    else:
        ids = [recording for recording, _ in tracks]
        sentences = [[word.text for word in words] for words in tracks.values()]
        # A CTM has no line for a clip in which nothing was recognised.
        if source.match != "order" and known.ids and set(ids) <= set(known.ids):
            absent = sorted(set(known.ids) - set(ids))
            ids, sentences = ids + absent, sentences + [[] for _ in absent]
    notes = []
    if empty := [name for name, words in zip(ids, sentences, strict=True) if not any(words)]:
        notes.append(f"no word is given for {listing(empty, 3)}, which counts as an empty sentence")
    texts = [" ".join(words) for words in sentences]
    return Sentences(str(source.path), ids, texts, tuple(notes), are_glosses=True)


def _into_segments(tracks: dict[tuple[str, str], list[_Word]], source: Source) -> list[list[str]]:
    """Return the words of each of an STM's sentences.

    As in sclite, a word belongs to the first segment that ends after its middle, or to the last.
    """
    known = source.known
    every: Sequence[Segment] = (*known.segments, *known.unscored)
    in_track = collections.defaultdict(list)
    for index in sorted(range(len(every)), key=lambda index: every[index].end):
        in_track[every[index].recording, every[index].channel].append(index)
    if unknown := [" channel ".join(track) for track in tracks if track not in in_track]:
        raise JaxsltError(
            f"{source.path} has words for {listing(unknown, 3)}, which {known.name} lacks. "
            "Score it against the references of the same clips."
        )
    sentences: list[list[str]] = [[] for _ in every]
    for track, words in tracks.items():
        ends = [every[index].end for index in in_track[track]]
        for word in words:
            place = min(bisect.bisect_right(ends, word.middle), len(ends) - 1)
            sentences[in_track[track][place]].append(word.text)
    return sentences[: len(known.segments)]
