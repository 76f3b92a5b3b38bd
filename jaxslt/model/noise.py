"""Random draws as a hash of (key, layer, coordinates).

A value depends on where it stands and not on the array's shape, so padding and the split over
devices change no draw. Draws are float32 in every precision.
"""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from jaxslt.backend.elementary import erf_inv, log
from jaxslt.backend.hashing import random_bits
from jaxslt.backend.ops import traced_once_per_shape

Shape = tuple[int, ...]


@flax.struct.dataclass
class Noise:
    """The keys of one pass through a network. A source of noise without a key is switched off.

    Attributes:
        weights: draws Gaussian weights; without it, layers use their means.
        winners: draws winners; without it, the most probable unit wins.
        dropout: draws dropout masks.
        rows: coordinates along the activations' first axis, by default 0, 1, 2, ...
            A single one gives all rows the same draws.
        positions: the same for their second axis, for winners only.
        sample_axis: the name of the `vmap` over samples. It is set only if the caller uses
            nothing but the samples' mean logits.
    """

    weights: PRNGKeyArray | None = None
    winners: PRNGKeyArray | None = None
    dropout: PRNGKeyArray | None = None
    rows: Int[Array, "#batch"] | None = None
    positions: Int[Array, "#positions"] | None = None
    sample_axis: str | None = flax.struct.field(default=None, pytree_node=False)

    def for_layer_with(self, parameter: Float[Array, "..."]) -> "Noise":
        """Return keys that also depend on a layer's parameter, for layers that share one path."""
        bits = jax.lax.bitcast_convert_type(parameter.astype(jnp.float32), jnp.uint32).sum()
        weights, winners = (
            None if key is None else jax.random.fold_in(key, bits)
            for key in (self.weights, self.winners)
        )
        return dataclasses.replace(self, weights=weights, winners=winners)

    def at_position(self, position: Int[Array, ""]) -> "Noise":
        """Return the noise for one step of a search, in which all beams are at one position."""
        return dataclasses.replace(self, positions=position[None])

    def mean_over_samples(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """Return the samples' mean of x if the caller uses only their mean logits, and else x.

        An output layer with ordinary weights is linear and the same for all samples. Given the
        mean of its inputs, it returns the mean logits with one product, and not with S.
        """
        return x if self.sample_axis is None else jax.lax.pmean(x, self.sample_axis)

    def uniform(self, shape: Shape) -> Float[Array, "..."]:
        """Draw values in (0, 1) from the weights' key, for initial values."""
        return _draw(_uniform, self.weights, _tag("uniform", ""), None, None, shape)

    def normal(self, layer: str, shape: Shape) -> Float[Array, "..."]:
        """Draw N(0, 1) values for the weights at the path `layer`."""
        return _draw(_normal, self.weights, _tag("normal", layer), None, None, shape)

    def gumbel(self, layer: str, shape: Shape) -> Float[Array, "..."]:
        """Draw Gumbel(0, 1) values that broadcast to `shape`."""
        tag = _tag("gumbel", layer)
        return _gumbel(_draw(_exponential, self.winners, tag, self.rows, self.positions, shape))

    def keep(self, layer: str, shape: Shape, rate: float) -> Bool[Array, "..."]:
        """Draw a dropout mask that is false with probability `rate`."""
        return _draw(_kept_at(rate), self.dropout, _tag("keep", layer), self.rows, None, shape)


NO_NOISE = Noise()


@functools.partial(jax.jit, static_argnames=("convert", "shape"))
def _draw(
    convert: Callable[[Array], Array],
    key: PRNGKeyArray,
    tag: UInt32[Array, "2"],
    rows: Int[Array, "#batch"] | None,
    positions: Int[Array, "#positions"] | None,
    shape: Shape,
) -> Array:
    """Draw bits and convert them. Layers of one shape share this function's trace and its code."""
    return convert(random_bits(key, tag, rows, positions, shape))


def _tag(kind: str, layer: str) -> UInt32[np.ndarray, "2"]:
    digest = hashlib.blake2s(f"{kind}:{layer}".encode(), digest_size=8).digest()
    return np.frombuffer(digest, "<u4")


def _uniform(bits: UInt32[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Map bits to the midpoints of 2^23 equal parts of (0, 1), which are never 0 or 1."""
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def _normal(bits: UInt32[Array, "*shape"]) -> Float[Array, "*shape"]:
    return math.sqrt(2) * erf_inv(2 * _uniform(bits) - 1)


def _exponential(bits: UInt32[Array, "*shape"]) -> Float[Array, "*shape"]:
    return -log(_uniform(bits))


@traced_once_per_shape
def _gumbel(exponential: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Take the second logarithm. A CPU is faster if it is not in one loop with the first."""
    return -log(exponential)


@functools.cache
def _kept_at(rate: float) -> Callable[[Array], Array]:
    return lambda bits: bits >= np.uint32(int(rate * 2**32))
