"""Time and memory of reading or translating a corpus, and of one with ten times as many clips."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import jaxslt
from jaxslt.config.schema import Columns
from jaxslt.data.manifests.manifests import read_manifest

_FPS, _SECONDS, _WIDTH, _SIGNS = 25, 2, 64, 10  # Of one cue.
_RECORDINGS = (".npy", ".npz", ".h5")


def measure(*arguments: object) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "jaxslt", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return {"seconds": time.perf_counter() - start, "peak_memory_gb": usage.ru_maxrss / 1e6}


def of_manifest(path: Path, model: list[str], folder: Path) -> dict[int, dict[str, float]]:
    """Measure `data check`, or `translate` with a model, on a manifest and on ten copies of it."""
    rows = read_manifest(path.absolute(), None, Columns())
    command = ["translate", *model, "--data"] if model else ["data", "check"]
    results = {}
    for times in (1, 1, 10) if model else (1, 10):  # The first translation compiles.
        manifest = folder / "clips.jsonl"
        copies = (
            {"id": f"{copy}/{clip.id}", "path": str(location.path), "text": clip.text}
            for copy in range(times)
            for clip, location in rows
        )
        manifest.write_text("\n".join(map(json.dumps, copies)))
        results[times * len(rows)] = measure(*command, manifest)
    return results


def write_recording(path: Path, cues: int) -> None:
    frames = np.random.default_rng(0).random((cues * _SECONDS * _FPS, _WIDTH), np.float32)
    if path.suffix == ".npy":
        np.save(path, frames)
    elif path.suffix == ".npz":
        np.savez(path, frames)
    else:
        import h5py

        with h5py.File(path, "w") as file:
            file["frames"] = frames


def write_subtitles(path: Path, cues: int) -> None:
    import pysubs2

    document, length = pysubs2.SSAFile(), 1000 * _SECONDS
    for cue in range(cues):
        document.append(pysubs2.SSAEvent(cue * length, (cue + 1) * length, text=f"sentence {cue}"))
    document.save(str(path))


def write_elan(path: Path, cues: int) -> None:
    from pympi.Elan import Eaf

    document, length = Eaf(), 1000 * _SECONDS
    for tier, parts in (("Translation", 1), ("Gloss", _SIGNS)):
        document.add_tier(tier)
        for number in range(cues * parts):
            start = number * length // parts
            document.add_annotation(tier, start, start + length // parts, f"{tier}{number}")
    document.to_file(str(path))


def of_cues(cues: int, folder: Path) -> dict[str, dict[int, float]]:
    """Time `check_data` on one made-up recording, and on one with ten times the length and cues.

    The time leaves out Python's start, and is the least of three calls, each on new files.
    """
    os.environ["JAXSLT_CACHE"] = str(folder / "cache")
    results: dict[str, dict[int, float]] = {}
    for labels, recording in (*((".srt", each) for each in _RECORDINGS), (".eaf", ".npy")):
        for count in (cues, 10 * cues):
            seconds = []
            for _ in range(3):
                with tempfile.TemporaryDirectory(dir=folder) as own:
                    path = Path(own, f"film{labels}")
                    write_recording(path.with_suffix(recording), count)
                    (write_subtitles if labels == ".srt" else write_elan)(path, count)
                    start = time.perf_counter()
                    found = jaxslt.check_data(path, settings={"data.fps": _FPS})
                    seconds.append(time.perf_counter() - start)
                if found.problems:
                    raise SystemExit(found.problems[0])
            results.setdefault(f"{labels} and {recording}", {})[count] = round(min(seconds), 3)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cues", type=int, default=300, help="without a manifest: how many cues")
    parser.add_argument("manifest", type=Path, nargs="?", help="by default, made-up recordings")
    parser.add_argument("model", nargs=argparse.REMAINDER, help="MODEL and its decoding options")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.manifest:
            print(json.dumps(of_manifest(args.manifest, args.model, Path(folder))))
        else:
            print(json.dumps(of_cues(args.cues, Path(folder))))


if __name__ == "__main__":
    main()
