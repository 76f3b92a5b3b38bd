"""A clip and its mirror image give a model the same input."""

import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data import inputs
from jaxslt.data.opening import open_corpus
from jaxslt.data.poses.layouts import LAYOUTS
from jaxslt.data.spec import DataSpec
from jaxslt.storage import runs
from tests.storage.test_model_files import FORMATS

RANDOM = np.random.default_rng(0)
REST = RANDOM.uniform(0.3, 0.7, (75, 2))


def signing(layout, count):
    """The last hand moves, and the rest of the signer keeps still."""
    clips = REST[-LAYOUTS[layout].size :] + RANDOM.normal(0, 0.01, (count, 9, 1, 2))
    clips[:, :, -21:] += RANDOM.uniform(-0.2, 0, (count, 9, 1, 2))
    return clips


def in_a_mirror(clip, layout):
    """As an estimator sees it, with each point under the name of its counterpart."""
    order = np.arange(clip.shape[1])
    order[-42:] = np.roll(order[-42:], 21)
    if layout == "body_hands":
        for left, right in LAYOUTS[layout].components["body"].pairs:
            order[[left, right]] = right, left
    return clip[:, order] * (-1, 1) + (1, 0)


def fitted(layout, **pose):
    config = DataConfig(pose=PoseConfig(layout=layout, **pose))
    corpus = open_corpus(DataSpec.of_clips(list(signing(layout, 20)), config))
    return inputs.with_mirror_detector(inputs.fit(corpus, range(20), config), corpus, range(20))


def seen_by(model, clips):
    corpus = open_corpus(model.reading(DataSpec.of_clips(list(clips), DataConfig())))
    return [model.of_clip(corpus, index) for index in range(len(clips))]


@pytest.mark.parametrize("layout", ["hands", "body_hands"])
def test_new_clips_stay_as_they_are_and_their_mirror_images_are_turned_back(layout):
    model, clips = fitted(layout), signing(layout, 20)
    as_filmed = seen_by(replace(model, mirroring=None), clips)
    mirrored = [in_a_mirror(clip, layout) for clip in clips]
    np.testing.assert_equal(seen_by(model, clips), as_filmed)
    np.testing.assert_allclose(seen_by(model, mirrored), as_filmed, atol=1e-4)


def test_there_is_no_detector_on_request_or_without_both_hands():
    assert fitted("hands", detect_mirroring=False).mirroring is None
    assert fitted("hands", components=("right_hand",)).mirroring is None


def test_a_stored_detector_still_tells_its_clips_from_their_mirror_images():
    model = runs.load_model(FORMATS / "poses" / "model-5.safetensors").card.inputs
    clips = signing("hands", 20)
    as_filmed = seen_by(replace(model, mirroring=None), clips)
    mirrored = [in_a_mirror(clip, "hands") for clip in clips]
    np.testing.assert_allclose(seen_by(model, [*clips, *mirrored]), as_filmed * 2, atol=1e-3)
