"""Gaussian weights (eq. 4 and 5), and how a parameter tree stores them."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxslt.backend.cpu import Transposed
from jaxslt.backend.elementary import log, softplus
from jaxslt.backend.ops import affine, traced_once_per_shape, weighted_total
from jaxslt.backend.recomputation import not_shared, recomputed
from jaxslt.errors import JaxsltError
from jaxslt.model.layers import Initializer, Params, is_scanned, parameter, uniform
from jaxslt.model.noise import NO_NOISE, Noise, Shape

Weights = Float[Array, "*shape"]
RHO = "_rho"  # A mean named `kernel` has its ρ beside it as `kernel_rho`.
UPDATE = "pretrained_update"  # The role of a layer that is added to a pretrained one.


class Gaussian(NamedTuple):
    """The posterior N(μ, σ²) of each weight. ρ is what is trained."""

    mean: Weights
    rho: Weights

    @property
    def sigma(self) -> Weights:
        return _softplus(self.rho)


@traced_once_per_shape
def _softplus(rho: Weights) -> Weights:
    return softplus(10 * rho) / 10


@traced_once_per_shape
def gaussian_kl(mean: Weights, sigma: Weights) -> Weights:
    """Eq. 4: each weight's KL from N(μ, σ²) to the prior N(0, 1)."""
    return (mean**2 + sigma**2) / 2 - log(sigma) - 0.5


def kl_to_normal(posterior: Gaussian, scale: float) -> Weights:
    """Return each weight's KL to the prior N(0, scale²). With a scale of 1, this is eq. 4."""
    posterior = not_shared(posterior)
    return gaussian_kl(posterior.mean / scale, posterior.sigma / scale)


def sample_weights(posterior: Gaussian, z: Weights) -> Weights:
    """Eq. 5: w = μ + σ·z, with z from N(0, 1)."""
    return posterior.mean + posterior.sigma * z


class GaussianDense(nn.Module):
    """A dense layer whose weights and biases have Gaussian posteriors. One draw serves a batch.

    Attributes:
        features: the number of outputs.
        use_bias: whether to add a bias.
        dtype: the type of the product's operands. Parameters, noise and output stay float32.
        role: which of the config's `kl.factors` weighs its KL in our loss.
        xavier: whether the means start as Xavier's, and not as the paper's U(±√(6/inputs)).
        sigma: the kernel's σ at the start, if not the paper's 0.025.
        initialize: makes the kernel's first means, in place of those two rules.
    """

    features: int
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32
    role: str = dataclasses.field(default="contract", kw_only=True)
    xavier: bool = dataclasses.field(default=False, kw_only=True)
    sigma: float | None = dataclasses.field(default=None, kw_only=True)
    initialize: Initializer | None = dataclasses.field(default=None, kw_only=True)

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading inputs"], noise: Noise = NO_NOISE
    ) -> Float[Array, "*leading outputs"]:
        inputs = x.shape[-1]
        shape = (inputs, self.features)
        bound = math.sqrt(6 / (sum(shape) if self.xavier else inputs))
        rho = -0.125 if self.sigma is None else math.log(math.expm1(10 * self.sigma)) / 10
        kernel = self._weight("kernel", shape, self.initialize or uniform(bound), rho, noise)
        bias: Any = None
        if self.use_bias:
            bias = self._weight("bias", shape[1:], uniform(0.1 / math.sqrt(inputs)), -0.5, noise)
        return affine(x, kernel, bias, self.dtype)

    def _weight(
        self, name: str, shape: Shape, means: Initializer, rho: float, noise: Noise
    ) -> Weights | Transposed:
        """Return a draw of the kernel or the bias, or its mean if no weights are drawn."""
        mean = parameter(self, name, means, shape)
        if not (self.has_variable("params", name + RHO) or self.is_initializing()):
            return mean  # Compressed models, and weights that were sampled beforehand.
        start = nn.initializers.constant(rho, jnp.float32)
        posterior = Gaussian(mean, parameter(self, name + RHO, start, shape))
        if noise.weights is None:
            return mean
        if is_scanned(self):
            noise = noise.for_layer_with(mean)
        path = "/".join((*self.path, name))

        @recomputed
        def draw(posterior: Gaussian, noise: Noise) -> Weights:
            return sample_weights(posterior, noise.normal(path, shape))

        return draw(posterior, noise)


def posteriors(tree: Params) -> dict[str, Gaussian]:
    """Return a tree's posteriors by the paths of their means. It may be nested or flattened."""
    flat = flatten_dict(tree, sep="/")
    return {name: Gaussian(x, flat[name + RHO]) for name, x in flat.items() if name + RHO in flat}


def point_values(tree: Params) -> dict[str, Any]:
    """Return the flattened tree with each posterior reduced to its mean."""
    return {k: x for k, x in flatten_dict(tree, sep="/").items() if not k.endswith(RHO)}


def weight_kl(params: Params) -> Float[Array, ""]:
    """Return the KL to the prior N(0, 1), summed over every `GaussianDense` in a parameter tree."""
    if not isinstance(params, Mapping):
        raise JaxsltError(f"params must be a dict of parameters, not {type(params).__name__}.")
    return weighted_total(
        [(1.0, gaussian_kl(x.mean, x.sigma)) for x in posteriors(params).values()]
    )
