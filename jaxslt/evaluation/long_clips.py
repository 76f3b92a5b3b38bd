"""Warns of clips that hold more than one sentence, of which a model would translate only a part."""

from collections.abc import Sequence

from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.errors import listing
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.card import Card
from jaxslt.progress import warn

_FAR_LONGER = 1.5  # Times the longest training clip.
_SEGMENT = "If it holds several sentences, translate it with `segment=True`."


def warn_of_long_clips(ensemble: Ensemble, corpus: Corpus) -> None:
    """Name the clips that are far longer than any that the model was trained on."""
    card = ensemble.card
    if long := [clip for clip in corpus.clips if _is_far_longer(card, clip)]:
        counts = (f"{clip.id} ({card.inputs.frame_count(clip):,} frames)" for clip in long)
        warn(
            f"{listing(counts, 3)}: far longer than the model's training clips, which have at most "
            f"{card.sentence_frames:,} frames. A clip gives only one sentence. {_SEGMENT}"
        )


def warn_of_unfinished(ensemble: Ensemble, corpus: Corpus, sentences: Sequence[str]) -> None:
    """Name the other clips whose sentences fill `max_length`, and so have no room for `</s>`."""
    card, most = ensemble.card, ensemble.engine.max_length
    unfinished = [
        clip.id
        for clip, sentence in zip(corpus.clips, sentences, strict=True)
        if len(card.vocabulary.encode(sentence)) >= most and not _is_far_longer(card, clip)
    ]
    if unfinished:
        advice = "" if card.inputs.glosses else f" {_SEGMENT}"
        warn(
            f"{listing(unfinished, 3)}: the translation stopped at the limit of {most} tokens, "
            f"which `max_length=` raises.{advice}"
        )


def _is_far_longer(card: Card, clip: Clip) -> bool:
    frames = card.inputs.frame_count(clip)
    return not card.inputs.glosses and frames > _FAR_LONGER * card.sentence_frames
