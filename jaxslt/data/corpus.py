"""The corpus: a split's clips, whose frames are read on demand, and its problems."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np
from jaxtyping import Float32

from jaxslt.data import limits
from jaxslt.data.clips import Clip, Kind, Location
from jaxslt.errors import JaxsltError, counted

NO_CLIPS = "There are no clips. Add a row for each."
_PROBLEMS_SHOWN = 8


@dataclasses.dataclass(frozen=True)
class Corpus:
    """The clips of one split.

    Attributes:
        name: what messages call the corpus.
        kind: what the frames hold.
        width: the number of values in a frame.
        clips: each clip's id, sentence, glosses and length.
        read: returns the frames of the clip with that index.
        problems: what was wrong when the frames were read.
        locations: where each clip is. Empty unless the clips are in files of their own.
    """

    name: str
    kind: Kind
    width: int
    clips: list[Clip]
    read: Callable[[int], Float32[np.ndarray, "frames width"]]
    problems: list[str]
    locations: Sequence[Location] = ()

    def fingerprint(self) -> str:
        """Return a hash of the ids, sentences and frames in their order, wherever they are stored.

        Stored runs hold this hash, so its definition must not change.
        """
        return _hash([(clip.id, clip.text, clip.digest) for clip in self.clips])

    def gloss_fingerprint(self) -> str:
        """Return a hash of the ids and glosses in their order. `fingerprint` leaves glosses out."""
        return _hash([(clip.id, clip.gloss) for clip in self.clips])

    def part(self, indices: Sequence[int]) -> "Corpus":
        """Return the corpus of the clips with these indices."""
        clips = [self.clips[index] for index in indices]
        locations = [self.locations[index] for index in indices] if self.locations else ()
        return dataclasses.replace(
            self, clips=clips, read=lambda at: self.read(indices[at]), locations=locations
        )

    def all_problems(self, *, references: bool) -> list[str]:
        """Return a message for each problem. With `references`, every clip needs a sentence."""
        problems = list(self.problems)
        if not self.clips:
            problems.append(NO_CLIPS)
        problems += duplicate_id_problems(clip.id for clip in self.clips)
        problems += [
            f"{name!r}: an id cannot hold | or a line break, which end it in output. Rename it."
            for name in dict.fromkeys(clip.id for clip in self.clips)
            if "|" in name or "\n" in name
        ]
        if references and self.clips and not any(clip.text for clip in self.clips):
            problems.append(
                'No clip has a sentence. Name its column with `columns={"text": "NAME"}`. For '
                "isolated signs, that may be the gloss column."
            )
        elif references:
            problems += [f"{c.id}: has no sentence. Fill it in." for c in self.clips if not c.text]
        return problems + [
            f"{clip.id}: its text is over the limit of {limits.CHARACTERS:,} characters. Split it."
            for clip in self.clips
            if max(len(clip.text), len(clip.gloss)) > limits.CHARACTERS
        ]

    def checked(self, *, references: bool) -> "Corpus":
        """Return the corpus, or raise an error that lists its problems."""
        raise_problems(self.name, self.all_problems(references=references))
        return self


def concatenated(first: Corpus, second: Corpus) -> Corpus:
    """Return the clips of one corpus, followed by those of another with the same kind of frames."""

    def read(index: int) -> Float32[np.ndarray, "frames width"]:
        if index < len(first.clips):
            return first.read(index)
        return second.read(index - len(first.clips))

    return dataclasses.replace(first, clips=first.clips + second.clips, read=read, locations=())


def duplicate_id_problems(ids: Iterable[str]) -> list[str]:
    """Return a message for each id that occurs more than once."""
    return [
        f"{name}: duplicate id, on {count} rows. Give each clip its own."
        for name, count in collections.Counter(ids).items()
        if count > 1
    ]


def raise_problems(name: object, problems: Sequence[str]) -> None:
    """Raise one error that shows the first few problems, if there are any."""
    if len(problems) == 1:
        raise JaxsltError(f"{name}: {problems[0]}")
    if problems:
        shown = counted(problems)[:_PROBLEMS_SHOWN]
        if shown != list(problems):
            shown.append("`jaxslt data check` reports them all.")
        raise JaxsltError("\n  ".join([f"{name} has {len(problems):,} problems:", *shown]))


def digest(content: bytes | memoryview) -> str:
    """Return the short hash by which a clip's frames are recognised."""
    return hashlib.sha256(content).hexdigest()[:32]


def labels_fingerprint(clips: Iterable[Clip]) -> str:
    """Return a hash of the clips' sentences, glosses and frames, whatever their ids are."""
    return _hash([(clip.text, clip.gloss, clip.digest) for clip in clips])


def _hash(rows: object) -> str:
    return hashlib.sha256(msgspec.json.encode(rows)).hexdigest()
