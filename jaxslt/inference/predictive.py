"""The posterior predictive: logits averaged over samples and members, under `jit` and `vmap`."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import cpu, runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.inference import ctc_decoding
from jaxslt.inference.sampler import SampleGroups, Samples
from jaxslt.inference.search import Hypotheses, Rules, SearchLimits, Step, search
from jaxslt.model.beam_cache import BeamCache
from jaxslt.model.network import Beams, Cache, Context, Encoding, Source
from jaxslt.model.noise import Noise
from jaxslt.model.variables import Variables
from jaxslt.trained.card import Card


class Encoded(NamedTuple):
    """A batch of clips, as every sample of every member has encoded it.

    Attributes:
        contexts: each group's `Encoding.context`, with the axes (members, samples) in front.
        mask: which of the encoder's positions are not padding.
        labels: the log-probabilities of each member's CTC head, from the mean of its samples'
            logits. Members stay apart, because each learns its own moments to emit a label.
        ctc_weight: the share that the CTC head has in a token's score.
    """

    contexts: tuple[Context, ...]
    mask: Bool[Array, "batch positions"]
    labels: Float[Array, "members batch positions labels"] | None = None
    ctc_weight: Float[Array, ""] | None = None


class StepOutputs(NamedTuple):
    """What one step of decoding gives: each group's logits and attention, and the CTC scores."""

    logits: tuple[Float[Array, "members samples batch beams words"], ...]
    attention: tuple[Float[Array, "members samples batch beams positions"], ...]
    ctc: Float[Array, "batch beams words"] | None


class Past(NamedTuple):
    """What a search keeps of the tokens so far: each group's cache and each member's prefixes."""

    caches: tuple[Cache, ...]
    prefixes: ctc_decoding.Prefixes | None


def encode_clips(
    groups: SampleGroups,
    source: Source,
    lengths: Int[Array, "batch"],
    at_once: int,
    ctc_weight: Float[Array, ""] | None = None,
) -> Encoded:
    """Encode the clips, `at_once` samples at a time. The CTC head runs if it is given a weight."""
    frames = jnp.arange(source.shape[1])[None] < lengths[:, None]

    def encode_group(samples: Samples) -> Any:
        def one(variables: Variables, noise: Noise) -> Any:
            result = samples.network.apply(variables, source, frames, noise, method="encode")
            context, mask, ctc_logits, _ = Encoding(*result)
            return context, mask, None if ctc_weight is None else ctc_logits

        return samples.map(one, at_once=at_once)

    contexts, masks, logits = zip(*map(encode_group, groups), strict=True)
    mask = masks[0][0, 0]
    if ctc_weight is None:
        return Encoded(contexts, mask)
    labels = jax.vmap(ctc_decoding.log_probs, (0, None))(
        jnp.concatenate([x.mean(1) for x in logits]), mask
    )
    return Encoded(contexts, mask, labels, ctc_weight)


def average(per_group: Sequence[Float[Array, "members samples *rest"]]) -> Float[Array, "*rest"]:
    """Average over samples and members. Every member counts alike, however many samples it has."""
    members = sum(len(x) for x in per_group)
    return jnp.stack([x.sum((0, 1)) / (x.shape[1] * members) for x in per_group]).sum(0)


def empty_past(groups: SampleGroups, encoded: Encoded, beam: int, max_length: int) -> Past:
    """Return the state of a search before its first token."""

    def empty_caches(samples: Samples, contexts: Context) -> Cache:
        def one(variables: Variables, noise: Noise, context: Context) -> Cache:
            return samples.network.apply(variables, context, beam, max_length, method="init_cache")

        return samples.map(one, contexts)

    prefixes = None
    if encoded.labels is not None:
        prefixes = jax.vmap(lambda frames: ctc_decoding.empty(frames, beam))(encoded.labels)
    return Past(tuple(map(empty_caches, groups, encoded.contexts)), prefixes)


def advance(
    groups: SampleGroups,
    encoded: Encoded,
    past: Past,
    tokens: Beams,
    parents: Beams,
    position: Int[Array, ""],
    *,
    only_mean_logits: bool = False,
    furthest: Int[Array, ""] | None = None,
) -> tuple[StepOutputs, Past]:
    """Decode one more token of each beam. Sample s of the encoder feeds sample s of the decoder.

    `only_mean_logits` is as in `Samples.map`. `furthest` is the highest position of all rows that
    run together. A CPU then reads no more of our networks' caches than is in use. A GPU would lose
    more in the loop that this needs.
    """

    def advance_group(samples: Samples, contexts: Context, caches: Cache) -> Any:
        def one(variables: Variables, noise: Noise, context: Context, cache: Cache) -> Any:
            if isinstance(cache, BeamCache) and cpu.in_use():
                cache = cache._replace(furthest=furthest)
            arguments = (tokens, parents, position, cache, context, noise)
            return samples.network.apply(variables, *arguments, method="step")

        return samples.map(one, contexts, caches, only_mean_logits=only_mean_logits)

    results = map(advance_group, groups, encoded.contexts, past.caches)
    logits, caches, attention = zip(*results, strict=True)
    if encoded.labels is None or past.prefixes is None:
        return StepOutputs(logits, attention, None), Past(caches, None)
    longer = jax.vmap(ctc_decoding.extend, (0, 0, None, None))(
        encoded.labels, past.prefixes, tokens, parents
    )
    # The first token is `<s>`, which no frame spells.
    prefixes = jax.tree.map(functools.partial(jnp.where, position > 0), longer, past.prefixes)
    scores = jax.vmap(ctc_decoding.next_token)(encoded.labels, prefixes).mean(0)
    return StepOutputs(logits, attention, scores), Past(caches, prefixes)


def joint(decoder: Float[Array, "*leading words"], outputs: StepOutputs, encoded: Encoded) -> Array:
    """Return (1 − λ)·the decoder's scores + λ·the CTC head's, where λ is the CTC weight."""
    if outputs.ctc is None or (weight := encoded.ctc_weight) is None:
        return decoder
    return (1 - weight) * decoder + weight * jnp.broadcast_to(outputs.ctc, decoder.shape)


def next_log_probs(
    groups: SampleGroups,
    encoded: Encoded,
    past: Past,
    tokens: Beams,
    parents: Beams,
    position: Int[Array, ""],
    furthest: Int[Array, ""] | None = None,
) -> tuple[Float[Array, "batch beams words"], Past]:
    """Score each beam's next token. With its first two arguments given, this is a `search.Step`."""
    outputs, past = advance(
        groups, encoded, past, tokens, parents, position, only_mean_logits=True, furthest=furthest
    )
    logits = cpu.materialize(average(outputs.logits))
    log_probs = logits - jax.nn.logsumexp(logits, -1, keepdims=True)  # Unlike log_softmax, no copy.
    return joint(log_probs, outputs, encoded), past


def stepper(
    groups: SampleGroups, encoded: Encoded, beam: int, max_length: int
) -> tuple[Step, Past]:
    """Return the step function that `search` calls, and its first state."""
    step = functools.partial(next_log_probs, groups, encoded)
    return step, empty_past(groups, encoded, beam, max_length)


def search_limits(cards: Sequence[Card]) -> SearchLimits:
    """Return the limits that these models' training sentences set to a search."""
    longest = max(card.max_length for card in cards)
    return SearchLimits(longest, writes_unknown=cards[0].vocabulary.level != "subword")


def search_rules(options: DecodeConfig, limits: SearchLimits) -> Rules:
    """Return the rules of a search with these options, whose `max_length` must be set."""
    assert options.max_length is not None
    return Rules(options.beam, options.max_length, options.block_repeats, options.lookahead, limits)


def search_sentences(
    groups: SampleGroups,
    encoded: Encoded,
    alpha: Float[Array, "*alphas"],
    options: DecodeConfig,
    limits: SearchLimits,
) -> Hypotheses:
    """Search for the best sentences of one batch of encoded clips."""
    rules = search_rules(options, limits)
    step, past = stepper(groups, encoded, rules.beam, rules.max_length)
    return search(step, past, encoded.mask[:, 0], alpha, rules)


encode = runtime.jit(encode_clips, "at_once")
