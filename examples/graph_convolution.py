"""An encoder of your own: graph convolutions over the hands, then convolutions over time.

    python graph_convolution.py train.tsv dev.tsv

The clips must be poses in the layout `hands`. Config keys may follow, as in train.steps=100.
"""

import sys

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

import jaxslt

HANDS = jaxslt.skeleton("hands")


class GraphConvolution(nn.Module):
    """Gives each point new channels, from its own and from those of its neighbours."""

    channels: int

    @nn.compact
    def __call__(self, points: Array, noise: jaxslt.Noise) -> Array:
        neighbours = jnp.einsum("pq,...qc->...pc", HANDS.adjacency(normalized=True), points)
        both = jnp.concatenate([points, neighbours], -1)
        return nn.relu(jaxslt.GaussianDense(self.channels, xavier=True, sigma=0.01)(both, noise))


class GraphEncoder(nn.Module):
    """Turns (clips, frames, features) into (clips, positions, width), two frames to a position."""

    width: int
    training: bool

    @nn.compact
    def __call__(self, x: Array, mask: Array, noise: jaxslt.Noise) -> tuple[Array, Array]:
        points = HANDS.points(x)  # (clips, frames, 42 points, channels)
        for _ in range(2):
            points = GraphConvolution(16)(points, noise)
        h = nn.Dense(self.width)(points.reshape(*mask.shape, -1))
        h = nn.relu(nn.BatchNorm(not self.training, momentum=0.9)(h, mask=mask[..., None]))

        # Padding is set to 0 before each convolution, so that it cannot reach a real frame.
        h = nn.Conv(self.width, (5,), strides=2, padding=2)(h * mask[..., None])
        mask = mask[:, ::2]
        for _ in range(2):
            update = nn.Conv(4 * self.width, (5,))(nn.LayerNorm()(h) * mask[..., None])
            update = nn.Dense(self.width)(jaxslt.LWTA()(update, noise))
            h += nn.Dropout(0.1, deterministic=not self.training)(update)
        h += jaxslt.positional_encoding(jnp.arange(h.shape[1]), self.width)
        return nn.LayerNorm()(h), mask


graph = jaxslt.Extensions(encoder=GraphEncoder)

if __name__ == "__main__":
    train, dev, *keys = sys.argv[1:]
    settings = {"data.pose.layout": "hands", "data.train": train, "data.dev": dev}
    settings |= dict(key.split("=", 1) for key in keys)
    jaxslt.train("poses", "runs/graph", settings=settings, extensions=graph)
    print("Word error rate:", jaxslt.evaluate("runs/graph", split="dev", extensions=graph).wer)
