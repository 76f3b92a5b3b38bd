"""Multi-head attention, with its keys and values as an explicit, cacheable value."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxslt.backend.ops import attention_scores, einsum, in_blocks
from jaxslt.config.schema import ModelConfig
from jaxslt.model.layers import Dropout, OrdinaryDense
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import GaussianDense

Heads = Float[Array, "batch heads positions depth"]
PerSlot = Float[Array, "batch heads queries slots"]
MASKED = -1e30  # Finite, so that a row of padding attends evenly instead of giving NaN.


class KeysValues(NamedTuple):
    keys: Float[Array, "batch heads slots depth"]
    values: Float[Array, "batch heads slots depth"]


def split_heads(x: Float[Array, "batch positions width"], heads: int) -> Heads:
    """Cut each position's vector into equal parts, one for each head."""
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def join_heads(x: Heads) -> Float[Array, "batch positions width"]:
    """Put the heads side by side again: the reverse of `split_heads`."""
    batch, _, positions, _ = x.shape
    return x.swapaxes(1, 2).reshape(batch, positions, -1)


def masked_softmax(scores: PerSlot, visible: Bool[Array, "#batch #queries slots"]) -> PerSlot:
    return jax.nn.softmax(jnp.where(visible[:, None], scores, MASKED))


def dense(config: ModelConfig, features: int, role: str, use_bias: bool = True) -> nn.Module:
    """Return a dense layer with the config's kind of weights. The role picks its KL factor."""
    if config.weights == "ordinary":
        return OrdinaryDense(features, use_bias, config.precision)
    xavier, sigma = config.initial_means == "xavier", config.initial_sigma
    return GaussianDense(
        features, use_bias, config.precision, role=role, xavier=xavier, sigma=sigma
    )


class Attention(nn.Module):
    """Scaled dot-product attention. `visible` says which slots each query may attend to."""

    config: ModelConfig

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (
            dense(self.config, self.config.width, "attention") for _ in range(4)
        )
        self.dropout = Dropout(self.config.dropout)

    def queries(self, x: Float[Array, "batch queries width"], noise: Noise) -> Heads:
        """Return the queries, divided by the root of their depth."""
        heads = self._heads(self.query, x, noise)
        return heads / math.sqrt(heads.shape[-1])

    def keys_values(self, x: Float[Array, "batch slots width"], noise: Noise) -> KeysValues:
        return KeysValues(self._heads(self.key, x, noise), self._heads(self.value, x, noise))

    def __call__(
        self,
        x: Float[Array, "batch queries width"],
        attended: KeysValues,
        visible: Bool[Array, "#batch #queries slots"],
        noise: Noise,
    ) -> Float[Array, "batch queries width"]:
        if visible.shape[1] > 1 or noise.dropout is not None:
            return self.with_weights(x, attended, visible, noise)[0]
        # All queries see the same slots, so a long clip's can be taken a block at a time.
        mixed = in_blocks(
            lambda queries: self._attend(queries, attended, visible, noise)[0],
            self.queries(x, noise),
        )
        return self.output(join_heads(mixed), noise)

    def with_weights(
        self,
        x: Float[Array, "batch queries width"],
        attended: KeysValues,
        visible: Bool[Array, "#batch #queries slots"],
        noise: Noise,
    ) -> tuple[Float[Array, "batch queries width"], PerSlot]:
        """Return the attention's output, and how much each query attends to each slot."""
        mixed, weights = self._attend(self.queries(x, noise), attended, visible, noise)
        return self.output(join_heads(mixed), noise), weights

    def _attend(
        self,
        queries: Heads,
        attended: KeysValues,
        visible: Bool[Array, "#batch #queries slots"],
        noise: Noise,
    ) -> tuple[Heads, PerSlot]:
        dtype = self.config.precision
        scores = attention_scores(queries, attended.keys, dtype)
        weights = masked_softmax(scores, visible)
        mixed = einsum("bhqs,bhsd->bhqd", self.dropout(weights, noise), attended.values, dtype)
        return mixed, weights

    def _heads(
        self, layer: nn.Module, x: Float[Array, "batch positions width"], noise: Noise
    ) -> Heads:
        return split_heads(layer(x, noise), self.config.heads)
