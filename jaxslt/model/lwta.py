"""Stochastic local winner-takes-all (eq. 3 and 6): units compete in blocks, and one passes."""

import dataclasses
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend.cpu import materialize
from jaxslt.backend.ops import log_softmax
from jaxslt.model.layers import declare
from jaxslt.model.noise import NO_NOISE, Noise

Blocks = Float[Array, "*leading units blocks"]
Rule = Callable[[Blocks, Blocks | None, float], Blocks]


def winner_kl(a: Blocks) -> Float[Array, "*leading"]:
    """Eq. 3: the KL from q = softmax(a) to the uniform prior, Σ q·log(q·U), over the blocks."""
    log_q = log_softmax(a)
    return jnp.sum(jnp.exp(log_q) * (log_q + math.log(a.shape[-2])), (-2, -1))


def sample_winners(a: Blocks, gumbel: Blocks, temperature: float) -> Blocks:
    """Eq. 6: ξ = softmax((log q + g)/T). log q is a, up to a constant that softmax ignores."""
    return jnp.exp(log_softmax((a + gumbel) / temperature))


def likeliest_winners(a: Blocks) -> Blocks:
    """ξ is 1 for each block's largest unit, the first among equals."""
    return jax.nn.one_hot(a.argmax(-2), a.shape[-2], dtype=a.dtype, axis=-2)


def winners(a: Blocks, gumbel: Blocks | None, temperature: float) -> Blocks:
    return likeliest_winners(a) if gumbel is None else sample_winners(a, gumbel, temperature)


class LWTA(nn.Module):
    """Stochastic local winner-takes-all: units compete in blocks, and a drawn winner passes.

    Where the collection "kl" is mutable, the winners' KL of each position is sown as "winners".

    Attributes:
        competitors: U, the units of a block.
        temperature: T of the Gumbel-Softmax. The paper trains at 1.67 and infers at 0.01.
        neighbours: whether a block is U neighbouring units. Otherwise unit u of block b is column
            u·blocks + b, which is faster, and the same model between two dense layers.
        role: which of the config's `kl.factors` weighs its KL in our loss.
        rule: a function in place of `winners`.
    """

    competitors: int = 4
    temperature: float = 1.67
    neighbours: bool = True
    role: str = dataclasses.field(default="expand", kw_only=True)
    rule: Rule | None = dataclasses.field(default=None, kw_only=True)

    @nn.compact
    def __call__(
        self, x: Float[Array, "*leading features"], noise: Noise = NO_NOISE
    ) -> Float[Array, "*leading features"]:
        if x.shape[-1] % self.competitors:
            raise ValueError(f"{x.shape[-1]} units do not divide into blocks of {self.competitors}")
        if self.neighbours:
            a = x.reshape(*x.shape[:-1], -1, self.competitors).swapaxes(-1, -2)
        else:
            a = x.reshape(*x.shape[:-1], self.competitors, -1)
        declare(self, self.role, a)
        if self.is_mutable_collection("kl") and not self.is_initializing():
            self.sow("kl", "winners", winner_kl(a))
        gumbel = None
        if noise.winners is not None:
            gumbel = noise.gumbel("/".join(self.path), x.shape)
            gumbel = gumbel.reshape(*gumbel.shape[:-1], *a.shape[-2:])
        y = materialize(a * (self.rule or winners)(a, gumbel, self.temperature))
        return (y.swapaxes(-1, -2) if self.neighbours else y).reshape(x.shape)
