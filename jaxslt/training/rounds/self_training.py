"""Runs a round: the model translates the untranslated clips, and finds the signs in all clips."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from jaxslt.confidence.agreement import agreement
from jaxslt.confidence.translations import translate_with_confidence
from jaxslt.config.schema import TrainConfig
from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import Inputs
from jaxslt.inference.ensemble import Ensemble
from jaxslt.progress import say, warn
from jaxslt.trained.card import Card, Model
from jaxslt.training.rounds import alignment, selection
from jaxslt.training.rounds.records import Guess, Round
from jaxslt.training.training_data import TrainingData

_CLIPS_TO_COMPARE = 400


def steps_of_rounds(card: Card, data: TrainingData, last: int) -> list[int]:
    """Return the steps after which a round takes place, in a run that ends at the step `last`."""
    if not (data.untranslated or (_cuts_signs(card) and _without_times(data))):
        return []
    rounds = card.config.train.rounds
    steps = np.linspace(rounds.after * last, last, rounds.count, endpoint=False)
    return sorted(set(steps.round().astype(int).tolist()) - {0, last})


def _cuts_signs(card: Card) -> bool:
    has_glosses = card.labels is not None and card.labels.source == "gloss"
    return has_glosses and card.config.data.stitching.from_clips


def _without_times(data: TrainingData) -> list[int]:
    clips = data.train.clips
    return [at for at in data.used if clips[at].gloss and not clips[at].sign_times]


def next_round(model: Model, data: TrainingData, previous: Round, number: int, count: int) -> Round:
    """Label the data with the model, in the round `number` of `count`."""
    card, found = model.card, previous
    # The clips are turned as for training, so the model itself need not look for mirror images.
    plain = replace(card, inputs=replace(card.inputs, mirroring=None))
    ensemble = Ensemble([dataclasses.replace(model, card=plain)], model.extensions)
    if data.untranslated:
        corpus = _as_trained(data.untranslated, card.inputs)
        is_side_known = card.config.data.stitching.mirrored is not None
        if number == 1 and data.dictionary and card.inputs.mirroring and not is_side_known:
            mirrored = _mirrored(corpus, card.inputs)
            if _confidence(ensemble, mirrored) > _confidence(ensemble, corpus):
                say("The untranslated clips are mirror images of the dictionary's. Mirroring that.")
                corpus, found = mirrored, replace(found, mirrors_dictionary=True)
        share = card.config.train.rounds.kept * (1 + number / count) / 2
        if kept := _surest(ensemble, corpus, data, share):
            found = replace(found, translations=kept)
    if _cuts_signs(card) and (indices := _without_times(data)):
        times = alignment.sign_times(ensemble, _as_trained(data.train.part(indices), card.inputs))
        found = replace(found, sign_times=dict(zip(indices, times, strict=True)))
    return found


def _as_trained(corpus: Corpus, inputs: Inputs) -> Corpus:
    """Return a corpus at the model's frame rate, in which mirrored clips are turned back."""
    clips = [replace(x, frames=inputs.frame_count(x), fps=inputs.fps) for x in corpus.clips]
    return dataclasses.replace(corpus, clips=clips, read=inputs.reader_of(corpus))


def _mirrored(corpus: Corpus, inputs: Inputs) -> Corpus:
    return dataclasses.replace(corpus, read=lambda index: inputs.mirrored(corpus.read(index)))


def _confidence(ensemble: Ensemble, corpus: Corpus) -> float:
    """Return the mean confidence of the translations of some of the clips."""
    some = corpus.part(range(0, len(corpus.clips), 1 + len(corpus.clips) // _CLIPS_TO_COMPARE))
    return float(np.mean([x.confidence for x in translate_with_confidence(ensemble, some)]))


def _surest(ensemble: Ensemble, corpus: Corpus, data: TrainingData, share: float) -> list[Guess]:
    """Return the surest share of the translations, or none if the model has collapsed."""
    guesses = _guesses(ensemble, corpus, ensemble.card.config.train)
    texts = [guess.text for guess in guesses]
    if selection.has_collapsed(texts, [clip.text for clip in data.sentences]):
        warn(
            "the model gives most of the untranslated clips the same few sentences, so it is not "
            "trained on this round's translations."
        )
        return []
    kept = selection.surest(guesses, share)
    say(
        f"Keeping {len(kept):,} of {len(guesses):,} translations, with "
        f"{len({guess.text for guess in kept}):,} different sentences."
    )
    return _with_times(ensemble, corpus, kept) if _cuts_signs(ensemble.card) else kept


def _guesses(ensemble: Ensemble, corpus: Corpus, config: TrainConfig) -> list[Guess]:
    """Translate the clips, recognise their glosses, and score how sure the model is."""
    sentences, labels = translate_with_confidence(ensemble, corpus), ensemble.card.labels
    texts, scores = [x.text for x in sentences], np.array([x.confidence for x in sentences])
    if config.rounds.choose_by == "agreement":
        scores = agreement(ensemble, corpus, texts) + scores / 1000  # Confidence breaks ties.
    if labels is None or labels.source == "text":
        glosses = [""] * len(texts)
    elif labels.joint:
        glosses = [labels.vocabulary.decode(ensemble.card.vocabulary.encode(x)) for x in texts]
    else:
        glosses = [" ".join(x.text for x in signs) for signs in ensemble.recognize(corpus)]
    return [
        Guess(at, clip.id, texts[at], glosses[at], round(float(scores[at]), 6))
        for at, clip in enumerate(corpus.clips)
    ]


def _with_times(ensemble: Ensemble, corpus: Corpus, guesses: Sequence[Guess]) -> list[Guess]:
    part = corpus.part([guess.index for guess in guesses])
    clips = [guess.applied_to(clip) for guess, clip in zip(guesses, part.clips, strict=True)]
    found = alignment.sign_times(ensemble, dataclasses.replace(part, clips=clips))
    return [replace(x, sign_times=times) for x, times in zip(guesses, found, strict=True)]
