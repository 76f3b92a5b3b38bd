"""A cache of self-attention's keys and values that beam search never has to copy or reorder.

All beams of a clip share one row. At each position, beam b writes the slot position·beams + b, and
a mask lets it attend to the slots of its ancestors alone. The beams thus form the axis of queries.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxslt.model.network import Beams
from jaxslt.model.transformer.attention import KeysValues


class BeamCache(NamedTuple):
    layers: tuple[KeysValues, ...]
    ancestors: Bool[Array, "batch beams slots"]


def empty_cache(like: tuple[KeysValues, ...], beam: int, max_length: int) -> BeamCache:
    """Return a cache with the layers, batch, heads and depth of `like`."""
    slots = beam * max_length
    layers = jax.tree.map(lambda x: jnp.zeros((*x.shape[:2], slots, x.shape[3]), x.dtype), like)
    return BeamCache(layers, jnp.zeros((len(like[0].keys), beam, slots), bool))


def visible_slots(
    cache: BeamCache, parents: Beams, position: Int[Array, ""]
) -> Bool[Array, "batch beams slots"]:
    """Return the slots that each beam attends to: its parent's, and its own new one."""
    _, beam, slots = cache.ancestors.shape
    own = jnp.arange(slots)[None] == position * beam + jnp.arange(beam)[:, None]
    return jnp.take_along_axis(cache.ancestors, parents[..., None], 1, mode="clip") | own[None]


def slot_positions(cache: BeamCache) -> Int[Array, "slots"]:
    """Return the position in the sentence that each slot is for."""
    _, beam, slots = cache.ancestors.shape
    return jnp.arange(slots) // beam


def write(past: KeysValues, position: Int[Array, ""], new: KeysValues) -> KeysValues:
    """Put each beam's new key and value into its slot."""
    first_slot = position * new.keys.shape[2]
    return jax.tree.map(
        lambda old, part: jax.lax.dynamic_update_slice_in_dim(old, part, first_slot, 2), past, new
    )
