"""A source that makes endless examples, mixed with a corpus by a schedule."""

import numpy as np

from jaxslt.data.batching import Batches
from jaxslt.data.corpus_examples import CorpusExamples
from jaxslt.data.examples import BatchShape, Example, MixedExamples, generator
from jaxslt.data.vocabulary import EOS, PAD

SIZE = 16
FRAMES = np.random.default_rng(0).integers(4, 90, 500)


class Stitched:
    """Sentences of 1 to 5 signs. A sign is 3 to 6 frames that hold the number of its word."""

    batch_size = SIZE

    def __len__(self):
        return 1000

    def rows(self, seed, step):
        return SIZE

    def shape(self, seed, step):
        return BatchShape(frames=30, tokens=6, labels=5)

    def example(self, seed, step, row):
        random = generator(seed, step, row)
        words = random.randint(5, 50, random.randint(1, 6))
        frames = words.repeat(random.randint(3, 7, len(words)))[:, None].astype(np.float32)
        return Example(lambda: frames, words.tolist(), words.tolist())


def corpus():
    def read(clip):
        return np.full((FRAMES[clip], 1), -1 - clip, np.float32)

    sentences = [[4] * (1 + frames // 10) for frames in FRAMES]
    return CorpusExamples(read, FRAMES, sentences, size=SIZE, buckets=3, labels=[[4]] * len(FRAMES))


def mixed(seed=1):
    def shares(step):
        real = min(1, step / 100)
        return 1 - real, real

    return Batches(MixedExamples([Stitched(), corpus()], shares), seed)


def test_a_schedule_moves_from_made_sentences_to_the_corpus_in_a_few_shapes():
    batches = mixed()
    found = [batches.at(step, range(SIZE)) for step in range(130)]
    real = [(x.source[x.lengths > 0, 0, 0] < 0).mean() for x in found]
    assert real[0] == 0 and min(real[100:]) == 1
    assert 0.12 < np.mean(real[10:30]) < 0.28 and 0.72 < np.mean(real[70:90]) < 0.88
    shapes = {(x.source.shape, x.tokens.shape, x.labels.shape) for x in found[1:100]}
    assert len(shapes) <= 3
    np.testing.assert_equal(found[120], Batches(corpus(), 1).at(120, range(SIZE)))


def test_a_made_sentence_stays_with_its_frames_and_is_counted():
    batches = mixed()
    batch = batches.at(50, range(SIZE))
    made = np.flatnonzero(batch.source[:, 0, 0] > 0)
    assert 0 < len(made) < SIZE
    for row in made:
        words = batch.labels[row][batch.labels[row] != PAD].tolist()
        assert batch.tokens[row, 1 : len(words) + 2].tolist() == [*words, EOS]
        assert set(batch.source[row, : batch.lengths[row], 0]) == set(words)
    assert batches.count(50) == ((batch.lengths > 0).sum(), (batch.tokens[:, 1:] != PAD).sum())


def test_a_mixed_row_depends_on_the_seed_the_step_and_the_row_alone():
    whole = mixed().at(50, range(SIZE))
    np.testing.assert_equal(tuple(mixed().at(50, range(8, SIZE))), tuple(x[8:] for x in whole))
    for other in (mixed(seed=2).at(50, range(SIZE)), mixed().at(51, range(SIZE))):
        assert other.lengths.tolist() != whole.lengths.tolist()
