"""Translates a corpus and scores it. The `evaluate` command and studies both use this."""

import dataclasses
from typing import Any, NamedTuple

import msgspec

from jaxslt.data.corpus import Corpus
from jaxslt.evaluation import diagnosis
from jaxslt.evaluation.assessment import Assessment, assess
from jaxslt.evaluation.diagnosis import Diagnosis
from jaxslt.evaluation.hypotheses import (
    ModelScores,
    can_score_glosses,
    score_hypotheses,
    scorer_for,
)
from jaxslt.evaluation.tuning import TuningTrial
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.long_clips import warn_of_unfinished
from jaxslt.scoring import recitation


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation(ModelScores):
    """A model's scores on a corpus, and its sentences. What was not asked for is None.

    Attributes:
        decoding: the decoding options that were used.
        tuning: the searches that were tried on dev, with the chosen one first.
        confidence: the quality of the "plain" confidences, and of any "calibrated" ones.
        diagnosis: the scores of groups of the clips, and of the clips shuffled.
        top1_accuracy, top5_accuracy: for clips of single signs, the percentage whose sign is the
            model's first guess, and among its first five.
        hypotheses: a sentence for each clip.
    """

    decoding: dict[str, Any]
    tuning: list[TuningTrial] | None = None
    confidence: dict[str, Assessment] | None = None
    diagnosis: Diagnosis | None = None
    top1_accuracy: float | None = None
    top5_accuracy: float | None = None
    hypotheses: list[str] = dataclasses.field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """Return the object that `evaluate --json` prints."""
        fields = msgspec.to_builtins(self)
        del fields["hypotheses"]
        return {name: value for name, value in fields.items() if value is not None}


class Outputs(NamedTuple):
    """Each clip's sentence, and its recognised glosses if they can be scored."""

    sentences: list[str]
    glosses: list[str] | None


def outputs_of(
    ensemble: Ensemble,
    corpus: Corpus,
    sentences: list[str] | None = None,
    *,
    recognize: bool = True,
) -> Outputs:
    """Translate the clips, unless their `sentences` are given, and recognise their glosses."""
    if sentences is None:
        sentences = ensemble.translate(corpus)
    warn_of_unfinished(ensemble, corpus.clips, sentences)
    if not (recognize and can_score_glosses(ensemble.card, corpus.clips)):
        return Outputs(sentences, None)
    recognized = ensemble.recognize(corpus)
    return Outputs(sentences, [" ".join(sign.text for sign in signs) for signs in recognized])


def evaluate(
    ensemble: Ensemble,
    corpus: Corpus,
    *,
    confidence: bool = False,
    diagnose: bool = False,
    recognize: bool = True,
    training_hashes: bytes | None = None,
) -> Evaluation:
    """Translate the corpus, and score the sentences against its references.

    Args:
        ensemble: the models and their decoding options.
        corpus: clips with references.
        confidence: also measure how far the confidences can be trusted.
        diagnose: also score by signer, length and novelty, and with the clips shuffled.
        recognize: also score the recognised glosses, if the model and the clips have glosses.
        training_hashes: `recitation.hashes` of the training sentences. By default, the card's.
    """
    card, clips = ensemble.card, corpus.clips
    if training_hashes is None:
        training_hashes = card.sentences

    translated, assessments = assess(ensemble, corpus) if confidence else (None, None)
    hypotheses, glosses = outputs_of(ensemble, corpus, translated, recognize=recognize)
    scores = score_hypotheses(card, clips, hypotheses, glosses, training_hashes=training_hashes)

    breakdown = None
    if diagnose:
        scorer, seen = scorer_for(card, clips), None
        if training_hashes:
            seen = recitation.seen(scorer.references, training_hashes, card.vocabulary)
        breakdown = diagnosis.diagnose(
            hypotheses,
            scorer,
            signers=[clip.signer for clip in clips],
            lengths=[clip.frames for clip in clips],
            seen=seen,
            metric=card.config.train.select_by,
            glosses=list(zip(glosses, (c.gloss for c in clips), strict=True)) if glosses else None,
        )
    return Evaluation(
        **vars(scores),
        decoding=msgspec.structs.asdict(ensemble.options),
        confidence=assessments,
        diagnosis=breakdown,
        hypotheses=hypotheses,
    )
