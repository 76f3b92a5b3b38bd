"""A study's YAML file: which variants to train with which seeds, and what to tabulate."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from jaxslt.config import loading
from jaxslt.config.schema import Config, Count, Section, Seed
from jaxslt.errors import JaxsltError
from jaxslt.signjoey.config import read


class Settings(Section, frozen=True):
    title: str = "Study"
    note: str = ""
    seeds: Annotated[tuple[Seed, ...], Meta(min_length=1)] = (1, 2, 3)
    samples: tuple[Count, ...] = (1, 4, 16)
    confidence: bool = True
    tune: bool = False
    examples: Count = 8


@dataclasses.dataclass(frozen=True)
class Plan:
    settings: Settings
    variants: dict[str, dict[int, Config]]  # By name, then by seed.


def load_plan(name: str, overrides: loading.Overrides) -> Plan:
    """`overrides` are config keys, and apply to every variant."""
    path, home = loading.locate(name, Path.cwd(), loading.shipped_folder() / "studies")
    tree = loading.read_yaml(path)
    variants = tree.pop("variants", None)
    if not isinstance(variants, dict) or not variants:
        raise JaxsltError(
            f"{path} has no `variants`. Add a line such as `stochastic: small` under it."
        )
    settings = loading.build(Settings, tree, str(path))
    if len(set(settings.seeds)) < len(settings.seeds):
        raise JaxsltError(f"{path}: a seed is listed twice. Remove one.")

    def configs(variant: str, entry: Any) -> dict[int, Config]:
        if not isinstance(variant, str) or not re.fullmatch(r"\w[\w .+=-]{0,60}", variant):
            raise JaxsltError(f"{path}: {variant!r} cannot name a folder. Use letters and digits.")
        entry = dict(entry) if isinstance(entry, dict) else {"base": entry}
        base = entry.pop("base", None)
        keys = loading.read_keys(str(base), home, read) if base else {}
        keys |= loading.anchor(entry, home) | loading.parse_overrides(overrides)
        where = f"{path}, variant {variant}"
        return {seed: loading.resolve(keys | {"seed": seed}, where) for seed in settings.seeds}

    return Plan(settings, {variant: configs(variant, entry) for variant, entry in variants.items()})
