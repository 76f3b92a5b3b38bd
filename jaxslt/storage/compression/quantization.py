"""Compression to any size: by the posterior, or by plain rounding where there is none.

As in Variational Bayesian Quantization (Yang, Bamler and Mandt, 2020), what the posterior is unsure
of gets fewer bits. We pool σ over a word's weights: under the paper's weak KL, a single weight's σ
is mostly the optimiser's noise, and choosing code points by it makes files no smaller.
"""

import numpy as np
from jaxtyping import Float

from jaxslt.data.vocabulary import SPECIALS
from jaxslt.model.posterior import Gaussian, point_values, posteriors
from jaxslt.storage.compression import packing
from jaxslt.storage.compression.paper_rule import rounded_model
from jaxslt.trained.card import Bits, Model

PerWord = Float[np.ndarray, "words"]
_POWER = 3.0  # A word's step goes as this power of σ/|μ|. Chosen on dev, like the bits below.
# A sentence uses few of the words, so the matrices of words get fewer bits. The keys are the axis
# of words: 0 in an embedding and 1 in the output layer.
_FEWER_BITS = {0: 0.5, 1: 0.5}
_FEWER_BITS_WITH_STEPS_BY_WORD = {0: 0.25, 1: 1.5}


def quantize(model: Model, precision: float, importance: PerWord | None = None) -> Model:
    """Round each matrix, in steps of about 2^-`precision` of its standard deviation.

    A word's step is in inverse proportion to its `importance`. That comes from the posterior of
    the output layer, unless it is given.
    """
    arrays, bits = point_values(model.arrays), dict[str, Bits]()
    axes = model.network.token_axes().items()
    word_axes = {f"params/{name}": x.axis for name, x in axes if x.vocabulary == "words"}
    if importance is None:
        for name, posterior in posteriors(model.arrays).items():
            if word_axes.get(name) == 1:
                importance = _signal_to_noise(posterior) ** _POWER
    fewer_bits = _FEWER_BITS if importance is None else _FEWER_BITS_WITH_STEPS_BY_WORD
    for name, x in arrays.items():
        if x.ndim < 2:
            arrays[name] = packing.halved(x) if name.startswith("params/") else x
            continue
        axis = word_axes.get(name) if x.ndim == 2 else None
        saved = 0 if axis is None else fewer_bits[axis]
        t: Bits = round(precision - float(np.log2(max(x.std(), 1e-6))) - saved, 2)
        if axis is not None and importance is not None:
            t = np.expand_dims(np.round(t + _extra_bits(importance), 2), 1 - axis)
        arrays[name], bits[name] = packing.times_step(np.rint(x * 2.0**t), t), t
    return rounded_model(model, arrays, bits)


def _signal_to_noise(logits: Gaussian) -> PerWord:
    return np.sqrt((logits.mean**2).mean(0, np.float64)) / np.exp(np.log(logits.sigma).mean(0))


def _extra_bits(importance: PerWord) -> PerWord:
    """Return how many more bits each word gets, in halves, so that the words form few groups."""
    relative = (importance**2 + 1e-30) / (np.mean(importance**2) + 1e-30)
    extra = np.rint(np.log2(relative)).clip(-12, 12) / 2
    extra[: len(SPECIALS)] = extra.max()  # <s> is never predicted, yet begins every sentence.
    return extra
