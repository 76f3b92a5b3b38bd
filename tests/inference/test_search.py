"""Search over a table of log-probabilities for every prefix, against brute force."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

from jaxslt.data.vocabulary import BOS, EOS, PAD, UNK
from jaxslt.inference import search as searching
from jaxslt.inference.search import Rules, SearchLimits

WORDS, LENGTH, CLIPS = 7, 4, 12
WRITTEN = [token for token in range(WORDS) if token not in (PAD, BOS)]
BASE = WORDS + 1
TABLE = log_softmax(np.random.default_rng(0).normal(0, 1.5, (CLIPS, BASE**LENGTH, WORDS)), -1)


def search(step, state, active, alpha, **rules):
    return searching.search(step, state, active, alpha, Rules(**rules))


@functools.partial(jax.jit, static_argnames=("beam", "block_repeats"))
def run(table, alpha, beam, **options):
    def step(codes, tokens, parents, position):
        codes = jnp.take_along_axis(codes, parents, 1) * BASE + tokens + 1
        return jnp.take_along_axis(table, codes[..., None], 1), codes

    codes, active = jnp.zeros((len(table), beam), jnp.int32), jnp.ones(len(table), bool)
    return search(step, codes, active, beam=beam, max_length=LENGTH, alpha=alpha, **options)


def next_log_probs(clip, prefix):
    return TABLE[clip, functools.reduce(lambda code, token: code * BASE + token + 1, prefix, 3)]


def score(clip, tokens, alpha):
    total = sum(next_log_probs(clip, tokens[:n])[token] for n, token in enumerate(tokens))
    return total / (1 if alpha == -1 else ((5 + len(tokens)) / 6) ** alpha)


def padded(tokens):
    return [*tokens, *[PAD] * (LENGTH - len(tokens))]


def has_a_repeat(tokens, n):
    runs = [tokens[start : start + n] for start in range(len(tokens) - n + 1)]
    return len(set(runs)) < len(runs)


@pytest.mark.parametrize(
    ("alpha", "blocked"),
    [*((a, 0) for a in (-1.0, -0.5, 0.0, 1.0, 3.0)), (3.0, 1), (9.0, 2), (9.0, 7)],
)
def test_a_beam_that_holds_every_prefix_finds_the_best_sentence(alpha, blocked):
    every = (s for n in range(1, LENGTH + 1) for s in itertools.product(WRITTEN, repeat=n))
    whole = [s for s in every if EOS not in s[:-1] and (s[-1] == EOS or len(s) == LENGTH)]
    whole = [s for s in whole if not (blocked and has_a_repeat(s, blocked))]
    found = run(TABLE, alpha, (len(WRITTEN) - 1) ** (LENGTH - 1), block_repeats=blocked)
    for clip in range(CLIPS):
        best = max(whole, key=lambda tokens: score(clip, tokens, alpha))
        assert found.tokens[clip, 0].tolist() == padded(best)
        assert found.scores[clip, 0] == pytest.approx(score(clip, best, alpha), abs=1e-5)


def test_one_search_finds_for_several_alphas_what_each_finds_alone():
    alphas = np.array([-1, 0.5, 1.5, 4], np.float32)
    together = run(TABLE, alphas, 2)
    for alpha, tokens, scores in zip(alphas, *together, strict=True):
        alone = run(TABLE, alpha, 2)
        np.testing.assert_array_equal(tokens, alone.tokens)
        np.testing.assert_allclose(scores, alone.scores, rtol=1e-6)
    assert (together.tokens[0] != together.tokens[-1]).any()


@pytest.mark.parametrize(("blocked", "length"), [(0, 9), (1, 2), (2, 3), (3, 4)])
def test_blocking_repeats_ends_a_loop(blocked, length):
    def step(state, tokens, parents, position):
        return jnp.log(jnp.array([[[0.01, 0.01, 0.01, 0.07, 0.9]]])), state

    limits = {"beam": 1, "max_length": 9, "block_repeats": blocked}
    found = search(step, (), jnp.ones(1, bool), alpha=jnp.float32(1), **limits)
    assert (found.tokens != PAD).sum() == length


def test_padding_and_the_start_are_never_written_however_likely():
    def step(state, tokens, parents, position):
        return jnp.log(jnp.array([[[0.01, 0.45, 0.45, 0.01, 0.08]]])), state

    found = search(step, (), jnp.ones(1, bool), alpha=jnp.float32(1), beam=1, max_length=3)
    assert found.tokens.tolist() == [[[4, 4, 4]]]


def test_a_beam_of_one_is_greedy():
    found = run(TABLE, 3.0, 1)
    for clip in range(CLIPS):
        tokens = []
        while len(tokens) < LENGTH and EOS not in tokens:
            tokens.append(max(WRITTEN, key=next_log_probs(clip, tokens).__getitem__))
        assert found.tokens[clip, 0].tolist() == padded(tokens)


def test_every_alternative_is_the_same_alone_as_in_a_batch():
    together = run(TABLE, 1.0, 3)
    for clip in range(CLIPS):
        alone = run(TABLE[clip : clip + 1], 1.0, 3)
        real = alone.scores[0] > -1e29
        np.testing.assert_array_equal(alone.scores[0], together.scores[clip])
        np.testing.assert_array_equal(alone.tokens[0][real], together.tokens[clip][real])


def test_the_loop_exits_once_no_beam_can_win():
    positions = []

    def step(state, tokens, parents, position):
        jax.debug.callback(lambda at: positions.append(int(at)), position)
        likely = jnp.where(position == 2, EOS, 4)
        return jnp.broadcast_to(
            jnp.where(jnp.arange(WORDS) == likely, 0.0, -20), (1, 2, WORDS)
        ), state

    found = search(step, (), jnp.ones(1, bool), beam=2, max_length=50, alpha=jnp.float32(1))
    jax.effects_barrier()
    assert found.tokens[0, 0, :4].tolist() == [4, 4, EOS, PAD]
    assert sorted(positions) == [0, 1, 2]


def best_of(log_probs, beam=2, **options):
    """Search with a model whose next token depends only on the position."""

    def step(state, tokens, parents, position):
        return jnp.broadcast_to(log_probs(position), (1, beam, WORDS)), state

    found = search(step, (), jnp.ones(1, bool), beam=beam, alpha=jnp.float32(1), **options)
    return [token for token in found.tokens[0, 0].tolist() if token != PAD]


def test_a_loop_that_costs_nothing_does_not_win_by_its_length():
    def looping(position):
        ends = jnp.where(position == 2, -0.5, -9.0)
        goes_on = jnp.where(position == 2, -1.0, jnp.where(position < 2, -0.7, -0.001))
        return jnp.full(WORDS, -20.0).at[4].set(goes_on).at[EOS].set(ends)

    assert best_of(looping, max_length=12) == [4] * 12
    assert best_of(looping, max_length=24, limits=SearchLimits(longest=12)) == [4, 4, EOS]


def test_a_lookahead_gives_up_a_beam_that_could_win_only_after_more_tokens():
    def free_after_the_first(position):
        ends = jnp.select([position == 0, position == 9], [-1.0, 0.0], -20.0)
        return jnp.full(WORDS, -20.0).at[4].set(jnp.where(position, 0, -1.4)).at[EOS].set(ends)

    # The length penalty passes 1.4 at the fourth token, which is three after the first.
    assert best_of(free_after_the_first, max_length=10, lookahead=2) == [EOS]
    assert len(best_of(free_after_the_first, max_length=10, lookahead=3)) == 10
    assert len(best_of(free_after_the_first, max_length=10)) == 10


@pytest.mark.parametrize("words", [2**14, 2**14 + 1])
def test_the_blocks_of_a_large_vocabulary_give_the_same_candidates_and_ties(words):
    scores = np.random.default_rng(0).normal(size=(3, 2, words)).round(1).astype(np.float32)
    scores[0, :, -1], scores[1, 1, 5:10] = 9, 9  # In a beam's last block, and all in one block.
    found = jax.jit(searching._best_candidates, static_argnums=1)(scores, 4)
    places = np.argsort(-scores.reshape(3, -1), kind="stable")[:, :4]
    np.testing.assert_array_equal(found[1], places)
    np.testing.assert_array_equal(found[0], np.take_along_axis(scores.reshape(3, -1), places, 1))


def test_greedy_search_goes_back_to_its_best_end_only_if_it_never_comes_to_another():
    def ending_at(last):
        def log_probs(position):
            ends = jnp.select([position == 2, position == last], [-0.9, 0.0], -9.0)
            return jnp.full(WORDS, -20.0).at[4].set(-0.6).at[EOS].set(ends)

        return best_of(log_probs, beam=1, max_length=12, limits=SearchLimits(longest=6))

    assert ending_at(99) == [4, 4, EOS]
    assert ending_at(9) == [4] * 9 + [EOS]


def test_a_sentence_may_be_longer_than_any_in_training():
    def nine_words(position):
        return jnp.full(WORDS, -20.0).at[jnp.where(position == 9, EOS, 4)].set(0)

    assert best_of(nine_words, max_length=12, limits=SearchLimits(longest=6)) == [4] * 9 + [EOS]


def test_a_model_of_subwords_never_writes_the_unknown_token():
    def unknown_first(position):
        first = jnp.full(WORDS, -20.0).at[UNK].set(0).at[4].set(-1)
        return jnp.where(position == 0, first, jnp.full(WORDS, -20.0).at[EOS].set(0))

    assert best_of(unknown_first, max_length=4) == [UNK, EOS]
    assert best_of(unknown_first, max_length=4, limits=SearchLimits(writes_unknown=False)) == [
        4,
        EOS,
    ]
