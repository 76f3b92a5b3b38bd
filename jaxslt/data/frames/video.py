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
from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int

from jaxslt import files, progress
from jaxslt.data.frames import estimator, video_files
from jaxslt.errors import JaxsltError, reading

T = TypeVar("T")
VIDEOS = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


def images_in(folder: Path) -> list[Path]:
    """Return the images in a folder, or in its only subfolder, in natural order."""
    with reading(folder, "a folder of frames"):
        entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return images_in(entries[0])
    images = [path for path in entries if path.suffix.lower() in IMAGES]
    more_json = sum(path.suffix.lower() == ".json" for path in entries) >= len(images)
    return [] if more_json else files.in_natural_order(images)


def is_video_file(path: Path) -> bool:
    """Tell whether a file exists and has the suffix of a video."""
    return path.suffix.lower() in VIDEOS and os.path.isfile(path)


def is_video(path: Path) -> bool:
    """Tell whether a path is a video file, or a folder of images that are a video's frames."""
    return is_video_file(path) or (os.path.isdir(path) and bool(images_in(path)))  # noqa: PTH112


def parts_of(video: Path) -> list[Path]:
    """Return the files of a video: the images in its folder, or else its one file."""
    return images_in(video) if video.is_dir() else [video]


def cached(video: Path) -> Path:
    """Return where a video's poses are cached. The place changes when the video does."""
    # Estimating is slow, so a change of the video's owner or permissions does not count.
    states = [state for part in parts_of(video) for state in files.stamp(part)]
    stamp = " ".join(f"{state.size}:{state.modified}" for state in states)
    return files.cache_folder() / "poses" / _cache_name(video.resolve(), stamp)


@functools.lru_cache(maxsize=256)
def _cache_name(video: Path, stamp: str) -> str:
    identity = f"{video}:{stamp}{' as displayed' if _needs_redrawing(video) else ''}"
    return f"{hashlib.sha256(os.fsencode(identity)).hexdigest()}.pose"


def estimate(video: Path) -> Path:
    """Return the .pose file of a whole video, from the cache unless the video has changed."""
    if (target := cached(video)).exists():
        files.mark_used(target)
        return target
    with tempfile.TemporaryDirectory() as folder:
        result, source = Path(folder) / "result.pose", Path(folder) / "frames.mkv"
        if video.is_dir():
            video_files.write_images(images_in(video), source)
        elif _needs_redrawing(video):
            video_files.write_as_displayed(video, source)
        else:
            source = video
        with _frame_counter(source, video.name) as on_frames:
            estimator.run(source, result, video, on_frames)
        with result.open("rb") as poses, files.atomic(target) as file:
            shutil.copyfileobj(poses, file)
    files.trim(target.parent)
    return target


def _needs_redrawing(video: Path) -> bool:
    """Say whether a video is mirrored or stretched for display. The estimator only rotates."""
    with contextlib.suppress(JaxsltError):  # A user's estimator may read what PyAV cannot.
        return is_video_file(video) and video_files.read_geometry(video).is_mirrored_or_stretched
    return False


def require_playable(video: Path) -> None:
    """Refuse a video file whose first frame cannot be decoded, without estimating any poses."""
    if not (cached(video).exists() or estimator.is_users_own()):
        video_files.read_geometry(video)


@contextlib.contextmanager
def _frame_counter(video: Path, name: str) -> Iterator[Callable[[int], None]]:
    """Show how many frames of a video are done. Videos in parallel share `in_parallel`'s bar."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda frames: None
        return
    total, done = None, 0
    with contextlib.suppress(JaxsltError), video_files.opened(video) as container:
        total = container.streams.video[0].frames or None
    with progress.bar(f"Estimating poses in {name}", total) as advance:

        def on_frames(frames: int) -> None:
            nonlocal done
            advance(frames - done, "frames")
            done = frames

        yield on_frames


def timestamps(path: Path, frames: int) -> Float[np.ndarray, "frames_and_one"] | None:
    """Return the times of a video file that has this many frames. Anything else gives None."""
    if not is_video_file(path):
        return None
    times = _timestamps(path, cached(path))
    return times if len(times) == frames + 1 else None


def evenly_spaced(
    times: Float[np.ndarray, "frames_and_one"], stated_fps: float | None
) -> tuple[Int[np.ndarray, "frames"], float]:
    """Return which of some frames are nearest to evenly spaced times, and the rate of those times.

    The rate that the video's header states is kept where the timestamps agree with it.
    """
    frames, seconds = len(times) - 1, times[-1] - times[0]
    ticks = np.linspace(times[0], times[-1], frames, endpoint=False)
    nearest = np.rint(np.interp(ticks, times[:-1], np.arange(frames))).astype(int)
    if stated_fps and abs(seconds * stated_fps - frames) < 0.5:
        return nearest, stated_fps
    return nearest, round(frames / float(seconds), 3)


@functools.lru_cache(maxsize=16)
def regular_times(frames: int, fps: float) -> Float[np.ndarray, "frames_and_one"]:
    """Return the times of frames at a constant rate. The clips of a recording share the array."""
    times = np.arange(frames + 1) / fps
    times.flags.writeable = False
    return times


@functools.lru_cache(maxsize=256)
def _timestamps(path: Path, identity: Path) -> Float[np.ndarray, "frames_and_one"]:
    """Read a video's times. `identity` changes with the video, so that they are read again."""
    with contextlib.suppress(JaxsltError):  # A user's estimator may read what PyAV cannot.
        return video_files.read_times(path)
    return np.empty(0)


def cores() -> int:
    """Count the processor cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)  # Linux has it, and it heeds a job's share.
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _import_video_libraries() -> None:
    """Import what the worker threads will need, because importing on them is not safe.

    PyAV imports its subtitle streams only when it opens a file. From Python 3.15, pathlib imports
    `glob` only when it is used. A library that is not installed is reported by the code that needs
    it.
    """
    for name in ("av", "av.sidedata.sidedata", "av.subtitles.stream", "glob", "pose_format", "uv"):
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
