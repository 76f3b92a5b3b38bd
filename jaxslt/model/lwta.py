"""Stochastic local winner-takes-all (eq. 3 and 6): units compete in blocks, and one passes.

`winner_kl` and `sample_winners` state the two equations plainly. Where winners are drawn, the layer
does not call them. It calls `backend/competition.py`, which computes the same values faster, and a
test holds the two equal. Editing them here therefore changes no run. To try another rule, pass it
as `Extensions.winners`: `sample_winners` shows its form.
"""

import dataclasses
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend import competition
from jaxslt.backend.recomputation import recomputed
from jaxslt.model.layers import is_scanned, nearest_parameter
from jaxslt.model.noise import NO_NOISE, Noise, Shape

Blocks = Float[Array, "*leading units blocks"]
Draws = Float[Array, "*#leading units blocks"]  # In a search, the clips share their draws.
Rule = Callable[[Blocks, Draws | None, float], Blocks]
# The two Linen collections into which a layer sows.
KL = "kl"  # The winners' KL at each position, under the name "winners".
COMPETITIONS = "competitions"  # The units' values a, under the layer's role.


def winner_kl(a: Blocks) -> Float[Array, "*leading"]:
    """Eq. 3: the KL from q = softmax(a) to the uniform prior, Σ q·log(q·U), over the blocks."""
    log_q = jax.nn.log_softmax(a, axis=-2)
    return (jnp.exp(log_q) * (log_q + math.log(a.shape[-2]))).sum((-2, -1))


def sample_winners(a: Blocks, gumbel: Draws, temperature: float) -> Blocks:
    """Eq. 6: ξ = softmax((log q + g)/T). log q is a, up to a constant that softmax ignores.

    This is the definition. What runs is its fast form, `competition.compete`.
    """
    return jax.nn.softmax((a + gumbel) / temperature, axis=-2)


def likeliest_winners(a: Blocks) -> Blocks:
    """Return the ξ that is 1 for each block's largest unit, the first among equals."""
    return jax.nn.one_hot(a.argmax(-2), a.shape[-2], dtype=a.dtype, axis=-2)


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
        y, kl = self._compete(a, x.shape, noise)
        if not self.is_initializing():
            self.sow(KL, "winners", kl)
            self.sow(COMPETITIONS, self.role, a)
        return (y.swapaxes(-1, -2) if self.neighbours else y).reshape(x.shape)

    def _compete(
        self, a: Blocks, shape: Shape, noise: Noise
    ) -> tuple[Blocks, Float[Array, "*leading"]]:
        """Return y = a·ξ, and the winners' KL. `shape` is that of the layer's input."""
        path, temperature, blocks = "/".join(self.path), self.temperature, a.shape[-2:]

        def gumbel(noise: Noise) -> Draws:
            draws = noise.gumbel(path, shape)
            return draws.reshape(*draws.shape[:-1], *blocks)

        if noise.winners is None:
            xi = self.rule(a, None, temperature) if self.rule else likeliest_winners(a)
            return a * xi, winner_kl(a)
        if is_scanned(self):
            noise = noise.for_layer_with(nearest_parameter(self))
        if self.rule:
            return a * self.rule(a, gumbel(noise), temperature), winner_kl(a)

        # This equals a * sample_winners(a, gumbel, temperature) and winner_kl(a), and is faster.
        @recomputed
        def compete(a: Blocks, noise: Noise) -> tuple[Blocks, Float[Array, "*leading"]]:
            return competition.compete(a, gumbel(noise), temperature)

        return compete(a, noise)
