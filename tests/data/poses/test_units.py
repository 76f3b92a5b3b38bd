"""The same signing gives the same input, whether it comes in pixels or in shares of the image."""

import io

import numpy as np
import pytest
from msgspec.structs import replace
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

from jaxslt import JaxsltError
from jaxslt.config.conversion import build
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data import inputs
from jaxslt.data.opening import open_corpus
from jaxslt.data.poses import units
from jaxslt.data.spec import DataSpec

SHARES = np.random.default_rng(0).uniform(0.1, 0.9, (6, 543, 2))
PORTRAIT = (1080, 1920)
SIZES = {
    "POSE_LANDMARKS": 33,
    "FACE_LANDMARKS": 468,
    "LEFT_HAND_LANDMARKS": 21,
    "RIGHT_HAND_LANDMARKS": 21,
}


@pytest.fixture
def pose_file(tmp_path):
    """`SHARES` as the estimator saves them for a portrait video."""
    units._warn_once.cache_clear()
    parts = [PoseHeaderComponent(n, ["p"] * size, [], [], "XYC") for n, size in SIZES.items()]
    header = PoseHeader(0.2, PoseHeaderDimensions(*PORTRAIT, 0), parts)
    body = NumPyPoseBody(30, (SHARES * PORTRAIT)[:, None], np.ones((6, 1, 543)))
    Pose(header, body).write(file := io.BytesIO())
    (tmp_path / "a.pose").write_bytes(file.getvalue())
    return tmp_path / "a.pose"


def fitted(clip, **pose):
    """Return the inputs of a model that trained on one clip, and that clip as the model saw it."""
    config = DataConfig(pose=PoseConfig(**pose))
    corpus = open_corpus(DataSpec.of_clips([clip], config))
    return inputs.fit(corpus, [0], config), corpus.read(0)


def read(model, clip):
    corpus = open_corpus(DataSpec.of_clips([clip], model.reading(DataConfig())))
    model.require(corpus.kind, corpus.width, "clip")
    return corpus.read(0)


def same(one, other):
    np.testing.assert_allclose(one, other, atol=1e-4)


def test_a_model_of_pixels_takes_shares_only_with_their_aspect_ratio(pose_file):
    model, wanted = fitted(pose_file, layout="holistic")
    assert (model.units, model.fps) == ("pixels", 30)
    same(read(model, SHARES * PORTRAIT), wanted)
    with pytest.raises(JaxsltError, match=r"is in shares.*this clip's images.*aspect_ratio="):
        read(model, SHARES)
    same(read(model.with_aspect_ratio("9:16"), SHARES), wanted)


def test_a_model_of_shares_takes_pixels(pose_file, caplog):
    model, wanted = fitted(SHARES, layout="holistic")
    assert (model.units, model.fps) == ("shares", None)
    same(read(model, pose_file), wanted)
    assert "Unless that was like 1080:1920" in caplog.text
    with pytest.raises(JaxsltError, match="the model's training images"):
        read(model, SHARES * PORTRAIT)
    same(read(model.with_aspect_ratio(9 / 16), SHARES * PORTRAIT), wanted)
    # The training images' shape counts, and not that of the video at hand.
    landscape, wanted = fitted(SHARES * PORTRAIT / (1920, 1080), layout="holistic")
    same(read(landscape.with_aspect_ratio("16:9"), pose_file), wanted)


def test_an_aspect_ratio_in_training_makes_shares_count_as_pixels(pose_file):
    model, wanted = fitted(SHARES, layout="holistic", aspect_ratio=9 / 16)
    assert model.units == "pixels"
    same(wanted, fitted(pose_file)[1])
    same(read(model, SHARES), wanted)
    same(read(model, pose_file), wanted)
    unstated = DataConfig(pose=PoseConfig(layout="holistic"))
    with pytest.raises(JaxsltError, match=r"in pixels, but .*data\.pose\.aspect_ratio"):
        open_corpus(DataSpec.of_clips([SHARES, pose_file], unstated))


@pytest.mark.parametrize("recorded", ["shares", None])
def test_a_model_of_hands_takes_the_hands_of_a_holistic_file(pose_file, recorded, caplog):
    model, wanted = fitted(SHARES[:, -42:], layout="hands")
    same(read(replace(model, units=recorded), pose_file), wanted)
    assert "clips at 30 fps are not resampled" in caplog.text


def test_a_model_that_recorded_no_units_reads_as_it_always_did(pose_file, caplog):
    old = replace(fitted(SHARES, layout="holistic")[0], units=None)
    for clip in (SHARES, SHARES * PORTRAIT):
        same(read(old, clip), fitted(clip, layout="holistic")[1])
    assert not caplog.text
    same(read(old, pose_file), fitted(pose_file)[1])
    assert "does not record its units" in caplog.text
    same(read(old.with_aspect_ratio("9:16"), pose_file), read(old, SHARES))


def test_points_that_were_normalised_before_have_no_units():
    assert fitted(SHARES - 0.5, layout="holistic")[0].units is None


@pytest.mark.parametrize(
    "text", ["16:9", "16 : 9", "16/9", "1920x1080", "1920 × 1080", "1.7777778"]
)
def test_an_aspect_ratio_is_read_as_people_write_it(text):
    assert build(PoseConfig, {"aspect_ratio": text}, "c").aspect_ratio == pytest.approx(16 / 9)


@pytest.mark.parametrize("text", ["16:0", "1920", "1,78", "wide", "-16:9", "nan"])
def test_a_wrong_aspect_ratio_is_refused(text):
    with pytest.raises(JaxsltError, match="aspect_ratio cannot be"):
        build(PoseConfig, {"aspect_ratio": text}, "c")
