import numpy as np
import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Frames, Location
from jaxslt.data.frames.readers import read_signal, signal_of
from jaxslt.data.poses import layouts

ALL = ("body", "face", "left_hand", "right_hand")


def cloud(points, values=2):
    return np.random.default_rng(0).uniform(0.1, 1, (4, points, values)).astype(np.float32)


def stored(array, layout, **options):
    values = signal_of(Frames(array), PoseConfig(layout=layout, **options), "a").values
    return values.reshape(len(values), -1, 2)


@pytest.mark.parametrize("values", [2, 3, 4])
def test_hands_are_normalised_by_what_is_seen(values):
    array = cloud(42, values)
    array[1, :21], array[2, 30] = np.nan, 0
    seen = np.nan_to_num(array[..., 0]) != 0
    xy = array[seen][:, :2].astype(float)
    found = stored(array, "hands")
    np.testing.assert_allclose(found[seen], (xy - xy.mean(0)) / xy.var(0).mean() ** 0.5, atol=1e-6)
    assert not found[~seen].any()
    for shape in ((4, -1), (4, 2, 21, values), (4, 1, 42, values)):
        np.testing.assert_array_equal(stored(array.reshape(shape), "hands"), found)


def test_a_clip_without_shoulders_is_normalised_by_what_is_seen():
    array = cloud(543)
    array[:, :33] = np.nan
    np.testing.assert_array_equal(
        stored(array, "holistic")[:, 33:], stored(array[:, 501:], "hands")
    )


def test_both_holistic_orders_give_one_signal():
    array = cloud(543, 3)
    body, face, left, right = np.split(array, [33, 501, 522], 1)
    kaggle = np.concatenate([face, left, body, right], 1)
    found = stored(kaggle, "holistic_kaggle", components=ALL)
    np.testing.assert_array_equal(found, stored(array, "holistic", components=ALL))
    assert np.median(np.linalg.norm(found[:, 11] - found[:, 12], axis=1)) == pytest.approx(1)


def test_a_third_value_is_depth_for_mediapipe_and_a_score_for_the_others():
    hands, whole = cloud(42, 3) - [0, 0, 0.5], cloud(133, 3)
    assert stored(hands, "hands", min_confidence=0.5).all()
    kept = stored(whole, "wholebody", min_confidence=0.5, components=ALL, normalize=False)
    np.testing.assert_array_equal(kept, whole[..., :2] * (whole[..., 2:] >= 0.5))
    with pytest.raises(JaxsltError, match="If they are depth"):
        stored(whole - [0, 0, 0.5], "wholebody")


def test_mediapipes_hands_have_no_visibility():
    array = cloud(543, 4)
    array[:, 33:, 3] = array[:, 5, 3] = 0
    assert np.flatnonzero(~stored(array, "holistic").any((0, 2))).tolist() == [5]


@pytest.mark.parametrize(
    ("array", "layout", "message"),
    [
        (cloud(133), "hands", "Set data.pose.layout to wholebody"),
        (cloud(42).swapaxes(1, 2), "hands", "Save it in that shape"),
        (cloud(42) * np.nan, "hands", "Nobody was found"),
        (cloud(543) * np.nan, None, "set data.pose.layout to holistic or holistic_kaggle"),
        ([[1, 2], [3]], None, "is not an array"),
    ],
)
def test_an_array_that_does_not_fit(array, layout, message):
    with pytest.raises(JaxsltError, match=message):
        stored(array, layout)


def test_parts_follow_the_config():
    pose = PoseConfig(("right_hand", "body", "face"))
    assert layouts.parts("hands", pose) == {"right_hand": slice(0, 21)}
    assert layouts.parts("wholebody", pose)["face"] == slice(44, 112)
    assert layouts.parts("features", pose) == {}
    assert [layouts.nose(kind, pose) for kind in ("hands", "wholebody")] == [None, 74]


@pytest.mark.parametrize("kind", sorted({layout.kind for layout in layouts.LAYOUTS.values()}))
def test_mirroring_swaps_hands_and_shoulders_and_undoes_itself(kind):
    pose = PoseConfig(ALL)
    order, parts = layouts.mirrored(kind, pose), layouts.parts(kind, pose)
    assert order[order].tolist() == list(range(layouts.LAYOUTS[kind].size))
    assert order[parts["left_hand"]].tolist() == list(range(len(order)))[parts["right_hand"]]
    if shoulders := layouts.LAYOUTS[kind].shoulders:
        assert order[shoulders[0]] == shoulders[1]


@pytest.mark.parametrize("name", ["holistic.pose", "openpose.pose"])
def test_a_real_face_is_its_own_mirror_image(shared, name):
    """A mirrored face is the face seen from another side, so an affine map all but gives it."""
    pose = PoseConfig(("face",))
    kind, values, *_ = read_signal(Location(shared / "formats/pose" / name), pose)
    face = values[values.all(1)].mean(0).reshape(-1, 2)
    basis, target = np.c_[face, np.ones(len(face))], face[layouts.mirrored(kind, pose)]
    affine = np.linalg.lstsq(basis, target)[0]
    assert np.linalg.det(affine[:2]) < -0.8
    assert np.abs(basis @ affine - target).max() < 0.15 * np.ptp(face[:, 0])
