"""The description of a user's data: where the clips are, and how they are read.

Every function that takes data builds a `DataSpec`, and gives it to a function of `opening.py`.
"""

import dataclasses
import math
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jaxslt.config.loading import absolute
from jaxslt.config.schema import SPLITS, Columns, DataConfig
from jaxslt.data.poses.targets import Target
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import AnyPath

# A manifest, several manifests whose features are joined by clip id, or one mapping for each clip.
Data = AnyPath | Sequence[AnyPath] | Iterable[Mapping[str, Any]]


class MissingSplit(JaxsltError):
    """A config names no file for a split. The caller adds the remedy to the message."""

    def __init__(self, split: str) -> None:
        super().__init__(f"data.{split} is not set.")


def is_paths(data: object) -> bool:
    """Return whether `data` is a path or a list of paths, and not clips in memory."""
    if isinstance(data, list | tuple) and data:
        return all(isinstance(each, str | os.PathLike) for each in data)
    return isinstance(data, str | os.PathLike)


@dataclasses.dataclass(frozen=True)
class DataSpec:
    """Where some clips are, and how they are read. Build it with one of its class methods.

    Attributes:
        name: what messages call the data.
        config: how clips are read. Its `root` and `fps` are those that hold for this data.
        paths: the manifests, if the data is in files.
        mappings: one mapping for each clip, if the data is in memory.
        bare_clips: arrays, paths or strings of glosses, which have no ids and no sentences.
        split: the rows to read from a table that has several splits.
        columns: the columns that the caller named. They must exist.
        is_own_split: the config itself names this data. Then `config.columns` must exist too.
            In other data, they are used where the table has them.
        target: what points are converted to, if they are read for a trained model.
    """

    name: str
    config: DataConfig
    paths: tuple[Path, ...] = ()
    mappings: tuple[Mapping[str, Any], ...] | None = dataclasses.field(default=None, repr=False)
    bare_clips: tuple[Any, ...] | None = dataclasses.field(default=None, repr=False)
    split: str | None = None
    columns: Columns = dataclasses.field(default_factory=Columns)
    is_own_split: bool = False
    target: Target | None = None

    @classmethod
    def of_split(
        cls,
        config: DataConfig,
        split: str,
        *,
        root: AnyPath | None = None,
        columns: Mapping[str, str] | None = None,
        fps: float | None = None,
    ) -> "DataSpec":
        """Describe a config's or a model's own split. Raise `MissingSplit` if it has none."""
        _require_split_name(split)
        if not (paths := getattr(config, split)):
            raise MissingSplit(split)
        return cls(
            f"data.{split}",
            _with_options(config, root, fps),
            _as_paths(paths),
            split=split,
            columns=_as_columns(columns),
            is_own_split=True,
        )

    @classmethod
    def of(
        cls,
        data: Data,
        config: DataConfig,
        *,
        split: str | None = None,
        root: AnyPath | None = None,
        columns: Mapping[str, str] | None = None,
        fps: float | None = None,
        name: str = "data",
    ) -> "DataSpec":
        """Describe data that a user passed as the argument `name`. `config.root` is ignored."""
        if split is not None:
            _require_split_name(split)
        config = _with_options(replace(config, root=None), root, fps)
        spec = cls(name, config, split=split, columns=_as_columns(columns))
        if isinstance(data, str | os.PathLike):
            return dataclasses.replace(spec, paths=_as_paths(data))
        if not isinstance(data, Iterable) or isinstance(data, Mapping):
            raise JaxsltError(
                f"{name} must be a path or a list of clips, not {type(data).__name__}."
            )
        items: tuple[Any, ...] = tuple(data)  # An iterator can be read only once.
        if is_paths(items):
            return dataclasses.replace(spec, paths=_as_paths(items))
        return dataclasses.replace(spec, mappings=items)

    @classmethod
    def of_key(cls, config: DataConfig, key: str) -> "DataSpec":
        """Describe the data that one of `FURTHER_DATA` names. Of several splits, train is read."""
        read_as = _for_replay(config) if config.replay.with_dictionary else config
        return cls(f"data.{key}", read_as, _as_paths(getattr(config, key)), split="train")

    @classmethod
    def of_replay(cls, config: DataConfig) -> "DataSpec":
        """Describe the clips of `data.replay.train`, which must be set."""
        assert config.replay.train
        return cls("data", _for_replay(config), _as_paths(config.replay.train), split="train")

    @classmethod
    def of_clips(
        cls, clips: Iterable[Any], config: DataConfig, fps: float | None = None
    ) -> "DataSpec":
        """Describe a list of arrays, paths of clips, or strings of glosses."""
        is_one_clip = isinstance(clips, str) or getattr(clips, "ndim", 3) < 3
        if is_one_clip or not isinstance(clips, Iterable):
            raise JaxsltError("translate takes a list of clips. Write translate([clip]).")
        return cls("clips", _with_options(config, None, fps), bare_clips=tuple(clips))


def _for_replay(config: DataConfig) -> DataConfig:
    """Return the config with the root, the columns and any frame rate of `data.replay`."""
    replay = config.replay
    return replace(config, root=replay.root, columns=replay.columns, fps=replay.fps or config.fps)


def _require_split_name(split: object) -> None:
    """Refuse any name but train, dev and test."""
    if split not in SPLITS:
        raise JaxsltError(f"There is no split {split!r}. Use train, dev or test.")


def _as_paths(paths: AnyPath | Sequence[AnyPath]) -> tuple[Path, ...]:
    if isinstance(paths, str | os.PathLike):
        return (Path(paths),)
    return tuple(Path(path) for path in paths)


def _with_options(config: DataConfig, root: AnyPath | None, fps: float | None) -> DataConfig:
    """Return the config with the caller's root and frame rate in place of its own."""
    if root:
        if not isinstance(root, str | os.PathLike):
            raise JaxsltError(f"`root=` must be a path, not {root!r}.")
        config = replace(config, root=str(absolute(os.fspath(root), Path.cwd())))
    if fps:
        if not (isinstance(fps, numbers.Real) and 0 < fps < math.inf):
            raise JaxsltError(f"`fps=` cannot be {fps!r}. Give the frames per second, such as 25.")
        config = replace(config, fps=float(fps))
    return config


def _as_columns(columns: Mapping[str, str] | None) -> Columns:
    if not columns:
        return Columns()
    if not isinstance(columns, Mapping):
        raise JaxsltError('Name each column with its role, as in `columns={"text": "Satz"}`.')
    roles = Columns.__struct_fields__
    for role, name in columns.items():
        if role not in roles:
            raise JaxsltError(f"`columns=` has the unknown key {role}. Use {listing(roles)}.")
        if not isinstance(name, str | None):
            raise JaxsltError(f"`columns=` has {name!r} for {role}. Give the column's name.")
    return Columns(**columns)
