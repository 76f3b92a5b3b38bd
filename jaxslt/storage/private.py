"""What stays with a model's author: out of the file, and in their cache under its checksum.

That is its paths, and the hashes of its training sentences, with which anyone could test whether a
sentence is in the corpus.
"""

import contextlib
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import msgspec
from msgspec.structs import replace

from jaxslt import files
from jaxslt.config.loading import Tree, build, to_keys
from jaxslt.config.schema import Config
from jaxslt.errors import JaxsltError
from jaxslt.model.card import Card


class Private(msgspec.Struct):
    paths: Tree
    sentences: bytes


def _is_path(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_path, value))
    kinds = (PurePosixPath, PureWindowsPath)
    return isinstance(value, str) and any(kind(value).is_absolute() for kind in kinds)


def separate(card: Card) -> tuple[Card, Private]:
    keys = to_keys(card.config)
    paths = {key: keys.pop(key) for key in list(keys) if _is_path(keys[key])}
    config = build(Config, keys, "The model's config")
    return replace(card, config=config, sentences=b""), Private(paths, card.sentences)


def remember(checksum: str, private: Private) -> None:
    with contextlib.suppress(JaxsltError):  # The model file is whole without it.
        files.write(files.cache_folder() / "models" / checksum, msgspec.json.encode(private))


def recall(checksum: str, card: Card) -> Card | None:
    """The whole card, if this user wrote the file."""
    try:
        encoded = (files.cache_folder() / "models" / checksum).read_bytes()
        private = msgspec.json.decode(encoded, type=Private)
        config = build(Config, to_keys(card.config) | private.paths, "The cache")
    except (OSError, msgspec.DecodeError, JaxsltError):
        return None
    return replace(card, config=config, sentences=private.sentences)
