"""Random bits as a hash of coordinates, which is several times cheaper than JAX's Threefry."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt32


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Mix bits so that each affects every other, with Wellons's "lowbias32" bijection."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def random_bits(
    key: PRNGKeyArray,
    tag: UInt32[Array, "2"],
    rows: Int[Array, "#batch"] | None,
    positions: Int[Array, "#positions"] | None,
    shape: tuple[int, ...],
) -> UInt32[Array, "..."]:
    """Hash the key, the tag and each element's coordinates to 32 random bits.

    `rows` and `positions` replace the coordinates 0, 1, 2, ... along the first two axes.
    """
    words = jax.random.key_data(key)
    low, high = words[0] ^ tag[0], words[-1] ^ tag[1]
    for axis, size in enumerate(shape):
        given = (rows, positions)[axis] if axis < min(2, len(shape) - 1) else None
        index = jnp.arange(size, dtype=jnp.uint32) if given is None else given.astype(jnp.uint32)
        index = jnp.expand_dims(index, [other for other in range(len(shape)) if other != axis])
        low = _mix(low + index)
        high = _mix(high ^ low)
    return high
