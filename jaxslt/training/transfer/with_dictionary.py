"""How a run that was trained from a dictionary is adapted: it goes on with all of its data.

A few clips alone can undo some of what the model has learnt from the untranslated ones.
"""

import os
from pathlib import Path

from jaxslt.config.loading import ConfigSource, Tree, resolve, to_keys
from jaxslt.config.schema import FURTHER_DATA, Config
from jaxslt.errors import JaxsltError
from jaxslt.storage import layout
from jaxslt.trained.card import Card
from jaxslt.training.rounds import records

_RECIPE: Tree = {
    "data.replay.with_dictionary": True,
    "data.max_frames": None,
    "decode.max_length": None,
    "train.epochs": None,
    "train.validate_every": None,
    "train.rounds.after": 0.4,
    "train.rounds.count": 2,
}
_LEAST_STEPS, _SHARE_OF_STEPS = 500, 1 / 3  # It takes this share of the parent's steps.
# These are the beginnings of keys.
_KEPT = (*(f"data.{name}" for name in FURTHER_DATA), "data.stitching.", "kl.updates.")
_REPLAYED = ("data.train", "data.root", "data.fps", "data.columns.")
_FIXED = ("data.pose.", "data.replay.root", "data.replay.fps", "data.replay.columns.")
_TURN_OFF = "To adapt without the dictionary, set data.replay.with_dictionary to false."


def source_for(
    base: Card, parent: Path, run: Path, plain: ConfigSource, inherited: Tree
) -> ConfigSource | None:
    """Return the keys of an adaptation with the parent's dictionary, or None if it has none.

    Args:
        base: the parent's card, or the run's own if it has begun.
        parent: the model to adapt.
        run: the run's folder.
        plain: the keys of an ordinary adaptation, which hold the user's.
        inherited: the keys that every adaptation takes from `base`.
    """
    data, keys = base.config.data, to_keys(base.config)

    def with_recipe(recipe: Tree) -> ConfigSource:
        return ConfigSource(plain.recipe, recipe).with_own(plain.own_keys)

    if (run / layout.RECORD).exists():
        return with_recipe(keys) if data.replay.with_dictionary else None
    # `data.replay` can describe the data of only one earlier run. A model file has no rounds.
    if not (data.dictionary and data.sentences and parent.is_dir()) or base.config.train.init_from:
        return None
    recipe = inherited | _RECIPE | {key: x for key, x in keys.items() if key.startswith(_KEPT)}
    for key in keys:
        if key.startswith(_REPLAYED):
            recipe[key.replace("data.", "data.replay.", 1)] = keys[key]
    steps = round(_SHARE_OF_STEPS * (base.config.train.steps or 0))
    recipe["train.steps"] = max(_LEAST_STEPS, steps)
    if data.untranslated:
        latest = records.latest(layout.run_that_owns(parent) or parent)
        recipe["data.stitching.mirrored"] = latest.mirrors_dictionary
    wanted = resolve(with_recipe(recipe).keys, "The adaptation")
    if not wanted.data.replay.with_dictionary:
        return None
    _require_readable(wanted, recipe)
    return with_recipe(recipe)


def _require_readable(wanted: Config, recipe: Tree) -> None:
    """Refuse to go on if the parent's files are gone, or would be read in another way."""
    keys = to_keys(wanted)
    if changed := [key for key in keys if key.startswith(_FIXED) and keys[key] != recipe[key]]:
        raise JaxsltError(
            f"With another {changed[0]}, the parent's dictionary would be misread. {_TURN_OFF}"
        )
    for name in FURTHER_DATA:
        if (path := getattr(wanted.data, name)) and not os.path.exists(path):
            raise JaxsltError(
                f"`adapt` goes on training with the parent's data.{name}, but {path} is not there. "
                f"If it has moved, set data.{name}. {_TURN_OFF}"
            )
