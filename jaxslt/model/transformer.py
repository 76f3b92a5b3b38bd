"""The pre-norm encoder-decoder. The baseline and the ablations are settings of the same modules."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxslt.config.schema import Activation, ModelConfig
from jaxslt.data.vocabulary import PAD
from jaxslt.model.attention import Attention, KeysValues, dense
from jaxslt.model.convolution import Convolution, max_pool
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.layers import Dropout, LayerNorm, MaskedBatchNorm, parameter, xavier
from jaxslt.model.lwta import LWTA
from jaxslt.model.noise import Noise

Hidden = Float[Array, "batch positions width"]
Source = Shaped[Array, "batch frames *features"]  # Feature vectors, or the ids of glosses.

_POINTWISE: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "silu": jax.nn.silu,
    "softsign": jax.nn.soft_sign,
}


class Mode(NamedTuple):
    """Training uses the batch's statistics, summed over `axis_name`, and the warm temperature."""

    training: bool = False
    axis_name: str | None = None
    extensions: Extensions = NONE


def positional_encoding(
    positions: Int[Array, "positions"], width: int
) -> Float[Array, "1 positions width"]:
    rates = jnp.exp(jnp.arange(0, width, 2, dtype=jnp.float32) * (-math.log(10000) / width))
    angles = positions[:, None].astype(jnp.float32) * rates[None]
    waves = jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1)
    return waves.reshape(1, len(positions), -1)[..., :width]


def _drop_positions(h: Hidden, name: str, rate: float, noise: Noise) -> Hidden:
    if noise.dropout is None or not rate:
        return h
    return jnp.where(noise.keep(name, h.shape[:2], rate)[..., None], h, 0)


def _activation(
    name: Activation, config: ModelConfig, mode: Mode, role: str
) -> Callable[[Array, Noise], Array]:
    if (function := mode.extensions.activation) and name == config.activation:
        return lambda x, noise: function(x)
    if name != "lwta":
        return lambda x, noise: _POINTWISE[name](x)
    temperature = config.train_temperature if mode.training else config.inference_temperature
    rule = mode.extensions.winners
    return LWTA(config.competitors, temperature, role == "frames", role=role, rule=rule)


class FrameEmbedding(nn.Module):
    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        config = self.config
        self.frames = dense(config, config.width, "frames")
        self.activate = _activation(config.activation_of_frames, config, self.mode, "frames")
        self.norm = MaskedBatchNorm(self.mode.training, self.mode.axis_name)

    def __call__(self, x: Source, mask: Bool[Array, "batch frames"], noise: Noise) -> Hidden:
        h = self.frames(x, noise)
        if self.config.frame_norm_first:
            return self.activate(self.norm(h, mask), noise)
        return self.norm(self.activate(h, noise), mask)


class WordEmbedding(nn.Module):
    config: ModelConfig
    mode: Mode
    words: int

    @nn.compact
    def __call__(
        self, ids: Int[Array, "batch tokens"], mask: Bool[Array, "batch tokens"], noise: Noise
    ) -> Hidden:
        shape = (self.words, self.config.width)
        table = parameter(self, "table", lambda *a: xavier(*shape)(*a).at[PAD].set(0), shape)
        h = MaskedBatchNorm(self.mode.training, self.mode.axis_name, name="norm")(table[ids], mask)
        return _POINTWISE[self.config.word_activation](h)


class FeedForward(nn.Module):
    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        config = self.config
        self.norm = LayerNorm()
        self.expand = dense(config, config.feed_forward, "expand")
        self.activate = _activation(config.activation, config, self.mode, "expand")
        self.contract = dense(config, config.width, "contract")
        self.inner_dropout, self.dropout = Dropout(config.dropout), Dropout(config.dropout)

    def __call__(self, h: Hidden, noise: Noise) -> Hidden:
        inner = self.activate(self.expand(self.norm(h), noise), noise)
        update = self.contract(self.inner_dropout(inner, noise), noise)
        return h + self.dropout(self.config.feed_forward_scale * update, noise)


class EncoderLayer(nn.Module):
    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        self.norm = LayerNorm()
        self.attention = Attention(self.config)
        self.dropout = Dropout(self.config.dropout)
        self.feed_forward = FeedForward(self.config, self.mode)

    def __call__(self, h: Hidden, mask: Bool[Array, "batch frames"], noise: Noise) -> Hidden:
        x = self.norm(h)
        update = self.attention(x, self.attention.keys_values(x, noise), mask[:, None], noise)
        h += self.dropout(self.config.encoder_attention_scale * update, noise)
        return self.feed_forward(h, noise)


class Encoder(nn.Module):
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

    def __call__(self, source: Source, mask: Bool[Array, "batch frames"], noise: Noise) -> Hidden:
        """A position for each `frame_pool` frames."""
        h = self.embedding(source, mask, noise)
        h = _drop_positions(h, "source", self.config.source_dropout, noise)
        for convolution in self.convolutions[:1]:
            h = convolution(h, mask, noise)
        h, mask = max_pool(h, mask, self.config.frame_pool), mask[:, :: self.config.frame_pool]
        for convolution in self.convolutions[1:]:
            h = convolution(h, mask, noise)
        h += positional_encoding(jnp.arange(h.shape[1]), self.config.width)
        h = self.dropout(h, noise)
        for layer in self.layers:
            h = layer(h, mask, noise)
        return self.norm(h)


class Context(NamedTuple):
    """An encoded clip as the decoder reads it: keys and values for each of its layers."""

    layers: tuple[KeysValues, ...]
    mask: Bool[Array, "batch frames"]


class DecoderLayer(nn.Module):
    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        config = self.config
        self.self_norm, self.cross_norm = LayerNorm(), LayerNorm()
        self.self_attention, self.cross_attention = Attention(config), Attention(config)
        self.self_dropout, self.cross_dropout = Dropout(config.dropout), Dropout(config.dropout)
        self.feed_forward = FeedForward(config, self.mode)

    def __call__(
        self,
        h: Hidden,
        extend: Callable[[KeysValues], KeysValues],
        visible: Bool[Array, "#batch queries slots"],
        clip: KeysValues,
        clip_mask: Bool[Array, "batch frames"],
        noise: Noise,
    ) -> tuple[Hidden, KeysValues]:
        x = self.self_norm(h)
        past = extend(self.self_attention.keys_values(x, noise))
        h += self.self_dropout(self.self_attention(x, past, visible, noise), noise)
        update = self.cross_attention(self.cross_norm(h), clip, clip_mask[:, None], noise)
        h += self.cross_dropout(update, noise)
        return self.feed_forward(h, noise), past


class Decoder(nn.Module):
    config: ModelConfig
    mode: Mode
    words: int

    def setup(self) -> None:
        config = self.config
        self.embedding = WordEmbedding(config, self.mode, self.words)
        self.dropout = Dropout(config.dropout)
        self.layers = [DecoderLayer(config, self.mode) for _ in range(config.decoder_layers)]
        self.norm = LayerNorm()
        self.logits = dense(config, self.words, "logits", config.logits_bias)

    def read(self, encoded: Hidden, mask: Bool[Array, "batch frames"], noise: Noise) -> Context:
        layers = (layer.cross_attention.keys_values(encoded, noise) for layer in self.layers)
        return Context(tuple(layers), mask)

    def __call__(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        context: Context,
        noise: Noise,
    ) -> Float[Array, "batch tokens words"]:
        """Teacher-forced logits."""
        positions = jnp.arange(tokens.shape[1])
        causal = positions[None, :, None] >= positions[None, None, :]
        h = self._embed(tokens, mask, positions, noise)
        for layer, clip in zip(self.layers, context.layers, strict=True):
            h, _ = layer(h, lambda new: new, causal, clip, context.mask, noise)
        return self.logits(self.norm(h), noise)

    def step(
        self,
        tokens: Int[Array, "batch beams"],
        position: Int[Array, ""],
        cache: tuple[KeysValues, ...],
        ancestors: Bool[Array, "batch beams slots"],
        context: Context,
        noise: Noise,
    ) -> tuple[Float[Array, "batch beams words"], tuple[KeysValues, ...]]:
        """Logits after one more token of each beam.

        Beam b writes slot position·beams + b of its clip's cache and reads the slots of its
        `ancestors`. So the beams are the query axis, and no cache is ever tiled or reordered.
        """
        noise = noise.replace(positions=position[None])  # type: ignore[attr-defined]
        h = self._embed(tokens, jnp.ones(tokens.shape, bool), position[None], noise)
        first_slot = position * tokens.shape[1]
        updated = []
        for layer, clip, past in zip(self.layers, context.layers, cache, strict=True):
            extend = functools.partial(_write, past, first_slot)
            h, past = layer(h, extend, ancestors, clip, context.mask, noise)
            updated.append(past)
        return self.logits(self.norm(h), noise), tuple(updated)

    def _embed(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        positions: Int[Array, "#tokens"],
        noise: Noise,
    ) -> Hidden:
        h = self.embedding(tokens, mask, noise)
        h = _drop_positions(h, "target", self.config.target_dropout, noise)
        return self.dropout(h + positional_encoding(positions, self.config.width), noise)


def _write(cache: KeysValues, slot: Int[Array, ""], new: KeysValues) -> KeysValues:
    return jax.tree.map(
        lambda old, part: jax.lax.dynamic_update_slice_in_dim(old, part, slot, axis=2), cache, new
    )


class Encoding(NamedTuple):
    """`labels` has the CTC head's logits, where there is one."""

    hidden: Hidden
    labels: Float[Array, "batch positions labels"] | None
    context: Context


class Transformer(nn.Module):
    """The whole model, with the sizes of its vocabularies.

    `glosses` is None where the source is frames, and `labels` where there is no CTC head.
    """

    config: ModelConfig
    words: int
    glosses: int | None = None
    labels: int | None = None
    mode: Mode = Mode()

    def setup(self) -> None:
        self.encoder = Encoder(self.config, self.mode, self.glosses)
        self.decoder = Decoder(self.config, self.mode, self.words)
        self.head = dense(self.config, self.labels, "logits") if self.labels else None

    def encode(self, source: Source, mask: Bool[Array, "batch frames"], noise: Noise) -> Encoding:
        h = self.encoder(source, mask, noise)
        context = self.decoder.read(h, mask[:, :: self.config.frame_pool], noise)
        return Encoding(h, self.head(h, noise) if self.head else None, context)

    def __call__(
        self,
        source: Source,
        source_mask: Bool[Array, "batch frames"],
        tokens: Int[Array, "batch tokens"],
        token_mask: Bool[Array, "batch tokens"],
        noise: Noise,
    ) -> tuple[Float[Array, "batch tokens words"], Encoding]:
        encoding = self.encode(source, source_mask, noise)
        return self.decoder(tokens, token_mask, encoding.context, noise), encoding
