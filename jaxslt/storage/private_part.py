"""Keeps the private part of a model's card out of its file, in its author's data folder.

The private part is the config's paths, and the hashes of the training sentences, with which anyone
could test whether a sentence is in the corpus. It is stored under the file's checksum, so it is
found again when the file moves. A model translates the same with it and without it.
"""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from jaxslt import files, progress
from jaxslt.config.conversion import build
from jaxslt.config.loading import PATH_KEYS, PRETRAINED_KEY, Tree, to_keys
from jaxslt.config.schema import Config
from jaxslt.errors import JaxsltError
from jaxslt.storage import migrations
from jaxslt.trained.card import Card

VERSION = 1


class PrivatePart(msgspec.Struct, frozen=True):
    """A config's paths by their dotted keys, and the hashes of the training sentences."""

    paths: Tree
    sentences: bytes
    version: int = VERSION


def separate(card: Card) -> tuple[Card, PrivatePart]:
    """Return the card as it may be shared, and its private part."""
    keys = to_keys(card.config)
    paths = {key: keys.pop(key) for key in PATH_KEYS if keys[key] is not None}
    if card.pretrained and Path(keys[PRETRAINED_KEY]).is_absolute():
        paths[PRETRAINED_KEY], keys[PRETRAINED_KEY] = keys[PRETRAINED_KEY], card.pretrained.name
    config = build(Config, keys, "The model's config")
    return replace(card, config=config, sentences=b""), PrivatePart(paths, card.sentences)


def store(checksum: str, part: PrivatePart) -> None:
    """Keep a model file's private part. If that fails, warn: the file is whole without it."""
    try:
        files.write(_folder() / checksum, msgspec.json.encode(part))
    except JaxsltError:
        progress.warn(
            f"Could not write in {files.data_folder()}, so this model will not find its own data. "
            "Name it with `data=`, or set XDG_DATA_HOME to a folder that you can write in."
        )


def restored(checksum: str, card: Card) -> Card:
    """Return a model file's card with its private part, if this user has that part."""
    migrations.copy_private_parts(_folder())
    path = _folder() / checksum
    try:
        part = msgspec.json.decode(path.read_bytes(), type=PrivatePart)
        config = build(Config, to_keys(card.config) | part.paths, str(path))
    except (OSError, msgspec.DecodeError, JaxsltError):
        return card
    return replace(card, config=config, sentences=part.sentences)


def _folder() -> Path:
    return files.data_folder() / "models"
