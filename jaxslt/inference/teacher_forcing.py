"""Teacher forcing: the probability that the samples give to each token of given sentences.

Search averages logits, as the paper does. Here each sample's probabilities are averaged, so that
samples which disagree lower the result.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import runtime
from jaxslt.data.vocabulary import BOS
from jaxslt.inference import predictive, rows
from jaxslt.inference.predictive import Encoded, average
from jaxslt.inference.sampler import SampleGroups


class Forced(NamedTuple):
    """The prediction of each token from the given ones before it. At padding it means nothing."""

    given: Float[Array, "*sentences length"]  # The given token's probability.
    top: Float[Array, "*sentences length"]  # The likeliest token's.
    right: Bool[Array, "*sentences length"]  # Whether those two are one token.
    attention: Float[Array, "*sentences length frames"]


def force_batch(
    groups: SampleGroups,
    encoded: Encoded,
    sentences: Int[Array, "batch beams length"],
    longest: Int[Array, ""],
) -> Forced:
    """Decode the first `longest` tokens of the given sentences, one step at a time."""
    batch, beam, length = sentences.shape
    inputs = jnp.concatenate([jnp.full((batch, beam, 1), BOS), sentences[..., :-1]], -1)
    parents = jnp.broadcast_to(jnp.arange(beam), (batch, beam))

    def step(position: Int[Array, ""], past: predictive.Past) -> tuple[Forced, predictive.Past]:
        outputs, past = predictive.advance(
            groups, encoded, past, inputs[..., position], parents, position, furthest=position
        )
        wanted = sentences[..., position]
        draws = (predictive.joint(logits, outputs, encoded) for logits in outputs.logits)
        probabilities = average([jax.nn.softmax(logits) for logits in draws])
        given = jnp.take_along_axis(probabilities, wanted[..., None], -1)[..., 0]
        top, right = probabilities.max(-1), probabilities.argmax(-1) == wanted
        return Forced(given, top, right, average(outputs.attention)), past

    def write(position: Int[Array, ""], carry: tuple[Forced, Any]) -> tuple[Forced, Any]:
        found, past = step(position, carry[1])
        return jax.tree.map(lambda whole, x: whole.at[:, :, position].set(x), carry[0], found), past

    zeros = jnp.zeros(sentences.shape, jnp.float32)
    attention = jnp.zeros((*sentences.shape, encoded.mask.shape[1]), jnp.float32)
    empty = Forced(zeros, zeros, zeros.astype(bool), attention)
    past = predictive.empty_past(groups, encoded, beam, length)
    return jax.lax.fori_loop(0, longest, write, (empty, past))[0]


def _force_rows(
    groups: SampleGroups,
    encoded: Encoded,
    sentences: Int[Array, "rows beams length"],
    longest: Int[Array, ""],
) -> Forced:
    """Do what `force_batch` does, for clips that `rows.encode` has encoded."""

    def one_clip(clip: Encoded, given: Int[Array, "beams length"]) -> Forced:
        return jax.tree.map(lambda x: x[0], force_batch(groups, clip, given[None], longest))

    return rows.each_row(one_clip, encoded, sentences)


force = runtime.jit(_force_rows)
