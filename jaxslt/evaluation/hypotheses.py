"""Scores the sentences that a model gave for some clips. Evaluation and validation share this."""

import dataclasses
from collections.abc import Sequence

from jaxslt.data.clips import Clip
from jaxslt.scoring import recitation
from jaxslt.scoring.recitation import Recitation
from jaxslt.scoring.scores import Scorer, Scores, word_error_rate
from jaxslt.trained.card import Card


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelScores(Scores):
    """A model's scores on so many `clips`.

    `gloss_wer` is None without recognised and reference glosses, and `recitation` is None where
    the training sentences are not known.
    """

    clips: int
    gloss_wer: float | None = None
    recitation: Recitation | None = None


def scorer_for(card: Card, clips: Sequence[Clip]) -> Scorer:
    """Return a scorer against the clips' sentences, with the model's tokeniser and case."""
    references = [clip.text for clip in clips]
    return Scorer(references, card.config.text.bleu_tokenizer, card.vocabulary.lowercase)


def can_score_glosses(card: Card, clips: Sequence[Clip]) -> bool:
    """Say whether the model recognises glosses, and the clips have glosses to compare with."""
    recognizes = card.labels is not None and card.labels.source == "gloss"
    return recognizes and any(clip.gloss for clip in clips)


def score_hypotheses(
    card: Card,
    clips: Sequence[Clip],
    hypotheses: Sequence[str],
    glosses: Sequence[str] | None = None,
    *,
    training_hashes: bytes = b"",
    subset: Sequence[int] | None = None,
) -> ModelScores:
    """Score a model's sentences against the clips' references.

    Args:
        card: the model's card.
        clips: the clips, with their references.
        hypotheses: a sentence for each clip.
        glosses: each clip's recognised glosses, joined by spaces. Only the clips that have
            reference glosses count towards `gloss_wer`.
        training_hashes: `recitation.hashes` of the training sentences, to count recited outputs.
        subset: the indices of the clips to score, if not all. BLEU's tokeniser is still chosen
            by all the clips, so that the scores of subsets can be compared.
    """
    scorer = scorer_for(card, clips)
    if subset is not None:
        clips = [clips[index] for index in subset]
        hypotheses = [hypotheses[index] for index in subset]
        if glosses is not None:
            glosses = [glosses[index] for index in subset]
        scorer = scorer.subset(subset)
    counts = None
    if training_hashes:
        counts = recitation.count(
            recitation.seen(hypotheses, training_hashes, card.vocabulary),
            recitation.seen(scorer.references, training_hashes, card.vocabulary),
        )
    return ModelScores(
        **vars(scorer(hypotheses)),
        clips=len(clips),
        gloss_wer=None if glosses is None else _gloss_wer(glosses, clips),
        recitation=counts,
    )


def _gloss_wer(glosses: Sequence[str], clips: Sequence[Clip]) -> float | None:
    """Return the error rate of recognised glosses on the clips that have glosses, if any do."""
    annotated = [index for index, clip in enumerate(clips) if clip.gloss]
    if not annotated:
        return None
    return word_error_rate([glosses[i] for i in annotated], [clips[i].gloss for i in annotated])
