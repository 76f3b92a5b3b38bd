"""The segmenter: a small network on top of a trained encoder that finds a recording's sentences.

It reads some frames of a recording, and says of each position of the encoder's output whether it
lies before, inside or after the first sentence. The frames may end before that sentence does.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import unflatten_dict
from jaxtyping import Array, ArrayLike, Float, Int

from jaxslt.model.network import Encoding, Hidden, Mask, Network
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import point_values
from jaxslt.model.variables import Variables

_WIDTH = 24


class SegmenterNetwork(nn.Module):
    """A projection and a bidirectional GRU. Its three classes are before, inside and after."""

    @nn.compact
    def __call__(self, hidden: Hidden, mask: Mask) -> Float[Array, "batch positions 3"]:
        normalized = nn.LayerNorm(use_scale=False, use_bias=False)(hidden.astype(jnp.float32))
        projected = nn.relu(nn.Dense(_WIDTH)(normalized))
        both_ways = nn.Bidirectional(nn.RNN(nn.GRUCell(_WIDTH)), nn.RNN(nn.GRUCell(_WIDTH)))
        return nn.Dense(3)(both_ways(projected, seq_lengths=mask.sum(1)))


def mean_variables(variables: Variables) -> Variables:
    """Place a model's variables on the device, with each posterior reduced to its mean."""
    return jax.device_put(unflatten_dict(point_values(variables), sep="/"))


def encode_without_noise(
    network: Network, means: Variables, source: ArrayLike, lengths: Int[ArrayLike, "batch"]
) -> Encoding:
    """Encode with mean weights and the most probable winners, as the segmenter reads a clip."""
    frames = jnp.arange(jnp.shape(source)[1])[None] < jnp.asarray(lengths)[:, None]
    return Encoding(*network.apply(means, source, frames, Noise(), method="encode"))
