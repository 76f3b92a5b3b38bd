"""Builds a corpus by reading each clip once, to measure it and to check it."""

import collections
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from msgspec.structs import replace

from jaxslt import progress
from jaxslt.data import store
from jaxslt.data.clips import KIND_NAMES, Clip, Kind, Rows, Signal
from jaxslt.data.corpus import Corpus, digest
from jaxslt.data.frames import video
from jaxslt.data.frames.estimator import NoEstimator
from jaxslt.data.frames.readers import read_signal
from jaxslt.data.poses import units
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError

ClipReaders = list[tuple[Clip, Callable[[], Signal]]]  # Each clip, and a function that reads it.


def estimate_poses(rows: Rows) -> None:
    """Estimate the poses of the rows' new videos in parallel, so that reading them is quick."""

    def estimate(path: Path) -> None:
        try:
            video.estimate(path)
        except NoEstimator:
            raise
        except JaxsltError:
            pass  # Reading the clip reports it.

    videos = [path for path in dict.fromkeys(at.path for _, at in rows) if video.is_video(path)]
    new = [path for path in videos if not video.cached(path).exists()]
    if len(new) > 1:
        video.in_parallel(estimate, new, None)


def clip_readers(rows: Rows, spec: DataSpec) -> ClipReaders:
    """Return a reader for each row."""
    estimate_poses(rows)
    pose, fps = spec.config.pose, spec.config.fps
    return [(clip, partial(read_signal, at, pose, fps, spec.target)) for clip, at in rows]


def scan(name: str, readers: ClipReaders, store_file: BinaryIO | None = None) -> Corpus:
    """Read every clip, and return the corpus with its problems. Frames go to `store_file` too."""
    clips, problems = [], []
    ids_by_shape: dict[tuple[Kind, int], list[str]] = collections.defaultdict(list)
    for clip, read in progress.track(readers, f"Checking {Path(name).name}", len(readers)):
        try:
            kind, values, fps, their_units = read()
        except NoEstimator:
            raise
        except JaxsltError as error:
            problems.append(str(error) if clip.id in str(error) else f"{clip.id}: {error}")
            clips.append(clip)
            continue
        values = np.ascontiguousarray(values)
        measured = replace(clip, frames=len(values), digest=digest(values.data))
        clips.append(replace(measured, fps=fps, units=their_units))
        ids_by_shape[kind, values.shape[1]].append(clip.id)
        if store_file is not None and not problems:
            store.append(store_file, values)
    usual = max(ids_by_shape, key=lambda shape: len(ids_by_shape[shape]), default=("features", 0))
    for shape, ids in ids_by_shape.items():
        if shape != usual:
            problems += [
                f"{each}: has {KIND_NAMES[shape[0]]} of width {shape[1]}, but most clips have "
                f"{KIND_NAMES[usual[0]]} of width {usual[1]}. Extract them all alike."
                for each in ids
            ]
    problems += units.mixture_problems(clips)
    functions = [read for _, read in readers]
    return Corpus(name, *usual, clips, lambda index: functions[index]().values, problems)


def gloss_corpus(name: str, clips: Sequence[Clip]) -> Corpus:
    """Return the corpus of a gloss-to-text model, in which each gloss counts as a frame."""
    problems = [f"{clip.id}: has no glosses. Fill them in." for clip in clips if not clip.gloss]
    if problems and len(problems) == len(clips):
        problems = ["No clip has glosses. Add a gloss column, or name yours."]
    measured = [
        replace(clip, frames=len(clip.gloss.split()), digest=digest(clip.gloss.encode()))
        for clip in clips
    ]
    return Corpus(name, "gloss", 0, measured, lambda index: np.empty((0, 0), np.float32), problems)
