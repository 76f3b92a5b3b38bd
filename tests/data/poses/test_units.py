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
    corpus = open_corpus(model.reading(DataSpec.of_clips([clip], DataConfig())))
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


def test_a_model_of_shares_takes_pixels_only_with_its_own_aspect_ratio(pose_file):
    model, wanted = fitted(SHARES, layout="holistic")
    assert (model.units, model.fps) == ("shares", None)
    for pixels in (pose_file, SHARES * PORTRAIT):
        with pytest.raises(JaxsltError, match="the model's training images"):
            read(model, pixels)
        same(read(model.with_aspect_ratio(9 / 16), pixels), wanted)
    with pytest.raises(JaxsltError, match="both in shares"):
        read(model.with_aspect_ratio(9 / 16), SHARES)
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
def test_a_model_of_hands_takes_the_hands_of_a_holistic_file(pose_file, recorded):
    model, wanted = fitted(SHARES[:, -42:], layout="hands")
    same(read(replace(model, units=recorded).with_aspect_ratio("9:16"), pose_file), wanted)


def test_a_model_without_units_reads_only_its_own_kind_of_input_as_it_comes(pose_file):
    old = replace(fitted(SHARES, layout="holistic")[0], units=None)
    for clip in (SHARES, SHARES * PORTRAIT):
        same(read(old, clip), fitted(clip, layout="holistic")[1])
    with pytest.raises(JaxsltError, match="the model's training images"):
        read(old, pose_file)
    same(read(old.with_aspect_ratio("9:16"), pose_file), read(old, SHARES))


def test_pixels_outside_the_image_are_still_pixels():
    pixels = (SHARES - 0.3) * PORTRAIT  # A quarter of the values are negative.
    model, seen = fitted(pixels, layout="holistic", aspect_ratio=16 / 9)
    assert model.units == "pixels"
    same(seen, fitted(SHARES * PORTRAIT, layout="holistic")[1])


def test_a_model_of_pixels_refuses_centred_shares():
    model, wanted = fitted(SHARES * PORTRAIT, layout="holistic")
    with pytest.raises(JaxsltError, match="is in shares"):
        read(model, SHARES - 0.3)
    same(read(model.with_aspect_ratio("9:16"), SHARES - 0.3), wanted)


def test_the_body_and_hands_are_holistics_points_without_the_face(pose_file):
    without_face = np.delete(SHARES * PORTRAIT, range(33, 501), axis=1)
    model, seen = fitted(without_face, layout="body_hands")
    same(seen, read(model, pose_file))
    with pytest.raises(JaxsltError, match="lacks the 468 points of face"):
        fitted(without_face, layout="body_hands", components=("body", "face"))


def test_the_largest_value_tells_pixels_from_shares():
    pixels = SHARES * PORTRAIT
    pixels[:4] = SHARES[:4] * 9  # Most points are in the image's corner.
    assert fitted(pixels, layout="holistic")[0].units == "pixels"
    hidden = np.where(SHARES > 0.8, -999, SHARES * 4)  # Points outside the image are shares too.
    assert fitted(hidden, layout="holistic")[0].units == "shares"


def test_stated_units_hold_for_every_clip_whose_file_gives_none(pose_file):
    far = SHARES.copy()
    far[0, 0, 0] = 100
    unstated = DataConfig(pose=PoseConfig(layout="holistic"))
    with pytest.raises(JaxsltError, match=r"name those in data\.pose\.units"):
        open_corpus(DataSpec.of_clips([SHARES, far], unstated))
    pose = PoseConfig(layout="holistic", units="shares", aspect_ratio=9 / 16)
    corpus = open_corpus(DataSpec.of_clips([SHARES, far, pose_file], DataConfig(pose=pose)))
    for index in (1, 2):
        same(corpus.read(index)[1:], corpus.read(0)[1:])
    centred = (SHARES - 0.5) * PORTRAIT / 1000  # x and y have one unit, as in pixels.
    model, seen = fitted(centred, layout="holistic", units="pixels")
    same(read(model, pose_file), seen)


@pytest.mark.parametrize(
    "text", ["16:9", "16 : 9", "16/9", "1920x1080", "1920 × 1080", "1.7777778"]
)
def test_an_aspect_ratio_is_read_as_people_write_it(text):
    assert build(PoseConfig, {"aspect_ratio": text}, "c").aspect_ratio == pytest.approx(16 / 9)


@pytest.mark.parametrize("text", ["16:0", "1920", "1,78", "wide", "-16:9", "nan"])
def test_a_wrong_aspect_ratio_is_refused(text):
    with pytest.raises(JaxsltError, match="aspect_ratio cannot be"):
        build(PoseConfig, {"aspect_ratio": text}, "c")
