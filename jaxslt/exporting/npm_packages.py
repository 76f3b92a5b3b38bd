"""Fetches the two libraries that the web page runs, from the user's npm registry."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from jaxslt import files
from jaxslt.errors import JaxsltError
from jaxslt.progress import say


class Package(NamedTuple):
    """One version of an npm package.

    Attributes:
        name: its name and version, as npm spells them.
        sha512: the checksum of its archive, in Base64. `npm view NAME dist.integrity` prints it.
        needed: the files that the page loads.
    """

    name: str
    sha512: str
    needed: tuple[str, ...]


# This is the oldest release that the extra `onnx` allows. The newest is 3 MB larger.
ONNXRUNTIME = Package(
    "onnxruntime-web@1.23.2",
    "T09JUtMn+CZLk3mFwqiH0lgQf+4S7+oYHHtk6uhaYAAJI95bTcKi5bOOZYwORXfS/RLZCjDDEXGWIuOCAFlEjg==",
    ("dist/ort.wasm.bundle.min.mjs", "dist/ort-wasm-simd-threaded.wasm"),
)
HOLISTIC = Package(
    "@mediapipe/holistic@0.5.1675471629",
    "qY+cxtDeSOvVtevrLgnodiwXYaAtPi7dHZtNv/bUCGEjFicAOYtMmrZSqMmbPkTB2+4jLnPF1vgshkAqQRSYAw==",
    (
        "holistic.js",
        "holistic.binarypb",
        "holistic_solution_packed_assets.data",
        "holistic_solution_packed_assets_loader.js",
        "holistic_solution_simd_wasm_bin.js",
        "holistic_solution_simd_wasm_bin.wasm",
        "pose_landmark_full.tflite",  # The body's model that our own estimator uses too.
    ),
)


def files_of(package: Package) -> dict[str, bytes]:
    """Return the needed files by their names, without folders. The archive is fetched only once."""
    cached = files.cache_folder() / "npm" / f"{package.name.rpartition('/')[2]}.tgz"
    if not (cached.exists() and _sha512(cached.read_bytes()) == package.sha512):
        files.write(cached, _fetch(package))
    wanted = {f"package/{path}" for path in package.needed}
    with tarfile.open(cached) as archive:
        return {
            Path(member.name).name: content.read()
            for member in archive
            if member.name in wanted and (content := archive.extractfile(member))
        }


def _sha512(content: bytes) -> str:
    return base64.b64encode(hashlib.sha512(content).digest()).decode()


def _fetch(package: Package) -> bytes:
    """Return a package's archive. npm knows the user's registry, its proxy and its password."""
    if not (npm := shutil.which("npm")):
        raise JaxsltError(
            f"The page needs {package.name}, which jaxslt fetches with npm. "
            "Install Node.js, which includes npm, and run the command again."
        )
    say(f"Fetching {package.name} from your npm registry, once.")
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [npm, "pack", package.name, "--ignore-scripts", "--pack-destination", folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        archive = next(Path(folder).glob("*.tgz"), None)
        if done.returncode or archive is None:
            raise JaxsltError(
                f"{package.name} could not be fetched: {' '.join(done.stderr.split())[:400]}\n"
                "Check the network and `npm config get registry`, and run the command again."
            )
        content = archive.read_bytes()
    if _sha512(content) != package.sha512:
        raise JaxsltError(
            f"Your npm registry's {package.name} does not have the checksum that jaxslt expects, "
            "so it was not used. Check `npm config get registry`."
        )
    return content
