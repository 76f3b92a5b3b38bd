"""What a CTC head learns to recognise: a clip's glosses, or else its sentence's tokens."""

import itertools
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from jaxslt.config.schema import TextConfig
from jaxslt.data import vocabulary
from jaxslt.data.clips import Clip
from jaxslt.data.vocabulary import PAD, Vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.progress import say

BLANK = PAD  # CTC's blank label takes the id of a token that no sentence has.


class Labels(Struct, frozen=True):
    """The labels of a CTC head.

    Attributes:
        vocabulary: the labels' names.
        source: the field of a clip that the labels come from.
        joint: whether each label has the id of an output token. The head can then score sentences.
        words: the output's vocabulary, if the ids are taken from a clip's sentence. The clip then
            needs no glosses.
    """

    vocabulary: Vocabulary
    source: Literal["gloss", "text"]
    joint: bool
    words: Vocabulary | None = None

    def of(self, clip: Clip) -> list[int]:
        """Return the ids of a clip's labels."""
        if self.words:
            return self.words.encode(clip.text)
        return self.vocabulary.encode(getattr(clip, self.source))


def choose(
    clips: Sequence[Clip], words: Vocabulary, source: Literal["auto", "gloss", "text"]
) -> Labels:
    """Choose the labels for these training clips. `source` is `train.ctc_labels`."""
    glossed = [clip for clip in clips if clip.gloss]
    if source == "gloss" and not glossed:
        raise JaxsltError("No training clip has glosses. Add them, or set train.ctc_labels: text.")
    if source == "text" or not glossed:
        return Labels(words, "text", joint=True)
    if spelling := _spelling(glossed, words):
        tokens = tuple(spelling.get(token, token) for token in words.tokens)
        return Labels(replace(words, tokens=tokens, lowercase=False), "gloss", joint=True)
    glosses = vocabulary.build([clip.gloss for clip in glossed], TextConfig())
    return Labels(glosses, "gloss", joint=False)


def _spelling(clips: Sequence[Clip], words: Vocabulary) -> dict[str, str] | None:
    """Return each token's gloss, if the glosses only repeat the sentences in another case."""
    pairs = {
        pair
        for clip in clips
        for pair in itertools.zip_longest(words.split(clip.text), clip.gloss.split(), fillvalue="")
    }
    one_to_one = len(pairs) == len(dict(pairs)) == len({gloss for _, gloss in pairs})
    alike = all(token.casefold() == gloss.casefold() for token, gloss in pairs)
    return dict(pairs) if one_to_one and alike else None


def report(labels: Labels, clips: Sequence[Clip], size: int, *, joint_wanted: bool) -> None:
    """Name the clips that the head cannot learn from. `size` frames make one position."""
    if bare := [clip.id for clip in clips if not labels.of(clip)]:
        say(f"{len(bare):,} clips have no glosses and add no CTC loss: {listing(bare, 3)}.")
    if short := [c.id for c in clips if -(-c.frames // size) < frames_needed(labels.of(c))]:
        say(
            f"{len(short):,} clips are too short for their labels and add no CTC loss: "
            f"{listing(short, 3)}. A smaller data.stride or model.frame_pool gives more positions."
        )
    if joint_wanted and not labels.joint:
        say("The glosses are not the sentences' words, so the search will not use the CTC head.")


def frames_needed(labels: Sequence[int]) -> int:
    """Count the frames that CTC needs: one for each label, and one between equal labels."""
    return len(labels) + sum(one == other for one, other in itertools.pairwise(labels))
