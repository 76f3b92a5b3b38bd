"""Top-1 and top-5 accuracy, the scores for clips that each show one sign."""

from collections.abc import Sequence

from jaxslt.data.corpus import Corpus
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.inference.engine import Search
from jaxslt.inference.ensemble import Ensemble
from jaxslt.scoring.metrics import counts_characters
from jaxslt.scoring.scores import Scorer

_GUESSES = 5
_BEAM = 2 * _GUESSES  # Some of the search's results are empty, or spell the same sign.
_SINGLE_WORDS = 0.9  # A dictionary also has some signs such as "thank you".


def are_isolated(scorer: Scorer, vocabulary: Vocabulary) -> bool:
    """Tell whether the references name single signs, and are not sentences."""
    if counts_characters(scorer.signature) and vocabulary.level != "word":
        return False  # In a script without spaces, a whole sentence looks like one word.
    single = sum(len(text.split()) == 1 for text in scorer.references)
    return single >= _SINGLE_WORDS * len(scorer.references)


def top5_accuracy(
    ensemble: Ensemble, corpus: Corpus, hypotheses: Sequence[str], scorer: Scorer
) -> float:
    """Return the percentage of clips whose sign is the model's output or one of its next four."""
    right = 0
    ranked = _ranked_outputs(ensemble, corpus)
    for first, others, reference in zip(hypotheses, ranked, scorer.references, strict=True):
        guesses = dict.fromkeys(tuple(scorer.tokens(text)) for text in (first, *others) if text)
        right += tuple(scorer.tokens(reference)) in list(guesses)[:_GUESSES]
    return 100 * right / len(hypotheses)


def _ranked_outputs(ensemble: Ensemble, corpus: Corpus) -> list[list[str]]:
    """Return each clip's outputs from a wide search, the best first."""
    found = ensemble.engine.ranked(ensemble.sources(corpus), Search(_BEAM, ensemble.options.alpha))
    return [list(map(ensemble.card.vocabulary.decode, each)) for each in found]
