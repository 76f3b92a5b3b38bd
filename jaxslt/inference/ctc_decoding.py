"""Decoding with a CTC head: its best path, and prefix scores for joint search.

The prefix score is that of Watanabe et al., "Hybrid CTC/Attention Architecture" (2017).
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import cpu
from jaxslt.data.labels import BLANK
from jaxslt.data.vocabulary import BOS, EOS

LogProbs = Float[Array, "batch frames labels"]
_NEVER = -1e9  # Finite, so that differences are too.


class Prefixes(NamedTuple):
    """The log-probability that the first t frames spell a beam's tokens, for each beam and t."""

    on_label: Float[Array, "batch beams frames+1"]  # With frame t on the last token.
    on_blank: Float[Array, "batch beams frames+1"]
    last: Int[Array, "batch beams"]


def log_probs(logits: LogProbs, mask: Bool[Array, "batch frames"]) -> LogProbs:
    """Return the labels' log-probabilities. Padding is a certain blank, and changes no score."""
    padding = jnp.where(jnp.arange(logits.shape[-1]) == BLANK, 0, _NEVER)
    return jnp.where(mask[..., None], jax.nn.log_softmax(logits), padding[None, None])


def empty(frames: LogProbs, beam: int) -> Prefixes:
    """Return the prefixes of no tokens, which only blanks spell."""
    silent = jnp.pad(frames[..., BLANK].cumsum(1), ((0, 0), (1, 0)))[:, None].repeat(beam, 1)
    return Prefixes(jnp.full_like(silent, _NEVER), silent, jnp.full(silent.shape[:2], BOS, int))


def extend(
    frames: LogProbs,
    prefixes: Prefixes,
    tokens: Int[Array, "batch beams"],
    parents: Int[Array, "batch beams"],
) -> Prefixes:
    """Return each beam's prefix: that of its parent, with one more token."""
    on_label, on_blank, last = (x[jnp.arange(len(x))[:, None], parents] for x in prefixes)
    # The same label again needs a blank between.
    ready = jnp.where((tokens == last)[..., None], on_blank, jnp.logaddexp(on_label, on_blank))
    of_token = jnp.take_along_axis(frames, tokens[:, None], 2).swapaxes(1, 2)
    of_blank = jnp.broadcast_to(frames[:, None, :, BLANK], of_token.shape)
    label = _stay_or_enter(ready, of_token)
    return Prefixes(label, _stay_or_enter(label, of_blank), tokens)


def _stay_or_enter(
    ready: Float[Array, "batch beams frames+1"], emitted: Float[Array, "batch beams frames"]
) -> Float[Array, "batch beams frames+1"]:
    """Return x, where x[0] is impossible and x[t + 1] = logaddexp(x[t], ready[t]) + emitted[t]."""

    def delayed(x: Array, frames: int, fill: float) -> Array:
        return jnp.pad(x, ((0, 0), (0, 0), (frames, 0)), constant_values=fill)

    x, frames = ready[..., :-1] + emitted, emitted.shape[2]
    if cpu.in_use() or jax.export.is_symbolic_dim(frames):
        # A CPU runs this loop three times as fast as the rounds below.
        def one_frame(before: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            after = jnp.logaddexp(before + now[0], now[1])
            return after, after

        by_frame = jnp.moveaxis(emitted, 2, 0), jnp.moveaxis(x, 2, 0)
        _, x = jax.lax.scan(one_frame, jnp.full(x.shape[:2], _NEVER, x.dtype), by_frame)
        return delayed(jnp.moveaxis(x, 0, 2), 1, _NEVER)
    # A parallel scan. x holds the paths that entered in the last `span` frames, and `emitted` the
    # sum over those frames. Each round doubles the span.
    span = 1
    while span < frames:
        x = jnp.logaddexp(x, delayed(x[..., :-span], span, _NEVER) + emitted)
        emitted += delayed(emitted[..., :-span], span, 0)
        span *= 2
    return delayed(x, 1, _NEVER)


def next_token(frames: LogProbs, prefixes: Prefixes) -> Float[Array, "batch beams labels"]:
    """Return log p(the next label | the labels so far). `</s>` stands for no further label."""
    on_label, on_blank, last = prefixes
    spelt = jnp.logaddexp(on_label, on_blank)
    # Σ over t of p(spelt by t − 1)·p(the label at t), for all labels in one product.
    top = spelt.max(-1, keepdims=True)
    total = jnp.matmul(jnp.exp(spelt - top)[..., :-1], jnp.exp(frames), precision="highest")
    scores = top + jnp.log(jnp.maximum(total, jnp.finfo(total.dtype).tiny))
    again = on_blank[..., :-1] + jnp.take_along_axis(frames, last[:, None], 2).swapaxes(1, 2)
    labels = jax.lax.broadcasted_iota(jnp.int32, scores.shape, 2)
    scores = jnp.where(labels == last[..., None], jax.nn.logsumexp(again, -1)[..., None], scores)
    scores = jnp.where((labels == BLANK) | (labels == BOS), _NEVER, scores)
    return jax.nn.log_softmax(jnp.where(labels == EOS, spelt[..., -1:], scores))


def runs(path: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return a path's labels, each with its first frame and the one after its last."""
    found, start = [], 0
    for label, frames in itertools.groupby(path):
        end = start + len(list(frames))
        if label not in (BLANK, BOS, EOS):
            found.append((label, start, end))
        start = end
    return found
