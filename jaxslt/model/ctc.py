"""Connectionist temporal classification (Graves et al., 2006): the loss of the recognition head.

A path goes through the `states` blank, first label, blank, second label and so on. At each position
it stays, moves on by one state, or skips the blank between two different labels.

Optax has this loss too. Its gradient is a second loop over the positions, and on a GPU the two
start many times as many kernels as the one loop here.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import cpu, ops
from jaxslt.backend.elementary import log
from jaxslt.data.labels import BLANK

PerState = Float[Array, "positions batch states"]
_NEVER = -1e9  # The logarithm of 0. It is finite, so that differences are too.


def ctc_loss(
    logits: Float[Array, "batch positions labels"],
    mask: Bool[Array, "batch positions"],
    labels: Int[Array, "batch length"],
) -> Float[Array, "batch"]:
    """Return each clip's −log p(labels) per label, or 0 if it has none or too few positions."""
    present = labels != BLANK
    count = present.sum(1)
    repeats = (present[:, 1:] & (labels[:, 1:] == labels[:, :-1])).sum(1)
    states = jnp.full((len(labels), 2 * labels.shape[1] + 1), BLANK).at[:, 1::2].set(labels)
    # A product picks the log-probabilities, since an index would make the gradient a slow scatter.
    picks = jax.nn.one_hot(states, logits.shape[-1])
    emitted = ops.einsum("bpl,bsl->pbs", jax.nn.log_softmax(logits), picks, jnp.float32)
    constant = jax.lax.stop_gradient(emitted)
    log_p, visits = _forward_backward(constant, mask, states, 2 * count)
    log_p += (visits * (emitted - constant)).sum((0, 2))  # This is 0, and has the right gradient.
    return jnp.where((count > 0) & (count + repeats <= mask.sum(1)), -log_p / count.clip(1), 0)


def _forward_backward(
    emitted: PerState,
    mask: Bool[Array, "batch positions"],
    states: Int[Array, "batch states"],
    last: Int[Array, "batch"],
) -> tuple[Float[Array, "batch"], PerState]:
    """Return log p(labels), and how probable it is that the path is in each state at each position.

    The backward variables β are the forward variables α of the reversed clip and labels, so both
    are computed side by side.
    """
    batch, size = states.shape
    both = _forward(
        jnp.concatenate([emitted, emitted[::-1, :, ::-1]], 1),
        jnp.concatenate([mask, mask[:, ::-1]]),
        jnp.concatenate([states, states[:, ::-1]]),
        jnp.concatenate([jnp.zeros_like(last), size - 1 - last]),
    )
    alpha, beta = both[:, :batch], both[::-1, batch:, ::-1]
    visits = jax.nn.softmax(alpha + beta - emitted) * mask.T[..., None]
    return jnp.logaddexp(beta[0, :, 0], beta[0, :, 1]), visits


def _forward(
    emitted: PerState,
    mask: Bool[Array, "batch positions"],
    states: Int[Array, "batch states"],
    first: Int[Array, "batch"],
) -> PerState:
    """Return log α: the probability of all paths from the state `first` to each state."""
    skipping = jnp.where(states == jnp.roll(states, 2, 1), _NEVER, 0)

    def moved(alpha: Float[Array, "batch states"], by: int) -> Float[Array, "batch states"]:
        return jax.lax.pad(alpha, jnp.float32(_NEVER), [(0, 0, 0), (by, -by, 0)])

    def advance(before: Array, position: tuple[Array, Array]) -> tuple[Array, Array]:
        stay, move, skip = before, moved(before, 1), moved(before, 2) + skipping
        top = jnp.maximum(stay, jnp.maximum(move, skip))
        total = top + log(jnp.exp(stay - top) + jnp.exp(move - top) + jnp.exp(skip - top))
        after = jnp.where(position[1], total + position[0], before)
        return after, after

    start = jnp.where(jnp.arange(states.shape[1])[None] == first[:, None], 0, jnp.float32(_NEVER))
    # A GPU takes several positions in one kernel. A CPU would only compile for longer.
    unroll = 1 if cpu.in_use() else 8
    return jax.lax.scan(advance, start, (emitted, mask.T[..., None]), unroll=unroll)[1]
