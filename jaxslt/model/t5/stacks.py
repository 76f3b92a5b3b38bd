"""T5's encoder and decoder."""

import functools
import math
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxslt.backend import cpu
from jaxslt.config.schema import ModelConfig
from jaxslt.data.vocabulary import BOS, PAD
from jaxslt.model import beam_cache
from jaxslt.model.beam_cache import BeamCache
from jaxslt.model.layers import Dropout
from jaxslt.model.network import Beams, Hidden, Mask, TokenStates
from jaxslt.model.noise import Noise
from jaxslt.model.t5.architecture import Architecture
from jaxslt.model.t5.blocks import (
    CrossAttention,
    PositionBias,
    SelfAttention,
    T5FeedForward,
    Visible,
    position_buckets,
)
from jaxslt.model.t5.pretrained_layers import PretrainedTable, RMSNorm
from jaxslt.model.transformer.attention import KeysValues
from jaxslt.model.transformer.decoder import ClipMemory
from jaxslt.model.transformer.embeddings import drop_positions

Logits = Float[Array, "batch tokens words"]


def _position_bias(
    table: PretrainedTable,
    t5: Architecture,
    queries: Int[Array, "queries"],
    slots: Int[Array, "slots"],
    *,
    causal: bool,
) -> PositionBias:
    """Return what every layer adds to its scores, given the positions of queries and slots."""
    buckets = position_buckets(slots[None] - queries[:, None], t5, causal=causal)
    return table(buckets).transpose(2, 0, 1)[None]


def _no_past(new: KeysValues) -> KeysValues:
    return new


class TextEncoder(nn.Module):
    config: ModelConfig
    t5: Architecture

    def setup(self) -> None:
        config, t5, layers = self.config, self.t5, range(self.t5.encoder_layers)
        self.positions = PretrainedTable(t5.buckets, t5.heads)
        self.self_attention = [SelfAttention(config, t5) for _ in layers]
        self.feed_forward = [T5FeedForward(config, t5) for _ in layers]
        self.norm = RMSNorm(t5.epsilon)
        self.first_dropout, self.last_dropout = Dropout(config.dropout), Dropout(config.dropout)

    def __call__(self, h: Hidden, mask: Mask, noise: Noise) -> Hidden:
        positions = jnp.arange(h.shape[1])
        bias = _position_bias(self.positions, self.t5, positions, positions, causal=False)
        h = self.first_dropout(h, noise)
        for attend, feed_forward in zip(self.self_attention, self.feed_forward, strict=True):
            h, _ = attend(h, _no_past, mask[:, None], bias, noise)
            h = feed_forward(h, noise)
        return self.last_dropout(self.norm(h), noise)


class TextDecoder(nn.Module):
    config: ModelConfig
    t5: Architecture
    words: int
    new_letters: int = 0

    def setup(self) -> None:
        config, t5, layers = self.config, self.t5, range(self.t5.decoder_layers)
        self.embedding = PretrainedTable(self.words, t5.width, self.new_letters)
        self.positions = PretrainedTable(t5.buckets, t5.heads)
        self.self_attention = [SelfAttention(config, t5) for _ in layers]
        self.cross_attention = [CrossAttention(config, t5) for _ in layers]
        self.feed_forward = [T5FeedForward(config, t5) for _ in layers]
        self.norm = RMSNorm(t5.epsilon)
        self.first_dropout, self.last_dropout = Dropout(config.dropout), Dropout(config.dropout)
        self.logits = None if t5.tied else PretrainedTable(self.words, t5.width, self.new_letters)

    def read(self, encoded: Hidden, mask: Mask, noise: Noise) -> ClipMemory:
        """Compute the clips' keys and values once, for all the tokens that will attend to them."""
        return ClipMemory(tuple(x.keys_values(encoded, noise) for x in self.cross_attention), mask)

    def __call__(
        self, tokens: Int[Array, "batch tokens"], clips: ClipMemory, noise: Noise
    ) -> tuple[Logits, TokenStates]:
        """Decode given sentences. See `Network.decode`."""
        positions = jnp.arange(tokens.shape[1])
        causal = positions[None, :, None] >= positions[None, None, :]
        bias = _position_bias(self.positions, self.t5, positions, positions, causal=True)
        no_pasts = [_no_past] * self.t5.decoder_layers
        h, _, _ = self._layers(tokens, no_pasts, causal, bias, clips, noise)
        return self._logits(h), h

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
        visible = beam_cache.visible_slots(cache, parents, position)
        slots = beam_cache.slot_positions(cache)
        bias = _position_bias(self.positions, self.t5, position[None], slots, causal=True)
        writers = [functools.partial(beam_cache.write, past, position) for past in cache.layers]
        blocks = beam_cache.blocks_in_use(cache)
        h, pasts, attention = self._layers(tokens, writers, visible, bias, clips, noise, blocks)
        return self._logits(noise.mean_over_samples(h)), BeamCache(pasts, visible), attention

    def _layers(
        self,
        tokens: Int[Array, "batch tokens"],
        add_to_pasts: Sequence[Callable[[KeysValues], KeysValues]],
        visible: Visible,
        bias: PositionBias,
        clips: ClipMemory,
        noise: Noise,
        blocks: Int[Array, ""] | None = None,
    ) -> tuple[TokenStates, tuple[KeysValues, ...], Float[Array, "batch tokens positions"]]:
        """Return the last states, each layer's past, and the mean attention to the clip."""
        h = drop_positions(self.embedding(tokens), "target", self.config.target_dropout, noise)
        h, pasts, attentions = self.first_dropout(h, noise), [], []
        for n, clip in enumerate(clips.layers):
            h, past = self.self_attention[n](h, add_to_pasts[n], visible, bias, noise, blocks)
            h, attention = self.cross_attention[n](h, clip, clips.mask[:, None], noise)
            h = self.feed_forward[n](h, noise)
            pasts.append(past)
            attentions.append(attention)
        h = self.last_dropout(self.norm(h), noise)
        return h, tuple(pasts), jnp.stack(attentions).mean((0, 2))

    def _logits(self, h: TokenStates) -> Logits:
        if self.logits is None:
            logits = self.embedding.scores(h / math.sqrt(self.t5.width), self.config.precision)
        else:
            logits = self.logits.scores(h, self.config.precision)
        # T5's padding is also its start token. Our two tokens share its probability equally.
        shared = logits[..., PAD : BOS + 1] - math.log(2)
        # With these two stored first, XLA writes them in place and does not copy all logits.
        return jax.lax.dynamic_update_slice_in_dim(logits, cpu.materialize(shared), PAD, 2)
