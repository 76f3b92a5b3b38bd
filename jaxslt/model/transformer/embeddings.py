"""The layers that turn frames, tokens and positions into vectors of the model's width."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.config.schema import ModelConfig
from jaxslt.data.vocabulary import PAD
from jaxslt.model.layers import MaskedBatchNorm, parameter, xavier
from jaxslt.model.network import Hidden, Mode, TokenStates
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import dense
from jaxslt.model.transformer.feed_forward import POINTWISE, activation


def positional_encoding(
    positions: Int[Array, "positions"], width: int
) -> Float[Array, "1 positions {width}"]:
    """Return the sines and cosines that tell a Transformer each position."""
    rates = jnp.exp(jnp.arange(0, width, 2, dtype=jnp.float32) * (-math.log(10000) / width))
    angles = positions[:, None].astype(jnp.float32) * rates[None]
    waves = jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1)
    return waves.reshape(1, positions.shape[0], -1)[..., :width]


def drop_positions(h: Hidden, name: str, rate: float, noise: Noise) -> Hidden:
    """Zero whole positions at this rate, in training."""
    if noise.dropout is None or not rate:
        return h
    return jnp.where(noise.keep(name, h.shape[:2], rate)[..., None], h, 0)


class FrameEmbedding(nn.Module):
    """A dense layer, an activation and a batch norm on each frame. The paper's units compete."""

    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        config = self.config
        self.frames = dense(config, config.width, "frames")
        self.activate = activation(config.activation_of_frames, config, self.mode, "frames")
        self.norm = MaskedBatchNorm(self.mode.uses_batch_statistics, self.mode.axis_name)

    def __call__(
        self,
        x: Float[Array, "batch frames features"],
        mask: Bool[Array, "batch frames"],
        noise: Noise,
    ) -> Float[Array, "batch frames width"]:
        h = self.frames(x, noise)
        if self.config.frame_norm_first:
            return self.activate(self.norm(h, mask), noise)
        return self.norm(self.activate(h, noise), mask)


class WordEmbedding(nn.Module):
    """A table of ordinary weights with a row for each token, a batch norm and an activation."""

    config: ModelConfig
    mode: Mode
    words: int

    @nn.compact
    def __call__(
        self, ids: Int[Array, "batch tokens"], mask: Bool[Array, "batch tokens"], noise: Noise
    ) -> TokenStates:
        shape = (self.words, self.config.width)
        table = parameter(self, "table", lambda *a: xavier(*shape)(*a).at[PAD].set(0), shape)
        norm = MaskedBatchNorm(self.mode.uses_batch_statistics, self.mode.axis_name, name="norm")
        return POINTWISE[self.config.word_activation](norm(table[ids], mask))
