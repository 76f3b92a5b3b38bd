"""Reads a study's plan from a YAML file or a dict: its settings, and each variant's config."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jaxslt.config import loading, recipes
from jaxslt.config.conversion import build
from jaxslt.config.loading import ConfigSource, Tree
from jaxslt.config.schema import SPLITS, Config
from jaxslt.errors import JaxsltError, listing
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.storage import runs
from jaxslt.studies.settings import PARENT, Adaptation, Settings
from jaxslt.studies.variants import Variant, baseline_extensions, baseline_of, runs_folder
from jaxslt.training import resuming

_CONFIG_KEYS = loading.to_keys(Config())
# These keys may have a list as their value. A list for any other key is a sweep.
_LIST_KEYS = {f"data.{split}" for split in SPLITS} | {
    key for key, value in _CONFIG_KEYS.items() if isinstance(value, list | tuple)
}
# A baseline ignores these keys, so a sweep over them needs only one baseline.
_STOCHASTIC_KEYS = r"kl\..*|model\.(weights|activation|competitors|initial_\w+|\w+_temperature)"
# The study sets these in a run's config, so their recorded values are not the recipe's.
_SET_BY_STUDY = {"seed", *(key for key in _CONFIG_KEYS if key.startswith("data.columns."))}


@dataclasses.dataclass(frozen=True)
class Plan:
    """A study's settings, and its variants by name, with sweeps and baselines written out.

    `adaptations` are the ways in which each run of a fold is adapted to its held-out signer.
    """

    settings: Settings
    variants: dict[str, Variant]
    adaptations: dict[str, Adaptation] = dataclasses.field(default_factory=dict)


def load_plan(
    plan: str | Mapping[str, Any],
    overrides: loading.Overrides = (),
    extensions: Mapping[str, Extensions] | None = None,
    out: Path | None = None,
) -> Plan:
    """Read and check a plan.

    Args:
        plan: a YAML file, a shipped name, or a dict with the same keys as such a file.
        overrides: config keys that apply to every variant.
        extensions: the extensions of some variants, by their names.
        out: the study's folder. If it has runs, shipped recipes keep the values they had then.
    """
    tree, where, home = _read(plan)
    entries, sweep = tree.pop("variants", None), tree.pop("sweep", None) or {}
    if not isinstance(entries, dict) or not entries:
        raise JaxsltError(
            f"{where} has no `variants`. Add a line such as `stochastic: small` under it."
        )
    if not isinstance(sweep, dict):
        raise JaxsltError(f"{where}: under `sweep`, write lines like `model.competitors: [2, 4]`.")
    adaptations = _adaptations(tree.pop("adaptations", None) or {}, home, where)
    settings = build(Settings, dict(loading.flatten(tree)), where)
    if adaptations and settings.folds != "signer":
        raise JaxsltError(f"{where}: adaptations need a held-out signer. Add `folds: signer`.")

    sources = {}
    for name, entry in entries.items():
        _require_folder_name(name, where)
        keys = dict(entry) if isinstance(entry, dict) else {"base": entry}
        base = keys.pop("base", None)
        source = loading.read_source(str(base), home) if base else ConfigSource()
        own_keys = loading.anchor(keys, home) | loading.anchor(sweep, home)
        sources[name] = source.with_own(own_keys).overridden(overrides)
    if out is not None:
        sources = _with_recorded_recipes(sources, out)

    extensions = extensions or {}
    variants: dict[str, Variant] = {}
    for name, source in sources.items():
        place = f"{where}, variant {name}"
        for label, variant in _expand(name, source, extensions, settings.baselines, place):
            if label.casefold() in map(str.casefold, variants):
                raise JaxsltError(f"{where}: two variants would be named {label}. Remove one.")
            variants[label] = variant
    names = dict.fromkeys([*sources, *variants])
    for name in extensions:
        if name not in names:
            raise JaxsltError(
                f"`extensions=` names {name!r}, which is not a variant of the study. "
                f"Use one of {listing(map(repr, names), 20)}."
            )
    return Plan(settings, variants, adaptations)


def _require_folder_name(name: object, where: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .+=-]{0,60}", name):
        raise JaxsltError(f"{where}: {name!r} cannot name a folder. Use letters and digits.")


def _adaptations(entries: Any, home: Path, where: str) -> dict[str, Adaptation]:
    """Read and check a plan's `adaptations`. Each has config keys, and perhaps `replay`."""
    if not isinstance(entries, dict) or not all(
        isinstance(x, dict | None) for x in entries.values()
    ):
        raise JaxsltError(f"{where}: under `adaptations`, write lines like `a: {{replay: true}}`.")
    adaptations: dict[str, Adaptation] = {}
    for name, entry in entries.items():
        _require_folder_name(name, where)
        if name.casefold() in map(str.casefold, (PARENT, *adaptations)):
            raise JaxsltError(f"{where}: two models would be named {name}. Rename the adaptation.")
        keys, place = loading.anchor(entry or {}, home), f"{where}, adaptation {name}"
        replay = {"replay": keys.pop("replay", False)}
        loading.resolve(keys, place)  # A wrong key is refused before anything is trained.
        adaptations[name] = replace(build(Adaptation, replay, place), settings=keys)
    return adaptations


def _read(plan: str | Mapping[str, Any]) -> tuple[Tree, str, Path]:
    """Return a plan's keys, its name for messages, and the folder that its paths start from.

    A config that is given in place of a plan means a study of that config and its baseline.
    """
    if isinstance(plan, Mapping):
        return loading.plain_values(plan), "The plan", Path.cwd()
    configs = loading.shipped_folder()
    shipped = configs / "studies"
    if plan in _names_in(configs) - _names_in(shipped):
        shipped = configs
    path, home = loading.locate(plan, Path.cwd(), shipped)
    tree = loading.read_yaml(path)
    if not tree.keys() & {"variants", "sweep", *Settings.__struct_fields__}:
        label = re.sub(r"\W", "_", path.stem)[:60]
        tree = {"title": path.stem, "baselines": True, "variants": {label: str(path)}}
    return tree, str(path), home


def _names_in(folder: Path) -> set[str]:
    return {file.stem for file in folder.glob("*.yaml")}


def _expand(
    name: str,
    source: ConfigSource,
    extensions: Mapping[str, Extensions],
    baselines: bool,
    where: str,
) -> Iterator[tuple[str, Variant]]:
    """Yield the named variants that one entry of the plan stands for, and then their baselines."""
    sweeps = _sweeps(source)
    if "seed" in sweeps:
        raise JaxsltError(f"{where}: a study sets each run's seed. List them as its `seeds`.")
    if empty := [key for key, values in sweeps.items() if not values]:
        raise JaxsltError(f"{where}: {empty[0]} is an empty list. Give it values to try.")
    common = extensions.get(name, NONE)
    for label, chosen in _combinations(name, sweeps):
        config = loading.resolve(source.keys | chosen, where)
        origin = runs.Origin(source.recipe, source.own_keys | chosen)
        yield label, Variant(config, extensions.get(label, common), origin)
    if not baselines:
        return

    ignored = {key for key in sweeps if re.fullmatch(_STOCHASTIC_KEYS, key)}
    keys = {key: value for key, value in source.keys.items() if key not in ignored}
    sweeps = {key: values for key, values in sweeps.items() if key not in ignored}
    for label, chosen in _combinations(f"{name} baseline", sweeps):
        config = loading.resolve(keys | chosen, where)
        baseline = Variant(baseline_of(config), extensions.get(label, baseline_extensions(common)))
        if baseline != Variant(config, common):
            # A baseline is not the recipe's config, but what the user set holds for it too.
            own_keys = {key: x for key, x in source.own_keys.items() if key not in ignored}
            yield label, dataclasses.replace(baseline, origin=runs.Origin(None, own_keys | chosen))


def _sweeps(source: ConfigSource) -> dict[str, list[Any]]:
    """Return the keys that list several values to try, with those values."""

    def is_sweep(key: str, value: Any) -> bool:
        if not isinstance(value, list):
            return False
        if key in _LIST_KEYS:
            return bool(value) and all(isinstance(item, list) for item in value)
        return True

    return {key: value for key, value in source.keys.items() if is_sweep(key, value)}


def _combinations(name: str, sweeps: dict[str, list[Any]]) -> Iterator[tuple[str, Tree]]:
    """Yield each combination of the swept values, with a name such as "ours model.heads=4"."""
    for values in itertools.product(*sweeps.values()):
        chosen = dict(zip(sweeps, values, strict=True))
        words = [name]
        for key, value in chosen.items():
            for_folder = re.sub(r"[^\w.+-]+", "_", str(value)).strip("_")[-40:]
            words.append(f"{key}={for_folder}")
        yield " ".join(words), chosen


def _with_recorded_recipes(sources: dict[str, ConfigSource], out: Path) -> dict[str, ConfigSource]:
    """Give the shipped recipes the values with which the study's runs began.

    A variant that has not begun follows the others wherever their recipes agree today, so that it
    can be compared with them.
    """
    begun = {}
    for name, source in sources.items():
        if record := _first_record(name, source, out):
            earlier = resuming.earlier_values(source, record)
            begun[name] = {key: x for key, x in earlier.items() if key not in _SET_BY_STUDY}

    def following_others(source: ConfigSource) -> Tree:
        ours = recipes.recipe_values(source)
        values: Tree = {}
        for name, earlier in begun.items():
            theirs = recipes.recipe_values(sources[name])
            values |= {key: value for key, value in earlier.items() if ours[key] == theirs[key]}
        return values

    waiting = {name: following_others(sources[name]) for name in sources.keys() - begun.keys()}
    return recipes.with_earlier_values(sources, begun | waiting)


def _first_record(name: str, source: ConfigSource, out: Path) -> runs.RunRecord | None:
    """Return the record of one run of a plan's entry, or None if none has begun."""
    for label, _ in _combinations(name, _sweeps(source)):
        for path in sorted(runs_folder(out, label).rglob(runs.RECORD)):
            return runs.read_record(path.parent)
    return None
