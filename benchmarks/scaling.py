"""Time and memory of reading and translating a corpus, and of ten times as many clips."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jaxslt.config.schema import Columns
from jaxslt.data.formats.manifests import read_manifest


def measure(*arguments: object) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "jaxslt", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return {"seconds": time.perf_counter() - start, "peak_memory_gb": usage.ru_maxrss / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("model", nargs=argparse.REMAINDER, help="MODEL and its decoding options")
    args = parser.parse_args()
    rows = read_manifest(args.manifest.absolute(), None, Columns())
    command = ["translate", *args.model, "--data"] if args.model else ["data", "check"]
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 1, 10) if args.model else (1, 10):  # The first translation compiles.
            manifest = Path(folder) / "clips.jsonl"
            copies = (
                {"id": f"{copy}/{clip.id}", "path": str(location.path), "text": clip.text}
                for copy in range(times)
                for clip, location in rows
            )
            manifest.write_text("\n".join(map(json.dumps, copies)))
            results[times * len(rows)] = measure(*command, manifest)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
