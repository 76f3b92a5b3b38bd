"""What every reader of sentences takes and returns."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxslt.data.clips import Clip, Rows
from jaxslt.data.manifests.tables import refuse_fence
from jaxslt.files import read_lines

Match = Literal["auto", "id", "order"]

ORDER_ADVICE = 'If each line is one whole sentence, add `match="order"`.'
LABEL = r"(?:^|[,;|\t] *)({}) ?(?::(?: +|$)|=)"  # As in "sample: 7, prediction: …".
ends_in_note = re.compile(r"(\d\.\d+(e-?\d+)?\]?|\(\S*\d\S*\))$").search  # As in "[0.93]".


class Segment(NamedTuple):
    """Where a sentence is in a recording, in seconds."""

    recording: str
    channel: str
    start: float
    end: float


class Sentences(NamedTuple):
    """The sentences of a file or a list.

    Attributes:
        name: what messages call them.
        ids: each sentence's id, if they have ids.
        texts: the sentences.
        notes: what the user should know about how they were read.
        ids_may_be_words: then they count as ids only if the other file has ids too.
        may_have_header: the first line differs from the others as a header would.
        are_glosses: the file says that they are, so they are split at spaces alone.
        segments: each sentence's times, if the file has times.
        unscored: parts of recordings whose words are not to be scored.
    """

    name: str
    ids: list[str] | None
    texts: list[str]
    notes: tuple[str, ...] = ()
    ids_may_be_words: bool = False
    may_have_header: bool = False
    are_glosses: bool = False
    segments: Sequence[Segment] = ()
    unscored: Sequence[Segment] = ()

    @classmethod
    def of(cls, name: str, clips: Sequence[Clip]) -> "Sentences":
        """Return the sentences of some clips."""
        return cls(name, [clip.id for clip in clips], [clip.text for clip in clips])

    @classmethod
    def of_rows(cls, name: str, rows: Rows) -> "Sentences":
        """Return the sentences of a manifest's rows, with their times if all have some."""
        segments = [
            Segment(at.path.stem, "", at.span.start, at.span.end)
            for _, at in rows
            if at.span and at.span.end and at.span.unit == "seconds"
        ]
        found = cls.of(name, [clip for clip, _ in rows])
        return found._replace(segments=segments) if len(segments) == len(rows) else found


@dataclasses.dataclass(frozen=True)
class Source:
    """A file of sentences, and what the user has said about it.

    Attributes:
        path: the file.
        match: whether its lines start with an id.
        field: which field is the sentence, counted from 1.
        references: what its sentences will be scored against. They show what is an id and what is
            text. Without them, the file holds references itself.
    """

    path: Path
    match: Match = "auto"
    field: int | None = None
    references: Sentences | None = None

    @functools.cached_property
    def lines(self) -> list[str]:
        """The file's lines. They are read once, because the file may be a pipe."""
        lines = read_lines(self.path)
        refuse_fence(lines, self.path)
        return lines

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def known(self) -> Sentences:
        """The references, or no sentences if there are none."""
        return self.references or Sentences("", None, [])

    @property
    def field_option(self) -> str:
        """The name of the option that gives this file's `field`."""
        return "field" if self.references else "reference_field"

    @property
    def is_guessing(self) -> bool:
        """Whether the user has left it to the reader to tell the file's form."""
        return self.match == "auto" and not self.field

    @property
    def has_whole_lines(self) -> bool:
        """Whether the user has said that each line is one whole sentence."""
        return self.match == "order" and not self.field

    def own_labels(self, texts: Iterable[str]) -> list[str]:
        """Return the labels ("hyp: ") that nearly all texts have, unless the references do too."""
        theirs = _labels(self.known.texts)
        return [label for label in _labels(texts) if label not in theirs]


def _labels(lines: Iterable[str]) -> list[str]:
    found = [set(re.findall(LABEL.format(r"[^\W\d][\w -]{0,30}?"), line)) for line in lines]
    counts = collections.Counter(label for each in found for label in each)
    return sorted(label for label, count in counts.items() if count > 0.9 * len(found))


def most(test: Callable[[str], object], texts: Iterable[str], share: float = 0.5) -> bool:
    """Tell whether more than a share of the texts pass a test."""
    passed = [bool(test(text)) for text in texts]
    return sum(passed) > share * len(passed)


def looks_like_words(name: str) -> bool:
    """Tell whether the start of a line looks more like words than like an id."""
    return not re.search(r"^[!-~]*$|\d|_", name)


def has_bar(text: str) -> bool:
    return "|" in text


def has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def of_lines(
    source: Source, ids: list[str] | None, texts: list[str], notes: Iterable[str]
) -> Sentences:
    """Return the sentences of a file without a header, with the doubts that its ids raise."""
    found = Sentences(str(source.path), ids, texts, tuple(notes))
    if not (ids and source.is_guessing):
        return found
    is_odd = len(ids) > 2 and not has_digit(ids[0]) and all(map(has_digit, ids[1:]))
    return found._replace(ids_may_be_words=most(looks_like_words, ids), may_have_header=is_odd)
