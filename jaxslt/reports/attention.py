"""Where in a clip each word of its translation attended."""

import numpy as np

from jaxslt.confidence.probabilities import of_search
from jaxslt.confidence.translations import translation
from jaxslt.data.corpus import Corpus
from jaxslt.inference.engine import Sources
from jaxslt.inference.translator import Translator
from jaxslt.reports import plots
from jaxslt.reports.formats import Picture


def pictures(translator: Translator, corpus: Corpus, count: int) -> list[Picture]:
    """Of `count` evenly spaced clips."""
    every, vocabulary, inputs = (
        translator.sources(corpus),
        translator.card.vocabulary,
        translator.card.inputs,
    )
    chosen = np.unique(np.arange(count) * len(corpus.clips) // max(count, 1)).tolist()
    clips = Sources([every.lengths[index] for index in chosen], lambda at: every.read(chosen[at]))
    found = dict(of_search(translator, clips, 1))
    shown = []
    for at, index in enumerate(chosen):
        clip, (reading,) = corpus.clips[index], found[at]
        if not (spelt := vocabulary.words(reading.tokens)):
            continue
        result = translation([reading], vocabulary, translator.curves, 0)
        image = plots.attention(
            [f"{word.text}  {word.confidence:.2f}" for word in result.words],
            np.stack([reading.attention[places].mean(0) for _, places in spelt]),
            inputs.stride,
            clip.gloss.split() if inputs.glosses else (),
        )
        caption = (
            f"Rows are the translation's words, with their confidences; the sentence's is "
            f"{result.confidence:.2f}. Reference: {clip.text}"
        )
        shown.append(Picture(f"Attention: {clip.id}", caption, image))
    return shown
