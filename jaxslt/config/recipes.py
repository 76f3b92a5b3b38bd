"""Lets a run or a study keep the values that its recipe and the defaults had when it began.

Both may improve between releases. What the user set is never replaced here, so resuming still
compares it with the run's record, and refuses a difference.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from jaxslt.config.loading import PATH_KEYS, ConfigSource, Tree, resolve, to_keys
from jaxslt.config.schema import SPLITS, Config
from jaxslt.progress import say

# Data may move while a run rests, so these keys always have today's values.
_LOCATION_KEYS = {*PATH_KEYS, "data.synthetic"}


def recipe_values(source: ConfigSource) -> Tree:
    """Return every key's value under the recipe alone, without what the user set."""
    return to_keys(resolve(source.recipe_keys, f"The recipe {source.recipe}"))


def changed_values(
    source: ConfigSource, recorded: Config, user_keys: Collection[str], keys: Collection[str]
) -> Tree:
    """Return the values of a run's config that today's recipe and defaults no longer give.

    Args:
        source: the config with which the run is to resume.
        recorded: the config with which it began.
        user_keys: the keys that the user set when it began. They are left out.
        keys: the keys to look at.
    """
    today, then = recipe_values(source), to_keys(recorded)
    keys = set(keys) - set(user_keys) - _LOCATION_KEYS
    # If the user now gives the run's length in steps, its earlier epochs must not cut it short.
    # The reverse holds too, unless the earlier steps set the decay of the learning rate.
    if source.own_keys.get("train.steps"):
        keys.discard("train.epochs")
    if source.own_keys.get("train.epochs") and recorded.train.decay == "none":
        keys.discard("train.steps")
    # Here it was not the recipe that left the steps unset, but the user, by giving epochs.
    if "train.epochs" in user_keys and then["train.steps"] is None:
        keys.discard("train.steps")
    return {key: then[key] for key in keys if then[key] != today[key]}


def earlier_splits(source: ConfigSource, recorded: Config, user_keys: Collection[str]) -> Tree:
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


def with_earlier_values(
    sources: Mapping[str, ConfigSource], earlier: Mapping[str, Tree]
) -> dict[str, ConfigSource]:
    """Give each named config its earlier values, and tell the user once if that changes any."""
    kept = {name: source.with_recipe_values(earlier[name]) for name, source in sources.items()}
    if any(_settings(kept[name]) != _settings(source) for name, source in sources.items()):
        say("This began before its recipe or a default changed, and keeps its earlier values.")
    return kept


def _settings(source: ConfigSource) -> Tree:
    """Return a config's keys without those that say where its data is."""
    return {key: value for key, value in source.keys.items() if key not in _LOCATION_KEYS}
