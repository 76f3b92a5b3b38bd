"""Reads a YAML file or a shipped recipe, applies the user's overrides, and checks the result.

Until it is checked, a config is a flat dict of dotted keys, such as {"train.steps": "400"}.
"""

import dataclasses
import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import yaml

from jaxslt.config import signjoey
from jaxslt.config.conversion import build, has_mark, key_types
from jaxslt.config.schema import SPLITS, Config
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_text
from jaxslt.progress import say

Tree = dict[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]  # "key=value" texts, or values by key.


# Every dotted key that holds a path, or a tuple of paths.
PATH_KEYS = tuple(key for key, kind in key_types(Config).items() if has_mark(kind, "path"))
PRETRAINED_KEY = "model.pretrained"  # It holds a path only where that is absolute.
_SPLITS = tuple(f"data.{split}" for split in SPLITS)
_RUN_LENGTHS = ("train.steps", "train.epochs")
_LONGEST_CHAIN = 16  # A longer chain of `base` configs is taken for a loop.


@dataclasses.dataclass(frozen=True)
class ConfigSource:
    """A config's keys before they are checked, separated by who set them.

    Attributes:
        recipe: the name of the shipped recipe that the config is, or has as its `base`.
        recipe_keys: the values that come from that recipe.
        own_keys: the values from the user's files and overrides. They replace the recipe's.
    """

    recipe: str | None = None
    recipe_keys: Tree = dataclasses.field(default_factory=dict)
    own_keys: Tree = dataclasses.field(default_factory=dict)

    @property
    def keys(self) -> Tree:
        """All the keys together."""
        return self.recipe_keys | self.own_keys

    def with_own(self, keys: Tree) -> "ConfigSource":
        """Add keys that the user set."""
        recipe_keys = _without_other_length(self.recipe_keys, keys)
        own_keys = _without_other_length(self.own_keys, keys) | keys
        return ConfigSource(self.recipe, recipe_keys, own_keys)

    def with_recipe_values(self, keys: Tree) -> "ConfigSource":
        """Change the recipe's values. Those that the user set still replace them."""
        return dataclasses.replace(self, recipe_keys=self.recipe_keys | keys)

    def overridden(self, *overrides: Overrides) -> "ConfigSource":
        """Add the user's overrides."""
        return self.with_own(_override_keys(self.keys, overrides))


def _without_other_length(inherited: Tree, given: Tree) -> Tree:
    """Drop inherited epochs where steps are given, and the reverse, so that neither cuts a run."""
    kept = dict(inherited)
    for key, other in itertools.permutations(_RUN_LENGTHS):
        if given.get(key) is not None:
            kept.pop(other, None)
    return kept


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
    """Return the recipes' folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def locate(name: str, folder: Path, shipped: Path) -> tuple[Path, Path]:
    """Return the YAML file that `name` means, and the folder that paths in it are relative to."""
    path = absolute(name, folder)
    if path.is_file():
        return path, Path.cwd() if _is_in(shipped, path) else path.parent
    names = sorted(file.stem for file in shipped.glob("*.yaml"))
    if name in names:
        return shipped / f"{name}.yaml", Path.cwd()
    raise JaxsltError(f"{name} is neither a YAML file nor a shipped name ({', '.join(names)}).")


def _is_in(folder: Path, path: Path) -> bool:
    return path.parent.resolve() == folder.resolve()


def _parse(text: str, where: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        line = f", line {mark.line + 1}" if mark else ""
        raise JaxsltError(f"{where}{line}: {problem}. Correct the YAML there.") from error


def read_yaml(path: Path) -> Tree:
    """Read a YAML file of `key: value` lines. Every scalar stays text."""
    text = read_text(path).replace("\xa0", " ").expandtabs(4)
    tree = _parse(text, path)
    if not isinstance(tree, dict):
        raise JaxsltError(f"{path} holds no `key: value` lines. See docs/reference/training.md.")
    return tree


def absolute(path: str, folder: Path) -> Path:
    """Return the absolute form of a path that was written relative to `folder`."""
    return Path(os.path.normpath(folder.absolute() / Path(path.replace("\\", "/")).expanduser()))


def flatten(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of nested dicts under their dotted keys."""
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
    """Return the dotted keys, with each path made absolute by joining it to `folder`.

    Splits that are named beside a `data.folder` stay relative to that.
    """
    flat = dict(flatten(tree))
    paths = [key for key in PATH_KEYS if key in flat]
    if flat.get("data.folder"):
        paths = [key for key in paths if key not in _SPLITS]
    pretrained = flat.get(PRETRAINED_KEY)
    if isinstance(pretrained, str) and _names_a_folder(pretrained, folder):
        paths.append(PRETRAINED_KEY)
    return flat | {key: _joined(flat[key], folder) for key in paths}


def _names_a_folder(pretrained: str, folder: Path) -> bool:
    """Tell a folder from a name on the Hub. As in Transformers, a folder that exists wins."""
    if pretrained.startswith((".", "~")):
        return True
    return bool(pretrained) and absolute(pretrained, folder).is_dir()


def read(path: Path) -> Tree:
    """Read a config file. One of SignJoey's is translated to our keys."""
    tree = read_yaml(path)
    if signjoey.recognize(tree):
        return signjoey.translate(dict(flatten(tree)), path)
    return tree


def load(name: str, *overrides: Overrides) -> Config:
    """Return the checked config of a shipped name or a file, under the overrides."""
    return resolve(read_source(name, Path.cwd()).overridden(*overrides).keys, name)


def read_source(name: str, folder: Path, depth: int = 0) -> ConfigSource:
    """Read a config and the chain of its `base` configs. `name` may be relative to `folder`."""
    path, home = locate(name, folder, shipped_folder())
    tree = read(path)
    base = tree.pop("base", None)
    if base is None:
        source = ConfigSource()
    elif isinstance(base, str) and depth <= _LONGEST_CHAIN:
        source = read_source(base, path.parent, depth + 1)
    else:
        raise JaxsltError(f"{path}: `base` must name one other config, and must not loop.")
    source = source.with_own(anchor(tree, home))
    return ConfigSource(path.stem, source.keys) if _is_in(shipped_folder(), path) else source


def plain_values(tree: Mapping[str, Any]) -> Tree:
    """Return a copy of a Python caller's dict that has only lists, numbers and strings in it."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's, or a path.

    return json.loads(json.dumps(tree, default=plain))


def _parsed_overrides(overrides: Overrides) -> Tree:
    if isinstance(overrides, Mapping):
        return dict(flatten(plain_values(overrides)))
    if not isinstance(overrides, list | tuple):
        raise JaxsltError('Write overrides as in `settings={"train.steps": 400}`.')
    flat: Tree = {}
    for override in overrides:
        key, equals, value = str(override).partition("=")
        if not equals:
            raise JaxsltError(f'{key} has no value. Write `settings={{"{key}": VALUE}}`.')
        structured = value[:1] in "[{'\"" or value in ("null", "~")
        parsed = _parse(value, f"The value of {key}") if structured else value
        flat |= flatten({key.strip(): parsed})
    return flat


def _override_keys(keys: Tree, overrides: Sequence[Overrides]) -> Tree:
    """Return the overrides of `keys` as dotted keys with absolute paths."""
    given: Tree = {}
    for each in overrides:
        given |= _parsed_overrides(each)
    anchored = anchor(given, Path.cwd())
    data_folder = (keys | anchored).get("data.folder")
    splits = {key: _find_split(given[key], data_folder) for key in _SPLITS if key in given}
    return anchored | splits


def _find_split(path: Any, data_folder: Any) -> Any:
    """Look for a split's file in the working folder first, and then in `data.folder`."""
    if isinstance(path, list):
        return [_find_split(each, data_folder) for each in path]
    if not isinstance(path, str) or not isinstance(data_folder, str):
        return _joined(path, Path.cwd())
    here, there = absolute(path, Path.cwd()), absolute(path, Path(data_folder))
    if here != there and os.path.exists(here) and os.path.exists(there):
        say(f"Reading {here}. For the one in data.folder, write {there}.")
    return str(here if os.path.exists(here) or not os.path.exists(data_folder) else there)


def _split_in(folder: Path, split: str) -> str | None:
    """Return a folder's file for a split, as `data split` or as SignJoey would have named it."""
    found = [path.name for name in (f"{split}.tsv", f"*.{split}") for path in folder.glob(name)]
    if len(found) > 1:
        raise JaxsltError(f"{folder} has {listing(sorted(found))}. Name one in data.{split}.")
    return found[0] if found else None


def resolve(flat: Tree, where: str) -> Config:
    """Check dotted keys and return their config. `where` names their source in an error."""
    flat = dict(flat)
    if isinstance(folder := flat.pop("data.folder", None), str):
        names_its_files = "data.train" in flat and "data.dev" in flat
        for split in SPLITS:
            key = f"data.{split}"
            if key not in flat and not names_its_files:
                flat[key] = _split_in(Path(folder), split)
            flat[key] = _joined(flat.get(key), Path(folder))
    if flat.get("data.train") or flat.get("data.dictionary"):
        flat["data.synthetic"] = False
    return build(Config, flat, where)


def to_keys(config: Config) -> Tree:
    """Return every value of a config under its dotted key."""
    return dict(flatten(msgspec.to_builtins(config)))


def to_yaml(config: Config) -> str:
    """Write a config as YAML that `load` reads back."""
    tree = msgspec.json.decode(msgspec.json.encode(config))
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True)
