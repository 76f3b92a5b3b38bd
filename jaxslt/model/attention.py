"""Multi-head attention, with its keys and values as an explicit, cacheable value."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxslt.backend.products import FEW_ROWS, materialize, product
from jaxslt.config.schema import ModelConfig
from jaxslt.model.layers import Dropout, GaussianDense, OrdinaryDense
from jaxslt.model.noise import Noise

_MASKED = -1e30  # Finite, so that a row of padding attends evenly instead of giving NaN.


class Memory(NamedTuple):
    keys: Float[Array, "batch heads slots depth"]
    values: Float[Array, "batch heads slots depth"]


def dense(
    config: ModelConfig, features: int, use_bias: bool = True
) -> GaussianDense | OrdinaryDense:
    kind = GaussianDense if config.weights == "gaussian" else OrdinaryDense
    return kind(features, use_bias, jnp.dtype(config.precision))


class Attention(nn.Module):
    """Where the collection "attention" is mutable, the probabilities are sown as "weights"."""

    config: ModelConfig

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (
            dense(self.config, self.config.width) for _ in range(4)
        )
        self.dropout = Dropout(self.config.dropout)

    def remember(self, x: Float[Array, "batch slots width"], noise: Noise) -> Memory:
        return Memory(self._heads(self.key(x, noise)), self._heads(self.value(x, noise)))

    def __call__(
        self,
        x: Float[Array, "batch queries width"],
        memory: Memory,
        visible: Bool[Array, "#batch #queries slots"],
        noise: Noise,
    ) -> Float[Array, "batch queries width"]:
        dtype = jnp.dtype(self.config.precision)
        queries = self._heads(self.query(x, noise))
        queries /= math.sqrt(queries.shape[-1])
        if noise.positions is not None and x.shape[1] <= FEW_ROWS:  # A step of decoding.
            scores = materialize(product("bhsd,bhqd->bhsq", memory.keys, queries, dtype)).mT
        else:
            scores = product("bhqd,bhsd->bhqs", queries, memory.keys, dtype)
        weights = jax.nn.softmax(jnp.where(visible[:, None], scores, _MASKED))
        if self.is_mutable_collection("attention") and not self.is_initializing():
            self.sow("attention", "weights", weights)
        mixed = product("bhqs,bhsd->bhqd", self.dropout(weights, noise), memory.values, dtype)
        return self.output(mixed.swapaxes(1, 2).reshape(x.shape), noise)

    def _heads(
        self, x: Float[Array, "batch positions width"]
    ) -> Float[Array, "batch heads positions depth"]:
        return x.reshape(*x.shape[:2], self.config.heads, -1).swapaxes(1, 2)
