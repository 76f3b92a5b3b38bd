"""The posterior predictive: logits averaged over samples and members, under `jit` and `vmap`."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import cpu, runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.inference import ctc
from jaxslt.inference.sampler import Samples
from jaxslt.inference.search import Beams, Hypotheses, Step, search
from jaxslt.model.attention import KeysValues
from jaxslt.model.card import Variables
from jaxslt.model.noise import Noise
from jaxslt.model.transformer import Context, Source

Ensemble = tuple[Samples, ...]


class Encoded(NamedTuple):
    """For each group of samples, the decoder's keys and values as (members, samples, ...).

    `labels` has the log-probabilities of each member's CTC head, from the mean of its samples'
    logits. Members stay apart, because each learns its own moments at which to emit a label.
    """

    clips: tuple[tuple[KeysValues, ...], ...]
    mask: Bool[Array, "batch frames"]
    labels: Float[Array, "members batch frames labels"] | None = None
    ctc_weight: Float[Array, ""] | None = None


class Outputs(NamedTuple):
    """For each group of samples. Attention to the clip is averaged over layers and heads."""

    logits: tuple[Float[Array, "members samples batch beams words"], ...]
    attention: tuple[Float[Array, "members samples batch beams frames"], ...]
    ctc: Float[Array, "batch beams words"] | None


class Past(NamedTuple):
    caches: tuple[tuple[KeysValues, ...], ...]
    ancestors: Bool[Array, "batch beams slots"]
    prefixes: ctc.Prefixes | None  # For each member.


def encode_clips(
    ensemble: Ensemble,
    source: Source,
    lengths: Int[Array, "batch"],
    at_once: int,
    ctc_weight: Float[Array, ""] | None = None,
) -> Encoded:
    """The CTC head runs only where it has a weight."""
    frames = jnp.arange(source.shape[1])[None] < lengths[:, None]
    mask = frames[:, :: ensemble[0].network.config.frame_pool]

    def group(samples: Samples) -> Any:
        def one(variables: Variables, noise: Noise) -> Any:
            encoding: Any = samples.network.apply(variables, source, frames, noise, method="encode")
            return encoding.context.layers, None if ctc_weight is None else encoding.labels

        return samples.map(one, at_once=at_once)

    clips, logits = zip(*map(group, ensemble), strict=True)
    if ctc_weight is None:
        return Encoded(clips, mask)
    labels = jax.vmap(ctc.log_probs, (0, None))(jnp.concatenate([x.mean(1) for x in logits]), mask)
    return Encoded(clips, mask, labels, ctc_weight)


def average(per_group: Sequence[Float[Array, "members samples *rest"]]) -> Float[Array, "*rest"]:
    """Every member counts alike, however many samples it has."""
    members = sum(len(x) for x in per_group)
    return jnp.stack([x.sum((0, 1)) / (x.shape[1] * members) for x in per_group]).sum(0)


def empty_past(encoded: Encoded, beam: int, max_length: int) -> Past:
    slots = beam * max_length
    caches = jax.tree.map(
        lambda x: jnp.zeros((*x.shape[:-2], slots, x.shape[-1]), x.dtype), encoded.clips
    )
    prefixes = None
    if encoded.labels is not None:
        prefixes = jax.vmap(lambda frames: ctc.empty(frames, beam))(encoded.labels)
    return Past(caches, jnp.zeros((len(encoded.mask), beam, slots), bool), prefixes)


def advance(
    ensemble: Ensemble,
    encoded: Encoded,
    past: Past,
    tokens: Beams,
    parents: Beams,
    position: Int[Array, ""],
) -> tuple[Outputs, Past]:
    """One more token of each beam, in every draw. Encoder sample s feeds decoder sample s."""
    _, beam, slots = past.ancestors.shape
    own = jnp.arange(slots)[None] == position * beam + jnp.arange(beam)[:, None]
    ancestors = jnp.take_along_axis(past.ancestors, parents[..., None], 1) | own[None]

    def group(samples: Samples, clips: Any, caches: Any) -> Any:
        def one(variables: Variables, noise: Noise, clip: Any, cache: Any) -> Any:
            arguments = (tokens, position, cache, ancestors, Context(clip, encoded.mask), noise)
            result: Any = samples.network.apply(
                variables, method=lambda m: m.decoder.step(*arguments), mutable=["attention"]
            )
            (logits, cache), sown = result
            layers = sown["attention"]["decoder"].values()
            weights = jnp.stack([layer["cross_attention"]["weights"][0] for layer in layers])
            return logits, weights.mean((0, 2)), cache

        return samples.map(one, clips, caches)

    groups = map(group, ensemble, encoded.clips, past.caches)
    logits, attention, caches = zip(*groups, strict=True)
    if encoded.labels is None or past.prefixes is None:
        return Outputs(logits, attention, None), Past(caches, ancestors, None)
    longer = jax.vmap(ctc.extend, (0, 0, None, None))(
        encoded.labels, past.prefixes, tokens, parents
    )
    # The first token is `<s>`, which no frame spells.
    prefixes = jax.tree.map(functools.partial(jnp.where, position > 0), longer, past.prefixes)
    scores = jax.vmap(ctc.next_token)(encoded.labels, prefixes).mean(0)
    return Outputs(logits, attention, scores), Past(caches, ancestors, prefixes)


def joint(decoder: Float[Array, "*leading words"], outputs: Outputs, encoded: Encoded) -> Array:
    """(1 − λ)·the decoder's scores + λ·the CTC head's."""
    if outputs.ctc is None or (weight := encoded.ctc_weight) is None:
        return decoder
    return (1 - weight) * decoder + weight * jnp.broadcast_to(outputs.ctc, decoder.shape)


def stepper(ensemble: Ensemble, encoded: Encoded, beam: int, max_length: int) -> tuple[Step, Past]:
    """The step that search calls, and its first state."""

    def step(
        past: Past, tokens: Beams, parents: Beams, position: Int[Array, ""]
    ) -> tuple[Float[Array, "batch beams words"], Past]:
        outputs, past = advance(ensemble, encoded, past, tokens, parents, position)
        logits = cpu.materialize(average(outputs.logits))
        return joint(jax.nn.log_softmax(logits), outputs, encoded), past

    return step, empty_past(encoded, beam, max_length)


def search_sentences(
    ensemble: Ensemble, encoded: Encoded, alpha: Float[Array, "*alphas"], options: DecodeConfig
) -> Hypotheses:
    assert options.max_length is not None
    step, past = stepper(ensemble, encoded, options.beam, options.max_length)
    return search(
        step,
        past,
        encoded.mask[:, 0],
        alpha=alpha,
        beam=options.beam,
        max_length=options.max_length,
        block_repeats=options.block_repeats,
    )


encode = runtime.jit(encode_clips, "at_once")
decode = runtime.jit(search_sentences, "options")
