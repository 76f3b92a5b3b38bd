"""A cache of self-attention's keys and values that beam search never has to copy or reorder.

All beams of a clip share one row. At each position, beam b writes the slot position·beams + b, and
a mask lets it attend to the slots of its ancestors alone. The beams thus form the axis of queries.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend.ops import attention_scores, einsum
from jaxslt.model.network import Beams
from jaxslt.model.transformer.attention import MASKED, Heads, KeysValues

_BLOCK = 8  # The positions that `attend_in_blocks` takes at once.
_SHORT = 32  # A cache for at most so many positions is read fastest as a whole.


class BeamCache(NamedTuple):
    """The keys and values of each layer, and the slots that each beam attends to.

    A caller of `Network.step` may set `furthest` to a position beyond which no slot is in use.
    """

    layers: tuple[KeysValues, ...]
    ancestors: Bool[Array, "batch beams slots"]
    furthest: Int[Array, ""] | None = None


def empty_cache(like: tuple[KeysValues, ...], beam: int, max_length: int) -> BeamCache:
    """Return a cache with the layers, batch, heads and depth of `like`."""
    positions = max_length if max_length <= _SHORT else max_length + -max_length % _BLOCK
    slots = beam * positions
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


def blocks_in_use(cache: BeamCache) -> Int[Array, ""] | None:
    """Return how many blocks `attend_in_blocks` must read, or None if it would gain nothing."""
    _, beam, slots = cache.ancestors.shape
    if cache.furthest is None or slots <= beam * _SHORT:
        return None
    return cache.furthest // _BLOCK + 1


def attend_in_blocks(
    queries: Heads,
    past: KeysValues,
    visible: Bool[Array, "batch beams slots"],
    bias: Float[Array, "1 heads 1 slots"] | None,
    blocks: Int[Array, ""],
    dtype: str,
) -> Heads:
    """Return softmax(queries·keys + bias)·values, and read only the first `blocks` of the cache.

    Most sentences fill a small part of it. The softmax keeps a running maximum and a running sum.
    """
    size = _BLOCK * queries.shape[2]

    def add_block(number: Int[Array, ""], before: tuple[Array, ...]) -> tuple[Array, ...]:
        def part(x: Array, axis: int) -> Array:
            return jax.lax.dynamic_slice_in_dim(x, number * size, size, axis)

        old_top, total, mixed = before
        scores = attention_scores(queries, part(past.keys, 2), dtype)
        scores = scores if bias is None else scores + part(bias, 3)
        scores = jnp.where(part(visible, 2)[:, None], scores, MASKED)
        top = jnp.maximum(old_top, scores.max(-1, keepdims=True))
        weights, kept = jnp.exp(scores - top), jnp.exp(old_top - top)
        values = einsum("bhqs,bhsd->bhqd", weights, part(past.values, 2), dtype)
        return top, kept * total + weights.sum(-1, keepdims=True), kept * mixed + values

    zeros = jnp.zeros_like(queries[..., :1])
    start = (zeros + MASKED, zeros, jnp.zeros_like(queries))
    _, total, mixed = jax.lax.fori_loop(0, blocks, add_block, start)
    return mixed / total


def write(past: KeysValues, position: Int[Array, ""], new: KeysValues) -> KeysValues:
    """Put each beam's new key and value into its slot."""
    first_slot = position * new.keys.shape[2]
    return jax.tree.map(
        lambda old, part: jax.lax.dynamic_update_slice_in_dim(old, part, first_slot, 2), past, new
    )
