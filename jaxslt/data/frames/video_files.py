"""Reads a video's times and geometry, and writes the plain videos that the estimator takes."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from jaxslt import files
from jaxslt.errors import JaxsltError, reading

RgbImage = UInt8[np.ndarray, "height width 3"]
_IMAGE_RATE = 25  # For the file's header alone: the estimator goes by the order of the frames.


class Geometry(NamedTuple):
    """What a player does to a stored picture before it shows it, in this order.

    Attributes:
        stretch: the factor on its width, which is not 1 where the pixels are not square.
        transposed: whether it swaps x and y.
        flips_x, flips_y: whether it then reverses each axis.
    """

    stretch: float
    transposed: bool
    flips_x: bool
    flips_y: bool

    @property
    def is_mirrored_or_stretched(self) -> bool:
        """Whether the player does more than rotate the picture."""
        return self.stretch != 1 or (self.transposed + self.flips_x + self.flips_y) % 2 == 1

    def displayed(self, frame: Any) -> RgbImage:
        """Return one of PyAV's frames as the player shows it."""
        picture = frame.to_ndarray(format="rgb24", width=round(frame.width * self.stretch))
        if self.transposed:
            picture = picture.swapaxes(0, 1)
        if self.flips_x:
            picture = picture[:, ::-1]
        if self.flips_y:
            picture = picture[::-1]
        return np.ascontiguousarray(picture)


def _av(path: Path) -> Any:
    try:
        import av
    except ImportError as error:
        raise JaxsltError(
            f'Reading {path} needs PyAV. Run pip install ".[pose]" in jaxslt\'s folder.'
        ) from error
    return av


@contextlib.contextmanager
def opened(video: Path) -> Iterator[Any]:
    """Open a video with PyAV. Any fault while it is open becomes a `JaxsltError`."""
    av = _av(video)
    # Before version 19, PyAV refuses a file whose title is not UTF-8.
    options = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    with reading(video, "a video"), av.open(str(video.absolute()), **options) as container:
        yield container


def read_geometry(video: Path) -> Geometry:
    """Return a video's geometry, from the shape of its pixels and from its display matrix."""
    with opened(video) as container:
        stretch = float(container.streams.video[0].sample_aspect_ratio or 1)
        matrix = next(container.decode(video=0)).side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return Geometry(stretch, transposed=False, flips_x=False, flips_y=False)
        # The matrix moves the point (x, y) to (a·x + c·y, b·x + d·y).
        a, b, _, c, d, *_ = np.frombuffer(matrix, np.int32).tolist()
    if abs(b) > abs(a):
        return Geometry(stretch, transposed=True, flips_x=c < 0, flips_y=b < 0)
    return Geometry(stretch, transposed=False, flips_x=a < 0, flips_y=d < 0)


def read_times(video: Path) -> Float[np.ndarray, "frames_and_one"]:
    """Return the frames' times as a player shows them, and the end. A raw stream has none."""
    with opened(video) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        times = np.sort(np.array([frame.time for frame in container.decode(video=0)], float))
        times -= (container.start_time or 0) / _av(video).time_base
    if len(times) < 2 or not np.isfinite(times).all() or times[0] == times[-1]:
        return np.empty(0)
    return np.append(times, 2 * times[-1] - times[-2])


def write_as_displayed(video: Path, target: Path) -> None:
    """Write a video's pictures as a player shows them.

    The copy is lossy, because a lossless copy of a film would fill the disk.
    """
    geometry = read_geometry(video)

    def pictures() -> Iterator[RgbImage]:
        with opened(video) as container:
            yield from map(geometry.displayed, container.decode(video=0))

    with opened(video) as container:
        rate = container.streams.video[0].average_rate or _IMAGE_RATE
    options = {"crf": "12", "preset": "superfast"}
    _write(pictures(), target, "libx264", rate, pix_fmt="yuv444p", options=options)


def write_images(images: Sequence[Path], target: Path) -> None:
    """Write image files as a lossless video."""
    av = _av(images[0].parent)

    def pictures() -> Iterator[RgbImage]:
        first = None
        for path in images:
            with reading(path, "an image"), path.open("rb") as file, av.open(file) as image:
                picture = next(image.decode(video=0)).to_ndarray(format="rgb24")
            size = f"{picture.shape[1]} × {picture.shape[0]}"
            if size != (first := first or size):
                raise JaxsltError(
                    f"{path} is {size}, but the first frame is {first}. "
                    "Keep only the clip's frames in its folder."
                )
            yield picture

    _write(pictures(), target, "ffv1", _IMAGE_RATE, pix_fmt="bgr0")


def _write(pictures: Iterator[RgbImage], target: Path, codec: str, rate: Any, **more: Any) -> None:
    av, first = _av(target), next(pictures)
    with files.writing(target), av.open(str(target), "w") as container:
        stream = container.add_stream(codec, rate, width=first.shape[1], height=len(first), **more)
        for picture in itertools.chain([first], pictures):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
