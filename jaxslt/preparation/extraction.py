"""Turns videos into .pose files, in parallel. A video that fails does not stop the others."""

import collections
import functools
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from jaxslt import files, progress
from jaxslt.data.clips import Clip, Location, Rows
from jaxslt.data.corpus import duplicate_id_problems, raise_problems
from jaxslt.data.frames import numbering, pose_files, readers, video
from jaxslt.data.frames.estimator import NoEstimator
from jaxslt.data.manifests import sign_folders
from jaxslt.data.opening import open_rows
from jaxslt.data.poses import points
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError, counted, reading

_KINDS = f"{' '.join(video.VIDEOS)}, or a folder of images"


def file_name(identity: str) -> str:
    """Return the id if it is a safe file name, and else a similar name with a hash."""
    safe = re.sub(r"[^\w.@+-]|^\.", "_", identity)[:60]
    if safe != identity:
        safe += "-" + hashlib.sha256(identity.encode()).hexdigest()[:10]
    return f"{safe}.pose"


def _videos_in(source: Path) -> Iterator[tuple[str, Path]]:
    """Return a folder's videos with their ids.

    Images count as frames only in a folder that holds no video and no other folder.
    """
    for top, folders, names in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = [Path(top, name) for name in names if not name.startswith(".")]
        videos = [path for path in paths if video.is_video_file(path)]
        yield from ((p.relative_to(source).with_suffix("").as_posix(), p) for p in videos)
        if not (videos or folders) and len(video.images_in(Path(top))) > 1:
            name = Path(top).relative_to(source).as_posix()
            yield source.resolve().name if name == "." else name, Path(top)


def find_videos(spec: DataSpec) -> Rows:
    """Return the clips of a video, of a folder of videos, or of a manifest."""
    (source,) = spec.paths
    if video.is_video_file(source):
        rows = [(Clip(source.stem), Location(source))]
    elif source.is_dir():
        found = sorted(_videos_in(source), key=lambda each: each[1])
        has_splits = sign_folders.has_split_folders(source)
        rows = [(sign_folders.labelled_clip(name, has_splits), Location(at)) for name, at in found]
    else:
        rows = open_rows(spec, all_splits=True, suffixes=(*video.VIDEOS, ""))
    if not rows:
        raise JaxsltError(f"{source} has no videos ({_KINDS}).")
    # Ids become names of files, and some file systems ignore case.
    raise_problems(source, duplicate_id_problems(clip.id.casefold() for clip, _ in rows))
    return rows


def extract(rows: Rows, out: Path, jobs: int | None) -> list[str]:
    """Write the .pose files that `out` lacks, and return a message for each clip that failed."""
    for warning in counted(numbering.gap_warnings(at.path for _, at in rows)):
        progress.warn(warning)
    by_video: dict[Path, Rows] = collections.defaultdict(list)
    for clip, location in rows:
        if not _is_current(out / file_name(clip.id), location):
            by_video[location.path].append((clip, location))
    done = video.in_parallel(lambda at: _extract_one(at, by_video[at], out), [*by_video], jobs)
    return sorted(failure for failures in done for failure in failures)


def origin_file(target: Path) -> Path:
    """Return the file that records what `target` was made from."""
    return target.parent / ".origins" / target.name


def _identity(location: Location) -> str:
    """Return what a pose file depends on: the contents of its video, and its times there."""
    contents = _hash_of_contents(location.path, video.cached(location.path))
    return f"{contents} {location.span and tuple(location.span)}"


@functools.cache
def _hash_of_contents(path: Path, stamp: Path) -> str:
    """Hash a video, or a folder of frames. `stamp` changes when it does, and keys the cache."""
    digest = hashlib.sha256()
    for part in video.parts_of(path):
        with reading(part, "a video"), part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _is_current(target: Path, location: Location) -> bool:
    """Tell whether a pose file was made from the same video and the same times as now.

    A user may delete a video once it has its poses. `ExtractionManifest` checks whose they are.
    """
    if not (target.exists() and location.path.exists()):
        return target.exists()
    return origin_file(target).exists() and origin_file(target).read_text() == _identity(location)


def _extract_one(path: Path, clips: Rows, out: Path) -> list[str]:
    try:
        if not os.path.exists(path):
            raise JaxsltError(f"{path} is missing. Check the path, and `root=`.")
        if not video.is_video(path):
            raise JaxsltError(f"{path} is not a video ({_KINDS}).")
        was_cached, cached = video.cached(path).exists(), video.estimate(path)
        pose, whole = pose_files.open_pose_file(cached), readers.read_stored(Location(path))
    except NoEstimator:
        raise
    except JaxsltError as error:
        return [f"{clip.id}: {error}" for clip, _ in clips]
    failures = []
    for clip, location in clips:
        try:
            chosen, fps = readers.clip_frames(location, whole, None)
            if not pose.body.confidence[chosen].any():
                raise points.nobody_in(path)
        except JaxsltError as error:
            failures.append(f"{clip.id}: {error}")
            continue
        # Images have no frame rate, so data.fps applies to their poses.
        part = type(pose.body)(fps or 0, pose.body.data[chosen], pose.body.confidence[chosen])
        target = out / file_name(clip.id)
        # In this order, an interruption leaves no pose file without its true origin.
        with files.atomic(target) as file:
            type(pose)(pose.header, part).write(file)
            target.unlink(missing_ok=True)
            files.write(origin_file(target), _identity(location))
    is_cut = any(location.span for _, location in clips)
    if not (was_cached or is_cut or failures):  # The cache would hold the corpus a second time.
        cached.unlink(missing_ok=True)
    return failures


def is_another_clips_pose(clip: Clip, location: Location, out: Path, *, is_listed: bool) -> bool:
    """Tell whether `out` has a pose file of this clip's name that cannot be shown to be its own.

    `is_listed` says that the manifest has the clip already. Only then may its video be gone.
    """
    target = out / file_name(clip.id)
    if not location.path.exists():
        return target.exists() and not is_listed
    return target.exists() and not _is_current(target, location)
