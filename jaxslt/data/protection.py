"""Tells the guard of writes which files a model's config names."""

import contextlib
import os
from pathlib import Path

from jaxslt import guard
from jaxslt.config.loading import PATH_KEYS, to_keys
from jaxslt.config.schema import SPLITS, Config
from jaxslt.data.formats import cues, pickles
from jaxslt.data.opening import read_rows
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError


def protect_named_files(config: Config, role: str) -> None:
    """Protect every file that a config names, and the clips that its manifests list."""
    keys = to_keys(config)
    for value in filter(None, (keys[key] for key in PATH_KEYS)):
        names = [value] if isinstance(value, str) else value
        guard.protect(map(Path, names), role, cues.SUFFIXES)
    if not guard.will_replace_a_file():
        return
    for split in SPLITS:
        if getattr(config.data, split):
            _protect_clips(DataSpec.of_split(config.data, split))


def _protect_clips(spec: DataSpec) -> None:
    """Read the rows of each manifest, which protects their clips. A pickle holds its own."""
    for path in spec.paths:
        with contextlib.suppress(JaxsltError):  # Data that the command does not use may have moved.
            if os.path.isdir(path) or not pickles.is_one(path):  # noqa: PTH112
                read_rows(path, spec, warn=lambda message: None)
