"""The paper's compression: a layer's σ says how finely its means are rounded, and is dropped."""

import dataclasses
import math

import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Float
from msgspec.structs import replace

from jaxslt.errors import JaxsltError
from jaxslt.model.posterior import point_values, posteriors
from jaxslt.trained.card import Bits, Model

Matrix = Float[np.ndarray, "inputs outputs"]
EXTRA_BITS = 2


@dataclasses.dataclass(frozen=True)
class Accounting:
    """The paper's count of bits: each matrix has its t, and a weight takes 1 + e + t bits."""

    layer_bits: dict[str, int]
    exponent_bits: int
    bits_per_weight: float


def deserved_bits(sigma: Matrix) -> int:
    """Return a matrix's t: the number of t in 1..23 with 2σ < 2^−t, averaged and rounded up."""
    return math.ceil(sum(np.count_nonzero(2 * sigma < 2.0**-t) for t in range(1, 24)) / sigma.size)


def account(model: Model) -> Accounting:
    """Count a model's bits as the paper does."""
    if not model.has_posterior:
        raise JaxsltError(f"{model.name} has no σ, which the paper's rule needs. Drop `rule=`.")
    means, bits, smallest = {}, {}, math.inf
    for name, posterior in posteriors(model.arrays).items():
        if posterior.mean.ndim < 2:
            continue
        means[name], sigma = posterior.mean, np.asarray(posterior.sigma)
        bits[name], smallest = deserved_bits(sigma), min(smallest, sigma.min())
    largest = max(np.abs(x).max() for x in means.values())
    below = max(1, -math.ceil(math.log2(smallest)))
    offset = min(127, 2 ** math.ceil(math.log2(below)) - 1)
    exponent = math.ceil(math.log2(max(1, math.log2(largest) + offset)))
    total = sum((1 + exponent + bits[name]) * x.size for name, x in means.items())
    return Accounting(bits, exponent, total / sum(x.size for x in means.values()))


def compress(model: Model, *, paper: bool = False, extra_bits: int = EXTRA_BITS) -> Model:
    """Round each matrix to multiples of 2^−t.

    The paper's rule takes the posterior's t and leaves embeddings alone. Ours adds `extra_bits`,
    which entropy coding pays for, and rounds a matrix without σ by its own spread.
    """
    bits = account(model).layer_bits if paper or model.has_posterior else {}
    if not paper:
        for name, x in point_values(model.arrays).items():
            if x.ndim >= 2 and name not in bits:
                bits[name] = round(math.log2(2 / max(x.std(), 1e-6)))
        bits = {name: t + extra_bits for name, t in bits.items()}
    arrays = point_values(model.arrays)
    for name, t in bits.items():
        integers = np.floor(arrays[name].astype(np.float64) * 2.0**t + 0.5)
        arrays[name] = (integers / 2.0**t).astype(np.float32)
    return rounded_model(model, arrays, dict(bits))


def rounded_model(model: Model, arrays: dict[str, np.ndarray], bits: dict[str, Bits]) -> Model:
    """Return the model with rounded arrays. It has no σ, and its threshold no longer holds."""
    config = model.card.config
    card = replace(
        model.card,
        config=replace(config, decode=replace(config.decode, weights="mean")),
        threshold=None,
    )
    return Model(model.name, card, unflatten_dict(arrays, sep="/"), bits, model.extensions)


def bytes_of_means(model: Model) -> int:
    """Return the bytes that the parameters would take as float32 without σ."""
    return sum(4 * x.size for x in point_values(model.variables["params"]).values())
