"""Turns gradients into the direction of a step: Adam, or Muon for the layers' matrices."""

import collections
import math
from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from jaxslt.backend.ops import einsum
from jaxslt.config.schema import Rates, TrainConfig
from jaxslt.model.layers import Params
from jaxslt.model.parts import part_of, with_values
from jaxslt.model.posterior import RHO

Matrices = Float[Array, "matrices rows columns"]
_MUON_SIZE = 0.5  # The root mean square of an update's entries, before the learning rate.


def no_moments(params: Params) -> optax.ScaleByAdamState:
    """Return the optimiser's state before the first step."""
    zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), params)
    return optax.ScaleByAdamState(count=np.zeros((), np.int32), mu=zeros, nu=zeros)


def direction(
    grads: Params,
    moments: optax.ScaleByAdamState,
    config: TrainConfig,
    precision: str = "float32",
    by_token: Collection[str] = (),
) -> tuple[Params, optax.ScaleByAdamState]:
    """Return the direction of a step, and the new moments.

    Muon takes the kernels that are matrices, except those whose paths are in `by_token`. It keeps
    its momentum as Adam's first moment, so both methods have one kind of state.
    """
    updates, after = optax.scale_by_adam(*config.betas).update(grads, moments)
    if config.optimizer == "adam":
        return updates, after
    flat, gradients, momenta = map(flatten_dict, (updates, grads, after.mu))
    alike = collections.defaultdict(list)  # Matrices of one shape are stacked, to compile once.
    for path, gradient in gradients.items():
        if path[-1] == "kernel" and gradient.ndim == 2 and "/".join(path) not in by_token:
            alike[gradient.shape].append(path)
    beta, unbiased = config.betas[0], optax.tree.bias_correction
    for shape, paths in alike.items():
        gradient, momentum = (jnp.stack([x[path] for path in paths]) for x in (gradients, momenta))
        nesterov = beta * unbiased(momentum, beta, after.count + 1)
        nesterov += (1 - beta) * unbiased(gradient, beta, after.count)
        size = _MUON_SIZE * math.sqrt(max(shape))
        flat |= zip(paths, size * orthogonalize(nesterov, precision), strict=True)
    return unflatten_dict(flat), after


def at_rates(updates: Params, rates: Rates) -> Params:
    """Multiply each parameter's update by the factor of its part, and a ρ's by `rates.sigma`."""
    scaled = {}
    for path, update in flatten_dict(updates).items():
        part = part_of("/".join(path))
        factor = getattr(rates, part) if part else 1.0
        if path[-1].endswith(RHO):
            factor *= rates.sigma
        scaled[path] = update if factor == 1 else factor * update
    return unflatten_dict(scaled)


def decayed(params: Params, learning_rate: Float[Array, ""], config: TrainConfig) -> Params:
    """Shrink the matrices as AdamW does, each by its part's learning rate. A ρ stays as it is."""
    matrices = {
        path: x
        for path, x in flatten_dict(params).items()
        if x.ndim > 1 and not path[-1].endswith(RHO)
    }
    chosen, share = unflatten_dict(matrices), learning_rate * config.decoupled_weight_decay
    return with_values(params, optax.tree.add_scale(chosen, -share, at_rates(chosen, config.rates)))


def orthogonalize(x: Matrices, precision: str) -> Matrices:
    """Take three Newton-Schulz steps, which are enough after scaling by the Schatten-4 norm.

    Optax does the same in a loop with a conditional, at which a GPU waits for the host.
    """
    if x.shape[1] > x.shape[2]:
        return orthogonalize(x.mT, precision).mT
    for number in range(3):
        gram = einsum("nik,njk->nij", x, x, precision)
        if number == 0:
            norm = jnp.maximum(jnp.linalg.norm(gram, axis=(1, 2), keepdims=True), 1e-8)
            x, gram = x * jax.lax.rsqrt(norm), gram / norm
        mixing = -4.7750 * gram + 2.0315 * einsum("nik,nkj->nij", gram, gram, precision)
        x = 3.4445 * x + einsum("nik,nkj->nij", mixing, x, precision)
    return x
