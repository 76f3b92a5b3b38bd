"""Connectionist temporal classification (Graves et al., 2006): the loss of the recognition head."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxslt.data.labels import BLANK


def ctc_loss(
    logits: Float[Array, "batch positions labels"],
    mask: Bool[Array, "batch positions"],
    labels: Int[Array, "batch length"],
) -> Float[Array, "batch"]:
    """Return each clip's −log p(labels) per label, or 0 if it has none or too few positions."""
    present = labels != BLANK
    count = present.sum(1)
    repeats = (present[:, 1:] & (labels[:, 1:] == labels[:, :-1])).sum(1)
    paddings = (~mask).astype(jnp.float32), (~present).astype(jnp.float32)
    # Optax picks out log-probabilities by products with one-hot vectors, which a GPU would round.
    with jax.default_matmul_precision("highest"):
        loss = optax.ctc_loss(logits, paddings[0], labels, paddings[1], blank_id=BLANK)
    return jnp.where((count > 0) & (count + repeats <= mask.sum(1)), loss / count.clip(1), 0)
