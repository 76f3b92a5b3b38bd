"""Draws which frames of a clip each word of its translation attended to."""

import numpy as np

from jaxslt.confidence.calibration import curves_of
from jaxslt.confidence.probabilities import TokenProbabilities, of_search
from jaxslt.confidence.translations import translation
from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus
from jaxslt.inference.engine import Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.reports import plots
from jaxslt.reports.sections import Plot


def pictures(ensemble: Ensemble, corpus: Corpus, count: int) -> list[Plot]:
    """Draw `count` evenly spaced clips. A clip whose translation is empty is left out."""
    every = ensemble.sources(corpus)
    chosen = sorted({number * len(corpus.clips) // count for number in range(count)})
    sources = Sources([every.lengths[index] for index in chosen], lambda at: every.read(chosen[at]))
    best = {chosen[at]: sentence for at, (sentence,) in of_search(ensemble, sources, 1)}
    return [
        _picture(ensemble, corpus.clips[index], best[index])
        for index in chosen
        if ensemble.card.vocabulary.words(best[index].tokens)
    ]


def _picture(ensemble: Ensemble, clip: Clip, sentence: TokenProbabilities) -> Plot:
    card = ensemble.card
    result = translation([sentence], card.vocabulary, curves_of(ensemble), 0)
    words = card.vocabulary.words(sentence.tokens)
    weights = np.stack([sentence.attention[places].mean(0) for _, places in words])
    frames, glosses = clip.frames, []
    if spelling := card.inputs.glosses:
        glosses = clip.gloss.split()
        if spelling.level == "subword":
            glosses = [spelling.tokens[index] for index in card.inputs.of_glosses(clip.gloss)]
        frames = len(glosses)
    # A column ends at the last frame that the positions up to it cover.
    ends = range(weights.shape[1] + 1)
    edges = [card.frames_covered(0, end, frames, clip.fps)[1] for end in ends]
    image = plots.attention(
        [f"{word.text}  {word.confidence:.2f}" for word in result.words],
        weights,
        edges,
        glosses,
    )
    caption = (
        "Each row is a word of the translation, with its confidence. The sentence's confidence is "
        f"{result.confidence:.2f}. Reference: {clip.text}"
    )
    return Plot(f"Attention: {clip.id}", caption, image)
