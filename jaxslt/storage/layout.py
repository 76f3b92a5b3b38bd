"""The names in a run's folder. This module needs no JAX."""

import os
from pathlib import Path

RECORD = "run.json"
CONFIG = "config.yaml"
VOCABULARY = "vocabulary.txt"
LOG = "metrics.jsonl"
CHECKPOINTS = "checkpoints"
SYNTHETIC = "synthetic"  # The demo's corpus.
DISTILLED = "distilled"  # The teachers' sentences.
ROUNDS = "rounds"  # The labels that the model gave to its own data.
CLIPS = "clips"  # The clips that a program gave in memory.


def run_that_owns(path: Path) -> Path | None:
    """Return the run that keeps a file at `path`, if any. Other files may lie in a run's folder."""
    path = path.resolve()
    for run in path.parents:
        if not os.path.isfile(run / RECORD):
            continue
        name, *below = (part.lower() for part in path.relative_to(run).parts)
        if name in (RECORD, CONFIG, VOCABULARY, LOG):
            return run
        if name == CHECKPOINTS and (not below or below[0].removesuffix(".partial").isdecimal()):
            return run
        if name in (SYNTHETIC, DISTILLED, ROUNDS, CLIPS) and path.exists():
            return run
    return None
