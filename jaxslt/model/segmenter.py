"""The segmenter: a small network on top of a trained encoder that finds a recording's sentences.

It reads some frames of a recording, and says of each position of the encoder's output whether it
lies before, inside or after the first sentence. The frames may end before that sentence does.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, ArrayLike, Float, Int
from msgspec import Struct

from jaxslt.config.schema import Count
from jaxslt.model.layers import Params
from jaxslt.model.network import Encoding, Hidden, Mask, Network
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import point_values
from jaxslt.model.structure import Variables

_WIDTH = 24


class SegmenterNetwork(nn.Module):
    """A projection and a bidirectional GRU. Its three classes are before, inside and after."""

    @nn.compact
    def __call__(self, hidden: Hidden, mask: Mask) -> Float[Array, "batch positions 3"]:
        normalized = nn.LayerNorm(use_scale=False, use_bias=False)(hidden.astype(jnp.float32))
        projected = nn.relu(nn.Dense(_WIDTH)(normalized))
        both_ways = nn.Bidirectional(nn.RNN(nn.GRUCell(_WIDTH)), nn.RNN(nn.GRUCell(_WIDTH)))
        return nn.Dense(3)(both_ways(projected, seq_lengths=mask.sum(1)))


class Segmenter(Struct, frozen=True):
    """A trained segmenter, as a model's card holds it.

    Attributes:
        weights: its parameters as float16, in the safetensors format.
        usual_frames: the median length of the training clips, at the model's frame rate.
        shortest_frames: the length that 99% of them reach.
        steps: the number of steps for which it was trained.
    """

    weights: bytes
    usual_frames: Count
    shortest_frames: Count
    steps: int

    def params(self) -> Params:
        """Return its parameters as float32, in the tree that `SegmenterNetwork` takes."""
        arrays = safetensors.numpy.load(self.weights)
        return unflatten_dict({path: x.astype(np.float32) for path, x in arrays.items()}, sep="/")


def packed(params: Params) -> bytes:
    """Return a segmenter's parameters as `Segmenter.weights` holds them."""
    flat = flatten_dict(params, sep="/")
    return safetensors.numpy.save({path: np.asarray(x, np.float16) for path, x in flat.items()})


def mean_variables(variables: Variables) -> Variables:
    """Place a model's variables on the device, with each posterior reduced to its mean."""
    return jax.device_put(unflatten_dict(point_values(variables), sep="/"))


def encode_without_noise(
    network: Network, means: Variables, source: ArrayLike, lengths: Int[ArrayLike, "batch"]
) -> Encoding:
    """Encode with mean weights and the most probable winners, as the segmenter reads a clip."""
    frames = jnp.arange(jnp.shape(source)[1])[None] < jnp.asarray(lengths)[:, None]
    return Encoding(*network.apply(means, source, frames, Noise(), method="encode"))
