"""The Transformer's feed-forward block, and the choice of its activation."""

from collections.abc import Callable

import flax.linen as nn
import jax
from jaxtyping import Array

from jaxslt.config.schema import Activation, ModelConfig
from jaxslt.model.layers import Dropout, LayerNorm
from jaxslt.model.lwta import LWTA
from jaxslt.model.network import Hidden, Mode
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import dense

POINTWISE: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "silu": jax.nn.silu,
    "softsign": jax.nn.soft_sign,
}


def activation(
    name: Activation, config: ModelConfig, mode: Mode, role: str
) -> Callable[[Array, Noise], Array]:
    """Return the named activation, or the user's in its place."""
    if (function := mode.extensions.activation) and name == config.activation:
        return lambda x, noise: function(x)
    if name != "lwta":
        return lambda x, noise: POINTWISE[name](x)
    return LWTA(
        config.competitors,
        config.train_temperature if mode.training else config.inference_temperature,
        neighbours=role == "frames",
        role=role,
        rule=mode.extensions.winners,
    )


class FeedForward(nn.Module):
    """A residual block of two dense layers. In the paper, the units between them compete."""

    config: ModelConfig
    mode: Mode

    def setup(self) -> None:
        config = self.config
        self.norm = LayerNorm()
        self.expand = dense(config, config.feed_forward, "expand")
        self.activate = activation(config.activation, config, self.mode, "expand")
        self.contract = dense(config, config.width, "contract")
        self.inner_dropout, self.dropout = Dropout(config.dropout), Dropout(config.dropout)

    def __call__(self, h: Hidden, noise: Noise) -> Hidden:
        inner = self.activate(self.expand(self.norm(h), noise), noise)
        update = self.contract(self.inner_dropout(inner, noise), noise)
        return h + self.dropout(self.config.feed_forward_scale * update, noise)
