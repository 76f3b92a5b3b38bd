"""A mixture of two pools of examples."""

import numpy as np

from jaxslt.data.batching import Batches
from jaxslt.data.examples import BatchShape, Example, MixedExamples, Pool
from jaxslt.data.vocabulary import PAD

SIZE = 16
SHAPES = [BatchShape(10, 4), BatchShape(30, 4)]


def pool(share, token, lengths):
    """Each example has a random value in its frames, and the pool's token as its sentence."""

    def example(index, shape, random):
        return Example(lambda: np.full((lengths[index], 1), random.random()), [token])

    return Pool(share, [BatchShape(length, 2) for length in lengths], example)


def mixed(seed=1):
    pools = [pool(0.25, 5, [4] * 99 + [31]), pool(0.75, 6, [8, 25])]
    return Batches(MixedExamples(pools, SHAPES, SIZE, epoch=100), seed)


def test_pools_keep_their_shares_and_each_item_takes_the_smallest_shape_that_fits():
    batches = mixed()
    found = [batches.at(step, range(SIZE)) for step in range(200)]
    assert 0.2 < np.mean([batch.tokens[:, 1] == 5 for batch in found]) < 0.3
    pairs = {(batch.source.shape[1], length) for batch in found for length in batch.lengths}
    assert pairs == {(10, 4), (10, 8), (30, 25)}
    assert batches.count(7) == (SIZE, (found[7].tokens[:, 1:] != PAD).sum())


def test_a_mixed_row_depends_on_the_seed_the_step_and_the_row_alone():
    whole = mixed().at(50, range(SIZE))
    np.testing.assert_equal(mixed().at(50, range(8, SIZE))[:4], tuple(x[8:] for x in whole[:4]))
    for other in (mixed(seed=2).at(50, range(SIZE)), mixed().at(51, range(SIZE))):
        assert other.source[:, 0].tolist() != whole.source[:, 0].tolist()
