"""Tells the guard of writes which files a model's config names."""

import os
from pathlib import Path

from jaxslt import guard
from jaxslt.config.loading import PATH_KEYS, PRETRAINED_KEY, to_keys
from jaxslt.config.schema import FURTHER_DATA, SPLITS, Config
from jaxslt.data.frames import pickles
from jaxslt.data.manifests import cues
from jaxslt.data.opening import read_rows
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError

_PRETRAINED_FILES = (".safetensors", ".bin", ".json", ".model")


def protect_named_files(config: Config, role: str) -> None:
    """Protect every file that a config names, and the clips that its manifests list."""
    keys = to_keys(config)
    for value in filter(None, (keys[key] for key in PATH_KEYS)):
        names = [value] if isinstance(value, str) else value
        guard.protect(map(Path, names), role, cues.SUFFIXES)
    if os.path.isabs(folder := keys[PRETRAINED_KEY] or ""):  # noqa: PTH117
        guard.protect([Path(folder)], "a part of the pretrained model", _PRETRAINED_FILES)
    if not guard.will_replace_a_file():
        return
    for split in SPLITS:
        if getattr(config.data, split):
            _protect_clips(DataSpec.of_split(config.data, split))
    for key in FURTHER_DATA:
        if getattr(config.data, key):
            _protect_clips(DataSpec.of_key(config.data, key))
    if config.data.replay.train:
        _protect_clips(DataSpec.of_replay(config.data))


def _protect_clips(spec: DataSpec) -> None:
    """Read the rows of each manifest, which protects their clips. A pickle holds its own."""
    for path in spec.paths:
        try:
            if os.path.isdir(path) or not pickles.is_one(path):  # noqa: PTH112
                read_rows(path, spec, warn=lambda message: None)
        except guard.WouldBeLost:
            raise
        except JaxsltError:
            continue  # Data that the command does not use may have moved.
