import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt.config.schema import DataConfig
from jaxslt.data import frame_rates
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs, fit
from jaxslt.data.opening import open_corpus
from jaxslt.data.spec import DataSpec
from jaxslt.evaluation.model_data import open_clips
from jaxslt.inference.ensemble import Ensemble, load_models
from tests.helpers import read_clips


@pytest.mark.parametrize(
    ("fps", "frames", "wanted"),
    [
        (60, 7, [0, 2, 4, 6]),
        (50, 10, [0, 2, 3, 5, 7, 8]),
        (15, 3, [0, 0, 1, 1, 2, 2]),
        (29.97, 5, [0, 1, 2, 3, 4]),
        (None, 3, [0, 1, 2]),
        (240, 1, [0]),
    ],
)
def test_a_clip_is_brought_to_the_models_rate(fps, frames, wanted):
    corpus = open_corpus(DataSpec.of_clips([np.arange(frames)[:, None]], DataConfig(fps=fps)))
    model = Inputs("features", 1, fps=30)
    assert model.of_clip(corpus, 0)[:, 0].tolist() == wanted
    assert model.length_of(corpus.clips[0]) == len(wanted)
    assert fit(corpus, [0], DataConfig()).fps == fps
    assert len(replace(model, fps=None).of_clip(corpus, 0)) == frames


@pytest.mark.parametrize(
    ("rates", "usual"), [([60, 25, 25, 24], 25), ([30, None, 30], 30), ([30, None], None)]
)
def test_a_model_takes_its_clips_median_rate(rates, usual):
    assert frame_rates.usual_rate([Clip("a", fps=rate) for rate in rates]) == usual


def test_twice_the_rate_gives_the_same_sentences_and_times(config, trained):
    (old,) = load_models(trained)
    card = replace(old.card, inputs=replace(old.card.inputs, fps=25))
    ensemble = Ensemble([dataclasses.replace(old, card=card)])
    clips = [clip["frames"] for clip in read_clips(config, "dev")]
    doubled = open_clips(card, [clip.repeat(2, 0) for clip in clips], fps=50)
    assert ensemble.translate(doubled) == ensemble.translate(open_clips(card, clips))
    assert card.frames_covered(2, 5, 9, fps=50) == (4, 9)
    assert card.frames_covered(1, 2, 9, fps=5) == (0, 1)
    assert not card.inputs.differences(old.card.inputs)
    assert card.inputs.differences(replace(card.inputs, fps=30)) == ["fps"]
