"""Greedy and beam search in one compiled loop. They know a step function, and no model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.data.vocabulary import BOS, EOS, PAD, UNK
from jaxslt.model.network import Beams

# (state, each beam's newest token, the beam that it continues, the token's position)
# -> (log-probabilities of the next token, state)
Step = Callable[[Any, Beams, Beams, Int[Array, ""]], tuple[Float[Array, "batch beams words"], Any]]

IMPOSSIBLE = -1e30
_RUNS_ON = -1e4  # Added to the score of a sentence that should have ended. No real score is so low.


class Hypotheses(NamedTuple):
    """Sentences and their scores, the best first. All but those of full length end with `</s>`."""

    tokens: Int[Array, "batch beams length"]
    scores: Float[Array, "batch beams"]


class SearchLimits(NamedTuple):
    """The limits that a model's training sentences set to a search.

    Attributes:
        longest: the number of tokens in the longest of them. A phrase costs almost nothing once it
            repeats, so the length penalty would reward a sentence that runs on. The penalty
            therefore stops at this length, and a sentence that has not ended at `max_length` ranks
            below all that have.
        writes_unknown: whether `<unk>` may be written. A model of subwords can spell every word.
    """

    longest: int | None = None
    writes_unknown: bool = True


NO_LIMITS = SearchLimits()


class _Loop(NamedTuple):
    position: Int[Array, ""]
    newest: Beams
    parents: Beams
    live: Hypotheses  # Scored by log-probability.
    finished: Hypotheses  # For each α, scored with its length penalty.
    searching: Bool[Array, "alphas batch"]
    state: Any


def length_penalty(length: Int[Array, ""] | int, alpha: Float[Array, ""]) -> Float[Array, ""]:
    """Return ((5 + length)/6)^α. An α of −1 means no penalty."""
    return jnp.where(alpha > -1, ((5 + jnp.asarray(length, jnp.float32)) / 6) ** alpha, 1)


def _select(hypotheses: Hypotheses, count: int) -> tuple[Hypotheses, Beams]:
    scores, chosen = jax.lax.top_k(hypotheses.scores, count)
    return Hypotheses(jnp.take_along_axis(hypotheses.tokens, chosen[..., None], 1), scores), chosen


def _block_repeats(
    log_probs: Float[Array, "batch beams words"],
    tokens: Int[Array, "batch beams length"],
    position: Int[Array, ""],
    n: int,
) -> Float[Array, "batch beams words"]:
    """Rule out each token that would complete a run of n which its beam already holds."""
    places = jax.lax.broadcasted_iota(jnp.int32, tokens.shape, 2)
    repeats = (places >= n - 1) & (places < position)
    for back in range(1, min(n, tokens.shape[2])):
        recent = jax.lax.dynamic_index_in_dim(tokens, position - back, 2)
        repeats &= jnp.roll(tokens, back, 2) == recent
    clips, beams, _ = jnp.indices(tokens.shape, sparse=True)
    return log_probs.at[clips, beams, tokens].min(jnp.where(repeats, IMPOSSIBLE, jnp.inf))


def search(
    step: Step,
    state: Any,
    active: Bool[Array, "batch"],
    *,
    beam: int,
    max_length: int,
    alpha: Float[Array, "*alphas"],
    block_repeats: int = 0,
    limits: SearchLimits = NO_LIMITS,
) -> Hypotheses:
    """Search until no live beam of any active clip can win. A beam of 1 is greedy.

    The live beams do not depend on α, so one search serves several, whose axis comes first.
    """
    shape, alphas = (len(active), beam), jnp.atleast_1d(alpha)
    empty = Hypotheses(jnp.full((*shape, max_length), PAD, jnp.int32), jnp.full(shape, IMPOSSIBLE))
    empty = empty._replace(scores=empty.scores.astype(jnp.float32))

    longest = min(limits.longest or max_length, max_length)
    without_end = _RUNS_ON if max_length > longest else 0.0

    def advance(loop: _Loop) -> _Loop:
        log_probs, state = step(loop.state, loop.newest, loop.parents, loop.position)
        ids = jax.lax.broadcasted_iota(jnp.int32, log_probs.shape, 2)
        forbidden = (ids == PAD) | (ids == BOS) | ((ids == UNK) & (not limits.writes_unknown))
        log_probs = jnp.where(forbidden, IMPOSSIBLE, log_probs)
        if block_repeats:
            log_probs = _block_repeats(log_probs, loop.live.tokens, loop.position, block_repeats)
        length, words = loop.position + 1, log_probs.shape[-1]
        # Twice the beam, so that a full beam goes on even if every one of them ends here.
        candidates = (loop.live.scores[..., None] + log_probs).reshape(len(active), -1)
        totals, flat = jax.lax.top_k(candidates, 1 if beam == 1 else 2 * beam)
        if beam == 1 and without_end:
            # Greedy search falls back on an end that it passed by, if it never comes to another.
            totals = jnp.hstack([totals, candidates[:, [EOS]]])
            flat = jnp.hstack([flat, jnp.full_like(flat, EOS)])
        parents, newest = jnp.divmod(flat, words)
        tokens = jnp.take_along_axis(loop.live.tokens, parents[..., None], 1)
        tokens = jax.lax.dynamic_update_index_in_dim(tokens, newest, loop.position, 2)
        ends = (newest == EOS) | (length == max_length)
        counted, next_counted = jnp.minimum(length, longest), jnp.minimum(length + 1, longest)

        live, chosen = _select(Hypotheses(tokens, jnp.where(ends, IMPOSSIBLE, totals)), beam)

        def finish(alpha: Array, before: Hypotheses, searching: Array) -> tuple[Hypotheses, Array]:
            # A clip that is done takes nothing more, however long the others in its batch go on.
            counts = ends & searching[:, None] & (totals > IMPOSSIBLE)
            scores = totals / length_penalty(counted, alpha) + (newest != EOS) * without_end
            if beam == 1:
                scores = scores.at[:, 1:].add(without_end / 2)
            scores = jnp.where(counts, scores, IMPOSSIBLE)
            both = jax.tree.map(lambda *x: jnp.hstack(x), before, Hypotheses(tokens, scores))
            finished, best_live = _select(both, beam)[0], live.scores[:, 0]
            mildest = jnp.maximum(*(length_penalty(n, alpha) for n in (next_counted, longest)))
            can_win = (best_live > IMPOSSIBLE) & (best_live / mildest > finished.scores[:, 0])
            return finished, searching & can_win

        finished, searching = jax.vmap(finish)(alphas, loop.finished, loop.searching)
        newest, parents = (jnp.take_along_axis(x, chosen, 1) for x in (newest, parents))
        return _Loop(length, newest, parents, live, finished, searching, state)

    start = _Loop(
        position=jnp.zeros((), jnp.int32),
        newest=jnp.full(shape, BOS, jnp.int32),
        parents=jnp.zeros(shape, jnp.int32),
        live=empty._replace(scores=empty.scores.at[:, 0].set(0)),
        finished=jax.vmap(lambda _: empty)(alphas),
        searching=jnp.tile(active[None], (len(alphas), 1)),
        state=state,
    )
    found = jax.lax.while_loop(lambda loop: loop.searching.any(), advance, start).finished
    return found if jnp.ndim(alpha) else jax.tree.map(lambda x: x[0], found)
