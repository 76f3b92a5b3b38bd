import numpy as np

from jaxslt.data.batching import Batches
from jaxslt.data.corpus_examples import CorpusExamples, choose_shapes
from jaxslt.data.vocabulary import BOS, EOS

RANDOM = np.random.default_rng(0)
FRAMES = RANDOM.gamma(5, 12, 1001).astype(int) + 1
SENTENCES = [[4] * int(n // 5 + RANDOM.integers(1, 5)) for n in FRAMES]


def batches(seed=1):
    def read(clip):
        return np.full((FRAMES[clip], 2), clip, np.float32)

    return Batches(CorpusExamples(read, FRAMES, SENTENCES, size=16, buckets=6), seed)


def test_each_shape_that_the_steps_will_use_is_named_once():
    plan = batches()

    def shapes(steps):
        return [(b.source.shape, b.tokens.shape) for b in (plan.at(n, range(1)) for n in steps)]

    for first, last in ((0, 3), (40, 300)):
        named = shapes(plan.one_of_each_shape(first, last))
        assert sorted(named) == sorted(set(shapes(range(first, last))))


def test_respelt_sentences_have_room_are_counted_and_depend_on_the_step_alone():
    def respell(ids, most, random):
        return [*ids, *[5] * random.randint(len(ids) // 2 + 1)]

    def read(clip):
        return np.zeros((FRAMES[clip], 1))

    keys = {"size": 16, "buckets": 6, "respell": respell, "growth": 0.5}
    plan = Batches(CorpusExamples(read, FRAMES, SENTENCES, **keys), seed=1)
    for step in range(plan.per_epoch):
        tokens = plan.at(step, range(16)).tokens
        assert (tokens == 5).any() and plan.count(step)[1] == (tokens >= EOS).sum()
        np.testing.assert_array_equal(plan.at(step, range(8, 16)).tokens, tokens[8:])


def test_an_epoch_holds_every_clip_once_in_a_few_tight_shapes():
    plan = batches()
    epoch = [plan.at(step, range(16)) for step in range(plan.per_epoch)]
    clips = [int(b.source[row, 0, 0]) for b in epoch for row in np.flatnonzero(b.lengths)]
    assert sorted(clips) == list(range(len(FRAMES)))
    assert len({(b.source.shape, b.tokens.shape) for b in epoch}) <= 6
    assert sum(b.source[..., 0].size for b in epoch) < 1.3 * FRAMES.sum()
    sentence = [BOS, *SENTENCES[clips[0]], EOS]
    assert epoch[0].tokens[0, : len(sentence)].tolist() == sentence


def test_a_batch_depends_on_seed_and_step_alone():
    used = batches()
    used.at(3, range(16))
    np.testing.assert_equal(used.at(200, range(16)), batches().at(200, range(16)))
    second_half = [x[8:] for x in used.at(200, range(16))[:4]]
    np.testing.assert_equal(used.at(200, range(8, 16))[:4], second_half)
    for other in (batches(2).at(200, range(16)), used.at(200 + used.per_epoch, range(16))):
        assert other.lengths.tolist() != used.at(200, range(16)).lengths.tolist()


def test_no_batch_is_left_with_a_single_clip():
    corpus = CorpusExamples(lambda clip: np.ones((1, 2)), [1] * 33, [[4]] * 33, size=16, buckets=6)
    assert sorted(corpus.rows(1, step) for step in range(3)) == [8, 9, 16]


def test_shapes_follow_the_clusters():
    frames, tokens = np.array([8] * 50 + [100] * 50), np.array([4] * 50 + [20] * 50)
    assert choose_shapes(frames, tokens, 6) == [(8, 4), (100, 20)]
    assert choose_shapes(frames, tokens, 1) == [(100, 20)]
