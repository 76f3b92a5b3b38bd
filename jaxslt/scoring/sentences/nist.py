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
from jaxslt.scoring.sentences.sentence_file import Segment, SentenceFile, Sentences

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_STM = re.compile(rf"(\S+) (\S+) \S+ ({_NUMBER}) ({_NUMBER})(?: (.*))?")
_CTM = re.compile(rf"(\S+) (\S+) ({_NUMBER}) ({_NUMBER})(?: (\S+))?(?: (?:{_NUMBER}|NA)(?: .*)?)?")
_TRN = re.compile(r"(.*?) ?\(([^()]+)\)")
_UNSCORED = "IGNORE_TIME_SEGMENT_IN_SCORING"


class _Word(NamedTuple):
    start: float
    middle: float
    text: str


def looks_like_stm(file: SentenceFile) -> bool:
    """Tell whether a file's first line, apart from comments, is one of an STM file."""
    return _starts_with(_STM, file)


def looks_like_ctm(file: SentenceFile) -> bool:
    """Tell whether a file's first line, apart from comments, is one of a CTM file."""
    return _starts_with(_CTM, file)


def _starts_with(pattern: re.Pattern[str], file: SentenceFile) -> bool:
    """Tell whether the first line has this form, with a usual channel and a decimal time."""
    found = pattern.fullmatch(next(iter(_lines(file).values()), ""))
    return bool(found and re.fullmatch(r"[\dA-B]", found[2]) and "." in found[3] + found[4])


def _lines(file: SentenceFile) -> dict[int, str]:
    """Return the lines by their number, without empty ones and comments."""
    numbered = ((number, " ".join(line.split())) for number, line in enumerate(file.lines, 1))
    return {number: line for number, line in numbered if line and not line.startswith(";;")}


def _fields(pattern: re.Pattern[str], form: str, file: SentenceFile) -> list[tuple[str, ...]]:
    rows = []
    for number, line in _lines(file).items():
        where = f"{file.path}, line {number}"
        if not (found := pattern.fullmatch(line)):
            raise JaxsltError(f"{where} is {line[:100]!r}. Write it as {form}.")
        if re.search(r"(^| )\{ .* / .*\}|<ALT(_BEGIN)?>", line):
            raise JaxsltError(f"{where} offers alternative words, which are not scored. Keep one.")
        rows.append(found.groups(""))
    return rows


def read_trn(file: SentenceFile) -> Sentences:
    """Read a file whose lines end in their id."""
    rows = _fields(_TRN, "WORDS (ID)", file)
    ids, texts = [name for _, name in rows], [text for text, _ in rows]
    return Sentences(str(file.path), ids, texts, are_glosses=True)


def read_stm(file: SentenceFile) -> Sentences:
    """Read a file with a line for each sentence. A recording's only sentence has its name as id."""
    rows = _fields(_STM, "RECORDING CHANNEL SIGNER START END WORDS", file)
    # A label such as <o,f0,male> or <o> may precede the words. A gloss such as <unk> is none.
    label = re.compile(r"^<(\S*,\S*|[oO])>")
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
    name = str(file.path)
    return Sentences(name, ids, texts, are_glosses=True, segments=segments, unscored=unscored)


def read_ctm(file: SentenceFile) -> Sentences:
    """Read a file with a line for each word, and join the words into the references' sentences."""
    tracks: dict[tuple[str, str], list[_Word]] = collections.defaultdict(list)
    rows = _fields(_CTM, "RECORDING CHANNEL START DURATION WORD", file)
    for recording, channel, start, duration, text in rows:
        word = _Word(float(start), float(start) + float(duration) / 2, text)
        tracks[recording, channel].append(word)
    for words in tracks.values():
        words.sort(key=lambda word: word.start)
    known = file.known
    if known.ids and any(segment.channel for segment in known.segments):
        ids, sentences = known.ids, _into_segments(tracks, file)
    else:
        ids = [recording for recording, _ in tracks]
        sentences = [[word.text for word in words] for words in tracks.values()]
        # A CTM has no line for a clip in which nothing was recognised.
        if file.match != "order" and known.ids and set(ids) <= set(known.ids):
            absent = sorted(set(known.ids) - set(ids))
            ids, sentences = ids + absent, sentences + [[] for _ in absent]
    notes = []
    if empty := [name for name, words in zip(ids, sentences, strict=True) if not any(words)]:
        notes.append(f"no word is given for {listing(empty, 3)}, which counts as an empty sentence")
    texts = [" ".join(words) for words in sentences]
    return Sentences(str(file.path), ids, texts, tuple(notes), are_glosses=True)


def _into_segments(
    tracks: dict[tuple[str, str], list[_Word]], file: SentenceFile
) -> list[list[str]]:
    """Return the words of each of an STM's sentences.

    As in sclite, a word belongs to the first segment that ends after its middle, or to the last.
    """
    known = file.known
    every: Sequence[Segment] = (*known.segments, *known.unscored)
    in_track = collections.defaultdict(list)
    for index in sorted(range(len(every)), key=lambda index: every[index].end):
        in_track[every[index].recording, every[index].channel].append(index)
    if unknown := [" channel ".join(track) for track in tracks if track not in in_track]:
        raise JaxsltError(
            f"{file.path} has words for {listing(unknown, 3)}, which {known.name} lacks. "
            "Score it against the references of the same clips."
        )
    sentences: list[list[str]] = [[] for _ in every]
    for track, words in tracks.items():
        ends = [every[index].end for index in in_track[track]]
        for word in words:
            place = min(bisect.bisect_right(ends, word.middle), len(ends) - 1)
            sentences[in_track[track][place]].append(word.text)
    return sentences[: len(known.segments)]
