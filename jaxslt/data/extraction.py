"""Videos to .pose files: in parallel, resumable, and past a video that fails."""

import collections
import csv
import hashlib
import io
import re
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from jaxslt import files, progress
from jaxslt.config.schema import Columns
from jaxslt.data.clips import Clip, Location
from jaxslt.data.formats import poses
from jaxslt.data.formats.manifests import read_manifest
from jaxslt.data.formats.readers import frames_of
from jaxslt.data.poses import points, video
from jaxslt.errors import JaxsltError, listing

Rows = list[tuple[Clip, Location]]


def file_name(identity: str) -> str:
    """The id where it is a safe name. Otherwise a likeness of it, made unique by a hash."""
    safe = re.sub(r"[^\w.@+-]|^\.", "_", identity)[:60]
    if safe != identity:
        safe += "-" + hashlib.sha256(identity.encode()).hexdigest()[:10]
    return f"{safe}.pose"


def find_videos(source: Path, root: Path | None, columns: Columns) -> Rows:
    if source.suffix.lower() in video.VIDEOS:
        rows = [(Clip(source.stem), Location(source))]
    elif source.is_dir():
        paths = (p for p in sorted(source.rglob("[!.]*")) if p.suffix.lower() in video.VIDEOS)
        rows = [
            (Clip(p.relative_to(source).with_suffix("").as_posix()), Location(p)) for p in paths
        ]
    else:
        rows = read_manifest(source, root, columns, suffixes=video.VIDEOS)
    if not rows:
        raise JaxsltError(f"{source} has no videos ({' '.join(video.VIDEOS)}).")
    counts = collections.Counter(clip.id.casefold() for clip, _ in rows)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise JaxsltError(f"{source} has duplicate ids: {listing(twice)}. Give each clip its own.")
    return rows


def extract(rows: Rows, out: Path, jobs: int) -> list[str]:
    """Writes the .pose files that `out` lacks, and returns a message for each clip that failed."""
    by_video: dict[Path, Rows] = collections.defaultdict(list)
    for clip, location in rows:
        if not _is_current(out / file_name(clip.id), location):
            by_video[location.path].append((clip, location))
    failures: list[str] = []
    pool = ThreadPoolExecutor(jobs)
    try:
        work = [pool.submit(_extract_one, path, clips, out) for path, clips in by_video.items()]
        for done in progress.track(as_completed(work), "Extracting", len(work)):
            failures += done.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return sorted(failures)


def _origin(target: Path) -> Path:
    return target.parent / ".origins" / target.name


def _identity(location: Location) -> str:
    return f"{location.path.stat().st_size} {location.span and tuple(location.span)}"


def _is_current(target: Path, location: Location) -> bool:
    """A file is kept, unless the video or the times that it was made from have changed."""
    if not (_origin(target).exists() and location.path.exists()):
        return target.exists()
    return target.exists() and _origin(target).read_text() == _identity(location)


def _extract_one(path: Path, clips: Rows, out: Path) -> list[str]:
    try:
        if path.suffix.lower() not in video.VIDEOS and path.exists():
            raise JaxsltError(f"{path} is not a video ({' '.join(video.VIDEOS)}).")
        pose = poses.open_pose_file(video.estimate(path))
    except video.NoEstimator:
        raise
    except JaxsltError as error:
        return [f"{clip.id}: {error}" for clip, _ in clips]
    failures = []
    for clip, location in clips:
        try:
            part = pose.body[frames_of(location.span, len(pose.body.data), pose.body.fps, path)]
            if not part.confidence.any():
                raise points.nobody_in(path)
        except JaxsltError as error:
            failures.append(f"{clip.id}: {error}")
            continue
        target = out / file_name(clip.id)
        with files.atomic(target) as file:
            type(pose)(pose.header, part).write(file)
        files.write(_origin(target), _identity(location))
    return failures


def require_own_names(rows: Rows, manifest: Path) -> None:
    """Splits share a folder, where one's clip must not replace another's of the same id."""
    ours = {file_name(clip.id): location for clip, location in rows}
    for other in set(manifest.parent.glob("*.tsv")) - {manifest}:
        listed = {line.split("\t")[1] for line in files.read_lines(other) if "\t" in line}
        for name in sorted(listed & ours.keys()):
            target = manifest.parent / name
            if target.exists() and not _is_current(target, ours[name]):
                raise JaxsltError(
                    f"{target} is another clip, listed in {other}. "
                    "Give each clip its own id, or choose another --out."
                )


def write_manifest(rows: Rows, path: Path) -> None:
    """Lists every clip, failed ones too, so that none drops out of a corpus unnoticed."""
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(["id", "path", "text", "gloss", "signer"])
    writer.writerows([c.id, file_name(c.id), c.text, c.gloss, c.signer] for c, _ in rows)
    files.write(path, table.getvalue())
