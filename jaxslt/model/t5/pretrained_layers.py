"""Layers that hold pretrained weights, and learn updates to them.

T5's arrays differ in size by a factor of a thousand. So each is stored as values whose root mean
square is 1, times a frozen gain for each column. A learning rate, a σ and the prior's scale are
then shares of a pretrained weight's size, and one number suits every layer of every model.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxslt.backend.ops import product_with_rows
from jaxslt.config.schema import ModelConfig
from jaxslt.model.layers import OrdinaryDense, parameter, uniform
from jaxslt.model.noise import Noise
from jaxslt.model.parts import FROZEN, NEW_ROWS
from jaxslt.model.posterior import UPDATE, GaussianDense

GAIN = f"{FROZEN}_gain"
_ZEROS, _ONES = nn.initializers.zeros, nn.initializers.ones


class PretrainedDense(nn.Module):
    """A dense layer with the kernel W₀ + ΔW, where W₀ is pretrained and ΔW starts at 0.

    With Gaussian weights, ΔW has a posterior and its prior is centred on 0. The kernel's prior is
    thus centred on W₀. With `model.rank` r, ΔW = A·B/√r, where only B is Gaussian (Hu et al.,
    2022, for the ordinary form). All samples then share the large product with W₀.
    """

    config: ModelConfig
    features: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading inputs"], noise: Noise
    ) -> Float[Array, "*leading outputs"]:
        config = self.config
        gain = parameter(self, GAIN, _ONES, (self.features,))
        if config.weights == "ordinary" and config.rank is None:
            return self._ordinary("full")(x) * _like(gain, x)  # W₀ itself is trained.
        pretrained = self._ordinary(FROZEN)(x)
        if config.rank is not None:
            start = uniform(math.sqrt(3))
            down = OrdinaryDense(config.rank, False, config.precision, start, name="down")
            x = down(x) / math.sqrt(config.rank)
        return (pretrained + self._update()(x, noise)) * _like(gain, x)

    @nn.nowrap
    def _ordinary(self, name: str) -> nn.Module:
        return OrdinaryDense(self.features, False, self.config.precision, _ZEROS, name=name)

    @nn.nowrap
    def _update(self) -> nn.Module:
        config = self.config
        if config.weights == "ordinary":
            return self._ordinary("update")
        return GaussianDense(
            self.features,
            False,
            config.precision,
            role=UPDATE,
            sigma=config.update_sigma,
            initialize=_ZEROS,
            name="update",
        )


class PretrainedTable(nn.Module):
    """A table with a row for each token, or for each relative position.

    The last `new_rows` were not pretrained. They have updates of their own, so that they can be
    trained while the rest of the table is frozen.
    """

    rows: int
    columns: int
    new_rows: int = 0

    def setup(self) -> None:
        self.values = parameter(self, "table", _ZEROS, (self.rows, self.columns))
        self.gain = parameter(self, GAIN, _ONES, (self.columns,))
        if self.new_rows:
            self.updates = parameter(self, NEW_ROWS, _ZEROS, (self.new_rows, self.columns))

    def __call__(self, ids: Int[Array, "*leading"]) -> Float[Array, "*leading columns"]:
        rows = jnp.asarray(self.values)[ids]
        if self.new_rows:
            places = ids - (self.rows - self.new_rows)
            rows += jnp.where(places[..., None] >= 0, jnp.asarray(self.updates)[places.clip(0)], 0)
        return self.scaled(rows)

    def scaled(self, x: Float[Array, "*leading columns"]) -> Float[Array, "*leading columns"]:
        """Give values of size 1 the size of the table's rows."""
        return x * _like(self.gain, x)

    def scores(
        self, x: Float[Array, "*leading columns"], precision: str
    ) -> Float[Array, "*leading rows"]:
        """Return the product of x with each row."""
        x = self.scaled(x)
        scores = product_with_rows(x, self.values, precision)
        if not self.new_rows:
            return scores
        of_updates = product_with_rows(x, self.updates, precision)
        return scores + jnp.pad(
            of_updates, [(0, 0)] * (x.ndim - 1) + [(self.rows - self.new_rows, 0)]
        )


class RMSNorm(nn.Module):
    """T5's norm, which divides by the root mean square, and has no mean and no bias."""

    epsilon: float

    @nn.compact
    def __call__(self, x: Float[Array, "*leading width"]) -> Float[Array, "*leading width"]:
        shape = x.shape[-1:]
        scale = parameter(self, "scale", _ONES, shape) * parameter(self, GAIN, _ONES, shape)
        return x * jax.lax.rsqrt((x**2).mean(-1, keepdims=True) + self.epsilon) * _like(scale, x)


def _like(vector: Float[Array, "size"], x: Array) -> Float[Array, "*ones size"]:
    """Give a vector as many axes as x has."""
    return jax.lax.expand_dims(vector, range(x.ndim - 1))
