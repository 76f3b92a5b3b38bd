"""Installs the pose estimator, and runs it on a video.

The estimator is pose-format's `video_to_pose`, which runs MediaPipe Holistic. That needs a NumPy
that JAX refuses, and Python 3.12 at most. So uv gives it an environment of its own in the cache.
"""

import collections
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import filelock

from jaxslt import files
from jaxslt.errors import JaxsltError
from jaxslt.progress import say

REQUIREMENTS = Path(__file__).with_name("estimator-requirements.txt")
_PYTHONS = ((3, 11), (3, 12))
# The systems and processors for which MediaPipe Holistic is built, as `platform` names them.
_PLATFORMS = {
    "Linux": ("x86_64", "aarch64"),
    "Darwin": ("arm64", "x86_64"),
    "Windows": ("AMD64",),
}
_VARIABLE = "JAXSLT_VIDEO_TO_POSE"
_MAIN = "from pose_format.bin.pose_estimation import main; main()"
_ELSEWHERE = "Run `jaxslt extract` on another machine, and use its .pose files here."


class NoEstimator(JaxsltError):
    """The pose estimator cannot run. That is no video's fault, so it stops work on them all."""


def is_users_own() -> bool:
    """Say whether the user has named an estimator in place of ours."""
    return bool(os.environ.get(_VARIABLE))


def run(video: Path, result: Path, what: object, on_frames: Callable[[int], None]) -> None:
    """Write the poses of a video to the file `result`.

    Args:
        video: a video file.
        result: the .pose file to write.
        what: how messages name the video.
        on_frames: is told from time to time how many frames are done.
    """
    arguments = ["--format", "mediapipe", "-i", str(video.absolute()), "-o", str(result)]
    if named := os.environ.get(_VARIABLE):
        remedy = "Unset JAXSLT_VIDEO_TO_POSE, and jaxslt installs its own estimator."
        if not (program := shutil.which(named)):
            raise NoEstimator(f"JAXSLT_VIDEO_TO_POSE names {named}, which is no program. {remedy}")
        command = [program]
    else:
        remedy = f"Delete {_environment()} to install it again."
        command = [str(install()), "-I", "-c", _MAIN]
    _call([*command, *arguments], result, what, on_frames, remedy)


def _call(
    command: list[str], result: Path, what: object, on_frames: Callable[[int], None], remedy: str
) -> None:
    """Run the estimator's command. `remedy` tells the user what to do if it cannot start."""
    last_lines = collections.deque(["no message"], maxlen=1)
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise NoEstimator(f"The pose estimator cannot start ({error}). {remedy}") from error
    with process:
        for line in filter(None, map(str.strip, process.stderr or ())):
            if counter := re.match(r"(\d+)it \[", line):  # As tqdm prints it.
                on_frames(int(counter[1]))
            else:
                last_lines.append(line[:200])
    if process.returncode or not result.exists():
        (cause,) = last_lines
        # A shell, or a version manager's stand-in for the program, exits with 127.
        if "ImportError" in cause or "ModuleNotFoundError" in cause or process.returncode == 127:
            raise NoEstimator(f"The pose estimator cannot start ({cause}). {remedy}")
        raise JaxsltError(f"video_to_pose failed on {what} ({cause}). Check that it plays.")


def _environment() -> Path:
    """Return the environment's folder. Other requirements or another machine get a new one."""
    identity = REQUIREMENTS.read_bytes() + f"{platform.system()} {platform.machine()}".encode()
    return files.cache_folder() / "estimator" / hashlib.sha256(identity).hexdigest()[:12]


def install() -> Path:
    """Make the estimator's environment unless it is there already, and return its Python."""
    folder = _environment()
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    finished = folder / "installed"
    if finished.exists() and python.exists():
        return python
    if platform.machine() not in _PLATFORMS.get(platform.system(), ()):
        raise NoEstimator(
            f"MediaPipe, the pose estimator, is not built for {platform.system()} on "
            f"{platform.machine()}. {_ELSEWHERE}"
        )
    with files.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_suffix(".lock")):
            if not (finished.exists() and python.exists()):  # Another process may have made it.
                _make_environment(folder, python)
                finished.touch()
    return python


def _make_environment(folder: Path, python: Path) -> None:
    try:
        from uv import find_uv_bin
    except ImportError as error:
        raise NoEstimator(
            'Video needs the pose estimator. Run pip install ".[pose]" in jaxslt\'s folder.'
        ) from error
    is_usable = sys.version_info[:2] in _PYTHONS
    say(
        "Installing the pose estimator, once: MediaPipe Holistic, pose-format and their libraries "
        f"are downloaded from PyPI (about 170 MB) into {folder}."
        + ("" if is_usable else " It needs Python 3.11 or 3.12, which uv finds or downloads.")
    )
    shutil.rmtree(folder, ignore_errors=True)  # What an interrupted installation left.
    base = sys.executable if is_usable else ">=3.11,<3.13"
    pinned = ["--no-deps", "--only-binary", ":all:", "--requirements", str(REQUIREMENTS)]
    for step in (
        ["venv", "--no-project", "--python", base, str(folder)],
        ["pip", "install", "--python", str(python), *pinned],
    ):
        # It runs in the cache, so that uv reads no settings of a project that the user is in.
        done = subprocess.run(
            [find_uv_bin(), "--quiet", *step],
            cwd=folder.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            cause = " ".join(done.stderr.split())[:600]
            raise NoEstimator(
                f"The pose estimator could not be installed. uv says: {cause}\n"
                f"Check the network and try again. If that does not help: {_ELSEWHERE}"
            )
