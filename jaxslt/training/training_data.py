"""The data of a training run: its train and dev splits, and the batches that are made of them."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from jaxslt import progress
from jaxslt.config.schema import AugmentConfig, Config, DataConfig
from jaxslt.data.batching import Batches
from jaxslt.data.clips import Clip
from jaxslt.data.corpus import Corpus, concatenated, labels_fingerprint, raise_problems
from jaxslt.data.corpus_examples import CorpusExamples
from jaxslt.data.frame_rates import unknown_rate_problems
from jaxslt.data.inputs import ClipInput, Inputs, fit, unstandardized
from jaxslt.data.manifests import manifests
from jaxslt.data.opening import open_corpus
from jaxslt.data.overlap import clips_within, shared_clips
from jaxslt.data.poses.units import mixture_problems
from jaxslt.data.saved_clips import save_corpus
from jaxslt.data.spec import DataSpec, MissingSplit
from jaxslt.errors import JaxsltError, listing
from jaxslt.preparation import synthetic
from jaxslt.segmentation.untranslated import open_untranslated
from jaxslt.stitching.dictionary import Dictionary, open_dictionary
from jaxslt.stitching.material import Material, gather
from jaxslt.storage import layout
from jaxslt.trained.card import Card
from jaxslt.training.transfer import replay, teacher_sentences

# The clips that a program gave as mappings, by split. They can be read more than once.
ClipsInMemory = Mapping[str, Iterable[Mapping[str, Any]]]

_LEAST_MIXED_EPOCH = 1000  # Stitched sentences never run out, so an epoch is a matter of choice.


@dataclasses.dataclass(frozen=True)
class TrainingData:
    """What a run trains and validates on.

    Attributes:
        train: the clips of `data.train`, and after them those of `data.replay.train`.
        used: the indices of the training clips that are within `data.max_frames`.
        dev: the clips for validation, unless the run has none.
        distilled: training clips once more, each with its index and with a teacher's sentence.
        repeated: the indices of clips that an epoch holds again, so that half of it is replayed.
        untranslated: the clips of `data.untranslated`, without any labels.
        material: what sentences are stitched from, if any are.
        dictionary: the signs of `data.dictionary`.
    """

    train: Corpus
    used: list[int]
    dev: Corpus | None
    distilled: list[tuple[int, Clip]]
    repeated: Sequence[int] = ()
    untranslated: Corpus | None = None
    material: Material | None = None
    dictionary: Dictionary | None = None

    @property
    def examples(self) -> list[tuple[int, Clip]]:
        """The clips of an epoch, each with its index in `train`.

        The run's own clips, the replayed ones and those with a teacher's sentence are shuffled
        together, so that an epoch holds each of them and a batch has clips of similar length.
        """
        indices = [*self.used, *self.repeated]
        return [(index, self.train.clips[index]) for index in indices] + self.distilled

    @property
    def is_mixed(self) -> bool:
        """Whether training draws from more than translated clips."""
        return bool(self.material or self.untranslated)

    @property
    def epoch(self) -> int:
        """The number of examples in an epoch."""
        if not self.is_mixed:
            return len(self.examples)
        return max(_LEAST_MIXED_EPOCH, len(self.labelled))

    @property
    def translated(self) -> list[Clip]:
        """The clips of `train` that are used."""
        return [self.train.clips[index] for index in self.used]

    @property
    def sentences(self) -> list[Clip]:
        """The sentences that are known: those of the translated clips, and the written ones."""
        if self.material is None:
            return self.translated
        return [clip for clip in self.translated if not clip.gloss] + self.material.written

    @property
    def labelled(self) -> list[Clip]:
        """Whatever has a sentence or glosses that the model must be able to write."""
        return self.translated + (self.material.labelled if self.material else [])

    @property
    def every_clip(self) -> list[Clip]:
        """All clips that were read."""
        entries = self.dictionary.corpus if self.dictionary else None
        corpora = (self.train, entries, self.untranslated, self.dev)
        return [clip for corpus in corpora if corpus for clip in corpus.clips]

    def filmed(self) -> tuple[Corpus, list[int]]:
        """Return the real clips of sentences, translated or not, and the indices of those used."""
        return _extended(self.train, self.used, self.untranslated)

    def shown(self) -> tuple[Corpus, list[int]]:
        """Return what `filmed` does, with a sample of the sentences stitched from a dictionary."""
        return _extended(*self.filmed(), self.dictionary.samples if self.dictionary else None)

    def with_clips(self, change: Callable[[list[Clip]], list[Clip]]) -> "TrainingData":
        """Return the data with each split's list of clips changed by a function."""
        train = dataclasses.replace(self.train, clips=change(self.train.clips))
        dev = self.dev and dataclasses.replace(self.dev, clips=change(self.dev.clips))
        distilled = [(at, replace(x, id=train.clips[at].id)) for at, x in self.distilled]
        return dataclasses.replace(self, train=train, dev=dev, distilled=distilled)

    def fitted_inputs(self, config: DataConfig) -> Inputs:
        """Work out how the model prepares its input. A dictionary's signs have set the rate."""
        corpus, used = self.shown()
        plain = self.dictionary.inputs if self.dictionary else None
        return fit(corpus, used, config, plain)

    def _with_dev(self, train: Corpus) -> dict[str, Corpus]:
        return {"train": train, "dev": self.dev} if self.dev else {"train": train}

    def longest_clip(self, inputs: Inputs) -> int:
        """Count the frames of the longest clip that is trained on, at the model's rate."""
        corpus, used = self.shown()
        return max(inputs.frame_count(corpus.clips[index]) for index in used)

    def fingerprints(self) -> dict[str, str]:
        """Return a hash of each split's ids, sentences and frames."""
        clips = self.train.clips + [clip for _, clip in self.distilled]
        train = dataclasses.replace(self.train, clips=clips)
        found = {split: corpus.fingerprint() for split, corpus in self._with_dev(train).items()}
        if self.untranslated:
            found["untranslated"] = self.untranslated.fingerprint()
        if self.material:
            found["sentences"] = labels_fingerprint(self.material.written)
        if self.dictionary:
            found["dictionary"] = labels_fingerprint(self.dictionary.corpus.clips)
        return found

    def gloss_fingerprints(self, card: Card) -> dict[str, str]:
        """Return a hash of each split's glosses, if the model's CTC head learns from glosses."""
        if card.labels is None or card.labels.source != "gloss":
            return {}
        return {split: x.gloss_fingerprint() for split, x in self._with_dev(self.train).items()}

    def batches(self, card: Card) -> Batches:
        """Return the training batches of the card's seed."""
        return Batches(self.corpus_examples(card), card.config.seed)

    def corpus_examples(self, card: Card) -> CorpusExamples:
        """Return the clips as examples, with the card's inputs, vocabulary and augmentation."""
        config = card.config
        indices, clips = zip(*self.examples, strict=True)
        read_frames = card.inputs.reader_of(self.train)

        def read(example: int) -> ClipInput:
            if card.inputs.glosses:
                return card.inputs.of_glosses(clips[example].gloss)
            return card.inputs.of_frames(read_frames(indices[example]))

        def read_augmented(example: int, most: int, random: np.random.RandomState) -> ClipInput:
            values = read_frames(indices[example])
            return card.inputs.augmented(values, config.data.augment, most, random)

        augments = config.data.augment != AugmentConfig() and not card.inputs.glosses
        rate = config.text.subword_dropout
        return CorpusExamples(
            read,
            [card.inputs.length_of(clip) for clip in clips],
            [card.vocabulary.encode(clip.text) for clip in clips],
            size=config.train.batch_size,
            buckets=config.train.buckets,
            labels=list(map(card.labels.of, clips)) if card.labels else None,
            augment=read_augmented if augments else None,
            respell=functools.partial(card.vocabulary.with_dropout, rate=rate) if rate else None,
            growth=2 * rate,
        )


def _extended(corpus: Corpus, used: list[int], more: Corpus | None) -> tuple[Corpus, list[int]]:
    if more is None:
        return corpus, used
    whole = concatenated(corpus, more)
    return whole, [*used, *range(len(corpus.clips), len(whole.clips))]


def open_training_data(
    config: Config,
    clips: ClipsInMemory | None = None,
    like: Inputs | None = None,
    warn: progress.Warn = progress.warn,
) -> TrainingData:
    """Read and check a run's splits. A split that is in `clips` is taken from there.

    With `like`, a trained model's inputs, points are converted to that model's layout and units.
    """
    target = None
    if like and like.pose:
        target = replace(like, pose=config.data.pose).target(config.data)
    in_memory = _specs(config, clips or {})

    def open_data(spec: DataSpec) -> Corpus:
        return open_corpus(dataclasses.replace(spec, target=target))

    def open_split(split: str) -> Corpus:
        return open_data(in_memory.get(split) or config_split(config.data, split))

    entries = None
    if config.data.dictionary:
        entries = open_dictionary(DataSpec.of_key(config.data, "dictionary"))
    if entries and not config.data.train:
        own = dataclasses.replace(entries, clips=[], locations=())
    else:
        own = open_split("train")
    if like:
        like.require(own.kind, own.width, own.name)
    replayed = open_data(DataSpec.of_replay(config.data)) if config.data.replay.train else None
    dev = open_split("dev") if config.validates else None
    for split in in_memory.keys() - {"train", "dev" if dev else ""}:
        open_split(split)  # The run keeps a copy of these clips, so they are checked too.
    for other in filter(None, (entries, replayed, dev)):
        Inputs(own.kind, own.width).require(other.kind, other.width, other.name)
    train = concatenated(own, replayed) if replayed else own

    limit = config.data.max_frames or math.inf
    used = [index for index, clip in enumerate(train.clips) if clip.frames <= limit]
    own_used = [index for index in used if index < len(own.clips)]
    if own.clips and not own_used:
        raise JaxsltError(f"Every training clip is over data.max_frames ({limit}). Raise it.")
    if too_long := [clip.id for clip in train.clips if clip.frames > limit]:
        progress.say(
            f"Leaving out {len(too_long)} training clips over data.max_frames ({limit}): "
            f"{listing(too_long, 3)}."
        )
    distilled = teacher_sentences.taught_clips(config.train.distilled, own, own_used)
    repeated = replay.balancing_repeats(own_used, used[len(own_used) :])
    data = TrainingData(train, used, dev, distilled, repeated)
    if config.data.stitches or config.data.untranslated:
        data = _with_further_data(data, config.data, entries)
    if data.material and data.material.lacking:
        warn(data.material.describe_lacking())
    raise_problems("The training data", mixture_problems(data.every_clip))
    return data


def _with_further_data(
    data: TrainingData, config: DataConfig, entries: Corpus | None
) -> TrainingData:
    """Add what sentences are stitched from, and the untranslated clips."""
    if data.train.kind == "gloss":
        raise JaxsltError(
            "A model of glosses has no frames to stitch. Set data.source to frames, or drop "
            "data.dictionary, data.sentences, data.untranslated and data.stitching.from_clips."
        )
    translated = data.translated
    plain = unstandardized(data.train, translated or (entries.clips if entries else []), config)
    if config.stitches:
        material = gather(config, entries, translated)
        dictionary = Dictionary.of(config, entries, material, plain) if entries else None
        data = dataclasses.replace(data, material=material, dictionary=dictionary)
    if config.untranslated:
        spec = DataSpec.of_key(config, "untranslated")
        untranslated = open_untranslated(spec, plain, data.longest_clip(plain))
        plain.require(untranslated.kind, untranslated.width, untranslated.name)
        data = dataclasses.replace(data, untranslated=untranslated)
    return data


def require_known_rates(data: TrainingData) -> None:
    """Refuse data in which only some clips have a frame rate."""
    raise_problems("The training data", unknown_rate_problems(data.every_clip))


def require_held_out_dev(config: Config, data: TrainingData, clips: ClipsInMemory) -> None:
    """Refuse a dev set that has training clips, and a dev or test set that has untranslated ones.

    A user who names the very same data for both splits means to score the training clips.
    """
    _require_held_out_of_untranslated(config, data, clips)
    if data.dev is None:
        return
    if not config.data.train:
        is_same_data = False
    elif "dev" in clips:
        is_same_data = clips["dev"] is clips.get("train")
    else:
        train, dev = (DataSpec.of_split(config.data, split).paths for split in ("train", "dev"))
        is_same_data = list(map(Path.resolve, train)) == list(map(Path.resolve, dev))
    if is_same_data and data.dev.clips == data.train.clips[: len(data.dev.clips)]:
        return
    if shared := shared_clips(data.dev, data.train):
        raise JaxsltError(
            f"data.dev has {len(shared):,} clips of data.train ({listing(shared, 3)}), so its "
            "scores would flatter the model. Take them out of one of the two, or set no data.dev."
        )
    manifests.require_one_split(data.dev.clips, "dev", "data.dev")


def _require_held_out_of_untranslated(
    config: Config, data: TrainingData, clips: ClipsInMemory
) -> None:
    """Refuse clips of dev or test that the model would translate for itself and then train on."""
    if data.untranslated is None:
        return
    in_memory = _specs(config, clips)
    for split in ("dev", "test"):
        if getattr(config.data, split):
            held_out = open_corpus(in_memory.get(split) or config_split(config.data, split))
            if shared := clips_within(held_out, data.untranslated):
                raise JaxsltError(
                    f"data.{split} has {len(shared):,} clips of data.untranslated "
                    f"({listing(shared, 3)}), so its scores would flatter the model. Take them "
                    "out of one of the two."
                )


def config_split(config: DataConfig, split: str) -> DataSpec:
    """Describe the split that a config names. If it names none, the error says how to set it."""
    try:
        return DataSpec.of_split(config, split)
    except MissingSplit as error:
        raise JaxsltError(f'{error} Add `settings={{"data.{split}": MANIFEST}}`.') from None


def with_clip_manifests(config: Config, run: Path, clips: ClipsInMemory) -> Config:
    """Return the config with the paths in the run at which `save_clips` will keep the clips."""
    paths = {split: str(run.absolute() / layout.CLIPS / f"{split}.jsonl") for split in clips}
    is_synthetic = config.data.synthetic and "train" not in clips
    return replace(config, data=replace(config.data, **paths, synthetic=is_synthetic))


def save_clips(config: Config, clips: ClipsInMemory) -> None:
    """Keep clips from memory in the run, so that it resumes and is evaluated like any other."""
    for split, spec in _specs(config, clips).items():
        save_corpus(spec, Path(getattr(config.data, split)))


def with_synthetic_data(config: Config, run: Path) -> Config:
    """Under `data.synthetic`, write the demo's corpus into the run and point the config to it."""
    if not config.data.synthetic:
        return config
    progress.say(f"The corpus is synthetic, made in {run / layout.SYNTHETIC}. Nobody signed it.")
    paths = synthetic.write_corpus(run.absolute() / layout.SYNTHETIC)
    return replace(config, data=replace(config.data, **paths))


def _specs(config: Config, clips: ClipsInMemory) -> dict[str, DataSpec]:
    return {split: DataSpec.of(given, config.data, name=split) for split, given in clips.items()}
