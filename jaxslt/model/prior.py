"""A prior that is centred on a trained model, the parent, and the two terms that it can add."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend.ops import weighted_total
from jaxslt.backend.recomputation import not_shared
from jaxslt.model.layers import Params
from jaxslt.model.posterior import gaussian_kl, posteriors
from jaxslt.model.variables import flatten


class Prior(NamedTuple):
    """N(mean, 1 / precision) for some of a network's weights, as two trees with their paths."""

    mean: Params
    precision: Params


def kl_to_prior(params: Params, prior: Prior) -> Float[Array, ""]:
    """Return the KL from the weights' posteriors to the prior.

    With a parent's posterior as the prior, this is variational continual learning (Nguyen et al.,
    2018): a weight may move about as far as the parent's σ.
    """
    qs, precisions, terms = posteriors(params), flatten(prior.precision), []
    for path, mean in flatten(prior.mean).items():
        q, inverse_scale = not_shared(qs[path]), jnp.sqrt(precisions[path])
        terms.append((1.0, gaussian_kl((q.mean - mean) * inverse_scale, q.sigma * inverse_scale)))
    return weighted_total(terms)


def distance_to_prior(params: Params, prior: Prior) -> Float[Array, ""]:
    """Return ½ Σ precision·(weight − mean)². It needs no σ, and so serves ordinary weights too."""
    weights, precisions = flatten(params), flatten(prior.precision)
    terms = [
        (0.5, precisions[path] * (weights[path] - mean) ** 2)
        for path, mean in flatten(prior.mean).items()
    ]
    return weighted_total(terms)
