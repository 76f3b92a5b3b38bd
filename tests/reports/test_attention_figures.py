"""Which frames the columns of an attention figure stand for."""

import numpy as np

from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_clips
from jaxslt.reports import attention_figures, plots
from tests.helpers import random_clips, random_model


def test_the_columns_of_a_pooled_clip_end_at_its_last_frame(monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "attention", lambda *arguments: drawn.append(arguments) or "")
    model = random_model(frame_pool=4)
    model.variables["params"]["decoder"]["logits"]["bias"] = np.float32([0] * 4 + [50] * 5)
    ensemble = Ensemble([model], beam=1, samples=1)
    attention_figures.pictures(ensemble, open_clips(model.card, random_clips(14)), 1)
    [(_, weights, edges, _)] = drawn
    assert edges == [0, 4, 8, 12, 14]
    np.testing.assert_allclose(weights.sum(1), 1, rtol=1e-5)
