"""The estimator gets a video's pictures as a player shows them."""

from fractions import Fraction

import av
import numpy as np
import pytest

from jaxslt.data.frames import estimator, video

SHOWN = np.zeros((32, 64, 3), np.uint8)
SHOWN[:16, :32] = 255  # Only the top left is white.


def write(path, picture, matrix=(1, 0, 0, 1), pixel_shape=1):
    a, b, c, d = np.multiply(matrix, 2**16).tolist()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, width=picture.shape[1], height=len(picture))
        stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 2**30])
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_shape)
        for _ in range(3):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def given(monkeypatch):
    """The file that the estimator was given, and its pictures."""
    found = {}

    def run(source, result, what, on_frames):
        with av.open(str(source)) as container:
            pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        found.update(source=source, pictures=np.array(pictures) > 127)
        result.write_bytes(b"poses")

    monkeypatch.setattr(estimator, "run", run)
    return found


@pytest.mark.parametrize(
    ("stored", "matrix", "pixel_shape"),
    [
        (SHOWN[:, ::-1], (-1, 0, 0, 1), 1),
        (SHOWN[::-1], (1, 0, 0, -1), 1),
        (SHOWN.swapaxes(0, 1), (0, 1, 1, 0), 1),
        (SHOWN[:, ::2], (1, 0, 0, 1), 2),
        (np.rot90(SHOWN)[:, ::2], (0, 1, -1, 0), 2),  # A player turns it clockwise.
    ],
)
def test_mirrored_and_stretched_videos_are_redrawn(given, tmp_path, stored, matrix, pixel_shape):
    video.estimate(write(tmp_path / "a.mov", stored, matrix, pixel_shape))
    np.testing.assert_equal(given["pictures"], [SHOWN > 127] * 3)


def test_a_video_that_is_only_rotated_is_left_to_the_estimator(given, tmp_path):
    video.estimate(path := write(tmp_path / "a.mov", np.rot90(SHOWN), (0, 1, -1, 0)))
    assert given["source"] == path
