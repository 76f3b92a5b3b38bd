"""Reports the glosses that a gloss-to-text model cannot read."""

import collections

from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import UNK
from jaxslt.errors import JaxsltError, listing
from jaxslt.progress import warn


def check(inputs: Inputs, corpus: Corpus, *, is_scored: bool) -> None:
    """Name the unknown glosses, and refuse a clip without a known one: its sentence is made up.

    Clips that are scored may have none, since the score then shows what the model cannot do.
    """
    if inputs.glosses is None:
        return
    counts = collections.Counter(gloss for clip in corpus.clips for gloss in clip.gloss.split())
    unknown = [gloss for gloss, _ in counts.most_common() if UNK in inputs.of_glosses(gloss)]
    if not unknown:
        return
    known = counts.keys() - unknown
    unreadable = [clip for clip in corpus.clips if known.isdisjoint(clip.gloss.split())]
    if unreadable and not (is_scored and known):
        names = (f"{clip.id} ({clip.gloss[:40]})" for clip in unreadable)
        raise JaxsltError(
            f"The model knows none of the glosses of {listing(names, 3)}. Spell them as its "
            "training data does, or leave the clip out."
        )
    warn(
        f"{sum(counts[gloss] for gloss in unknown):,} of the {counts.total():,} glosses are "
        f"unknown to the model, which cannot translate them: {listing(unknown)}."
    )
