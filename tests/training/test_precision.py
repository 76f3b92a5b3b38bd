"""Training in the precisions that use a GPU's tensor cores."""

import numpy as np
import pytest

from jaxslt.data.batching import Batch, pad_sentences, pad_sources
from jaxslt.training import step
from tests.helpers import random_clips, random_model


def losses(precision):
    model, clips = random_model(precision=precision), random_clips(7, 3)
    sentences = pad_sentences([[4, 5], [6]], 2, 4)
    batch = step.split(Batch(*pad_sources(clips, 2, 8, clips[0]), sentences, np.arange(2)), 1)
    state, found = step.replicate(step.initial_state(model.variables)), []
    for number in range(60):
        state, terms = step.make_step(model.card)(state, batch, step.Controls.of(1, number, 0.01))
        found.append(float(terms.cross_entropy))
    return found


@pytest.mark.slow
@pytest.mark.accelerator
@pytest.mark.parametrize("precision", ["tensorfloat32", "bfloat16"])
def test_it_starts_as_in_full_precision_and_learns(precision):
    found = losses(precision)
    assert found[0] == pytest.approx(losses("float32")[0], rel=0.02)
    assert np.mean(found[-10:]) < found[0] / 3
