"""Compression to any size: by each weight's σ, or by plain rounding where there is none.

Variational Bayesian Quantization (Yang, Bamler and Mandt, 2020) gives a weight the code point w
with the least (w − μ)²/2σ² + λ·(w's code length). Our code points are an even grid for each unit,
as coarse as its weights' σ allows, and their lengths are the entropy coder's.
"""

import numpy as np
from jaxtyping import Float, Int

from jaxslt.model.card import Bits, Model
from jaxslt.model.posterior import point_values, posteriors
from jaxslt.storage import packing
from jaxslt.storage.compression import Matrix, rounded_model

Weights = Float[np.ndarray, "weights"]
_LOGITS, _WORDS = "params/decoder/logits/kernel", "params/decoder/embedding/table"
_POWER = 3.0  # A unit's step goes as this power of its σ.
_RATE = 0.025  # λ, in squared steps a nat, for a weight with its unit's σ.
_PASSES = 3


def quantize(model: Model, precision: float) -> Model:
    """A matrix's usual step is 2^-`precision` of its standard deviation."""
    arrays = point_values(model.arrays)
    sigmas = {name: np.asarray(each.sigma) for name, each in posteriors(model.arrays).items()}
    bits: dict[str, Bits] = {}
    for name, x in arrays.items():
        if x.ndim == 1:
            arrays[name] = packing.halved(x) if name.startswith("params/") else x
            continue
        t = bits[name] = round(precision - float(np.log2(max(x.std(), 1e-6))), 2)
        if name == _LOGITS and name in sigmas:
            arrays[name], bits[name] = _by_sigma(x, sigmas[name], t)
        elif name == _WORDS and _LOGITS in sigmas:  # It has no σ, and borrows each word's.
            columns, of_columns = _by_sigma(x.T, sigmas[_LOGITS], t)
            arrays[name], bits[name] = columns.T, of_columns.T
        else:
            arrays[name] = packing.times_step(np.rint(x * 2.0**t), t)
    return rounded_model(model, arrays, bits)


def _by_sigma(mean: Matrix, sigma: Matrix, t: float) -> tuple[Matrix, Float[np.ndarray, "1 units"]]:
    of_units = np.log2(sigma).mean(0, keepdims=True, dtype=np.float64)
    bits = np.round(t - np.rint(2 * _POWER * (of_units - of_units.mean())).clip(-12, 12) / 2, 2)
    leeway, result = sigma / 2**of_units, np.empty_like(mean)
    for each in np.unique(bits).tolist():
        group = np.broadcast_to(bits == each, mean.shape)
        result[group] = packing.times_step(_cheapest(mean[group] * 2.0**each, leeway[group]), each)
    return result, bits


def _cheapest(steps: Weights, leeway: Weights) -> Int[np.ndarray, "weights"]:
    """Of the integers on either side. Their code lengths follow the choices, and so in turn."""
    lowest = np.floor(steps.min())
    below, over = (np.floor(steps) - lowest).astype(int), steps - np.floor(steps)
    chosen = below + (over > 0.5)
    for _ in range(_PASSES):
        length = -np.log(np.bincount(chosen, minlength=below.max() + 2) + 0.5)
        chosen = below + (over > 0.5 + _RATE * leeway * (length[below + 1] - length[below]))
    return chosen + int(lowest)
