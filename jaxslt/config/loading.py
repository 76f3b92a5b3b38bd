"""From a YAML file or a shipped name, and `--set` overrides, to a checked `Config`."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import yaml

from jaxslt.config import signjoey
from jaxslt.config.conversion import build, key_types, parts_of
from jaxslt.config.schema import SPLITS, Config, DataConfig
from jaxslt.errors import JaxsltError
from jaxslt.files import read_text
from jaxslt.progress import say

Tree = dict[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]  # As `--set` takes them, or by key.
Reader = Callable[[Path], Tree]


def _holds_paths(kind: msgspec.inspect.Type) -> bool:
    marks = (part.extra for part in parts_of(kind) if isinstance(part, msgspec.inspect.Metadata))
    return any(mark and mark.get("path") for mark in marks)


# Every dotted key that holds a path, or a tuple of paths.
PATH_KEYS = tuple(key for key, kind in key_types(Config).items() if _holds_paths(kind))
_SPLITS = tuple(f"data.{split}" for split in SPLITS)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert, so `1e-3` is a number and `007` is not."""

    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null|Null|NULL|)$"), None)
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])


def shipped_folder() -> Path:
    """Inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def locate(name: str, folder: Path, shipped: Path) -> tuple[Path, Path]:
    """The YAML file that `name` means, and the folder that paths in it are relative to."""
    path = absolute(name, folder)
    if path.is_file():
        is_shipped = path.parent.resolve() == shipped.resolve()
        return path, Path.cwd() if is_shipped else path.parent
    names = sorted(file.stem for file in shipped.glob("*.yaml"))
    if name in names:
        return shipped / f"{name}.yaml", Path.cwd()
    raise JaxsltError(f"{name} is neither a YAML file nor a shipped name ({', '.join(names)}).")


def _parse(text: str, where: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f", line {mark.line + 1}" if mark else ""
        raise JaxsltError(f"{where}{line}: {problem}. Correct the YAML there.") from error


def read_yaml(path: Path) -> Tree:
    text = read_text(path).replace("\xa0", " ").expandtabs(4)
    tree = _parse(text, path)
    if not isinstance(tree, dict):
        raise JaxsltError(f"{path} holds no `key: value` lines. See docs/training.md.")
    return tree


def absolute(path: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder.absolute() / Path(path.replace("\\", "/")).expanduser()))


def flatten(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict) and prefix.count(".") < 4:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _joined(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_joined(item, folder) if isinstance(item, str) else item for item in value]
    return str(absolute(value, folder)) if isinstance(value, str) else value


def anchor(tree: Tree, folder: Path) -> Tree:
    """Dotted keys with absolute paths. Splits named beside a `data.folder` stay relative to it."""
    flat = dict(flatten(tree))
    paths = [key for key in PATH_KEYS if key in flat]
    if flat.get("data.folder"):
        paths = [key for key in paths if key not in _SPLITS]
    return flat | {key: _joined(flat[key], folder) for key in paths}


def read(path: Path) -> Tree:
    """Read a config file. One of SignJoey's is translated to our keys."""
    tree = read_yaml(path)
    if signjoey.recognize(tree):
        return signjoey.translate(dict(flatten(tree)), path)
    return tree


def load(name: str, *overrides: Overrides, read: Reader = read) -> Config:
    """Return the checked config of a shipped name or a file, under the overrides."""
    return resolve(overridden(read_keys(name, Path.cwd(), read), *overrides), name)


def read_keys(name: str, folder: Path, read: Reader = read, depth: int = 0) -> Tree:
    """A config's dotted keys, over those of its `base`."""
    path, home = locate(name, folder, shipped_folder())
    tree = read(path)
    base = tree.pop("base", None)
    if base is None:
        return anchor(tree, home)
    if depth > 16 or not isinstance(base, str):
        raise JaxsltError(f"{path}: `base` must name one other config, and must not loop.")
    return read_keys(base, path.parent, read, depth + 1) | anchor(tree, home)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's values, and paths.


def _given(overrides: Overrides) -> Tree:
    if isinstance(overrides, Mapping):
        return dict(flatten(json.loads(json.dumps(dict(overrides), default=_plain))))
    if not isinstance(overrides, list | tuple):
        raise JaxsltError('Settings map keys to values, as in {"train.steps": 400}.')
    flat: Tree = {}
    for override in overrides:
        key, equals, value = str(override).partition("=")
        if not equals:
            raise JaxsltError(f"--set {override} has no value. Write --set key=value.")
        structured = value[:1] in "[{'\"" or value in ("null", "~")
        parsed = _parse(value, f"--set {key}") if structured else value
        flat |= flatten({key.strip(): parsed})
    return flat


def overridden(keys: Tree, *overrides: Overrides) -> Tree:
    """A split's path is in the working folder if it is there, and else in `data.folder`."""
    given = {key: value for each in overrides for key, value in _given(each).items()}
    keys = keys | anchor(given, Path.cwd())

    def found(path: Any) -> Any:
        if not isinstance(path, str) or not isinstance(folder := keys.get("data.folder"), str):
            return list(map(found, path)) if isinstance(path, list) else _joined(path, Path.cwd())
        here, there = absolute(path, Path.cwd()), absolute(path, Path(folder))
        if here != there and os.path.exists(here) and os.path.exists(there):
            say(f"Reading {here}. For the one in data.folder, write {there}.")
        return str(here if os.path.exists(here) or not os.path.exists(folder) else there)

    return keys | {key: found(given[key]) for key in _SPLITS if key in given}


def parse_overrides(overrides: Overrides) -> Tree:
    return overridden({}, overrides)


def located(data: DataConfig, root: Any, columns: Mapping[str, str] | None) -> DataConfig:
    """With `--root` and `--column` over its own."""
    given = {"data.columns": columns or {}} | ({"data.root": root} if root else {})
    return resolve(to_keys(Config(data=data)) | parse_overrides(given), "--column").data


def resolve(flat: Tree, where: str) -> Config:
    flat = dict(flat)
    if isinstance(folder := flat.pop("data.folder", None), str):
        for split in SPLITS:
            flat[f"data.{split}"] = _joined(flat.get(f"data.{split}"), Path(folder))
    if flat.get("data.train"):
        flat["data.synthetic"] = False
    return build(Config, flat, where)


def to_keys(config: Config) -> Tree:
    return dict(flatten(msgspec.to_builtins(config)))


def to_yaml(config: Config) -> str:
    tree = msgspec.json.decode(msgspec.json.encode(config))
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True)
