"""The stochastic layers, and the ordinary ones that need a mask or explicit noise."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxslt.backend.products import affine, affine_transposed, materialize
from jaxslt.model import distributions
from jaxslt.model.noise import Noise, Shape

Params = Mapping[str, Any]
Initializer = Callable[[PRNGKeyArray, Shape], Float[Array, "..."]]
NO_NOISE = Noise()
RHO = "_rho"  # A mean named `kernel` has its ρ beside it as `kernel_rho`.
TRANSPOSED = "kernel_transposed"  # Decoding may put this in the place of a fixed `kernel`.


def _uniform(bound: float) -> Initializer:
    def initialize(key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return bound * (2 * Noise(weights=key).uniform(shape) - 1)

    return initialize


def xavier(inputs: int, outputs: int) -> Initializer:
    return _uniform(math.sqrt(6 / (inputs + outputs)))


def parameter(module: nn.Module, name: str, initialize: Initializer, shape: Shape) -> Array:
    """`module.param`, which would trace the initialiser at every call just to check the shape."""
    value: Array | None = module.get_variable("params", name)
    if value is None or value.shape != shape:
        return module.param(name, initialize, shape)
    return value


def _draw(noise: Noise, path: tuple[str, ...], mean: Array, rho: Array) -> Float[Array, "..."]:
    """w = μ + σ·z (eq. 5)."""
    return mean + distributions.deviation(rho) * noise.normal("/".join(path), mean.shape)


class GaussianDense(nn.Module):
    """A dense layer whose weights and biases have Gaussian posteriors. One draw serves a batch.

    Attributes:
        features: the number of outputs.
        use_bias: whether to add a bias.
        dtype: the type of the product's operands. Parameters, noise and output stay float32.
    """

    features: int
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading inputs"], noise: Noise = NO_NOISE
    ) -> Float[Array, "*leading outputs"]:
        if self.has_variable("params", TRANSPOSED):
            return _apply_transposed(self, x)
        inputs = x.shape[-1]
        shape = (inputs, self.features)
        kernel = self._weight("kernel", shape, math.sqrt(6 / inputs), -0.125, noise)
        bias = None
        if self.use_bias:
            bias = self._weight("bias", shape[1:], 0.1 / math.sqrt(inputs), -0.5, noise)
        return affine(x, kernel, bias, self.dtype)

    def _weight(
        self, name: str, shape: Shape, bound: float, first_rho: float, noise: Noise
    ) -> Float[Array, "..."]:
        mean = parameter(self, name, _uniform(bound), shape)
        if noise.weights is None and not self.is_initializing():
            return mean  # ρ may be absent: compressed models and drawn weights have none.
        rho = parameter(self, name + RHO, lambda *_: jnp.full(shape, first_rho, jnp.float32), shape)
        return mean if noise.weights is None else _draw(noise, (*self.path, name), mean, rho)


class OrdinaryDense(nn.Module):
    """The baseline's dense layer, called like `GaussianDense`."""

    features: int
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading inputs"], noise: Noise = NO_NOISE
    ) -> Float[Array, "*leading outputs"]:
        if self.has_variable("params", TRANSPOSED):
            return _apply_transposed(self, x)
        shape = (x.shape[-1], self.features)
        kernel = parameter(self, "kernel", xavier(*shape), shape)
        bias = parameter(self, "bias", nn.initializers.zeros, shape[1:]) if self.use_bias else None
        return affine(x, kernel, bias, self.dtype)


def _apply_transposed(
    layer: GaussianDense | OrdinaryDense, x: Float[Array, "*leading inputs"]
) -> Float[Array, "*leading outputs"]:
    params = layer.variables["params"]
    return affine_transposed(x, params[TRANSPOSED], params.get("bias"), layer.dtype)


def draw_weights(params: Params, noise: Noise, path: tuple[str, ...] = ()) -> dict[str, Any]:
    """The weights that the layers would use under `noise`, without ρ: drawn ones, or the means."""
    drawn: dict[str, Any] = {}
    for name, value in params.items():
        if isinstance(value, Mapping):
            drawn[name] = draw_weights(value, noise, (*path, name))
        elif name + RHO in params and noise.weights is not None:
            drawn[name] = _draw(noise, (*path, name), value, params[name + RHO])
        elif not name.endswith(RHO):
            drawn[name] = value
    return drawn


def weight_kl(params: Params) -> Float[Array, ""]:
    """The KL to the prior N(0, 1), summed over every `GaussianDense` in a parameter tree."""
    total = jnp.zeros((), jnp.float32)
    for name, value in params.items():
        if isinstance(value, Mapping):
            total += weight_kl(value)
        elif name + RHO in params:
            total += distributions.gaussian_kl(value, params[name + RHO])
    return total


class LWTA(nn.Module):
    """Stochastic local winner-takes-all: units compete in blocks, and a drawn winner passes.

    Where the collection "kl" is mutable, the winners' KL of each position is sown as "winners".

    Attributes:
        competitors: U, the units of a block.
        temperature: T of the Gumbel-Softmax. The paper trains at 1.67 and infers at 0.01.
        neighbours: whether a block is U neighbouring units. Otherwise unit u of block b is column
            u·blocks + b, which is faster, and the same model between two dense layers.
    """

    competitors: int = 4
    temperature: float = 1.67
    neighbours: bool = True

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading features"], noise: Noise = NO_NOISE
    ) -> Float[Array, "*leading features"]:
        if x.shape[-1] % self.competitors:
            raise ValueError(f"{x.shape[-1]} units do not divide into blocks of {self.competitors}")
        if self.neighbours:
            a = x.reshape(*x.shape[:-1], -1, self.competitors).swapaxes(-1, -2)
        else:
            a = x.reshape(*x.shape[:-1], self.competitors, -1)
        a = materialize(a)
        if self.is_mutable_collection("kl") and not self.is_initializing():
            self.sow("kl", "winners", distributions.winner_kl(a).sum((-2, -1)))
        if noise.winners is None:
            y = distributions.likeliest_winners(a)
        else:
            gumbel = noise.gumbel("/".join(self.path), x.shape)
            gumbel = gumbel.reshape(*gumbel.shape[:-1], *a.shape[-2:])
            y = distributions.sampled_winners(a, materialize(gumbel), self.temperature)
        y = materialize(y)
        return (y.swapaxes(-1, -2) if self.neighbours else y).reshape(x.shape)


class Dropout(nn.Module):
    rate: float

    def __call__(self, x: Float[Array, "*shape"], noise: Noise) -> Float[Array, "*shape"]:
        if noise.dropout is None or self.rate == 0:
            return x
        keep = noise.keep("/".join(self.path), x.shape, self.rate)
        return materialize(jnp.where(keep, x * (1 / (1 - self.rate)), 0))


class MaskedBatchNorm(nn.Module):
    """Batch norm over unpadded positions, across the devices of `axis_name` if there is one."""

    training: bool
    axis_name: str | None = None
    momentum: float = 0.1
    epsilon: float = 1e-5

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch positions width"], mask: Bool[Array, "batch positions"]
    ) -> Float[Array, "batch positions width"]:
        shape = x.shape[-1:]
        scale = parameter(self, "scale", nn.initializers.ones, shape)
        bias = parameter(self, "bias", nn.initializers.zeros, shape)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape, jnp.float32)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, shape, jnp.float32)
        mean, variance = running_mean.value, running_variance.value
        if self.training:
            weight = mask[..., None].astype(jnp.float32)
            count = self._total(weight)
            mean = self._total(x * weight) / jnp.maximum(count, 1)
            squares = self._total((x - mean[None, None]) ** 2 * weight)
            variance = squares / jnp.maximum(count, 1)
            momentum = jnp.where(count > 1, self.momentum, 0)
            unbiased = squares / jnp.maximum(count - 1, 1)
            running_mean.value += momentum * (mean - running_mean.value)
            running_variance.value += momentum * (unbiased - running_variance.value)
        mean, gain = materialize((mean, scale * jax.lax.rsqrt(variance + self.epsilon)))
        return (x - mean[None, None]) * gain[None, None] + bias[None, None]

    def _total(self, x: Float[Array, "batch positions width"]) -> Float[Array, "width"]:
        total = x.sum((0, 1))
        return total if self.axis_name is None else jax.lax.psum(total, self.axis_name)
