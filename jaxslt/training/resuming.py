"""Decides which config a run resumes with, and refuses what would make it another run."""

import math
from pathlib import Path

from msgspec.structs import replace

from jaxslt import progress
from jaxslt.config import loading, recipes
from jaxslt.config.loading import PATH_KEYS, PRETRAINED_KEY, ConfigSource, Overrides, Tree, to_keys
from jaxslt.config.schema import FURTHER_DATA, Columns, Config
from jaxslt.data import vocabulary
from jaxslt.errors import CannotResume
from jaxslt.model.extensions import Extensions
from jaxslt.storage import migrations, runs
from jaxslt.trained.card import Card
from jaxslt.training.training_data import TrainingData

# These keys do not affect training. Validation has its own search.
_FREE_KEYS = (
    # The data's fingerprints tell whether these still give the same clips.
    *(f"data.columns.{role}" for role in Columns.__struct_fields__),
    "data.pose.units",
    "train.tensorboard",
    "train.segmenter_steps",
    "decode.weights",
    "decode.beam",
    "decode.alpha",
    "decode.search_with_means",
    "decode.lookahead",
)


def config_for_run(name: str, run: Path, *overrides: Overrides) -> tuple[Config, runs.Origin]:
    """Load a run's config. If the run has begun, a shipped recipe keeps the values it had then."""
    source = loading.read_source(name, Path.cwd()).overridden(*overrides)
    return config_of_source(source, run, name)


def config_of_source(source: ConfigSource, run: Path, name: str) -> tuple[Config, runs.Origin]:
    """Do what `config_for_run` does, for keys that have been read. Errors call them `name`."""
    if (run / runs.RECORD).exists():
        earlier = earlier_values(source, runs.read_record(run))
        source = recipes.with_earlier_values({name: source}, {name: earlier})[name]
    return loading.resolve(source.keys, name), runs.Origin(source.recipe, source.own_keys)


def earlier_values(source: ConfigSource, record: runs.RunRecord) -> Tree:
    """Return the values that a run keeps, because its recipe or a default has changed since."""
    config, origin = record.card.config, record.origin
    user_keys = origin.settings if origin else {}
    if source.recipe is None or (origin and origin.recipe != source.recipe):
        # This is another config than the run's recipe, so every value that it sets must agree.
        defaults = set(record.changed_defaults) - source.recipe_keys.keys()
        return recipes.changed_values(source, config, user_keys, defaults)
    keys = to_keys(config) if origin else record.changed_in_recipes
    changed = recipes.changed_values(source, config, user_keys, keys)
    return changed | recipes.earlier_splits(source, config, user_keys)


def resumed_record(
    config: Config,
    data: TrainingData,
    run: Path,
    extensions: Extensions,
    origin: runs.Origin | None = None,
) -> runs.RunRecord:
    """Return the record with which a run goes on, or raise `CannotResume` with what differs."""
    record = runs.read_record(run)
    latest = runs.latest_progress(run)
    if data.fingerprints() != record.fingerprints:
        earlier = data.with_clips(migrations.with_earlier_ids)
        if earlier.fingerprints() == record.fingerprints:
            data = earlier
    differences = [
        *_config_differences(record.card.config, config, data, latest.step if latest else 0),
        *_data_differences(record, config, data),
        *_extension_differences(record.card, extensions),
    ]
    if differences:
        raise CannotResume(
            f"{run} cannot resume, and is unchanged: {'; '.join(differences)}.",
            f"Use {run / 'config.yaml'} as the config, or choose another `out=`.",
        )
    extensions.warn_of_other_names(record.card.extensions, run)
    environments = record.environments
    if (current := runs.current_environment()) != environments[-1]:
        progress.say("Versions or devices have changed, so rounding may differ from here on.")
        environments = [*environments, current]
    # Resuming through the run's own config.yaml must not make it forget its recipe.
    if origin is None or origin.recipe is None:
        origin = record.origin
    return replace(
        record,
        environments=environments,
        card=replace(record.card, config=config),
        gloss_fingerprints=data.gloss_fingerprints(record.card),
        origin=origin,
    )


def _config_differences(
    recorded: Config, given: Config, data: TrainingData, steps_taken: int
) -> list[str]:
    before, now = to_keys(recorded), to_keys(given)
    per_epoch = math.ceil(data.epoch / given.train.batch_size)
    reaches_the_latest_step = given.train.last_step(per_epoch) >= steps_taken

    def may_change(key: str) -> bool:
        if key in _FREE_KEYS or key == "data.synthetic":
            return True
        if key in PATH_KEYS:
            # Any file may move. The data's fingerprints tell whether it is still the same data.
            return key.startswith("data.") or bool(before[key] and now[key])
        if key == PRETRAINED_KEY:  # Its folder may move too.
            return Path(before[key] or "").is_absolute() and Path(now[key] or "").is_absolute()
        if data.is_mixed:  # The run's length sets the steps of its rounds.
            return False
        if key == "train.epochs":
            ends_the_decay = given.train.decay != "none" and given.train.steps is None
            return not ends_the_decay and reaches_the_latest_step
        if key == "train.steps":
            # Under a decay, another number of steps would change the rate of those already taken.
            return given.train.decay == "none" and reaches_the_latest_step
        return False

    return [
        f"{key} was {before[key]} and is now {now[key]}"
        for key in now
        if now[key] != before[key] and not may_change(key)
    ]


def _data_differences(record: runs.RunRecord, config: Config, data: TrainingData) -> list[str]:
    differences = []
    now = data.fingerprints()
    for key in ("dev", *FURTHER_DATA):
        if (key in record.fingerprints) != (key in now):
            differences.append(f"it began {'without' if key in now else 'with'} data.{key}")
    glosses, stored_glosses = data.gloss_fingerprints(record.card), record.gloss_fingerprints
    for split, fingerprint in now.items():
        if fingerprint != record.fingerprints.get(split, fingerprint):
            differences.append(f"data.{split} has other clips, sentences or features")
        elif split in stored_glosses and glosses[split] != stored_glosses[split]:
            differences.append(f"data.{split} has other glosses")
    if config.text.vocabulary and config.text.level != "subword":
        tokens = vocabulary.read_tokens(Path(config.text.vocabulary))
        if tokens != record.card.vocabulary.tokens:
            differences.append("text.vocabulary has other tokens")
    return differences


def _extension_differences(card: Card, extensions: Extensions) -> list[str]:
    if card.extensions.keys() == extensions.names().keys():
        return []
    return [f"it began with {described_extensions(card)}"]


def described_extensions(card: Card) -> str:
    """Write the extensions that a model was trained with as the Python call that makes them."""
    arguments = ", ".join(f"{role}={name}" for role, name in card.extensions.items())
    return f"jaxslt.Extensions({arguments})"
