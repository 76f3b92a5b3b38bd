"""The negative ELBO (eq. 1), as shares that add up over devices and accumulated micro-batches."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend.ops import total
from jaxslt.backend.recomputation import afresh
from jaxslt.config.schema import KLConfig
from jaxslt.data.batching import Batch
from jaxslt.data.vocabulary import PAD
from jaxslt.model.ctc import ctc_loss
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.layers import POSTERIORS, Params
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import Gaussian, gaussian_kl
from jaxslt.model.transformer import Transformer

Scalar = Float[Array, ""]


class Totals(NamedTuple):
    """What the whole batch holds, padding apart."""

    sentences: Scalar
    frames: Scalar
    positions: Scalar  # The encoder's, after pooling.
    tokens: Scalar


class Terms(NamedTuple):
    """The paper's three terms and the optional ones, weighted as they enter the loss."""

    cross_entropy: Scalar
    weight_kl: Scalar
    winner_kl: Scalar
    ctc: Scalar | None = None
    extra: Scalar | None = None


def count(batch: Batch, frame_pool: int = 1) -> Totals:
    frames = batch.lengths
    counts = (frames > 0, frames, -(-frames // frame_pool), batch.tokens[..., 1:] != PAD)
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
    ctc_weight: float = 0.0,
) -> tuple[Terms, Params]:
    """Eq. 1, for one of `shares` parts of a batch: its share of each term, and new statistics."""
    inputs, targets = jnp.asarray(batch.tokens[:, :-1]), jnp.asarray(batch.tokens[:, 1:])
    frame_mask = jnp.arange(batch.source.shape[1])[None] < batch.lengths[:, None]
    token_mask = targets != PAD
    outputs: Any
    outputs, sown = network.apply(
        variables,
        batch.source,
        frame_mask,
        inputs,
        token_mask,
        noise,
        mutable=[POSTERIORS, "batch_stats"],
    )
    (logits, encoding), extensions = outputs, network.mode.extensions
    mask = encoding.context.mask
    sides = {
        "frames": (frame_mask, totals.frames),
        "encoder": (mask, totals.positions),
        "decoder": (token_mask, totals.tokens),
    }
    weights, winners = kl_terms(kl, sown.get(POSTERIORS, {}), sides, extensions)

    def mean(of_clips: Float[Array, "#batch"]) -> Scalar:
        return jnp.where(batch.lengths > 0, of_clips, 0).sum() / totals.sentences

    likelihood = cross_entropy(logits, targets, label_smoothing) / totals.sentences
    terms = Terms(likelihood, weights / shares, winners)
    if ctc_weight:
        labels = jnp.asarray(batch.labels)
        terms = terms._replace(ctc=ctc_weight * mean(ctc_loss(encoding.labels, mask, labels)))
    if extensions.loss:
        # A row of padding gets one position, so that a mean over its mask is finite.
        terms = terms._replace(
            extra=mean(extensions.loss(encoding.hidden, mask.at[:, 0].set(True)))
        )
    return terms, sown["batch_stats"]


def kl_terms(
    kl: KLConfig,
    posteriors: Params,
    sides: dict[str, tuple[Bool[Array, "batch positions"], Scalar]],
    extensions: Extensions = NONE,
) -> tuple[Scalar, Scalar]:
    """Σ m·k·(KL_weights + 100·KL_winners) / Σ m·n in its two parts, or plainly Σ k·KL.

    `sides` has each part's mask, and its positions in the whole batch.
    """

    def to_prior(mean: Array, sigma: Array) -> Array:
        return gaussian_kl(mean / kl.prior_scale, sigma / kl.prior_scale)

    normalized = kl.form == "normalized"
    of_weights, of_winners, size = [], [], jnp.zeros((), jnp.float32)
    for (side, *_, role), declared in flatten_dict(posteriors).items():
        m, k = getattr(kl.repeats, role) if normalized else 1.0, getattr(kl.factors, role)
        for each in declared:
            if isinstance(each, Gaussian):
                q = afresh(each)
                of_weights.append((m * k, (extensions.kl or to_prior)(q.mean, q.sigma)))
                size += m * q.mean.size
            else:
                mask, positions = sides["frames" if role == "frames" else side]
                of_winners.append((m * k, jnp.where(mask, each.kl, 0).ravel()))
                size += m * each.a[0, 0].size * positions
    weights, winners = total(of_weights), total(of_winners)
    if not normalized:
        return kl.scale * weights, kl.scale * winners
    scale = kl.scale / jnp.maximum(size, 1)
    return scale * weights, scale * kl.winner_factor * winners
