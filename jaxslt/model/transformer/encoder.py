"""The encoder of frames or glosses: ours, or the one that a user gave."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxslt.config.schema import ModelConfig
from jaxslt.errors import JaxsltError
from jaxslt.model.layers import Dropout, LayerNorm
from jaxslt.model.network import Hidden, Mask, Mode, Source
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import Attention
from jaxslt.model.transformer.convolution import Convolution, max_pool
from jaxslt.model.transformer.embeddings import (
    FrameEmbedding,
    WordEmbedding,
    drop_positions,
    positional_encoding,
)
from jaxslt.model.transformer.feed_forward import FeedForward


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward block, each after a layer norm."""

    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        self.norm = LayerNorm()
        self.attention = Attention(self.config)
        self.dropout = Dropout(self.config.dropout)
        self.feed_forward = FeedForward(self.config, self.mode)

    def __call__(self, h: Hidden, mask: Mask, noise: Noise) -> Hidden:
        x = self.norm(h)
        update = self.attention(x, self.attention.keys_values(x, noise), mask[:, None], noise)
        h += self.dropout(self.config.encoder_attention_scale * update, noise)
        return self.feed_forward(h, noise)


class Encoder(nn.Module):
    """An embedding and the encoder's layers. The paper has no convolutions and no pooling."""

    config: ModelConfig
    mode: Mode
    glosses: int | None

    def setup(self) -> None:
        config, mode = self.config, self.mode
        self.embedding = (
            FrameEmbedding(config, mode)
            if self.glosses is None
            else WordEmbedding(config, mode, self.glosses)
        )
        self.dropout = Dropout(config.dropout)
        self.convolutions = [Convolution(config) for _ in range(config.convolutions)]
        self.layers = [EncoderLayer(config, mode) for _ in range(config.encoder_layers)]
        self.norm = LayerNorm()

    def __call__(
        self, source: Source, mask: Bool[Array, "batch frames"], noise: Noise
    ) -> tuple[Hidden, Mask]:
        """Return a position for each `frame_pool` frames, and the mask of those positions."""
        h = self.embedding(source, mask, noise)
        h = drop_positions(h, "source", self.config.source_dropout, noise)
        for convolution in self.convolutions[:1]:
            h = convolution(h, mask, noise)
        h, mask = max_pool(h, mask, self.config.frame_pool), mask[:, :: self.config.frame_pool]
        for convolution in self.convolutions[1:]:
            h = convolution(h, mask, noise)
        h += positional_encoding(jnp.arange(h.shape[1]), self.config.width)
        h = self.dropout(h, noise)
        for layer in self.layers:
            h = layer(h, mask, noise)
        return self.norm(h), mask


def build_encoder(config: ModelConfig, mode: Mode, glosses: int | None) -> nn.Module:
    """Return the user's encoder if there is one, and otherwise ours."""
    if mode.extensions.encoder is None:
        return Encoder(config, mode, glosses)
    if glosses is not None:
        raise JaxsltError("Extensions.encoder reads frames, but data.source is gloss. Drop one.")
    try:
        return mode.extensions.encoder(width=config.width, training=mode.training)
    except TypeError as error:
        raise JaxsltError(
            f"Extensions.encoder could not be built from width= and training= ({error}). Give it "
            "those two fields, and set any others with functools.partial."
        ) from error


def run_encoder(
    encoder: nn.Module, width: int, source: Source, mask: Bool[Array, "batch frames"], noise: Noise
) -> tuple[Hidden, Mask]:
    """Call an encoder, and check what a user's returns."""
    if isinstance(encoder, Encoder):
        return encoder(source, mask, noise)
    # A row that only fills the batch gets one frame, so that a mean over its mask is finite.
    result = encoder(source, jnp.asarray(mask).at[:, 0].set(True), noise)
    name = type(encoder).__name__
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise JaxsltError(f"{name} must return two arrays: (hidden, mask).")
    hidden, kept = result
    if kept.ndim != 2 or hidden.shape != (len(source), kept.shape[1], width):
        raise JaxsltError(
            f"{name} returned hidden of shape {hidden.shape} and a mask of shape {kept.shape}. "
            f"They must be (batch, positions, {width}) and (batch, positions). After a stride of "
            "2, return mask[:, ::2]."
        )
    kept = kept.astype(bool) & mask[:, :1]
    return jnp.where(kept[..., None], hidden, 0), kept
