"""Lets a run or a study keep the values that a shipped recipe had when it began.

A recipe may improve between releases. What the user set is never replaced here, so resuming still
compares it with the run's record, and refuses a difference.
"""

import dataclasses
from collections.abc import Collection

from jaxslt.config.loading import PATH_KEYS, ConfigSource, Tree, resolve, to_keys
from jaxslt.config.schema import Config

KEPT_NOTICE = "This began before the shipped recipe changed, and keeps its earlier values."

# Data may move while a run rests, so these always have today's values.
_LOCATION_KEYS = (*PATH_KEYS, "data.synthetic")

# The first release's values, for runs whose record does not name their recipe.
_FIRST_BEST: Tree = {
    "model.initial_means": "paper",
    "model.initial_sigma": None,
    "train.learning_rate": 0.004,
}
_FIRST_GLOSS2TEXT = _FIRST_BEST | {"train.validate_every": 1000}
_FIRST_RELEASE: dict[str | None, Tree] = {
    "best": _FIRST_BEST,
    "best-baseline": _FIRST_BEST,
    "gloss2text": _FIRST_GLOSS2TEXT,
    "gloss2text-baseline": _FIRST_GLOSS2TEXT | {"decode.alpha": 1.7},
}


def recipe_config(source: ConfigSource) -> Config:
    """Return the config of the recipe alone, without what the user set."""
    return resolve(source.recipe_keys, f"The recipe {source.recipe}")


def with_recorded_values(
    source: ConfigSource, recorded: Config, except_keys: Collection[str] = ()
) -> ConfigSource:
    """Give the recipe the values of a recorded config. If none differs, the result equals `source`.

    `except_keys` are those whose recorded value came from the user, and not from the recipe.
    """
    today = to_keys(recipe_config(source))
    skipped = {*_LOCATION_KEYS, *except_keys}
    changed = {
        key: value
        for key, value in to_keys(recorded).items()
        if key not in skipped and value != today[key]
    }
    return dataclasses.replace(source, recipe_keys=source.recipe_keys | changed)


def began_in_first_release(source: ConfigSource, recorded: Config) -> bool:
    """Say whether a recorded config has the values that the recipe had in the first release."""
    used = to_keys(recorded)
    matches = [
        used[key] == value
        for key, value in _FIRST_RELEASE.get(source.recipe, {}).items()
        if key not in source.own_keys and not key.startswith("decode.")  # A search may change.
    ]
    return bool(matches) and all(matches)


def with_first_release_values(source: ConfigSource) -> ConfigSource:
    """Give the recipe the values that it had in the first release."""
    earlier = _FIRST_RELEASE.get(source.recipe, {})
    return dataclasses.replace(source, recipe_keys=source.recipe_keys | earlier)
