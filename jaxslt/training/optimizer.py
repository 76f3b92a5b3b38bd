"""From gradients to the direction of a step: Adam, or Muon for the layers' matrices."""

import collections
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxslt.config.schema import TrainConfig
from jaxslt.model.layers import Params

_MUON_SIZE = 0.5  # The root mean square of an update's entries, before the learning rate.


def no_moments(params: Params) -> optax.ScaleByAdamState:
    zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), params)
    return optax.ScaleByAdamState(count=np.zeros((), np.int32), mu=zeros, nu=zeros)


def direction(
    grads: Params, moments: optax.ScaleByAdamState, config: TrainConfig
) -> tuple[Params, optax.ScaleByAdamState]:
    """Muon keeps its momentum as the first moment, so both methods have one kind of state."""
    updates, after = optax.scale_by_adam(*config.betas).update(grads, moments)
    if config.optimizer == "adam":
        return updates, after
    flat, gradients, momenta = map(flatten_dict, (updates, grads, moments.mu))
    alike = collections.defaultdict(list)  # Stacked, they compile as one.
    for path, gradient in gradients.items():
        if path[-1] == "kernel" and path[-2] not in ("logits", "head"):
            alike[gradient.shape].append(path)
    muon = optax.contrib.scale_by_muon(
        ns_steps=3,  # With this preconditioning, enough; five take a quarter of a small step.
        preconditioning="schatten",
        beta=config.betas[0],
        weight_dimension_numbers=optax.contrib.MuonDimensionNumbers(1, 2),
    )
    for shape, paths in alike.items():
        gradient, momentum = (jnp.stack([x[path] for path in paths]) for x in (gradients, momenta))
        state = muon.init(momentum)._replace(count=moments.count, mu=momentum)
        orthogonal, _ = muon.update(gradient, state)
        flat |= zip(paths, _MUON_SIZE * math.sqrt(max(shape)) * orthogonal, strict=True)
    return unflatten_dict(flat), after
