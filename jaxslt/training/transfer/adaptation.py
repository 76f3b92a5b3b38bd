"""The recipe that adapts a trained model to a few clips, and the run that follows it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from jaxslt.config.loading import ConfigSource, Overrides, Tree, to_keys
from jaxslt.config.schema import (
    FURTHER_DATA,
    SPLITS,
    Config,
    KLParent,
    PlateauConfig,
    ReplayConfig,
    StitchingConfig,
)
from jaxslt.errors import CannotResume
from jaxslt.model import parts
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.storage import runs
from jaxslt.storage.checkpoints import Progress, checksum
from jaxslt.trained.card import Card
from jaxslt.training import loop, resuming
from jaxslt.training.training_data import ClipsInMemory
from jaxslt.training.transfer import with_dictionary

_NAME = "adapt"

# What `adapt` changes in the parent's config. It was chosen for `poses`.
RECIPE: Tree = {
    "train.steps": 80,
    "train.epochs": None,
    "data.max_frames": None,  # The parent's limits need not suit the new clips.
    "decode.max_length": None,
    "train.batch_size": 20,
    "train.buckets": 1,
    "train.optimizer": "muon",
    "train.learning_rate": 0.001,
    # A new word starts from random weights in these two parts, and has few steps to be learnt.
    "train.rates.embeddings": 4.0,
    "train.rates.ctc_head": 4.0,
    "train.warmup": 8,
    "train.decay": "linear",
    "train.weight_decay": 0.0,
    "train.decoupled_weight_decay": 0.0,
    "train.moving_average": 0.0,
    "train.freeze_statistics": True,  # A few clips of one signer would give skewed ones.
    "train.segmenter_steps": 0,
    "train.keep_segmenter": True,
    "train.validate_every": None,
}
# What changes if the parent's clips are replayed. They keep it from forgetting, as a prior does.
WITH_REPLAY: Tree = {"train.steps": 160, "kl.parent.prior": "none"}
_PRIOR_FACTORS = {"posterior": 0.01, "distance": 30.0}


def parent_card(parent: Path, run: Path, extensions: Extensions) -> Card:
    """Return the card that an adaptation builds on. A run that has begun needs no parent."""
    if not (run / runs.RECORD).exists():
        return runs.load_model(parent).with_extensions(extensions).card
    record = runs.read_record(run)
    if record.origin is None or record.origin.recipe != _NAME:
        cause = f"{run} holds a run that `adapt` did not begin"
    elif parent.exists() and record.parent != checksum(runs.load_model(parent).variables):
        cause = f"{run} began from another model than {parent}"
    else:
        return record.card
    raise CannotResume(f"{cause}, and is unchanged.", "Choose another `out=`.")


def adapt(
    base: Card,
    parent: Path,
    run: Path,
    overrides: Sequence[Overrides],
    clips: ClipsInMemory | None = None,
    extensions: Extensions = NONE,
) -> Progress:
    """Start or resume an adaptation. If it has begun, the recipe keeps the values it had then.

    Args:
        base: the result of `parent_card`.
        parent: the model to adapt.
        run: the run's folder.
        overrides: the keys that name the data, and then the user's settings.
        clips: the new clips, if they are in memory.
        extensions: the Python parts that the parent was trained with.
    """
    inherited = _inherited_keys(base)
    recipe = inherited | RECIPE | {"kl.parent.prior": _best_prior(base, parent, run)}
    source = ConfigSource(_NAME, recipe).overridden({"train.init_from": parent}, *overrides)
    if source.keys["data.replay.train"]:
        source = ConfigSource(_NAME, recipe | WITH_REPLAY).with_own(source.own_keys)
    source = with_dictionary.source_for(base, parent, run, source, inherited) or source
    if factor := _PRIOR_FACTORS.get(str(source.keys["kl.parent.prior"])):
        source = source.with_recipe_values({"kl.parent.factor": factor})
    config, origin = resuming.config_of_source(source, run, "The adaptation")
    try:
        return loop.train(config, run, clips, extensions, origin, like=base.inputs)
    except CannotResume as error:
        remedy = "Give the clips and settings that it began with, or choose another `out=`."
        raise CannotResume(error.cause, remedy) from error


def _best_prior(base: Card, parent: Path, run: Path) -> str:
    """Choose the parent's posterior where it has one. A run that has begun keeps its choice."""
    if (run / runs.RECORD).exists():
        return base.config.kl.parent.prior
    return "posterior" if runs.load_model(parent).has_posterior else "distance"


def _inherited_keys(base: Card) -> Tree:
    """Return the parent's config as the keys that the recipe builds on."""
    keys = to_keys(_without_own_run(base.config))
    if base.pretrained:
        keys["train.freeze"] = [x for x in base.config.train.freeze if x in parts.OF_LANGUAGE_MODEL]
        # This KL is divided by the number of clips. With a few, it would undo the parent's updates.
        keys["kl.updates.factor"] = 0.0
    if base.labels and base.labels.source == "text":
        keys["train.ctc_labels"] = "text"  # Even if the new clips have glosses.
    return keys


def _without_own_run(config: Config) -> Config:
    """Leave out what belongs to one run alone: its files, its parent, and what it froze."""
    files = dict.fromkeys(("folder", *SPLITS, *FURTHER_DATA, "root"))
    data = replace(config.data, **files, synthetic=False, replay=ReplayConfig())
    data = replace(data, stitching=StitchingConfig())
    train = replace(config.train, init_parts=(), freeze=(), distilled=None, tensorboard=False)
    train = replace(train, plateau=PlateauConfig())
    text, kl = replace(config.text, vocabulary=None), replace(config.kl, parent=KLParent())
    return replace(config, data=data, text=text, kl=kl, train=train)
