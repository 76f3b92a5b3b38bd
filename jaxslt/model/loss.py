"""The paper's loss, the negative ELBO (eq. 1). `training_loss.py` adds our further terms to it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxslt.backend.ops import weighted_total
from jaxslt.config.schema import KLConfig
from jaxslt.data.vocabulary import PAD
from jaxslt.model.forward import Forward
from jaxslt.model.posterior import Gaussian, kl_to_normal

Scalar = Float[Array, ""]


class Terms(NamedTuple):
    """The terms of the loss, weighted so that it is their sum. Eq. 1 has the first three."""

    cross_entropy: Scalar
    weight_kl: Scalar
    winner_kl: Scalar
    ctc: Scalar | None = None
    extra: Scalar | None = None


class LayerKL(NamedTuple):
    """The KL of one layer's weights or winners, before it is summed and weighted.

    `role` is the layer's kind in `kl.factors`, and `size` is n, its number of random values.
    """

    role: str
    kl: Float[Array, "..."]
    size: int | Scalar


def negative_elbo(
    result: Forward,
    weights: Mapping[str, Gaussian],
    kl: KLConfig,
    label_smoothing: float = 0.0,
    replaced_kl: Mapping[str, Array] | None = None,
) -> Terms:
    """Eq. 1: the cross-entropy per sentence, the KL of the weights and the KL of the winners.

    Args:
        result: a pass through the network, with one draw of the weights and of the winners.
        weights: the posteriors, by their paths.
        kl: the prior's scale, and how much each layer's KL counts.
        label_smoothing: the share of each target that is spread over all tokens.
        replaced_kl: the KL to use for any weights that have another prior, by their paths.
    """
    logits, targets = result.decoded.logits, result.decoded.tokens
    per_sentence = cross_entropy(logits, targets, label_smoothing) / result.counts.sentences

    of_weights = []
    for path, q in weights.items():
        if replaced_kl and path in replaced_kl:
            values = replaced_kl[path]
        else:
            values = kl_to_normal(q, kl.prior_scale)  # Eq. 4.
        of_weights.append(LayerKL(result.role_of(path), values, q.mean.size))

    of_winners = []
    for layer in result.winners:
        values = jnp.where(layer.mask, layer.kl, 0).ravel()  # Eq. 3, without the padding.
        of_winners.append(LayerKL(layer.role, values, layer.outputs))

    return Terms(per_sentence, *weigh_layers(of_weights, of_winners, kl))


def cross_entropy(
    logits: Float[Array, "batch tokens words"],
    targets: Int[Array, "batch tokens"],
    smoothing: float,
) -> Scalar:
    """Return −log p(target), summed over the tokens that are not padding."""
    # A comparison picks the target's logit, since an index would make the gradient a slow scatter.
    words = jax.lax.broadcasted_iota(jnp.int32, logits.shape, 2)
    wanted = jnp.where(words == targets[..., None], logits, 0).sum(-1)
    if smoothing:
        wanted = (1 - smoothing) * wanted + smoothing * logits.mean(-1)
    return jnp.where(targets != PAD, jax.nn.logsumexp(logits, -1) - wanted, 0).sum()


def weigh_layers(
    of_weights: Sequence[LayerKL], of_winners: Sequence[LayerKL], kl: KLConfig
) -> tuple[Scalar, Scalar]:
    """Sum the KL of the weights over the layers, and likewise the KL of the winners.

    A layer's role gives it a factor k and a number of repeats m, both 1 for a role that the config
    does not know. The paper's form is Σ k·KL. The normalised form, which the authors' code
    computes, is Σ m·k·(KL_weights + 100·KL_winners) / Σ m·n.
    """

    def repeats(layer: LayerKL) -> float:
        return getattr(kl.repeats, layer.role, 1.0) if kl.form == "normalized" else 1.0

    def total(layers: Sequence[LayerKL]) -> Scalar:
        return weighted_total(
            [(repeats(layer) * getattr(kl.factors, layer.role, 1.0), layer.kl) for layer in layers]
        )

    weights, winners = total(of_weights), total(of_winners)
    if kl.form == "sum":
        return kl.scale * weights, kl.scale * winners
    size = jnp.zeros((), jnp.float32)
    for layer in (*of_weights, *of_winners):
        size += repeats(layer) * layer.size
    scale = kl.scale / jnp.maximum(size, 1)
    return scale * weights, scale * kl.winner_factor * winners
