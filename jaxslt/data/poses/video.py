"""Poses from video, by pose-format's `video_to_pose`.

That program runs in an environment of its own, because MediaPipe needs a NumPy that JAX refuses.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from jaxslt.errors import JaxsltError, reading
from jaxslt.files import cache_folder, write

VIDEOS = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")
SET_UP = (
    "python3 -m venv ~/.jaxslt-pose && "
    "~/.jaxslt-pose/bin/pip install pose-format==0.15.0 mediapipe==0.10.21"
)


class NoEstimator(JaxsltError):
    """Not one video's fault, so it stops work on all of them."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Set it up once, with Python 3.11 or 3.12:\n  {SET_UP}")


def find_estimator() -> str:
    if named := os.environ.get("JAXSLT_VIDEO_TO_POSE"):
        if program := shutil.which(named):
            return program
        raise NoEstimator(f"JAXSLT_VIDEO_TO_POSE names {named}, which is not video_to_pose")
    # Our own environment has the program too, but without MediaPipe.
    others = [
        folder for folder in os.get_exec_path() if Path(folder) != Path(sys.executable).parent
    ]
    folders = [str(Path.home() / ".jaxslt-pose" / "bin"), *others]
    if program := shutil.which("video_to_pose", path=os.pathsep.join(folders)):
        return program
    raise NoEstimator("Video needs the program video_to_pose, which is not installed")


def estimate(video: Path) -> Path:
    """The .pose file of a whole video, from the cache unless the video is new or has changed."""
    with reading(video, "a video"):
        status = video.stat()
    identity = f"{video.resolve()}:{status.st_size}:{status.st_mtime_ns}"
    cached = cache_folder() / "poses" / f"{hashlib.sha256(os.fsencode(identity)).hexdigest()}.pose"
    if cached.exists():
        return cached
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.pose"
        arguments = ["--format", "mediapipe", "-i", str(video.absolute()), "-o", str(result)]
        finished = subprocess.run(
            [find_estimator(), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if finished.returncode or not result.exists():
            cause = (finished.stderr.strip().splitlines() or ["no message"])[-1][:200]
            if "ImportError" in cause or "ModuleNotFoundError" in cause:
                raise NoEstimator(f"video_to_pose cannot start ({cause})")
            raise JaxsltError(f"video_to_pose failed on {video} ({cause}). Check that it plays.")
        write(cached, result.read_bytes())
    return cached
