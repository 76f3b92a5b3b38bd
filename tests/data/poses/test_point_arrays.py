"""Arrays whose points have another order, or other values, than a named layout's."""

import msgspec
import numpy as np
import pytest

from jaxslt import JaxsltError
from jaxslt.config import loading
from jaxslt.config.schema import PoseConfig
from jaxslt.data import inputs
from jaxslt.data.clips import Frames, Location
from jaxslt.data.frames.readers import read_signal, read_stored, signal_of
from jaxslt.data.opening import open_corpus
from jaxslt.data.poses.features import mirror
from jaxslt.data.spec import DataSpec
from jaxslt.segmentation import frame_buffer
from tests.helpers import pose_bytes

POINTS = np.random.default_rng(0).uniform(0.1, 0.9, (5, 543, 4)).astype(np.float32)
POINTS[:, 7, 3] = 0  # The body's point 7 is not visible.
BODY, FACE, LEFT, RIGHT = np.split(POINTS, [33, 501, 522], 1)
FACE_FIRST = """[
    {name: skip, points: 2, values: 1}, {name: face, points: 468, values: 3},
    {name: body, points: 33, values: 4}, {name: right_hand, points: 21, values: 2},
    {name: left_hand, points: 21, values: 3}]"""


def flat(*parts):
    return np.hstack([part.reshape(len(part), -1) for part in parts])


FACE_FIRST_ARRAY = flat(np.ones((5, 2)), FACE[..., :3], BODY, RIGHT[..., :2], LEFT[..., :3])


def config_of(parts, layout="holistic", **keys):
    keys |= {"layout": layout, "parts": parts}
    return loading.load("small", [f"data.pose.{key}={value}" for key, value in keys.items()])


def read(array, pose):
    return signal_of(Frames(array), pose, "a").values


@pytest.mark.parametrize(
    ("layout", "others", "width"),
    [("holistic", (FACE, LEFT, RIGHT), 1662), ("body_hands", (LEFT, RIGHT), 258)],
)
def test_only_the_body_has_a_visibility(layout, others, width):
    array = flat(BODY, *(part[..., :3] for part in others))
    found = read(array, PoseConfig(layout=layout, normalize=False))
    wanted = np.concatenate([BODY, LEFT, RIGHT], 1)[..., :2]
    wanted[:, 7] = 0
    assert array.shape[1] == width
    np.testing.assert_array_equal(found, flat(wanted))


def test_a_face_in_the_bodys_place_is_refused():
    face = FACE[..., :3] - [0, 0, 0.9]  # Around the nose, depth is negative.
    with pytest.raises(JaxsltError, match=r"another order.*data\.pose\.parts"):
        read(flat(face, BODY, LEFT[..., :3], RIGHT[..., :3]), PoseConfig(layout="holistic"))


def test_described_parts_give_what_the_named_layout_gives(tmp_path):
    config = config_of(FACE_FIRST, components="[body, face, left_hand, right_hand]")
    named = msgspec.structs.replace(config.data.pose, parts=())
    np.testing.assert_array_equal(read(FACE_FIRST_ARRAY, config.data.pose), read(POINTS, named))
    (tmp_path / "saved.yaml").write_text(loading.to_yaml(config))
    assert loading.load(str(tmp_path / "saved.yaml")) == config


def test_the_parts_travel_with_a_model_to_mirrored_clips_and_streams():
    config = config_of(FACE_FIRST, aspect_ratio="16:9").data
    corpus = open_corpus(DataSpec.of_clips([FACE_FIRST_ARRAY], config))
    model = inputs.with_mirror_detector(inputs.fit(corpus, [0], config), corpus, [0])
    model = msgspec.json.decode(msgspec.json.encode(model), type=inputs.Inputs)
    assert model.with_aspect_ratio("16:9") == model
    mirrored = corpus.read(0).reshape(5, -1, 2)
    mirrored = mirror(mirrored, model.kind, model.pose).reshape(5, -1)
    np.testing.assert_array_equal(model.unmirrored(mirrored), corpus.read(0))
    pending = frame_buffer.Pending(model, config, "It")
    for frames in (FACE_FIRST_ARRAY[0], FACE_FIRST_ARRAY[1:]):
        pending.add(frame_buffer.piece_of_array(frames, model, "It"))
    np.testing.assert_array_equal(pending.values(), corpus.read(0))


@pytest.mark.parametrize("listed", [[12, 11, 0], [0, 15]], ids=["shoulders", "no shoulders"])
def test_a_pose_file_gives_only_the_points_that_the_arrays_had(tmp_path, listed):
    (tmp_path / "a.pose").write_bytes(pose_bytes())
    stored = read_stored(Location(tmp_path / "a.pose")).components
    array = np.concatenate([stored["body"][:, 0, listed], stored["right_hand"][:, 0]], 1)[..., :2]
    parts = f"[{{name: body, points: {listed}, values: 2}}, "
    parts += "{name: right_hand, points: 21, values: 2}]"
    pose = config_of(parts, components="[body, right_hand]").data.pose
    found = read(array, pose)
    assert np.flatnonzero(found[0, :66:2]).tolist() == sorted(listed)
    np.testing.assert_array_equal(found, read_signal(Location(tmp_path / "a.pose"), pose).values)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("{name: left_hand, points: 21, values: 3}", "describes frames of 63 values"),
        ("{name: left_hand, points: 20, values: 2}", "left_hand has 21 points"),
        ("{name: left_hand, points: [21], values: 2}", "left_hand has 21 points"),
        ("{name: left_hand, points: [1, 1], values: 2}", "twice"),
        ("{name: left_hand, points: 21, values: 2}", "train without right_hand"),
        ("{name: left_hand, points: 42, values: 1}", "at least 2 values"),
        ("{name: left_hand, points: 21}", "missing required field values"),
        ("{name: pose, points: 21, values: 2}", "has only left_hand, right_hand"),
        ("{name: skip, points: 21, values: 2}", "skips every part"),
    ],
)
def test_a_wrong_description_is_refused(part, message):
    with pytest.raises(JaxsltError, match=message):
        read(flat(LEFT[..., :2]), config_of(f"[{part}]", "hands").data.pose)


def test_relative_points_need_their_origin():
    parts = "[{name: left_hand, points: [4, 8], values: 2}]"
    pose = config_of(parts, "hands", components="[left_hand]", relative=True).data.pose
    with pytest.raises(JaxsltError, match="lacks that point for left_hand"):
        read(LEFT[:, :2, :2], pose)
