"""A study's YAML file: which variants to train with which seeds, and what to tabulate."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from jaxslt.config import loading
from jaxslt.config.loading import Tree
from jaxslt.config.schema import SPLITS, Config, Count, ModelConfig, Section, Seed
from jaxslt.errors import JaxsltError

# Keys whose value may itself be a list. A list for any other is a sweep.
_LISTS = {f"data.{split}" for split in SPLITS} | {
    key for key, value in loading.to_keys(Config()).items() if isinstance(value, list | tuple)
}
_STOCHASTIC = r"kl\..*|model\.(weights|activation|competitors|initial_\w+|\w+_temperature)"
# Where SignJoey's ordinary layers differ from the paper's, besides weights and activation.
_SIGNJOEY: dict[str, Any] = {
    "encoder_attention_scale": 1.0,
    "feed_forward_scale": 1.0,
    "frame_norm_first": True,
    "logits_bias": False,
}


class NewSentences(Section, frozen=True):
    every: Annotated[int, Meta(ge=2)] | None = None
    first: Count = 1


class Settings(Section, frozen=True):
    title: str = "Study"
    note: str = ""
    seeds: Annotated[tuple[Seed, ...], Meta(min_length=1)] = (1, 2, 3)
    samples: tuple[Count, ...] = (1, 4, 16)
    confidence: bool = True
    tune: bool = False
    examples: Count = 8
    baselines: bool = False
    folds: Literal["signer"] | None = None
    new_sentences: NewSentences = NewSentences()

    def __post_init__(self) -> None:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is listed twice. Remove one")
        if self.folds and self.tune:
            raise ValueError("folds choose nothing on dev. Remove `tune`")
        if self.new_sentences != NewSentences() and not (self.folds and self.new_sentences.every):
            raise ValueError("new_sentences needs its `every`, and `folds: signer`")


@dataclasses.dataclass(frozen=True)
class Plan:
    settings: Settings
    variants: dict[str, dict[int, Config]]  # By name, then by seed.

    def runs(self, out: Path) -> Iterator[tuple[Path, Config]]:
        """The folders that are there, those of folds too."""
        for name, configs in self.variants.items():
            for seed, config in configs.items():
                for run in sorted((out / "runs" / name).rglob(f"seed{seed}")):
                    yield run, config


def baseline_of(config: Config) -> Config:
    """With ordinary weights and ReLU. The paper's own layers become SignJoey's, as in the paper."""
    model = config.model
    changes: dict[str, Any] = {"weights": "ordinary"}
    changes |= {
        k: "relu" for k in ("activation", "frame_activation") if getattr(model, k) == "lwta"
    }
    if all(getattr(model, key) == getattr(ModelConfig(), key) for key in _SIGNJOEY):
        changes |= _SIGNJOEY
    return replace(config, model=replace(model, **changes))


def load_plan(name: str, overrides: loading.Overrides) -> Plan:
    """`overrides` are config keys, and apply to every variant."""
    tree, path, home = _read(name)
    variants, sweep = tree.pop("variants", None), tree.pop("sweep", None) or {}
    if not isinstance(variants, dict) or not variants:
        raise JaxsltError(
            f"{path} has no `variants`. Add a line such as `stochastic: small` under it."
        )
    if not isinstance(sweep, dict):
        raise JaxsltError(f"{path}: under `sweep`, write lines like `model.competitors: [2, 4]`.")
    settings = loading.build(Settings, dict(loading.flatten(tree)), str(path))
    found: dict[str, Config] = {}
    for variant, entry in variants.items():
        if not isinstance(variant, str) or not re.fullmatch(r"\w[\w .+=-]{0,60}", variant):
            raise JaxsltError(f"{path}: {variant!r} cannot name a folder. Use letters and digits.")
        entry = dict(entry) if isinstance(entry, dict) else {"base": entry}
        base, where = entry.pop("base", None), f"{path}, variant {variant}"
        keys = loading.read_source(str(base), home).keys if base else {}
        keys |= loading.anchor(entry, home) | loading.anchor(sweep, home)
        keys = loading.overridden(keys, overrides)
        configs = list(_swept(variant, keys, where))
        if settings.baselines:
            shared = {k: x for k, x in keys.items() if not re.fullmatch(_STOCHASTIC, k)}
            shared |= {k: x for k, x in keys.items() if not _is_sweep(k, x)}
            configs += [
                (label, baseline_of(config))
                for label, config in _swept(f"{variant} baseline", shared, where)
                if baseline_of(config) != config
            ]
        for label, config in configs:
            if label.casefold() in map(str.casefold, found):
                raise JaxsltError(f"{path}: two variants would be named {label}. Remove one.")
            found[label] = config
    return Plan(
        settings, {n: {s: replace(c, seed=s) for s in settings.seeds} for n, c in found.items()}
    )


def _read(name: str) -> tuple[Tree, Path, Path]:
    """A config in place of a study stands for itself and its baseline."""
    shipped = loading.shipped_folder()
    only_config = name in {each.stem for each in shipped.glob("*.yaml")} - {
        each.stem for each in shipped.glob("studies/*.yaml")
    }
    path, home = loading.locate(name, Path.cwd(), shipped if only_config else shipped / "studies")
    tree = loading.read_yaml(path)
    if "variants" not in tree and not tree.keys() & {"sweep", *Settings.__struct_fields__}:
        label = re.sub(r"\W", "_", path.stem)[:60]
        tree = {"title": path.stem, "baselines": True, "variants": {label: str(path)}}
    return tree, path, home


def _is_sweep(key: str, value: Any) -> bool:
    if not isinstance(value, list):
        return False
    return key not in _LISTS or (bool(value) and all(isinstance(each, list) for each in value))


def _swept(variant: str, keys: Tree, where: str) -> Iterator[tuple[str, Config]]:
    """A named config for each combination of the listed values."""
    lists = {key: value for key, value in keys.items() if _is_sweep(key, value)}
    if "seed" in lists:
        raise JaxsltError(f"{where}: a study sets each run's seed. List them as its `seeds`.")
    if empty := [key for key, values in lists.items() if not values]:
        raise JaxsltError(f"{where}: {empty[0]} is an empty list. Give it values to try.")
    for values in itertools.product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        words = (re.sub(r"[^\w.+-]+", "_", str(value)).strip("_")[-40:] for value in values)
        label = " ".join([variant, *map("{}={}".format, lists, words)])
        yield label, loading.resolve(keys | chosen, where)
