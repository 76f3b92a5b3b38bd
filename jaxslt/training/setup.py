"""Before the first step: the data, and a new run's record or the check that a run may resume."""

import dataclasses
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from jaxslt import progress
from jaxslt.config.loading import to_keys
from jaxslt.config.schema import SPLITS, Config
from jaxslt.data import corpus as corpora
from jaxslt.data import inputs, synthetic, vocabulary
from jaxslt.data.batching import Batches
from jaxslt.data.published import warn_if_not_as_published
from jaxslt.errors import JaxsltError, listing
from jaxslt.model.card import Card
from jaxslt.storage import runs
from jaxslt.training import finetuning

# Where data lies may change, since the fingerprints hold what it is.
_MAY_CHANGE = (*(f"data.{key}" for key in (*SPLITS, "root", "synthetic")), "train.tensorboard")
_UNUSED = ("decode.weights", "decode.beam", "decode.alpha")  # Validation has its own.
_PATHS = ("text.vocabulary", "train.init_from")
_MAY_RISE = ("train.steps", "train.epochs")


@dataclasses.dataclass(frozen=True)
class Data:
    train: corpora.Corpus
    used: list[int]  # The training clips within data.max_frames.
    dev: corpora.Corpus

    def fingerprints(self) -> dict[str, str]:
        return {"train": self.train.fingerprint(), "dev": self.dev.fingerprint()}

    def batches(self, card: Card) -> Batches:
        clips, config = [self.train.clips[index] for index in self.used], card.config
        return Batches(
            lambda index: card.inputs.of_clip(self.train, self.used[index]),
            [card.inputs.length(clip.frames) for clip in clips],
            [card.vocabulary.encode(clip.text) for clip in clips],
            size=config.train.batch_size,
            buckets=config.train.buckets,
            seed=config.seed,
        )


def with_synthetic_data(config: Config, run: Path) -> Config:
    if not config.data.synthetic:
        return config
    progress.say(f"The corpus is synthetic, made in {run / runs.SYNTHETIC}. Nobody signed it.")
    manifests = synthetic.write_corpus(run.absolute() / runs.SYNTHETIC)
    return replace(config, data=replace(config.data, **manifests))


def load_data(config: Config) -> Data:
    splits = {}
    for split in ("train", "dev"):
        if not (files := getattr(config.data, split)):
            raise JaxsltError(f"data.{split} is not set. Add --set data.{split}=MANIFEST.")
        try:
            splits[split] = corpora.load(files, config.data).checked(references=True)
        except JaxsltError as error:
            raise JaxsltError(f"data.{split}: {error}") from error
        warn_if_not_as_published(files)
    train, dev, limit = splits["train"], splits["dev"], config.data.max_frames or np.inf
    inputs.Inputs(train.kind, train.width).require(dev.kind, dev.width, dev.name)
    used = [index for index, clip in enumerate(train.clips) if clip.frames <= limit]
    if not used:
        raise JaxsltError(f"Every training clip is over data.max_frames ({limit}). Raise it.")
    if long := [clip.id for clip in train.clips if clip.frames > limit]:
        progress.say(
            f"Leaving out {len(long)} training clips over data.max_frames ({limit}): "
            f"{listing(long, 3)}."
        )
    return Data(train, used, dev)


def new_record(config: Config, data: Data) -> runs.Record:
    sentences = [data.train.clips[index].text for index in data.used]
    words = vocabulary.build(sentences, config.text)
    prepared = inputs.fit(data.train, data.used, config.data)
    if config.train.init_from:
        parent = runs.load_model(Path(config.train.init_from)).card
        words, prepared = finetuning.inherit(parent, config, words, prepared)
    longest = max(len(words.encode(sentence)) for sentence in sentences) + 1
    card = Card(config, words, prepared, longest)
    return runs.Record(runs.VERSION, data.fingerprints(), [runs.current_environment()], card)


def resumed_record(record: runs.Record, config: Config, data: Data, run: Path) -> runs.Record:
    before, now = to_keys(record.card.config), to_keys(config)

    def allowed(key: str) -> bool:
        # More steps would change the rate of those already taken.
        if key in _MAY_RISE and (key != "train.steps" or config.train.decay == "none"):
            return (now[key] or np.inf) >= (before[key] or np.inf)
        return (
            key in (*_MAY_CHANGE, *_UNUSED)
            or now[key] == before[key]
            or (key in _PATHS and now[key] and before[key])
        )

    differences = [f"{k} was {before[k]} and is now {now[k]}" for k in now if not allowed(k)]
    differences += [
        f"data.{split} has other clips, sentences or features"
        for split, fingerprint in data.fingerprints().items()
        if fingerprint != record.fingerprints[split]
    ]
    if config.text.vocabulary and config.text.level != "subword":
        tokens = vocabulary.read_tokens(Path(config.text.vocabulary))
        differences += ["text.vocabulary has other tokens"] * (
            tokens != record.card.vocabulary.tokens
        )
    if differences:
        raise JaxsltError(
            f"{run} cannot resume, and is unchanged: {'; '.join(differences)}. "
            f"Use {run / 'config.yaml'} as the config, or choose another --out."
        )
    environments = record.environments
    if (current := runs.current_environment()) != environments[-1]:
        progress.say("Versions or devices have changed, so rounding may differ from here on.")
        environments = [*environments, current]
    card = replace(record.card, config=config)
    return runs.Record(runs.VERSION, record.fingerprints, environments, card)
