"""Chooses what a stitched sentence says: a written sentence, a variation of one, or any signs."""

import collections
import functools
import re
from collections.abc import Mapping, Sequence

from jaxslt.config.schema import StitchingConfig
from jaxslt.data.clips import Clip
from jaxslt.data.poses.augmentation import Random


class Sentences:
    """Varies written sentences, so that a model learns to read signs and not to recite.

    Args:
        written: sentences with their glosses.
        words: each gloss that can be signed, with the words that translate it.
        config: how often a sentence is changed.
    """

    def __init__(
        self, written: Sequence[Clip], words: Mapping[str, str], config: StitchingConfig
    ) -> None:
        self._words, self._config = words, config
        self._every = sorted(words)
        self._spoken = [gloss for clip in written for gloss in clip.gloss.split()]
        between = collections.defaultdict(set)
        for clip in written:
            for gloss, neighbours in _with_neighbours(clip):
                between[neighbours].add(gloss)
        self._between = {neighbours: sorted(found) for neighbours, found in between.items()}

    def like(self, written: Clip, random: Random) -> Clip:
        """Return a sentence with as many signs as the written one."""
        if random.random() < self._config.random_signs:
            glosses = [self._any_gloss(random) for _ in written.gloss.split()]
            return Clip(written.id, " ".join(self._words[x] for x in glosses), " ".join(glosses))
        glosses, text = [], written.text
        for gloss, neighbours in _with_neighbours(written):
            if random.random() < self._config.substitution:
                found = _places_of(self._words[gloss], text)
                if len(found) == 1 and written.gloss.split().count(gloss) == 1:
                    gloss = self._substitute(gloss, neighbours, random)
                    text = text[: found[0].start()] + self._words[gloss] + text[found[0].end() :]
            glosses.append(gloss)
        return Clip(written.id, text, " ".join(glosses))

    def _any_gloss(self, random: Random) -> str:
        """Draw a gloss. Half of the time, those that the sentences use often are likelier."""
        glosses = self._spoken if random.random() < 0.5 else self._every
        return glosses[random.randint(len(glosses))]

    def _substitute(self, gloss: str, neighbours: tuple[str, str], random: Random) -> str:
        """Draw another gloss that some sentence has between the same neighbours, or else any."""
        if len(fitting := [other for other in self._between[neighbours] if other != gloss]):
            return fitting[random.randint(len(fitting))]
        return self._any_gloss(random)


@functools.lru_cache(2**16)
def _places_of(words: str, text: str) -> list[re.Match[str]]:
    """Find where a text has these whole words, in any case and with any spaces inside them."""
    letters = " ?".join(map(re.escape, words.replace(" ", "")))
    return list(re.finditer(rf"(?<!\S){letters}(?=[.,;:!?]*(?!\S))", text, re.IGNORECASE))


def _with_neighbours(clip: Clip) -> list[tuple[str, tuple[str, str]]]:
    """Return each gloss with the ones before and after it, which are empty at the ends."""
    padded = ["", *clip.gloss.split(), ""]
    return [(padded[at], (padded[at - 1], padded[at + 1])) for at in range(1, len(padded) - 1)]
