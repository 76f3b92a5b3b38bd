"""Another prior, a further loss term and another optimiser. The model then loads without them."""

import jax.numpy as jnp
import optax
from jax import Array
from jax.scipy.special import erf
from train_in_python import SETTINGS, dev, train

import jaxslt


def laplace_kl(mean: Array, sigma: Array) -> Array:
    """Return the KL from N(μ, σ²) to Laplace(0, 1), for each weight."""
    z = mean / (jnp.sqrt(2) * sigma)
    absolute = sigma * jnp.sqrt(2 / jnp.pi) * jnp.exp(-(z**2)) + mean * erf(z)
    return absolute + jnp.log(2) - jnp.log(2 * jnp.pi * jnp.e * sigma**2) / 2


def smoothness(encoded: Array, mask: Array, decoded: jaxslt.DecoderOutput) -> Array:
    """Return for each clip how much the encoder's output changes from frame to frame."""
    change = ((encoded[:, 1:] - encoded[:, :-1]) ** 2).mean(-1)
    return 0.01 * (change * mask[:, 1:]).sum(1)


ours = jaxslt.Extensions(kl=laplace_kl, loss=smoothness, optimizer=optax.adamw(0.01))
jaxslt.train("small", "runs/loss", train=train, dev=dev, settings=SETTINGS, extensions=ours)
print("Word error rate:", jaxslt.evaluate("runs/loss", split="dev").wer)
