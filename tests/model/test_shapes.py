"""In this folder, every call into `jaxslt.model` is checked against the shapes that it states."""

import sys

import jax
import jaxtyping
import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt import keys
from jaxslt.config.schema import KLConfig, TrainConfig
from jaxslt.data.batching import Batch
from jaxslt.model.forward import count, forward
from jaxslt.model.loss import cross_entropy
from jaxslt.model.network import Mode
from jaxslt.model.noise import Noise
from jaxslt.model.training_loss import training_loss
from jaxslt.model.transformer.network import Transformer
from jaxslt.trained.tracing import structure_of
from tests.helpers import TINY


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="jaxtyping's import hook fails")
def test_a_shape_that_contradicts_its_annotation_is_caught():
    """These targets would broadcast over the batch, and give a wrong loss without an error."""
    logits, targets = np.zeros((2, 3, 9), np.float32), np.array([[4, 3, 1]])
    with pytest.raises(jaxtyping.TypeCheckError, match="targets"):
        cross_entropy(logits, targets, 0.0)


def test_convolutions_a_ctc_head_and_a_search_have_their_stated_shapes():
    """The axes all differ in size, so that none can pass for another. Nothing is compiled."""
    network = Transformer(replace(TINY, convolutions=2, frame_pool=2), words=9, labels=11)
    tokens, beams = np.full((3, 6), 4), np.zeros((3, 4), np.int32)
    batch = Batch(np.ones((3, 13, 10)), np.full(3, 13), tokens, np.arange(3), tokens[:, :2])
    noise = Noise(*keys.for_step(1, 0))

    def trace(variables):
        training = network.clone(mode=Mode(training=True))
        result = forward(training, variables, batch, noise, count(batch, 2))
        train = TrainConfig(ctc_weight=1.0)
        terms = training_loss(result, batch, variables["params"], KLConfig(), train)
        bound, context = network.bind(variables), result.encoding.context
        cache, shared = (
            bound.init_cache(context, 4, 5),
            Noise(winners=noise.winners, rows=beams[0, :1]),
        )
        return terms, bound.step(beams, beams, np.array(0), cache, context, shared)

    terms, (logits, _, attention) = jax.eval_shape(trace, structure_of(network, 10).variables)
    assert (terms.ctc.shape, logits.shape, attention.shape) == ((), (3, 4, 9), (3, 4, 7))
