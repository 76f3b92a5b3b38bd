"""The Transformer's decoder, for whole sentences and for one step of a search."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.config.schema import ModelConfig
from jaxslt.model import beam_cache
from jaxslt.model.beam_cache import BeamCache
from jaxslt.model.layers import Dropout, LayerNorm
from jaxslt.model.network import Beams, Hidden, Mask, Mode, TokenStates
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import Attention, KeysValues, dense, join_heads
from jaxslt.model.transformer.embeddings import WordEmbedding, drop_positions, positional_encoding
from jaxslt.model.transformer.feed_forward import FeedForward


class ClipMemory(NamedTuple):
    """Encoded clips as a decoder attends to them: keys and values for each of its layers."""

    layers: tuple[KeysValues, ...]
    mask: Mask

    def padded(self, positions: int) -> "ClipMemory":
        """Return the same clips with so many positions. The arrays may have more axes in front."""

        def pad(x: Array, axis: int) -> Array:
            widths = [(0, 0)] * x.ndim
            widths[axis] = (0, positions - x.shape[axis])
            return jnp.pad(x, widths)

        return ClipMemory(jax.tree.map(lambda x: pad(x, -2), self.layers), pad(self.mask, -1))


class DecoderLayer(nn.Module):
    """Attention to the earlier tokens, attention to the clip, and a feed-forward block."""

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
        h: TokenStates,
        add_to_past: Callable[[KeysValues], KeysValues],
        visible: Bool[Array, "#batch tokens slots"],
        clip: KeysValues,
        clip_mask: Mask,
        noise: Noise,
        blocks: Int[Array, ""] | None = None,
    ) -> tuple[TokenStates, KeysValues, Float[Array, "batch heads tokens positions"]]:
        """Return the new states, the tokens' keys and values, and the attention to the clip.

        In a search, `blocks` may say how much of the cache is in use.
        """
        x = self.self_norm(h)
        past = add_to_past(self.self_attention.keys_values(x, noise))
        if blocks is None:
            update = self.self_attention(x, past, visible, noise)
        else:
            queries, dtype = self.self_attention.queries(x, noise), self.config.precision
            mixed = beam_cache.attend_in_blocks(queries, past, visible, None, blocks, dtype)
            update = self.self_attention.output(join_heads(mixed), noise)
        h += self.self_dropout(update, noise)
        update, attention = self.cross_attention.with_weights(
            self.cross_norm(h), clip, clip_mask[:, None], noise
        )
        h += self.cross_dropout(update, noise)
        return self.feed_forward(h, noise), past, attention


class Decoder(nn.Module):
    """The word embedding, the decoder's layers, and the layer that gives the logits."""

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

    def read(self, encoded: Hidden, mask: Mask, noise: Noise) -> ClipMemory:
        """Compute the clips' keys and values once, for all the tokens that will attend to them."""
        layers = (layer.cross_attention.keys_values(encoded, noise) for layer in self.layers)
        return ClipMemory(tuple(layers), mask)

    def __call__(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        clips: ClipMemory,
        noise: Noise,
    ) -> tuple[Float[Array, "batch tokens words"], TokenStates]:
        """Decode given sentences. See `Network.decode`."""
        positions = jnp.arange(tokens.shape[1])
        causal = positions[None, :, None] >= positions[None, None, :]
        h = self._embed(tokens, mask, positions, noise)
        for layer, clip in zip(self.layers, clips.layers, strict=True):
            h, _, _ = layer(h, lambda new: new, causal, clip, clips.mask, noise)
        h = self.norm(h)
        return self.logits(h, noise), h

    def step(
        self,
        tokens: Beams,
        parents: Beams,
        position: Int[Array, ""],
        cache: BeamCache,
        clips: ClipMemory,
        noise: Noise,
    ) -> tuple[Float[Array, "batch beams words"], BeamCache, Float[Array, "batch beams positions"]]:
        """Decode one more token of each beam. See `Network.step`."""
        noise = noise.at_position(position)
        h = self._embed(tokens, jnp.ones(tokens.shape, bool), position[None], noise)
        visible = beam_cache.visible_slots(cache, parents, position)
        blocks = beam_cache.blocks_in_use(cache)
        pasts, attentions = [], []
        for layer, clip, past in zip(self.layers, clips.layers, cache.layers, strict=True):
            add_to_past = functools.partial(beam_cache.write, past, position)
            h, past, attention = layer(h, add_to_past, visible, clip, clips.mask, noise, blocks)
            pasts.append(past)
            attentions.append(attention)
        attention = jnp.stack(attentions).mean((0, 2))  # Over layers and heads.
        return self.logits(self.norm(h), noise), BeamCache(tuple(pasts), visible), attention

    def _embed(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        positions: Int[Array, "#tokens"],
        noise: Noise,
    ) -> TokenStates:
        h = self.embedding(tokens, mask, noise)
        h = drop_positions(h, "target", self.config.target_dropout, noise)
        return self.dropout(h + positional_encoding(positions, self.config.width), noise)
