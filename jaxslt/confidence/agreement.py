"""Measures how sure a model is of its translations by how far its samples agree with them."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from msgspec.structs import asdict
from rapidfuzz.distance import Levenshtein

from jaxslt.data.corpus import Corpus
from jaxslt.inference.ensemble import Ensemble


def agreement(
    ensemble: Ensemble, corpus: Corpus, translations: Sequence[str]
) -> Float[np.ndarray, "clips"]:
    """Let each of S samples translate alone, and return the share of the words that they keep."""
    options, found = asdict(ensemble.options) | {"search_with_means": False}, []
    for sample in range(options["samples"]):
        alone = options | {"samples": 1, "seed": options["seed"] + 1 + sample}
        theirs = Ensemble(ensemble.models, ensemble.models[0].extensions, **alone).translate(corpus)
        pairs = zip(translations, theirs, strict=True)
        found.append([Levenshtein.normalized_similarity(a.split(), b.split()) for a, b in pairs])
    return np.mean(found, 0)
