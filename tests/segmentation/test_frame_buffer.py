"""Long recordings in pieces, and the frames in which nobody signs."""

import numpy as np
import pytest

from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data.clips import Frames, Location
from jaxslt.data.frame_rates import nearest_frames
from jaxslt.data.frames import pose_files, readers
from jaxslt.data.inputs import Inputs
from jaxslt.errors import JaxsltError
from jaxslt.segmentation import frame_buffer
from jaxslt.segmentation.pauses import Pauses, runs_of
from tests.helpers import pose_bytes

HANDS = Inputs("hands", 84, pose=PoseConfig(layout="hands"))


@pytest.mark.parametrize(
    ("shape", "frames"),
    [((84,), 1), ((42, 2), 1), ((2, 21, 3), 1), ((1, 42, 2), 1), ((2, 84), 2), ((42, 42, 2), 42)],
)
def test_one_frame_is_told_from_several(shape, frames):
    piece = frame_buffer.piece_of_array(np.ones(shape), HANDS, "it")
    assert readers.signal_of(piece, HANDS.pose, "it").values.shape == (frames, 84)


def test_a_model_of_pose_files_takes_arrays_of_its_points():
    inputs = Inputs("holistic", 150, pose=PoseConfig())
    frame = np.random.default_rng(0).random((543, 3))
    signal = readers.signal_of(frame_buffer.piece_of_array(frame, inputs, "it"), inputs.pose, "it")
    assert (signal.kind, signal.values.shape) == ("holistic", (1, 150))


@pytest.mark.parametrize("step", [1, 3, 2.4, 0.4])
@pytest.mark.parametrize("size", [1, 7])
def test_resampling_in_pieces_takes_the_frames_that_a_whole_clip_would(step, size):
    resample, frames = frame_buffer.Resampler(step), np.arange(84)[:, None]
    pieces = [resample(Frames(frames[at : at + size])).values for at in range(0, 84, size)]
    found, whole = np.concatenate(pieces)[:, 0], nearest_frames(84, step)
    assert len(found) >= len(whole) - 1 and np.array_equal(found, whole[: len(found)])
    assert resample.original_span(5, len(found)) == (found[5], found[-1] + 1)


def test_a_large_pose_file_is_read_in_parts(tmp_path, monkeypatch):
    (path := tmp_path / "film.pose").write_bytes(pose_bytes(frames=25))
    whole = pose_files.read_pose_file(path)
    monkeypatch.setattr(frame_buffer, "_LARGE_FILE", 0)
    monkeypatch.setattr(frame_buffer, "_PIECE_FRAMES", 10)
    monkeypatch.delattr(pose_files, "read_pose_file")
    recording = frame_buffer.open_recording(Location(path), None)
    hands = [piece.components["left_hand"] for piece in recording.pieces]
    assert [len(each) for each in hands] == [10, 10, 5] and recording.fps == pytest.approx(10)
    assert np.array_equal(np.concatenate(hands), whole.components["left_hand"])


@pytest.mark.parametrize(
    ("inputs", "first", "second"),
    [
        (HANDS, (1, 42, 2), (1, 42, 3)),
        (Inputs("holistic", 150, pose=PoseConfig()), (1, 1, 543, 3), (1, 2, 543, 3)),
    ],
)
def test_frames_of_another_shape_are_refused(inputs, first, second):
    pending = frame_buffer.Pending(inputs, DataConfig(), "It")
    pending.require_readable(frame_buffer.piece_of_array(np.full(first, 100), inputs, "It"))
    with pytest.raises(JaxsltError, match="same shape"):
        pending.require_readable(frame_buffer.piece_of_array(np.full(second, 100), inputs, "It"))


@pytest.mark.parametrize("layout", ["holistic", None])
def test_frames_of_nans_show_nobody(layout):
    inputs = Inputs("holistic", 150, pose=PoseConfig(layout=layout))
    pending = frame_buffer.Pending(inputs, DataConfig(), "It")
    for frame in (np.full((543, 3), np.nan), 500 * np.random.default_rng(0).random((543, 3))):
        pending.require_readable(piece := frame_buffer.piece_of_array(frame, inputs, "It"))
        pending.add(piece)
    assert Pauses(inputs, 10).in_view(pending.values()).tolist() == [False, True]


def test_hands_that_tremble_or_swap_places_are_still():
    random = np.random.default_rng(0)
    hands = random.random((1, 2, 21, 2)).repeat(30, 0) + np.array([1, 5])[:, None, None]
    hands[:10, 0] += np.arange(10, 0, -1)[:, None, None] * 0.2
    hands += random.normal(0, 0.01, hands.shape)
    hands[15:20] = hands[15:20, ::-1]
    hands[25:] = 0
    values, pauses = hands.reshape(30, -1).astype(np.float32), Pauses(HANDS, 10)
    assert runs_of(pauses.moving(values)) == [(0, 12)]
    assert runs_of(pauses.in_view(values)) == [(0, 25)]
