"""Poses from a video or a folder of its frames, which are estimated once and then cached."""

import contextlib
import datetime
import functools
import hashlib
import importlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float

from jaxslt import files, progress
from jaxslt.data.poses import estimator
from jaxslt.errors import JaxsltError, reading

T = TypeVar("T")
VIDEOS = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_IMAGE_RATE = 25  # For the file's header alone: the estimator goes by the order of the frames.


def images_in(folder: Path) -> list[Path]:
    """Return the images in a folder, or in its only subfolder, in natural order."""
    with reading(folder, "a folder of frames"):
        entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return images_in(entries[0])
    images = [path for path in entries if path.suffix.lower() in IMAGES]
    more_json = sum(path.suffix.lower() == ".json" for path in entries) >= len(images)
    return [] if more_json else files.in_natural_order(images)


def is_video(path: Path) -> bool:
    return bool(images_in(path)) if os.path.isdir(path) else path.suffix.lower() in VIDEOS  # noqa: PTH112


def parts_of(video: Path) -> list[Path]:
    return images_in(video) if video.is_dir() else [video]


def cached(video: Path) -> Path:
    """Return where a video's poses are cached. The place changes when the video does."""
    with reading(video, "a video"):
        stamps = [f"{s.st_size}:{s.st_mtime_ns}" for s in map(Path.stat, parts_of(video))]
    identity = os.fsencode(f"{video.resolve()}:{' '.join(stamps)}")
    return files.cache_folder() / "poses" / f"{hashlib.sha256(identity).hexdigest()}.pose"


def estimate(video: Path) -> Path:
    """Return the .pose file of a whole video, from the cache unless the video has changed."""
    if (target := cached(video)).exists():
        files.mark_used(target)
        return target
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.pose"
        source = _write_as_video(video, Path(folder) / "frames.mkv") if video.is_dir() else video
        with _frame_counter(source, video.name) as on_frames:
            estimator.run(source, result, video, on_frames)
        with result.open("rb") as poses, files.atomic(target) as file:
            shutil.copyfileobj(poses, file)
    files.trim(target.parent)
    return target


@contextlib.contextmanager
def _frame_counter(video: Path, name: str) -> Iterator[Callable[[int], None]]:
    """Show how many frames of a video are done. Videos in parallel share `in_parallel`'s bar."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda frames: None
        return
    total, done = None, 0
    with contextlib.suppress(JaxsltError), _opened(video) as container:
        total = container.streams.video[0].frames or None
    with progress.bar(f"Estimating poses in {name}", total) as advance:

        def on_frames(frames: int) -> None:
            nonlocal done
            advance(frames - done, "frames")
            done = frames

        yield on_frames


@contextlib.contextmanager
def _opened(video: Path) -> Iterator[Any]:
    """Open a video with PyAV. Any fault while it is open becomes a `JaxsltError`."""
    av = _av(video)
    # Before version 19, PyAV refuses a file whose title is not UTF-8.
    options = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    with reading(video, "a video"), av.open(str(video.absolute()), **options) as container:
        yield container


def frames_and_rate(video: Path) -> tuple[int, float | None]:
    """Return a video's number of frames and its rate, without decoding it. Images have no rate."""
    if video.is_dir():
        return len(images_in(video)), None
    with _opened(video) as container:
        stream = container.streams.video[0]
        frames = stream.frames or sum(packet.size > 0 for packet in container.demux(stream))
        return frames, float(stream.average_rate or 0) or None


def _av(path: Path) -> Any:
    try:
        import av
    except ImportError as error:
        raise JaxsltError(
            f'Reading {path} needs PyAV. Run pip install ".[pose]" in jaxslt\'s folder.'
        ) from error
    return av


def _write_as_video(folder: Path, target: Path) -> Path:
    """Write a folder's frames as a lossless video, since the estimator takes only videos."""
    av = _av(folder)
    with files.writing(target), av.open(str(target), "w") as container:
        stream = container.add_stream("ffv1", _IMAGE_RATE, pix_fmt="bgr0")
        codec = stream.codec_context
        for number, path in enumerate(images_in(folder)):
            with reading(path, "an image"), path.open("rb") as file, av.open(file) as image:
                frame = av.VideoFrame.from_ndarray(
                    next(image.decode(video=0)).to_ndarray(format="rgb24"), "rgb24"
                )
            if not number:
                codec.width, codec.height = frame.width, frame.height
            if (frame.width, frame.height) != (codec.width, codec.height):
                raise JaxsltError(
                    f"{path} is {frame.width} × {frame.height}, but the first frame is "
                    f"{codec.width} × {codec.height}. Keep only the clip's frames in its folder."
                )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return target


def clock(path: Path, frames: int, fps: float | None) -> Float[np.ndarray, "frames_and_one"] | None:
    """Return when each frame starts and the last ends, from a video's timestamps or from `fps`."""
    if fps is None or not 0 < fps < 1e6:
        return None
    if path.suffix.lower() in VIDEOS and path.is_file():
        times = _timestamps(path, cached(path))
        if len(times) == frames + 1:
            return times
    return regular_times(frames, fps)


@functools.lru_cache(maxsize=16)
def regular_times(frames: int, fps: float) -> Float[np.ndarray, "frames_and_one"]:
    """Return the times of frames at a constant rate. The clips of a recording share the array."""
    times = np.arange(frames + 1) / fps
    times.flags.writeable = False
    return times


@functools.lru_cache(maxsize=256)
def _timestamps(path: Path, identity: Path) -> Float[np.ndarray, "frames_and_one"]:
    """Return the frames' times as a player shows them, and the end. A raw stream has none."""
    av = _av(path)
    try:
        with _opened(path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            times = np.array([frame.time for frame in container.decode(video=0)], float)
            times -= (container.start_time or 0) / av.time_base
    except JaxsltError:
        # Another estimator may read what PyAV cannot.
        return np.empty(0)
    if len(times) < 2 or not np.isfinite(times).all():
        return np.empty(0)
    times.sort()
    return np.append(times, 2 * times[-1] - times[-2])


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)  # Linux has it, and it heeds a job's share.
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _import_video_libraries() -> None:
    """Import what the worker threads will need, because importing on them is not safe.

    PyAV imports its subtitle streams only when it opens a file. From Python 3.15, pathlib imports
    `glob` only when it is used. A library that is not installed is reported by the code that needs
    it.
    """
    for name in ("av", "av.subtitles.stream", "glob", "pose_format", "uv"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def in_parallel(work: Callable[[Path], T], videos: Sequence[Path], jobs: int | None) -> list[T]:
    """Run `work` on `jobs` videos at once, and return the results in the order that they finish."""
    _import_video_libraries()
    jobs, results, start = jobs or cores(), [], time.monotonic()
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(work, path) for path in videos]
        with progress.bar("Estimating poses", len(videos)) as advance:
            for done, future in enumerate(as_completed(futures), 1):
                results.append(future.result())
                seconds = round((time.monotonic() - start) / done * (len(videos) - done))
                # The estimate is too high until every thread has finished a video.
                note = f"({datetime.timedelta(seconds=seconds)} left)" if done >= jobs else ""
                advance(1, note)
    finally:
        pool.shutdown(cancel_futures=True)
    return results
