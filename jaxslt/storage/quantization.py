"""Compression to any size: by the posterior, or by plain rounding where there is none.

As in Variational Bayesian Quantization (Yang, Bamler and Mandt, 2020), what the posterior is unsure
of gets fewer bits. We pool σ over a word's weights: under the paper's weak KL, a single weight's σ
is mostly the optimiser's noise, and choosing code points by it makes files no smaller.
"""

import numpy as np
from jaxtyping import Float

from jaxslt.data.vocabulary import SPECIALS
from jaxslt.model.card import Bits, Model
from jaxslt.model.posterior import Gaussian, point_values, posteriors
from jaxslt.storage import packing
from jaxslt.storage.compression import rounded_model

PerWord = Float[np.ndarray, "words"]
LOGITS, EMBEDDING = "params/decoder/logits/kernel", "params/decoder/embedding/table"
_POWER = 3.0  # A word's step goes as this power of σ/|μ|. Chosen on dev, like those below.
# Bits spared in the two matrices of words, of which a sentence uses few.
_SPARED = {LOGITS: 0.5, EMBEDDING: 0.5}
_SPARED_BY_WORD = {LOGITS: 1.5, EMBEDDING: 0.25}  # Where each word has its own step.


def quantize(model: Model, precision: float, worth: PerWord | None = None) -> Model:
    """A matrix's usual step is 2^-`precision` of its standard deviation.

    `worth` stands in for the posterior's: a word's step is in inverse proportion to it.
    """
    arrays, bits = point_values(model.arrays), dict[str, Bits]()
    if worth is None and (posterior := posteriors(model.arrays).get(LOGITS)):
        worth = _signal_to_noise(posterior) ** _POWER
    spared = _SPARED if worth is None else _SPARED_BY_WORD
    for name, x in arrays.items():
        if x.ndim == 1:
            arrays[name] = packing.halved(x) if name.startswith("params/") else x
            continue
        t: Bits = round(precision - float(np.log2(max(x.std(), 1e-6))) - spared.get(name, 0), 2)
        if name in spared and worth is not None:  # The embedding has no σ, and borrows each word's.
            t = np.expand_dims(np.round(t + _extra_bits(worth), 2), int(name == EMBEDDING))
        arrays[name], bits[name] = packing.times_step(np.rint(x * 2.0**t), t), t
    return rounded_model(model, arrays, bits)


def _signal_to_noise(logits: Gaussian) -> PerWord:
    return np.sqrt((logits.mean**2).mean(0, np.float64)) / np.exp(np.log(logits.sigma).mean(0))


def _extra_bits(worth: PerWord) -> PerWord:
    """In halves, so that few groups need their own counts. Equal words get none."""
    extra = np.rint(np.log2((worth**2 + 1e-30) / (np.mean(worth**2) + 1e-30))).clip(-12, 12) / 2
    extra[: len(SPECIALS)] = extra.max()  # <s> is never predicted, yet begins every sentence.
    return extra
