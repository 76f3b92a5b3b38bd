"""From a YAML file or a shipped name, and `--set` overrides, to a checked `Config`."""

import difflib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import yaml

from jaxslt.config import signjoey
from jaxslt.config.schema import SPLITS, Config, DataConfig
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import read_text
from jaxslt.progress import say

Tree = dict[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]  # As `--set` takes them, or by key.
Reader = Callable[[Path], Tree]
S = TypeVar("S", bound=msgspec.Struct)

_PATHS = ("data.folder", "data.root", "text.vocabulary", "train.init_from", "train.distilled")
_SPLITS = tuple(f"data.{split}" for split in SPLITS)
_TRUTH = {"yes": "true", "on": "true", "no": "false", "off": "false"}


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
    splits = () if flat.get("data.folder") else _SPLITS
    return flat | {key: _joined(flat[key], folder) for key in _PATHS + splits if key in flat}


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


def build(kind: type[S], flat: Tree, where: str, prefix: str = "") -> S:
    """Converts dotted keys to a struct. An error names the key, its value and what is allowed."""
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values: Tree = {}
    for name in dict.fromkeys(key.split(".")[0] for key in flat):
        inner = {k.partition(".")[2]: v for k, v in flat.items() if k.startswith(f"{name}.")}
        if name not in fields:
            guess = difflib.get_close_matches(name.lower(), fields, 1)
            hint = f"Did you mean {prefix}{guess[0]}?" if guess else f"Use {listing(fields, 30)}."
            key = next(key for key in flat if key.split(".")[0] == name)
            raise JaxsltError(f"{where}: unknown key {prefix}{key}. {hint}")
        if isinstance(fields[name], type) and issubclass(fields[name], msgspec.Struct):
            if flat.get(name) is not None:
                raise JaxsltError(f"{where}: {prefix}{name} is a section. Set the keys inside it.")
            values[name] = build(fields[name], inner, where, f"{prefix}{name}.")
        else:
            values[name] = _convert(inner or flat[name], fields[name], f"{where}: {prefix}{name}")
    try:
        return kind(**values)
    except (TypeError, ValueError) as error:
        raise JaxsltError(f"{where}: {error}.") from error


def _convert(value: Any, kind: Any, label: str) -> Any:
    if kind is bool and isinstance(value, str):
        value = _TRUTH.get(value.lower(), value)
    elif isinstance(value, str) and re.fullmatch(r"\+?[\d_]*\.?\d*(e-?\d+)?", value):
        try:  # Spellings that JSON lacks: .5, 5., +5 and 4_000.
            msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            value = float(value) if re.fullmatch(r"\+?(\d+(_\d+)*\.?\d*|\.\d+)", value) else value
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        choices = re.findall(r"'([^']*)'", " ".join(re.findall(r"Literal\[.*?\]", str(kind))))
        expected = f"Use one of {', '.join(choices)}" if choices else str(error).split(", got")[0]
        shown = f"{value!r}" if isinstance(value, str | int | float | None) else "that"
        raise JaxsltError(f"{label} cannot be {shown}. {expected.replace('`', '')}.") from error


def to_keys(config: Config) -> Tree:
    return dict(flatten(msgspec.to_builtins(config)))


def to_yaml(config: Config) -> str:
    tree = msgspec.json.decode(msgspec.json.encode(config))
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True)
