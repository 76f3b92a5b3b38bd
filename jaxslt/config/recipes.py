"""Lets a run or a study keep the values that its recipe and the defaults had when it began.

Both may improve between releases. What the user set is never replaced here, so resuming still
compares it with the run's record, and refuses a difference.
"""

from collections.abc import Collection
from pathlib import Path

from jaxslt.config.loading import PATH_KEYS, ConfigSource, Tree, resolve, to_keys
from jaxslt.config.schema import SPLITS, Config

KEPT_NOTICE = "This began before its recipe or a default changed, and keeps its earlier values."

_UNSET = object()
# Data may move while a run rests, so these have today's values.
_LOCATION_KEYS = (*PATH_KEYS, "data.synthetic")
# The keys whose default has changed in some release.
_CHANGED_DEFAULTS = ("data.max_frames", "train.epochs")
# The keys that have changed in a recipe whose runs may not have recorded its name.
_CHANGED_IN_RECIPES = (
    *("data.stride", "data.pool", "model.initial_means", "model.initial_sigma"),
    *("train.learning_rate", "train.validate_every"),
    *("decode.alpha", "decode.max_length", "decode.block_repeats"),
)


def recipe_values(source: ConfigSource) -> Tree:
    """Return every key's value under the recipe alone, without what the user set."""
    return to_keys(resolve(source.recipe_keys, f"The recipe {source.recipe}"))


def earlier_values(
    source: ConfigSource, recorded: Config, user_keys: Collection[str] | None
) -> Tree:
    """Return the values of a run's recorded config that its recipe and the defaults no longer give.

    Args:
        source: the config with which the run is to resume.
        recorded: the config with which it began.
        user_keys: the keys that the user set then. None if the run did not record them.
    """
    if not source.recipe:
        return earlier_defaults(source, recorded, user_keys or ())
    keys = to_keys(recorded).keys() - _LOCATION_KEYS
    if user_keys is None:
        keys = {*_CHANGED_DEFAULTS, *_CHANGED_IN_RECIPES}
    changed = _changed(keys, source, recorded, user_keys or ())
    return changed | _earlier_splits(source, recorded, user_keys or ())


def earlier_defaults(source: ConfigSource, recorded: Config, user_keys: Collection[str]) -> Tree:
    """Do as `earlier_values` does, but only for the keys that today's recipe leaves unset."""
    return _changed(set(_CHANGED_DEFAULTS) - source.recipe_keys.keys(), source, recorded, user_keys)


def settings_differ(first: ConfigSource, second: ConfigSource) -> bool:
    """Say whether two configs differ in more than where their data is."""
    keys = (first.keys | second.keys).keys() - _LOCATION_KEYS
    return any(first.keys.get(key, _UNSET) != second.keys.get(key, _UNSET) for key in keys)


def _changed(
    keys: set[str], source: ConfigSource, recorded: Config, user_keys: Collection[str]
) -> Tree:
    """Return the recorded values of those `keys` that the user did not set, if they differ now."""
    today, then = recipe_values(source), to_keys(recorded)
    keys = keys - set(user_keys)
    # The length that the user asks for now is not cut short, unless the other ends a decay.
    if source.own_keys.get("train.steps"):
        keys.discard("train.epochs")
    if source.own_keys.get("train.epochs") and recorded.train.decay == "none":
        keys.discard("train.steps")
    if "train.epochs" in user_keys and then["train.steps"] is None:  # The user's epochs unset it.
        keys.discard("train.steps")
    return {key: then[key] for key in keys if then[key] != today[key]}


def _earlier_splits(source: ConfigSource, recorded: Config, user_keys: Collection[str]) -> Tree:
    """Return the files that the recipe named then, in today's `data.folder` if there is one."""
    if source.keys.get("data.synthetic"):
        return {}
    files: Tree = {}
    for split in SPLITS:
        key, path = f"data.{split}", getattr(recorded.data, split)
        if key in user_keys or key in source.keys:
            continue
        is_in_folder = isinstance(path, str) and source.keys.get("data.folder")
        files[key] = Path(path).name if is_in_folder else path
    return files
