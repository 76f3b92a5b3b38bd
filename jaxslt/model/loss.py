"""The negative ELBO (eq. 1), as shares that add up over devices and accumulated micro-batches."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Bool, Float, Int

from jaxslt.config.schema import KLConfig
from jaxslt.data.batching import Batch
from jaxslt.data.vocabulary import PAD
from jaxslt.model.layers import POSTERIORS, Params
from jaxslt.model.lwta import winner_kl
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import Gaussian, gaussian_kl
from jaxslt.model.transformer import Transformer

Scalar = Float[Array, ""]


class Totals(NamedTuple):
    """What the whole batch holds, padding apart."""

    sentences: Scalar
    frames: Scalar
    tokens: Scalar


class Terms(NamedTuple):
    """The three terms of the loss, weighted as they enter it."""

    cross_entropy: Scalar
    weight_kl: Scalar
    winner_kl: Scalar


def count(batch: Batch) -> Totals:
    counts = (batch.lengths > 0, batch.lengths, batch.tokens[..., 1:] != PAD)
    return Totals(*(jnp.sum(x).astype(jnp.float32) for x in counts))


def cross_entropy(
    logits: Float[Array, "batch tokens words"],
    targets: Int[Array, "batch tokens"],
    smoothing: float,
) -> Scalar:
    """Summed over the tokens that are not padding."""
    words = jax.lax.broadcasted_iota(jnp.int32, logits.shape, 2)
    wanted = jnp.where(words == targets[..., None], logits, 0).sum(-1)
    if smoothing:
        wanted = (1 - smoothing) * wanted + smoothing * logits.mean(-1)
    return jnp.where(targets != PAD, jax.nn.logsumexp(logits, -1) - wanted, 0).sum()


def negative_elbo(
    network: Transformer,
    variables: dict[str, Params],
    batch: Batch,
    noise: Noise,
    *,
    kl: KLConfig,
    totals: Totals,
    shares: int = 1,
    label_smoothing: float = 0.0,
) -> tuple[Terms, Params]:
    """Eq. 1, for one of `shares` parts of a batch: its share of each term, and new statistics."""
    inputs, targets = jnp.asarray(batch.tokens[:, :-1]), jnp.asarray(batch.tokens[:, 1:])
    frame_mask = jnp.arange(batch.source.shape[1])[None] < batch.lengths[:, None]
    token_mask = targets != PAD
    logits: Any
    logits, sown = network.apply(
        variables,
        batch.source,
        frame_mask,
        inputs,
        token_mask,
        noise,
        mutable=[POSTERIORS, "batch_stats"],
    )
    sides = {"encoder": (frame_mask, totals.frames), "decoder": (token_mask, totals.tokens)}
    weights, winners = kl_terms(kl, sown.get(POSTERIORS, {}), sides)
    likelihood = cross_entropy(logits, targets, label_smoothing) / totals.sentences
    return Terms(likelihood, weights / shares, winners), sown["batch_stats"]


def kl_terms(
    kl: KLConfig,
    posteriors: Params,
    sides: dict[str, tuple[Bool[Array, "batch positions"], Scalar]],
) -> tuple[Scalar, Scalar]:
    """Σ m·k·(KL_weights + 100·KL_winners) / Σ m·n in its two parts, or plainly Σ k·KL.

    `sides` has the encoder's and the decoder's mask, and their positions in the whole batch.
    """
    normalized = kl.form == "normalized"
    weights = winners = size = jnp.zeros((), jnp.float32)
    for (side, *_, role), declared in flatten_dict(posteriors).items():
        m, k = getattr(kl.repeats, role) if normalized else 1.0, getattr(kl.factors, role)
        for each in declared:
            if isinstance(each, Gaussian):
                weights += m * k * gaussian_kl(each.mean, each.sigma)
                size += m * each.mean.size
            else:
                mask, positions = sides[side]
                winners += m * k * jnp.where(mask, winner_kl(each), 0).sum()
                size += m * each[0, 0].size * positions
    if not normalized:
        return kl.scale * weights, kl.scale * winners
    scale = kl.scale / jnp.maximum(size, 1)
    return scale * weights, scale * kl.winner_factor * winners
