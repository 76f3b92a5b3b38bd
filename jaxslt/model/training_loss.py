"""The loss that training minimises: eq. 1, plus the terms that the paper does not have.

Those are the KL of a pretrained model's updates, a term that holds a model near its parent, the
CTC loss, and a user's own prior and loss. With the paper's config, none of them is used.
"""

from collections.abc import Mapping

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxslt.backend.ops import weighted_total
from jaxslt.backend.recomputation import not_shared
from jaxslt.config.schema import KLConfig, KLUpdates, TrainConfig
from jaxslt.data.batching import Batch
from jaxslt.model.ctc import ctc_loss
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.forward import Forward
from jaxslt.model.layers import Params
from jaxslt.model.loss import Scalar, Terms, negative_elbo
from jaxslt.model.posterior import UPDATE, Gaussian, kl_to_normal, posteriors
from jaxslt.model.prior import Prior, distance_to_prior, kl_to_prior
from jaxslt.model.variables import flatten


def training_loss(
    result: Forward,
    batch: Batch,
    params: Params,
    kl: KLConfig,
    train: TrainConfig,
    *,
    extensions: Extensions = NONE,
    prior: Prior | None = None,
    training_clips: int = 1,
) -> Terms:
    """Return the terms of the loss, given the result of a batch's pass through the network.

    `prior` comes from the run's parent, and `kl.parent` says how it is used. `training_clips` is
    the size of the training set.
    """
    weights, updates = {}, {}
    for path, q in posteriors(params).items():
        if result.role_of(path) == UPDATE:
            updates[path] = q
        else:
            weights[path] = q
    parent_posterior = prior if kl.parent.prior == "posterior" else None
    replaced_kl = _replaced_kl(weights | updates, extensions, parent_posterior)
    terms = negative_elbo(result, weights, kl, train.label_smoothing, replaced_kl)

    # These two are terms of the whole training set's ELBO, and the loss is a mean over clips.
    weight_kl = terms.weight_kl
    if updates:
        weight_kl += _update_kl(updates, kl.updates, replaced_kl) / training_clips
    if prior:
        to_parent = kl_to_prior if parent_posterior else distance_to_prior
        weight_kl += kl.parent.factor * to_parent(params, prior) / training_clips

    ctc = extra = None
    if train.ctc_weight:
        encoding = result.encoding
        assert encoding.ctc_logits is not None
        losses = ctc_loss(encoding.ctc_logits, encoding.mask, jnp.asarray(batch.labels))
        ctc = train.ctc_weight * _mean_over_clips(losses, result)
    if extensions.loss:
        # A row that only fills the batch gets one position, so that a mean over a mask is finite.
        mask = result.encoding.mask.at[:, 0].set(True)
        decoded = result.decoded._replace(mask=result.decoded.mask.at[:, 0].set(True))
        extra = _mean_over_clips(extensions.loss(result.encoding.hidden, mask, decoded), result)
    return terms._replace(weight_kl=weight_kl, ctc=ctc, extra=extra)


def _replaced_kl(
    weights: Mapping[str, Gaussian], extensions: Extensions, parent_posterior: Prior | None
) -> dict[str, Array]:
    """Return the KL of the weights whose prior is not the config's, by their paths.

    It is 0 for a weight whose prior is the parent's posterior, since that KL is a term of its own.
    """
    inherited = flatten(parent_posterior.mean) if parent_posterior else {}
    replaced = {}
    for path, q in weights.items():
        if path in inherited:
            replaced[path] = jnp.zeros(())
        elif extensions.kl:
            q = not_shared(q)
            replaced[path] = extensions.kl(q.mean, q.sigma)
    return replaced


def _update_kl(
    updates: Mapping[str, Gaussian], config: KLUpdates, replaced_kl: Mapping[str, Array]
) -> Scalar:
    """Return β·KL of the updates to pretrained weights, whose prior is centred on no change."""
    terms = []
    for path, q in updates.items():
        values = replaced_kl[path] if path in replaced_kl else kl_to_normal(q, config.prior_scale)
        terms.append((config.factor, values))
    return weighted_total(terms)


def _mean_over_clips(values: Float[Array, "*#batch"], result: Forward) -> Scalar:
    """Sum over this part's clips, and divide by the number of clips in the whole batch."""
    return jnp.where(result.decoded.real, values, 0).sum() / result.counts.sentences
