"""The graph prepares a clip as `translate` does with NumPy."""

import numpy as np
import pytest
from msgspec.structs import replace

from tests.exporting.onnx_helpers import session_of

# isort: split
from jaxslt.config.schema import ArrayPart, Config, PoseConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses import layouts
from jaxslt.data.poses.mirroring import MirrorDetector
from jaxslt.data.poses.point_arrays import of_array
from jaxslt.data.poses.points import signer_points
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.exporting.onnx_graph import Graph
from jaxslt.exporting.onnx_source import add_source
from jaxslt.trained.card import Card

RICH = {"sort_hands": True, "relative": True, "velocities": True, "bones": True}
SOME_POINTS = (ArrayPart("body", (0, 11, 15), 2), ArrayPart("right_hand", 21, 2))


def inputs_of(layout, *, mirroring=False, stride=1, pool=False, **pose):
    kind, pose = layouts.LAYOUTS[layout].kind, PoseConfig(layout=layout, **pose)
    points = max(at.stop for at in layouts.parts(kind, pose).values())
    inputs = Inputs(kind, 2 * points, stride, pose, pool=pool, fps=12)
    ones, weights = (1.0,) * inputs.features, tuple(np.random.RandomState(0).standard_normal(512))
    detector = MirrorDetector(ones, ones, weights) if mirroring else None
    return replace(inputs, mean=ones, deviation=(2.0,) * len(ones), mirroring=detector)


def preparer(inputs):
    """Return a function from a clip and its rate to its features, or to None if it is refused."""
    graph = Graph()
    source = add_source(graph, Card(Config(), Vocabulary(SPECIALS), inputs, 6, longest_clip=50))
    length = source.is_usable._replace(value=graph.size(source.length), dtype=int)
    outputs = {"padded": source.padded, "length": length, "is_usable": source.is_usable}
    session = session_of(graph.model(source.inputs, outputs).SerializeToString())

    def prepare(clip, fps):
        feed = {source.inputs[0].value: clip.astype(np.float32), "fps": np.array(fps, np.float32)}
        padded, length, is_usable = session.run(None, feed)
        return padded[:length] if is_usable else None

    return prepare


@pytest.mark.parametrize(
    "inputs",
    [
        inputs_of("hands", mirroring=True, **RICH),
        inputs_of("holistic_kaggle", stride=3, pool=True, components=("right_hand", "left_hand")),
        inputs_of("body_hands", stride=2, components=("body", "right_hand"), parts=SOME_POINTS),
        pytest.param(inputs_of("openpose", mirroring=True, **RICH), marks=pytest.mark.slow),
        pytest.param(
            inputs_of("hands", mirroring=True, normalize=False, **RICH), marks=pytest.mark.slow
        ),
    ],
)
def test_points_become_the_features_of_numpy(inputs):
    prepare, random = preparer(inputs), np.random.RandomState(0)
    name, mirrored = inputs.pose.layout, set()
    # At 10 and at 30 frames a second, some frames lie halfway between two.
    for frames, fps in [
        (1, 12),
        (2, 60),
        (9, 0),
        (31, 10),
        (40, 30),
        (70, 12),
        (110, 10),
        (64, 25),
    ]:
        clip = random.random_sample((frames, layouts.LAYOUTS[name].size, 2)).astype(np.float32)
        clip[random.random_sample(clip.shape[:2]) < 0.2] = np.nan
        clip[1::4, -21:], clip[2::5, 3, 0], clip[3::7] = 0, np.inf, np.nan
        if frames == 40:
            clip[:, :-21] = np.nan  # Without shoulders, the points' spread gives the unit.
        values = signer_points(of_array(clip, name, "clip"), inputs.pose, "clip")
        values = inputs.resampled(values.reshape(frames, -1).astype(np.float32), fps)
        mirrored.add((shown := inputs.unmirrored(values)) is not values)
        np.testing.assert_allclose(
            prepare(clip, fps), inputs.of_frames(shown), rtol=1e-4, atol=1e-4
        )
    assert mirrored == {False, bool(inputs.mirroring)}

    assert prepare(np.full_like(clip, np.nan), 12) is None
    assert prepare(clip[:0], 12) is None
    assert prepare(clip, 5) is None  # It has 154 frames at the model's rate, and 150 are allowed.
    assert prepare(clip, 1e-30) is None


def test_a_rate_that_float32_rounds_keeps_the_frames_of_numpy():
    inputs, clip = Inputs("features", 1, fps=24000 / 1001), np.arange(9.0)[:, None]
    prepare = preparer(inputs)
    for fps in (12000 / 1001, 48000 / 1001):
        np.testing.assert_array_equal(prepare(clip, fps), inputs.resampled(clip, fps))


def test_features_must_be_there_and_finite():
    prepare, clip = preparer(Inputs("features", 3, fps=25)), np.arange(12.0).reshape(4, 3)
    np.testing.assert_array_equal(prepare(clip, 0), clip)
    assert prepare(clip[:0], 0) is None
    assert prepare(np.where(clip == 5, np.nan, clip), 0) is None
