"""Trains and evaluates many tiny, distinct runs in one process, and counts its memory maps.

    JAX_DISABLE_MOST_OPTIMIZATIONS=1 python benchmarks/many_runs.py [RUNS]

Linux allows a process 65,530 maps, and XLA crashes at that limit. The variable only saves time.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

import jaxslt
from jaxslt.backend import runtime

TINY = {
    "model": {"width": 8, "heads": 1, "encoder_layers": 0, "decoder_layers": 1},
    "train": {"steps": 1, "batch_size": 4},
}


def main(runs: int) -> None:
    logging.getLogger("jaxslt").setLevel(logging.ERROR)
    frames = np.random.default_rng(0).standard_normal((4, 8, 3))
    clips = [{"id": number, "frames": x, "text": "it rains"} for number, x in enumerate(frames)]
    most = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(1, runs + 1):
            settings = TINY | {"model.feed_forward": 4 * number}  # Each run has its own programs.
            run = jaxslt.train("small", Path(folder, str(number)), train=clips, settings=settings)
            jaxslt.evaluate(run.path, data=clips)
            most = max(most, runtime.memory_maps())
            print(f"Run {number}: {runtime.memory_maps():,} memory maps, and at most {most:,}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
