"""T5's attention, its feed-forward block, and the layers that are made of them.

Projections of one input, such as queries, keys and values, are one layer with a wider kernel.
"""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend.ops import attention_scores, einsum
from jaxslt.config.schema import ModelConfig
from jaxslt.model.beam_cache import attend_in_blocks
from jaxslt.model.layers import Dropout
from jaxslt.model.network import Hidden
from jaxslt.model.noise import Noise
from jaxslt.model.t5.architecture import Architecture
from jaxslt.model.t5.pretrained_layers import PretrainedDense, RMSNorm
from jaxslt.model.transformer.attention import (
    Heads,
    KeysValues,
    PerSlot,
    join_heads,
    masked_softmax,
    split_heads,
)

Visible = Bool[Array, "#batch #queries slots"]
PositionBias = Float[Array, "1 heads #queries slots"]

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "gelu": functools.partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    "silu": jax.nn.silu,
}


def position_buckets(
    offsets: Int[Array, "*shape"], t5: Architecture, *, causal: bool
) -> Int[Array, "*shape"]:
    """Return the bucket of each offset from a query's position to a key's.

    Half of a direction's buckets are for single near positions, and the others grow in a
    geometric series up to `max_distance`. A causal decoder has only one direction.
    """
    count = t5.buckets if causal else t5.buckets // 2
    near, distances = count // 2, np.arange(t5.max_distance + 1)
    growth = np.log(distances.clip(near) / near) / np.log(t5.max_distance / near)
    far = near + (growth * (count - near) + 1e-9).astype(np.int32)  # No rounding down at an edge.
    by_distance = jnp.asarray(np.where(distances < near, distances, far.clip(max=count - 1)))
    if causal:
        return by_distance[(-offsets).clip(0, t5.max_distance)]
    return by_distance[abs(offsets).clip(0, t5.max_distance)] + jnp.where(offsets > 0, count, 0)


class _Block(nn.Module):
    """What the residual blocks share: a norm at the start, and two places of dropout."""

    config: ModelConfig
    t5: Architecture

    def setup(self) -> None:
        self.norm = RMSNorm(self.t5.epsilon)
        self.output = PretrainedDense(self.config, self.t5.width)
        self.inner_dropout = Dropout(self.config.dropout)
        self.dropout = Dropout(self.config.dropout)


class _Attention(_Block):
    """Attention as T5 has it, which does not divide its scores by the root of the depth."""

    @nn.nowrap
    def projection(self, count: int) -> PretrainedDense:
        """Return a layer that makes `count` of queries, keys and values."""
        return PretrainedDense(self.config, count * self.t5.heads * self.t5.depth)

    @nn.nowrap
    def project(self, layer: PretrainedDense, x: Hidden, noise: Noise) -> list[Heads]:
        """Apply such a layer, and split its output."""
        heads = split_heads(layer(x, noise), layer.features // self.t5.depth)
        return jnp.split(heads, heads.shape[1] // self.t5.heads, axis=1)

    def attend(
        self,
        queries: Heads,
        attended: KeysValues,
        visible: Visible,
        bias: PositionBias | None,
        noise: Noise,
    ) -> tuple[Hidden, PerSlot]:
        """Return what the block adds to the states, and how much each query attends to a slot."""
        dtype = self.config.precision
        scores = attention_scores(queries, attended.keys, dtype)
        weights = masked_softmax(scores if bias is None else scores + bias, visible)
        kept = self.inner_dropout(weights, noise)
        mixed = einsum("bhqs,bhsd->bhqd", kept, attended.values, dtype)
        return self.dropout(self.output(join_heads(mixed), noise), noise), weights


class SelfAttention(_Attention):
    def setup(self) -> None:
        super().setup()
        self.query_key_value = self.projection(3)

    def __call__(
        self,
        h: Hidden,
        add_to_past: Callable[[KeysValues], KeysValues],
        visible: Visible,
        bias: PositionBias,
        noise: Noise,
        blocks: Int[Array, ""] | None = None,
    ) -> tuple[Hidden, KeysValues]:
        """Return the new states, and the keys and values of all tokens so far.

        In a search, `blocks` may say how much of the cache is in use.
        """
        queries, keys, values = self.project(self.query_key_value, self.norm(h), noise)
        past = add_to_past(KeysValues(keys, values))
        if blocks is None:
            return h + self.attend(queries, past, visible, bias, noise)[0], past
        mixed = attend_in_blocks(queries, past, visible, bias, blocks, self.config.precision)
        return h + self.output(join_heads(mixed), noise), past


class CrossAttention(_Attention):
    def setup(self) -> None:
        super().setup()
        self.query, self.key_value = self.projection(1), self.projection(2)

    def keys_values(self, encoded: Hidden, noise: Noise) -> KeysValues:
        return KeysValues(*self.project(self.key_value, encoded, noise))

    def __call__(
        self, h: Hidden, clip: KeysValues, visible: Visible, noise: Noise
    ) -> tuple[Hidden, PerSlot]:
        """Return the new states, and the attention to the clip."""
        (queries,) = self.project(self.query, self.norm(h), noise)
        update, weights = self.attend(queries, clip, visible, None, noise)
        return h + update, weights


class T5FeedForward(_Block):
    """T5's feed-forward block, which is gated from T5 v1.1 on."""

    def setup(self) -> None:
        super().setup()
        projections = 2 if self.t5.gated else 1
        self.expand = PretrainedDense(self.config, projections * self.t5.feed_forward)

    def __call__(self, h: Hidden, noise: Noise) -> Hidden:
        inner, activate = self.expand(self.norm(h), noise), _ACTIVATIONS[self.t5.activation]
        if self.t5.gated:
            gate, linear = jnp.split(inner, 2, axis=-1)
            inner = activate(gate) * linear
        else:
            inner = activate(inner)
        return h + self.dropout(self.output(self.inner_dropout(inner, noise), noise), noise)
