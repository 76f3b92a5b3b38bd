"""The file that every reader of sentences takes, and the sentences that it returns."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from jaxslt.data.clips import Clip, Rows
from jaxslt.data.manifests.tables import refuse_fence
from jaxslt.files import read_lines

Match = Literal["auto", "id", "order"]

ORDER_ADVICE = 'If each line is one whole sentence, add `match="order"`.'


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
        are_glosses: the file says that they are, so they are split at spaces alone.
        segments: each sentence's times, if the file has times.
        unscored: parts of recordings whose words are not to be scored.
    """

    name: str
    ids: list[str] | None
    texts: list[str]
    notes: tuple[str, ...] = ()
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
class SentenceFile:
    """A file of sentences, and what the user has said about it.

    Attributes:
        path: the file.
        match: whether its lines start with an id.
        field: which field is the sentence, counted from 1.
        references: what its sentences will be scored against. Without them, the file holds
            references itself.
        unwritten: the lines of a file that is not written yet. They are read in place of `path`.
    """

    path: Path
    match: Match = "auto"
    field: int | None = None
    references: Sentences | None = None
    unwritten: list[str] | None = None

    @functools.cached_property
    def lines(self) -> list[str]:
        """The file's lines. They are read once, because the file may be a pipe."""
        lines = read_lines(self.path) if self.unwritten is None else self.unwritten
        refuse_fence(lines, self.path)
        return lines

    @functools.cached_property
    def filled_lines(self) -> dict[int, str]:
        """The lines by their number, without those that hold only spaces and separators."""
        numbered = enumerate(self.lines, 1)
        return {number: line.strip(" ") for number, line in numbered if line.strip("|\t,; ")}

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
    def has_whole_lines(self) -> bool:
        """Whether the user has said that each line is one whole sentence."""
        return self.match == "order" and not self.field
