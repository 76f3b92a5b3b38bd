"""Greedy and beam search. They know a step function, and no model.

`begin` and `advance` hold the rules. `search` runs them on one batch, and `rows.py` on many.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxslt.backend import cpu
from jaxslt.data.vocabulary import BOS, EOS, PAD, UNK
from jaxslt.model.network import Beams

# (state, each beam's newest token, the beam that it continues, the token's position)
# -> (log-probabilities of the next token, state)
Step = Callable[[Any, Beams, Beams, Int[Array, ""]], tuple[Float[Array, "batch beams words"], Any]]

IMPOSSIBLE = -1e30
_RUNS_ON = -1e4  # Added to the score of a sentence that should have ended. No real score is so low.
_MANY_WORDS, _BLOCK = 2**14, 128  # `_best_candidates` cuts such a vocabulary into blocks.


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


class Rules(NamedTuple):
    """All that decides a search but α. The first four are the config's `decode` keys."""

    beam: int
    max_length: int
    block_repeats: int = 0
    lookahead: int | None = None
    limits: SearchLimits = NO_LIMITS


class Progress(NamedTuple):
    """A search between two tokens. The live beams do not depend on α, so it serves several."""

    position: Int[Array, ""]
    newest: Beams
    parents: Beams
    live: Hypotheses  # Scored by log-probability.
    finished: Hypotheses  # For each α, scored with its length penalty.
    searching: Bool[Array, "alphas batch"]
    state: Any  # The step function's.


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


def _best_candidates(
    scores: Float[Array, "batch beams words"], count: int
) -> tuple[Float[Array, "batch count"], Int[Array, "batch count"]]:
    """Return each clip's highest scores, and their places among all its beams' words.

    They lie in the `count` blocks with the highest maxima, and maxima are quick to find.
    """
    batch, _, words = scores.shape
    if words < _MANY_WORDS:
        return jax.lax.top_k(scores.reshape(batch, -1), count)
    whole = (words - 1) // _BLOCK * _BLOCK  # A beam's last block has the words that are left.
    blocks = cpu.materialize(scores[..., :whole]).reshape(*scores.shape[:2], -1, _BLOCK)
    maxima = jnp.dstack([blocks.max(-1), scores[..., whole:].max(-1)])
    chosen = jnp.sort(jax.lax.top_k(maxima.reshape(batch, -1), count)[1])  # Ties go to the first.
    beams, block = jnp.divmod(chosen[..., None], maxima.shape[2])
    ids = block * _BLOCK + jnp.arange(_BLOCK)[None, None]
    places, are_words = (x.reshape(batch, -1) for x in (beams * words + ids, ids < words))
    kept = jnp.take_along_axis(scores.reshape(batch, -1), places, 1, mode="clip")
    best, among_kept = jax.lax.top_k(jnp.where(are_words, kept, -jnp.inf), count)
    return best, jnp.take_along_axis(places, among_kept, 1)


def begin(state: Any, active: Bool[Array, "batch"], alphas: int, rules: Rules) -> Progress:
    """Return a search before its first token, for this many values of α."""
    shape = (len(active), rules.beam)
    tokens = jnp.full((*shape, rules.max_length), PAD, jnp.int32)
    empty = Hypotheses(tokens, jnp.full(shape, IMPOSSIBLE, jnp.float32))
    return Progress(
        position=jnp.zeros((), jnp.int32),
        newest=jnp.full(shape, BOS, jnp.int32),
        parents=jnp.zeros(shape, jnp.int32),
        live=empty._replace(scores=empty.scores.at[:, 0].set(0)),
        finished=jax.tree.map(lambda x: jnp.broadcast_to(x, (alphas, *x.shape)), empty),
        searching=jnp.tile(active[None], (alphas, 1)),
        state=state,
    )


def advance(step: Step, now: Progress, alphas: Float[Array, "alphas"], rules: Rules) -> Progress:
    """Add one token to each beam. A clip is done once none of its live beams can win."""
    beam, max_length, limits = rules.beam, rules.max_length, rules.limits
    longest = min(limits.longest or max_length, max_length)
    without_end = _RUNS_ON if max_length > longest else 0.0

    log_probs, state = step(now.state, now.newest, now.parents, now.position)
    ids = jax.lax.broadcasted_iota(jnp.int32, log_probs.shape, 2)
    forbidden = (ids == PAD) | (ids == BOS) | ((ids == UNK) & (not limits.writes_unknown))
    log_probs = jnp.where(forbidden, IMPOSSIBLE, log_probs)
    if rules.block_repeats:
        log_probs = _block_repeats(log_probs, now.live.tokens, now.position, rules.block_repeats)
    length, words = now.position + 1, log_probs.shape[-1]
    candidates = now.live.scores[..., None] + log_probs
    # Twice the beam, so that a full beam goes on even if every one of them ends here.
    totals, flat = _best_candidates(candidates, 1 if beam == 1 else 2 * beam)
    if beam == 1 and without_end:
        # Greedy search falls back on an end that it passed by, if it never comes to another.
        totals = jnp.hstack([totals, candidates[..., EOS]])
        flat = jnp.hstack([flat, jnp.full_like(flat, EOS)])
    parents, newest = jnp.divmod(flat, words)
    tokens = jnp.take_along_axis(now.live.tokens, parents[..., None], 1)
    tokens = jax.lax.dynamic_update_index_in_dim(tokens, newest, now.position, 2)
    ends = (newest == EOS) | (length == max_length)
    live, chosen = _select(Hypotheses(tokens, jnp.where(ends, IMPOSSIBLE, totals)), beam)

    def penalty(further: int, alpha: Float[Array, ""]) -> Float[Array, ""]:
        return length_penalty(jnp.minimum(length + further, longest), alpha)

    def finish(alpha: Array, before: Hypotheses, searching: Array) -> tuple[Hypotheses, Array]:
        # A clip that is done takes nothing more, however long the others in its batch go on.
        counts = ends & searching[:, None] & (totals > IMPOSSIBLE)
        scores = totals / penalty(0, alpha) + (newest != EOS) * without_end
        if beam == 1:
            scores = scores.at[:, 1:].add(without_end / 2)
        scores = jnp.where(counts, scores, IMPOSSIBLE)
        both = jax.tree.map(lambda *x: jnp.hstack(x), before, Hypotheses(tokens, scores))
        finished, best_live = _select(both, beam)[0], live.scores[:, 0]
        # At best, a live beam's further tokens cost nothing.
        mildest = jnp.maximum(penalty(1, alpha), penalty(rules.lookahead or max_length, alpha))
        can_win = (best_live > IMPOSSIBLE) & (best_live / mildest > finished.scores[:, 0])
        return finished, searching & can_win

    finished, searching = jax.vmap(finish)(alphas, now.finished, now.searching)
    newest, parents = (jnp.take_along_axis(x, chosen, 1) for x in (newest, parents))
    return Progress(length, newest, parents, live, finished, searching, state)


def search(
    step: Step,
    state: Any,
    active: Bool[Array, "batch"],
    alpha: Float[Array, "*alphas"],
    rules: Rules,
) -> Hypotheses:
    """Search until all active clips are done. A beam of 1 is greedy. An axis of α comes first."""
    alphas = jnp.atleast_1d(alpha)
    found = jax.lax.while_loop(
        lambda now: now.searching.any(),
        lambda now: advance(step, now, alphas, rules),
        begin(state, active, len(alphas), rules),
    ).finished
    return found if jnp.ndim(alpha) else jax.tree.map(lambda x: x[0], found)
