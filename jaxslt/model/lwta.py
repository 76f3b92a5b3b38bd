"""Stochastic local winner-takes-all (eq. 3 and 6): units compete in blocks, and one passes."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend.recomputation import recomputed
from jaxslt.backend.units import Units, join_units, log_softmax, split_units, sum_units
from jaxslt.model.layers import declare
from jaxslt.model.noise import NO_NOISE, Noise

Blocks = Float[Array, "*leading units blocks"]
Rule = Callable[[Blocks, Blocks | None, float], Blocks]


class Winners(NamedTuple):
    """A layer's posterior over its winners: the logits, and the KL of each position."""

    a: Blocks
    kl: Float[Array, "*leading"]


def winner_kl(a: Units, competitors: int) -> Float[Array, "*leading"]:
    """Eq. 3: the KL from q = softmax(a) to the uniform prior, Σ q·log(q·U), over the blocks."""
    return sum_units([jnp.exp(x) * (x + math.log(competitors)) for x in log_softmax(a)])


def sample_winners(a: Units, gumbel: Units, temperature: float) -> Units:
    """Eq. 6: ξ = softmax((log q + g)/T). log q is a, up to a constant that softmax ignores."""
    scores = [(a_u + g_u) / temperature for a_u, g_u in zip(a, gumbel, strict=True)]
    return [jnp.exp(log_xi) for log_xi in log_softmax(scores)]


def likeliest_winners(a: Blocks) -> Blocks:
    """ξ is 1 for each block's largest unit, the first among equals."""
    return jax.nn.one_hot(a.argmax(-2), a.shape[-2], dtype=a.dtype, axis=-2)


def compete(
    a: Blocks, gumbel: Blocks | None, temperature: float, rule: Rule | None
) -> tuple[Blocks, Float[Array, "*leading"]]:
    """y = a·ξ, and the winners' KL."""
    units = split_units(a)
    if rule:
        xi = split_units(jnp.broadcast_to(rule(a, gumbel, temperature), a.shape))
    elif gumbel is None:
        xi = split_units(likeliest_winners(a))
    else:
        xi = sample_winners(units, split_units(gumbel), temperature)
    y = join_units([a_u * xi_u for a_u, xi_u in zip(units, xi, strict=True)])
    return y, winner_kl(units, a.shape[-2])


class LWTA(nn.Module):
    """Stochastic local winner-takes-all: units compete in blocks, and a drawn winner passes.

    Where the collection "kl" is mutable, the winners' KL of each position is sown as "winners".

    Attributes:
        competitors: U, the units of a block.
        temperature: T of the Gumbel-Softmax. The paper trains at 1.67 and infers at 0.01.
        neighbours: whether a block is U neighbouring units. Otherwise unit u of block b is column
            u·blocks + b, which is faster, and the same model between two dense layers.
        role: which of the config's `kl.factors` weighs its KL in our loss.
        rule: a function that picks the winners, as `Extensions.winners` is.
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
        path, shape = "/".join(self.path), x.shape

        @recomputed
        def draw(a: Blocks, noise: Noise) -> tuple[Blocks, Array]:
            gumbel = None
            if noise.winners is not None:
                gumbel = noise.gumbel(path, shape)
                gumbel = gumbel.reshape(*gumbel.shape[:-1], *a.shape[-2:])
            return compete(a, gumbel, self.temperature, self.rule)

        y, kl = draw(a, noise)
        declare(self, self.role, Winners(a, kl))
        if self.is_mutable_collection("kl") and not self.is_initializing():
            self.sow("kl", "winners", kl)
        return (y.swapaxes(-1, -2) if self.neighbours else y).reshape(shape)
