"""Optional layers in front of the encoder's attention, which see a few neighbouring frames."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxslt.config.schema import ModelConfig
from jaxslt.model.layers import Dropout, LayerNorm
from jaxslt.model.network import Hidden, Mask
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import dense


def windows(x: Hidden, size: int) -> Float[Array, "batch positions {size}*width"]:
    """Put each frame beside its neighbours, with zeros past the ends."""
    padded = jnp.pad(x, ((0, 0), ((size - 1) // 2, size // 2), (0, 0)))
    return jnp.concatenate([padded[:, at : at + x.shape[1]] for at in range(size)], -1)


def max_pool(
    h: Float[Array, "batch frames width"], mask: Bool[Array, "batch frames"], size: int
) -> Hidden:
    """Take the largest value in each `size` frames, ignoring padding."""
    if size == 1:
        return h
    masked = jnp.where(mask[..., None], h, -jnp.inf)
    padded = jnp.pad(masked, ((0, 0), (0, -h.shape[1] % size), (0, 0)), constant_values=-jnp.inf)
    pooled = padded.reshape(len(h), -1, size, h.shape[2]).max(2)
    return jnp.where(mask[:, ::size, None], pooled, 0)


class Convolution(nn.Module):
    """A residual convolution over time: a dense layer on windows, so its weights are Gaussian."""

    config: ModelConfig

    def setup(self) -> None:
        self.norm = LayerNorm()
        self.window = dense(self.config, self.config.width, "frames")
        self.dropout = Dropout(self.config.dropout)

    def __call__(self, h: Hidden, mask: Mask, noise: Noise) -> Hidden:
        x = windows(jnp.where(mask[..., None], self.norm(h), 0), self.config.convolution_frames)
        return h + self.dropout(jax.nn.relu(self.window(x, noise)), noise)
