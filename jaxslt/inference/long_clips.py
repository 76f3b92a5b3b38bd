"""Finds clips and sentences of which a translation would give only a part."""

from collections.abc import Sequence

from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.errors import JaxsltError, listing
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import warn
from jaxslt.trained.card import Card

# These are multiples of the longest training clip.
MAY_BE_SEVERAL = 1.5
IS_SEVERAL = 3


def check_lengths(card: Card, corpus: Corpus) -> None:
    """Refuse a clip that is too long for one sentence. Name those that are only unusually long."""
    if too_long := _longer_than(IS_SEVERAL, card, corpus):
        raise JaxsltError(_far_longer(card, too_long))
    if long := _longer_than(MAY_BE_SEVERAL, card, corpus):
        warn(_far_longer(card, long))


def _longer_than(factor: float, card: Card, corpus: Corpus) -> list[Clip]:
    if card.inputs.glosses:
        return []
    return [x for x in corpus.clips if card.inputs.frame_count(x) > factor * card.sentence_frames]


def _far_longer(card: Card, clips: Sequence[Clip]) -> str:
    counts = (f"{clip.id} ({card.inputs.frame_count(clip):,} frames)" for clip in clips)
    return (
        f"{listing(counts, 3)}: far longer than the model's training clips, which have at most "
        f"{card.sentence_frames:,} frames. A clip gives only one sentence. If it holds several, "
        "translate it with `segment=True`. If its frame rate is higher, give that with `fps=`."
    )


def warn_of_unfinished(ensemble: Ensemble, clips: Sequence[Clip], sentences: Sequence[str]) -> None:
    """Name the clips whose sentences fill `max_length`, and so have no room for `</s>`."""
    encode, most = ensemble.card.vocabulary.encode, ensemble.options.max_length
    assert most is not None
    pairs = zip(clips, sentences, strict=True)
    if unfinished := [clip.id for clip, sentence in pairs if len(encode(sentence)) >= most]:
        warn(
            f"{listing(unfinished, 3)}: the translation stopped at the limit of {most} tokens, "
            "which `max_length=` raises."
        )
