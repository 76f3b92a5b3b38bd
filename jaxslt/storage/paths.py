"""A model's paths stay with its author: out of the file, and in their cache under its checksum."""

import contextlib
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import msgspec

from jaxslt import files
from jaxslt.config.loading import Tree, build, to_keys
from jaxslt.config.schema import Config
from jaxslt.errors import JaxsltError


def _is_path(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_path, value))
    kinds = (PurePosixPath, PureWindowsPath)
    return isinstance(value, str) and any(kind(value).is_absolute() for kind in kinds)


def separate(config: Config) -> tuple[Config, Tree]:
    """The config without the keys that hold absolute paths, and those keys."""
    keys = to_keys(config)
    paths = {key: keys.pop(key) for key in list(keys) if _is_path(keys[key])}
    return build(Config, keys, "The model's config"), paths


def remember(checksum: str, paths: Tree) -> None:
    with contextlib.suppress(JaxsltError):  # The model file is whole without them.
        files.write(files.cache_folder() / "models" / checksum, msgspec.json.encode(paths))


def recall(checksum: str, config: Config) -> Config | None:
    """The config with its paths, if this user wrote the file."""
    try:
        paths = (files.cache_folder() / "models" / checksum).read_bytes()
        return build(Config, to_keys(config) | msgspec.json.decode(paths, type=Tree), "The cache")
    except (OSError, msgspec.DecodeError, JaxsltError):
        return None
