"""Connectionist temporal classification (Graves et al., 2006): the loss of the recognition head."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxslt.data.labels import BLANK


def ctc_loss(
    logits: Float[Array, "batch frames labels"],
    mask: Bool[Array, "batch frames"],
    labels: Int[Array, "batch length"],
) -> Float[Array, "batch"]:
    """−log p(labels) for each label. It is 0 without labels, or with too few frames for them."""
    present = labels != BLANK
    count = present.sum(1)
    repeats = (present[:, 1:] & (labels[:, 1:] == labels[:, :-1])).sum(1)
    paddings = (~mask).astype(jnp.float32), (~present).astype(jnp.float32)
    loss = optax.ctc_loss(logits, paddings[0], labels, paddings[1], blank_id=BLANK)
    return jnp.where((count > 0) & (count + repeats <= mask.sum(1)), loss / count.clip(1), 0)
