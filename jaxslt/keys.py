"""Every PRNG key of a run or a translation, derived from its seed by `fold_in` alone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import PRNGKeyArray

_INITIAL, _TRAINING, _INFERENCE = range(3)


class Streams(NamedTuple):
    """A separate key for each kind of noise."""

    weights: PRNGKeyArray
    winners: PRNGKeyArray
    dropout: PRNGKeyArray


def _derive(seed: ArrayLike, *path: ArrayLike) -> PRNGKeyArray:
    key = jax.random.key(jnp.asarray(seed, jnp.uint32), impl="threefry2x32")
    for index in path:
        key = jax.random.fold_in(key, index)
    return key


def _streams(key: PRNGKeyArray) -> Streams:
    return Streams(*jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(3)))


def initial(seed: ArrayLike) -> PRNGKeyArray:
    """Return the key that draws a model's first parameters."""
    return _derive(seed, _INITIAL)


def for_step(seed: ArrayLike, step: ArrayLike) -> Streams:
    """Return the keys of one training step."""
    return _streams(_derive(seed, _TRAINING, step))


def for_sample(seed: ArrayLike, member: ArrayLike, sample: ArrayLike) -> Streams:
    """Return the keys of one sample of one member of an ensemble, in translation."""
    return _streams(_derive(seed, _INFERENCE, member, sample))
