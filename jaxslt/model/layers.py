"""The ordinary layers, and what they share with the stochastic ones."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxslt.backend.ops import affine
from jaxslt.model.noise import NO_NOISE, Noise, Shape

Params = Mapping[str, Any]
Initializer = Callable[[PRNGKeyArray, Shape], Float[Array, "..."]]


def uniform(bound: float) -> Initializer:
    def initialize(key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return bound * (2 * Noise(weights=key).uniform(shape) - 1)

    return initialize


def xavier(inputs: int, outputs: int) -> Initializer:
    return uniform(math.sqrt(6 / (inputs + outputs)))


def parameter(module: nn.Module, name: str, initialize: Initializer, shape: Shape) -> Any:
    """Do what `module.param` does, without tracing the initialiser at every call.

    The result is an array, except that a search on a CPU holds its kernels as `cpu.Transposed`.
    """
    value: Any = module.get_variable("params", name)
    if value is None or value.shape != shape:
        return module.param(name, initialize, shape)
    return value


def is_scanned(layer: nn.Module) -> bool:
    """Tell whether a layer is under `nn.scan`, where all layers of the stack share one path."""
    return "scan(" in "".join(layer.scope.debug_path)  # type: ignore[union-attr]


def nearest_parameter(layer: nn.Module) -> Float[Array, "..."]:
    """Return a matrix of the block that a layer is in, or 0 if that block has none.

    Its random values tell the blocks under `nn.scan` apart, for a layer that has no parameters.
    """
    block: Any = layer
    while isinstance(block, nn.Module) and is_scanned(block):
        for values in jax.tree.leaves(block.variables.get("params", {})):
            if values.ndim > 1:
                return values
        block = block.parent
    return jnp.zeros(())


class OrdinaryDense(nn.Module):
    """A dense layer that is called like `GaussianDense`. Its default initialiser is Xavier's."""

    features: int
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32
    initialize: Initializer | None = None

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading inputs"], noise: Noise = NO_NOISE
    ) -> Float[Array, "*leading outputs"]:
        shape = (x.shape[-1], self.features)
        kernel = parameter(self, "kernel", self.initialize or xavier(*shape), shape)
        bias = parameter(self, "bias", nn.initializers.zeros, shape[1:]) if self.use_bias else None
        return affine(x, kernel, bias, self.dtype)


class Dropout(nn.Module):
    """Dropout whose mask comes from `Noise`, and so depends on neither padding nor devices."""

    rate: float

    def __call__(self, x: Float[Array, "*shape"], noise: Noise) -> Float[Array, "*shape"]:
        if noise.dropout is None or self.rate == 0:
            return x
        keep = noise.keep("/".join(self.path), x.shape, self.rate)
        scaled = x * (1 / (1 - self.rate))
        # On a CPU, `jnp.where` would be a pass over memory of its own.
        return jax.lax.select(jnp.broadcast_to(keep, x.shape), scaled, jnp.zeros_like(scaled))


class LayerNorm(nn.Module):
    """Layer normalisation with the values of `nn.LayerNorm`, and a faster gradient."""

    epsilon: float = 1e-6

    @nn.compact
    def __call__(self, x: Float[Array, "*leading width"]) -> Float[Array, "*leading width"]:
        scale = parameter(self, "scale", nn.initializers.ones, x.shape[-1:])
        bias = parameter(self, "bias", nn.initializers.zeros, x.shape[-1:])
        mean = x.mean(-1, keepdims=True)
        # The variance's slope in the mean is 0. Saying so saves the gradient a pass.
        variance = ((x - jax.lax.stop_gradient(mean)) ** 2).mean(-1, keepdims=True)
        scale, bias = (jnp.broadcast_to(each, x.shape) for each in (scale, bias))
        return (x - mean) * jax.lax.rsqrt(variance + self.epsilon) * scale + bias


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
        gain = scale * jax.lax.rsqrt(variance + self.epsilon)
        return (x - mean[None, None]) * gain[None, None] + bias[None, None]

    def _total(self, x: Float[Array, "batch positions width"]) -> Float[Array, "width"]:
        total = x.sum((0, 1))
        return total if self.axis_name is None else jax.lax.psum(total, self.axis_name)
