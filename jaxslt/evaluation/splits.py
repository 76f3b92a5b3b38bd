"""Translating a split, scoring and diagnosing it, and choosing the beam and α on dev."""

import dataclasses
from collections.abc import Sequence

from jaxslt.data.corpus import Corpus
from jaxslt.data.published import warn_if_not_as_published
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import diagnosis
from jaxslt.evaluation.scores import Scorer, Scores
from jaxslt.inference.engine import Search
from jaxslt.inference.translator import Session
from jaxslt.model.card import Card

# The paper's grid. α = 0 gives no penalty, as −1 does, and greedy search has no use for one.
GRID = (Search(1, -1.0), *(Search(b, a) for b in range(2, 7) for a in (-1.0, 1.0, 2.0, 3.0)))


@dataclasses.dataclass(frozen=True)
class Evaluation:
    hypotheses: list[str]
    scores: Scores


def load_split(session: Session, split: str) -> Corpus:
    data = session.card.config.data
    if not (files := getattr(data, split)):
        raise JaxsltError(f"{session.models[0].name} has no data.{split}. Name a file with --data.")
    warn_if_not_as_published(files)
    try:
        return session.load(files, data, references=True)
    except JaxsltError as error:
        raise JaxsltError(f"data.{split}: {error} If it has moved, use --data.") from error


def scorer_for(card: Card, corpus: Corpus) -> Scorer:
    references = [clip.text for clip in corpus.clips]
    return Scorer(references, card.config.text.bleu_tokenizer, card.vocabulary.lowercase)


def evaluate(session: Session, corpus: Corpus, search: Search | None = None) -> Evaluation:
    search = search or session.search
    (hypotheses,) = session.translate_each(session.clips(corpus), [search])
    return Evaluation(hypotheses, scorer_for(session.card, corpus)(hypotheses))


def diagnose(
    card: Card, corpus: Corpus, hypotheses: Sequence[str], training: Sequence[str] | None
) -> diagnosis.Diagnosis:
    """`training` has the sentences that the model learnt from, where they are known."""

    def tokens(sentence: str) -> tuple[str, ...]:
        return tuple(card.vocabulary.split(sentence))

    known = set(map(tokens, training or ()))
    return diagnosis.diagnose(
        hypotheses,
        scorer_for(card, corpus),
        signers=[clip.signer for clip in corpus.clips],
        lengths=[clip.frames for clip in corpus.clips],
        seen=[tokens(clip.text) in known for clip in corpus.clips] if known else None,
    )


def tune(session: Session, dev: Corpus) -> dict[Search, float]:
    """Dev BLEU-4 of each search, the best first. Among equals the cheaper comes first."""
    scorer = scorer_for(session.card, dev)
    bleus = map(scorer.bleu4, session.translate_each(session.clips(dev), GRID))
    return dict(sorted(zip(GRID, bleus, strict=True), key=lambda pair: -pair[1]))
