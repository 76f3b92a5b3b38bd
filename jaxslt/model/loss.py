"""The negative ELBO (eq. 1), as shares that add up over devices and accumulated micro-batches."""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxslt.backend.ops import weighted_total
from jaxslt.backend.recomputation import not_shared
from jaxslt.config.schema import KLConfig
from jaxslt.data.batching import Batch
from jaxslt.data.vocabulary import PAD
from jaxslt.model.ctc import ctc_loss
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.forward import Counts, Forward, forward
from jaxslt.model.layers import Params
from jaxslt.model.network import Network
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import UPDATE, Gaussian, gaussian_kl, posteriors
from jaxslt.model.prior import Prior, distance_to_prior, kl_to_prior
from jaxslt.model.variables import Variables, flatten

Scalar = Float[Array, ""]


class Terms(NamedTuple):
    """The paper's three terms and the optional ones, weighted as they enter the loss."""

    cross_entropy: Scalar
    weight_kl: Scalar
    winner_kl: Scalar
    ctc: Scalar | None = None
    extra: Scalar | None = None


def negative_elbo(
    network: Network,
    variables: Variables,
    batch: Batch,
    noise: Noise,
    *,
    kl: KLConfig,
    counts: Counts,
    shares: int = 1,
    training_clips: int = 1,
    label_smoothing: float = 0.0,
    ctc_weight: float = 0.0,
    extensions: Extensions = NONE,
    prior: Prior | None = None,
) -> tuple[Terms, Params]:
    """Eq. 1: return the terms of the loss, and the new statistics of the batch norms.

    `batch` is one of `shares` parts of a whole batch, which `counts` describes. The parts' terms
    add up to the whole batch's. `training_clips` is the size of the training set. `prior` comes
    from the run's parent, and `kl.parent` says how it is used.
    """
    result = forward(network, variables, batch, noise, counts)
    encoding, decoded = result.encoding, result.decoded

    def mean_over_clips(values: Float[Array, "#batch"]) -> Scalar:
        return jnp.where(decoded.real, values, 0).sum() / counts.sentences

    likelihood = cross_entropy(decoded.logits, decoded.tokens, label_smoothing) / counts.sentences
    params, is_posterior = variables["params"], kl.parent.prior == "posterior"
    inherited = flatten(prior.mean) if prior and is_posterior else {}
    weight_kl, winner_kl = kl_terms(kl, params, result, extensions, inherited)
    if UPDATE in result.roles.values():
        weight_kl += update_kl(kl, params, result, extensions, inherited) / training_clips
    if prior:
        to_parent = kl_to_prior if is_posterior else distance_to_prior
        weight_kl += kl.parent.factor * to_parent(params, prior) / training_clips
    ctc = extra = None
    if ctc_weight:
        assert encoding.ctc_logits is not None
        labels = jnp.asarray(batch.labels)
        ctc = ctc_weight * mean_over_clips(ctc_loss(encoding.ctc_logits, encoding.mask, labels))
    if extensions.loss:
        extra = mean_over_clips(_extra_loss(extensions, result))
    return Terms(likelihood, weight_kl / shares, winner_kl, ctc, extra), result.batch_stats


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


def kl_terms(
    kl: KLConfig,
    params: Params,
    result: Forward,
    extensions: Extensions,
    inherited: Collection[str] = (),
) -> tuple[Scalar, Scalar]:
    """Return the KL of the weights and that of the winners.

    It leaves out the weights whose paths are in `inherited`, since their prior is a parent's.

    A layer's role gives it a factor k and a number of repeats m, both 1 for a role that the config
    does not know. The plain form is Σ k·KL. The authors' normalised form is
    Σ m·k·(KL_weights + 100·KL_winners) / Σ m·n, where a layer has n random values.
    """

    def repeats_and_factor(role: str) -> tuple[float, float]:
        repeats = getattr(kl.repeats, role, 1.0) if kl.form == "normalized" else 1.0
        return repeats, getattr(kl.factors, role, 1.0)

    of_weights, of_winners, size = [], [], jnp.zeros((), jnp.float32)
    for path, q in posteriors(params).items():
        if (role := result.role_of(path)) == UPDATE:
            continue
        m, k = repeats_and_factor(role)
        if path not in inherited:
            of_weights.append((m * k, _to_prior(q, kl.prior_scale, extensions)))
        size += m * q.mean.size
    for layer in result.winners:
        m, k = repeats_and_factor(layer.role)
        of_winners.append((m * k, jnp.where(layer.mask, layer.kl, 0).ravel()))
        size += m * (layer.a.size // layer.kl.size) * layer.count
    weights, winners = weighted_total(of_weights), weighted_total(of_winners)
    if kl.form == "sum":
        return kl.scale * weights, kl.scale * winners
    scale = kl.scale / jnp.maximum(size, 1)
    return scale * weights, scale * kl.winner_factor * winners


def update_kl(
    kl: KLConfig,
    params: Params,
    result: Forward,
    extensions: Extensions,
    inherited: Collection[str] = (),
) -> Scalar:
    """Return β·KL of the updates to pretrained weights, whose prior is centred on no change.

    It is a term of the whole training set's ELBO, which is exact where β is 1.
    """
    terms = [
        (kl.updates.factor, _to_prior(q, kl.updates.prior_scale, extensions))
        for path, q in posteriors(params).items()
        if result.role_of(path) == UPDATE and path not in inherited
    ]
    return weighted_total(terms)


def _to_prior(q: Gaussian, prior_scale: float, extensions: Extensions) -> Array:
    """Return the KL to the user's prior if there is one, and otherwise to N(0, prior_scale²)."""
    q = not_shared(q)
    if extensions.kl:
        return extensions.kl(q.mean, q.sigma)
    return gaussian_kl(q.mean / prior_scale, q.sigma / prior_scale)


def _extra_loss(extensions: Extensions, result: Forward) -> Float[Array, "#batch"]:
    """Call the user's loss. A row of padding gets one position, so that its means are finite."""
    assert extensions.loss is not None
    encoded, mask = result.encoding.hidden, result.encoding.mask.at[:, 0].set(True)
    if not extensions.loss_sees_decoder:
        return extensions.loss(encoded, mask)
    decoded = result.decoded._replace(mask=result.decoded.mask.at[:, 0].set(True))
    return extensions.loss(encoded, mask, decoded)
