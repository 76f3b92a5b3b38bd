"""The points and bones that a graph convolution gets from a model's features."""

import itertools

import jax
import numpy as np
import pytest

import jaxslt
from jaxslt.config.schema import PoseConfig
from jaxslt.data.poses import layouts
from jaxslt.data.poses.features import features

SKELETONS = [
    ("hands", None),
    ("holistic", None),
    ("holistic_kaggle", ("right_hand", "face", "body", "left_hand")),
    ("holistic_reduced", ("face", "left_hand")),
    ("wholebody", ("body", "face")),
    ("openpose", ("body",)),
]


def change(values):
    return np.diff(values, axis=0, prepend=values[:1])


def expected_channels(given, graph, pose):
    """Compute each channel from the points themselves."""
    names = ("position", "centre", "between_hands", "bone", "velocity", "between_hands_velocity")
    wanted = {name: np.zeros_like(given) for name in names}
    hands = [graph.parts[name] for name in layouts.HANDS if name in graph.parts]
    for name, part in graph.parts.items():
        own = place = wanted["position"][:, part] = given[:, part]
        origin = layouts.nose(graph.kind, pose) if name == "face" else part.start
        if pose.relative and name != "body" and origin is not None:
            wanted["position"][:, part] = own - given[:, [origin]]
            place = wanted["centre"][:, part] = own.mean(1, keepdims=True)
        if pose.velocities:
            wanted["velocity"][:, part] = change(place)
    for hand in hands:
        if pose.relative and len(hands) == 2:
            between = (given[:, hands[1]] - given[:, hands[0]]).mean(1, keepdims=True)
            wanted["between_hands"][:, hand] = between
            if pose.velocities:
                wanted["between_hands_velocity"][:, hand] = change(between)
        for start, end in graph.bones:
            if pose.bones and hand.start <= start < end < hand.stop:
                along = given[:, end] - given[:, start]
                wanted["bone"][:, end] = along / np.linalg.norm(along, axis=1, keepdims=True)
    return {name: values for name, values in wanted.items() if values.any()}


@pytest.mark.parametrize(("layout", "components"), SKELETONS)
def test_each_point_gets_its_own_features_under_every_option(layout, components):
    graph = jaxslt.skeleton(layout, components)
    given = np.random.default_rng(0).normal(size=(5, graph.size, 2)).astype(np.float32)
    for relative, velocities, bones in itertools.product((False, True), repeat=3):
        pose = PoseConfig(graph.components, relative=relative, velocities=velocities, bones=bones)
        x, wanted = features(given, graph.kind, pose), expected_channels(given, graph, pose)
        assert graph.channels(x.shape[1]) == tuple(f"{n}_{a}" for n in wanted for a in "xy")
        np.testing.assert_allclose(graph.points(x), np.dstack([*wanted.values()]), atol=1e-5)
        numbered = np.arange(1, x.shape[1] + 1)
        assert set(graph.points(numbered).flat) - {0} == set(numbered)


def test_points_can_be_traced_and_keep_their_type():
    graph, x = jaxslt.skeleton("hands"), np.arange(2 * 3 * 176, dtype=np.float16).reshape(2, 3, -1)
    traced = jax.jit(jaxslt.Skeleton.points, static_argnums=0)(graph, x)
    assert (traced.shape, traced.dtype) == ((2, 3, 42, 12), np.float16)
    np.testing.assert_array_equal(traced, graph.points(x))


@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_the_bones_are_the_same_on_both_sides(layout):
    graph = jaxslt.skeleton(layout)
    matrix, other_side = graph.adjacency(), layouts.mirrored(graph.kind, PoseConfig())
    np.testing.assert_array_equal(matrix[other_side][:, other_side], matrix)
    assert matrix.sum() == 2 * len(graph.bones) and matrix.any(1).all()


def test_the_bones_of_openpose_are_those_that_pose_format_draws():
    openpose = pytest.importorskip("pose_format.utils.openpose")
    body, hand = openpose.OpenPose_Components[0], openpose.OpenPose_Components[2]
    for component, theirs in (("body", body), ("left_hand", hand)):
        ours = jaxslt.skeleton("openpose", [component]).bones
        different = set(map(frozenset, ours)) ^ set(map(frozenset, theirs.limbs))
        # pose-format joins an ear to the nose, and we join it to the eye.
        assert all(any("Ear" in theirs.points[end] for end in bone) for bone in different)
    graph = jaxslt.skeleton("openpose")
    assert (body.points.index("LWrist"), graph.parts["left_hand"].start) in graph.bones


def test_the_normalized_matrix_divides_by_both_degrees():
    matrix = jaxslt.skeleton("hands").adjacency(normalized=True)
    np.testing.assert_allclose(matrix[0, :3], [1 / 6, 18**-0.5, 0], rtol=1e-6)


def test_features_that_do_not_fit_or_could_mean_two_things_are_refused():
    with pytest.raises(jaxslt.JaxsltError, match="has 150 features, but the hands points"):
        jaxslt.skeleton("hands").points(np.zeros(150))
    with pytest.raises(jaxslt.JaxsltError, match="several options"):
        jaxslt.skeleton("hands", ["left_hand"]).points(np.zeros(84))
    one_hand = jaxslt.skeleton("hands", ["left_hand"], velocities=True)
    assert one_hand.channels(84)[2:] == ("velocity_x", "velocity_y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mediapipe",), "no layout"),
        (("hands", ["body"]), "has only"),
        (("hands", "left_hand"), "components must be a list"),
    ],
)
def test_an_unknown_layout_or_component_is_refused(arguments, message):
    with pytest.raises(jaxslt.JaxsltError, match=message):
        jaxslt.skeleton(*arguments)
