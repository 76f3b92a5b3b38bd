"""Features of points, and their augmentation."""

import numpy as np
import pytest

from jaxslt.config.schema import AugmentConfig, PoseConfig
from jaxslt.data.batching import Batches
from jaxslt.data.corpus_examples import CorpusExamples
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses import augmentation, layouts
from jaxslt.data.poses.features import features, mirror

POSE = PoseConfig(components=("body", "face", "left_hand", "right_hand"))
ALL = AugmentConfig(0.3, 10, 0.1, 0.2, 0.5, 10, 0.2, 0.5)


def points(count=42, frames=9):
    return np.random.default_rng(0).normal(size=(frames, count, 2)).astype(np.float32)


def test_sorted_hands_are_the_same_however_the_tracker_numbered_them():
    pose, given = PoseConfig(sort_hands=True), points()
    swapped = given.copy()
    swapped[::2] = np.roll(given[::2], 21, 1)
    np.testing.assert_array_equal(features(swapped, "hands", pose), features(given, "hands", pose))


def test_a_hand_is_measured_from_its_wrist_and_the_face_from_its_nose():
    given, pose = points(543), PoseConfig(POSE.components, relative=True)
    given[0, 505] = 0
    found = features(given, "holistic", pose).reshape(9, -1, 2)
    left, face = found[:, -510:-489], found[:, -468:]
    np.testing.assert_allclose(left[1:], (given[:, 501:522] - given[:, [501]])[1:])
    np.testing.assert_allclose(face, given[:, 33:501] - given[:, [34]])
    assert not left[0, 4].any()


def test_bones_point_the_same_way_for_any_size_of_hand():
    given, pose = points(), PoseConfig(bones=True)
    given[0, 6] = 0
    found = features(given, "hands", pose).reshape(9, 82, 2)[:, 42:]
    for bone, start, end in [(0, 0, 1), (3, 3, 4), (4, 0, 5), (39, 40, 41)]:
        along = given[:, end] - given[:, start]
        wanted = along / np.linalg.norm(along, axis=1, keepdims=True)
        np.testing.assert_allclose(found[:, bone], wanted, atol=1e-6)
    assert not found[0, 5:7].any()
    larger = features(3 * given, "hands", pose).reshape(9, 82, 2)[:, 42:]
    np.testing.assert_allclose(larger, found, atol=1e-5)


def test_a_velocity_needs_the_point_in_both_frames():
    given = points()
    given[3, 7] = 0
    wanted = np.diff(given, axis=0, prepend=given[:1])
    wanted[3:5, 7] = 0
    found = features(given, "hands", PoseConfig(velocities=True)).reshape(9, 84, 2)
    np.testing.assert_array_equal(found[:, 42:], wanted)


@pytest.mark.parametrize(("kind", "count"), [("hands", 42), ("holistic", 543), ("openpose", 137)])
def test_a_mirror_swaps_the_hands_and_missing_points_stay_missing(kind, count):
    given, parts = points(count), layouts.parts(kind, POSE)
    turned = mirror(given, kind, POSE)
    np.testing.assert_array_equal(
        turned[:, parts["left_hand"]], given[:, parts["right_hand"]] * [-1, 1]
    )
    np.testing.assert_array_equal(mirror(turned, kind, POSE), given)
    given[4] = 0
    changed = augmentation.augment(given, kind, POSE, ALL, np.random.RandomState(0))
    assert not changed[4].any() and not np.allclose(changed, given)


def test_a_rotation_keeps_distances():
    given, config = points(), AugmentConfig(rotation=30)
    turned = augmentation.augment(given, "hands", POSE, config, np.random.RandomState(0))
    np.testing.assert_allclose(*(np.linalg.norm(x, axis=-1) for x in (turned, given)), rtol=1e-5)
    assert not np.allclose(turned, given, atol=1e-2)


def test_a_batch_depends_on_the_seed_the_step_and_the_clip_alone():
    inputs, clip = Inputs("hands", 84, pose=POSE), points(frames=12).reshape(12, 84)

    def batches(seed=1):
        examples = CorpusExamples(
            lambda index: clip,
            [12] * 4,
            [[4]] * 4,
            size=4,
            buckets=1,
            augment=lambda index, most, random: inputs.augmented(clip, ALL, most, random),
        )
        return Batches(examples, seed)

    used = batches()
    first, second = (used.at(step, range(4)).source for step in (0, 1))
    np.testing.assert_array_equal(batches().at(1, range(2, 4)).source, second[2:])
    others = (*first, *second, *batches(seed=2).at(0, range(4)).source)
    assert len({each.tobytes() for each in others}) == 12
