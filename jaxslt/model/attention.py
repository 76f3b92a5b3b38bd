"""Multi-head attention, with its keys and values as an explicit, cacheable value."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxslt.backend.ops import einsum, in_blocks, join_heads, split_heads
from jaxslt.config.schema import ModelConfig
from jaxslt.model.layers import Dropout, OrdinaryDense
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import GaussianDense

Heads = Float[Array, "batch heads positions depth"]
_MASKED = -1e30  # Finite, so that a row of padding attends evenly instead of giving NaN.


class KeysValues(NamedTuple):
    keys: Float[Array, "batch heads slots depth"]
    values: Float[Array, "batch heads slots depth"]


def dense(config: ModelConfig, features: int, role: str, use_bias: bool = True) -> nn.Module:
    if config.weights == "ordinary":
        return OrdinaryDense(features, use_bias, config.precision)
    xavier, sigma = config.initial_means == "xavier", config.initial_sigma
    return GaussianDense(
        features, use_bias, config.precision, role=role, xavier=xavier, sigma=sigma
    )


class Attention(nn.Module):
    """Where the collection "attention" is mutable, the probabilities are sown as "weights"."""

    config: ModelConfig

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (
            dense(self.config, self.config.width, "attention") for _ in range(4)
        )
        self.dropout = Dropout(self.config.dropout)

    def keys_values(self, x: Float[Array, "batch slots width"], noise: Noise) -> KeysValues:
        return KeysValues(self._heads(self.key, x, noise), self._heads(self.value, x, noise))

    def __call__(
        self,
        x: Float[Array, "batch queries width"],
        attended: KeysValues,
        visible: Bool[Array, "#batch #queries slots"],
        noise: Noise,
    ) -> Float[Array, "batch queries width"]:
        dtype = self.config.precision
        queries = self._heads(self.query, x, noise)
        queries /= math.sqrt(queries.shape[-1])
        watched = self.is_mutable_collection("attention") and not self.is_initializing()

        def attend(queries: Heads) -> Heads:
            scores = einsum("bhqd,bhsd->bhqs", queries, attended.keys, dtype)
            weights = jax.nn.softmax(jnp.where(visible[:, None], scores, _MASKED))
            if watched:
                self.sow("attention", "weights", weights)
            return einsum("bhqs,bhsd->bhqd", self.dropout(weights, noise), attended.values, dtype)

        queries_alike = visible.shape[1] == 1 and noise.dropout is None and not watched
        mixed = in_blocks(attend, queries) if queries_alike else attend(queries)
        return join_heads(lambda y: self.output(y, noise), mixed)

    def _heads(
        self, layer: nn.Module, x: Float[Array, "batch positions width"], noise: Noise
    ) -> Heads:
        return split_heads(lambda y: layer(y, noise), x, self.config.heads)
