"""Before the first step: the data, and a new run's record or the check that a run may resume."""

import dataclasses
import functools
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from jaxslt import files, progress
from jaxslt.backend import runtime
from jaxslt.config.loading import to_keys
from jaxslt.config.schema import SPLITS, AugmentConfig, Config, DataConfig
from jaxslt.data import corpus as corpora
from jaxslt.data import inputs, labels, synthetic, vocabulary
from jaxslt.data.batching import Batches
from jaxslt.data.clips import Clip
from jaxslt.data.published import warn_if_not_as_published
from jaxslt.errors import CannotResume, JaxsltError, listing
from jaxslt.evaluation import recitation
from jaxslt.model.card import Card
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.storage import runs
from jaxslt.training import distillation, finetuning

# Where data lies may change, since the fingerprints hold what it is.
_MAY_CHANGE = (*(f"data.{key}" for key in (*SPLITS, "root", "synthetic")), "train.tensorboard")
UNUSED = ("decode.weights", "decode.beam", "decode.alpha")  # Validation has its own.
_ROLES = ("id", "text", "gloss", "signer", "path")
_PATHS = ("text.vocabulary", "train.init_from", "train.distilled")

Clips = Mapping[str, Sequence[Mapping[str, Any]]]  # Those given in memory, by split.


@dataclasses.dataclass(frozen=True)
class Data:
    train: corpora.Corpus
    used: list[int]  # The training clips within data.max_frames.
    dev: corpora.Corpus
    distilled: list[tuple[int, Clip]]  # Training clips once more, with a teacher's sentence.

    def fingerprints(self) -> dict[str, str]:
        train = dataclasses.replace(
            self.train, clips=self.train.clips + [clip for _, clip in self.distilled]
        )
        return {"train": train.fingerprint(), "dev": self.dev.fingerprint()}

    def batches(self, card: Card) -> Batches:
        examples = [(index, self.train.clips[index]) for index in self.used] + self.distilled
        (used, clips), config = zip(*examples, strict=True), card.config

        def augmented(index: int, most: int, random: np.random.RandomState) -> inputs.Source:
            values = self.train.read(used[index])
            return card.inputs.augmented(values, config.data.augment, most, random)

        plain = config.data.augment == AugmentConfig() or card.inputs.glosses
        rate = config.text.subword_dropout
        return Batches(
            lambda index: card.inputs.of_clip(self.train, used[index]),
            [card.inputs.length(clip.frames) for clip in clips],
            [card.vocabulary.encode(clip.text) for clip in clips],
            size=config.train.batch_size,
            buckets=config.train.buckets,
            seed=config.seed,
            labels=list(map(card.labels.of, clips)) if card.labels else None,
            augment=None if plain else augmented,
            respell=functools.partial(card.vocabulary.with_dropout, rate=rate) if rate else None,
            growth=2 * rate,
        )


def require_room(config: Config, words: int = 0) -> None:
    """Refuses a model whose weights, gradients and two moments alone would not fit."""
    model = config.model
    layers = model.encoder_layers + model.decoder_layers
    squares = 4 * (layers + model.decoder_layers) + model.convolutions * model.convolution_frames
    weights = model.width * (squares * model.width + 2 * layers * model.feed_forward + 2 * words)
    needed, memory = 16 * weights * (1 + (model.weights == "gaussian")), runtime.device_memory()
    if needed > memory:
        raise JaxsltError(
            f"A model of {weights:,} weights needs at least {needed / 1e9:,.1f} GB to train, and "
            f"the device has {memory / 1e9:,.1f} GB. Lower model.width, model.feed_forward or the "
            "number of layers."
        )


def with_clips(config: Config, run: Path, clips: Clips) -> Config:
    manifests = {split: str(run.absolute() / "clips" / f"{split}.jsonl") for split in clips}
    made_up = config.data.synthetic and "train" not in clips
    return replace(config, data=replace(config.data, **manifests, synthetic=made_up))


def save_clips(config: Config, clips: Clips) -> None:
    """Puts clips from memory in the run, so that it resumes and is evaluated like any other."""
    names = {role: getattr(config.data.columns, role) or role for role in _ROLES}
    for split, given in clips.items():
        manifest, rows = Path(getattr(config.data, split)), []
        for number, clip in enumerate(progress.track(given, f"Saving {split}", len(given))):
            row = {names[role]: str(clip[role]) for role in _ROLES if clip.get(role) is not None}
            if clip.get("frames") is not None:
                path, array = Path(split, f"{number}.npy"), io.BytesIO()
                np.save(array, np.asarray(clip["frames"]), allow_pickle=False)
                if split == "test" or not manifest.exists():  # The others cannot have changed.
                    files.write(manifest.parent / path, array.getvalue())
                row[names["path"]] = str(manifest.parent / path if config.data.root else path)
            rows.append(json.dumps(row, ensure_ascii=False) + "\n")
        files.write(manifest, "".join(rows))


def with_synthetic_data(config: Config, run: Path) -> Config:
    if not config.data.synthetic:
        return config
    progress.say(f"The corpus is synthetic, made in {run / runs.SYNTHETIC}. Nobody signed it.")
    manifests = synthetic.write_corpus(run.absolute() / runs.SYNTHETIC)
    return replace(config, data=replace(config.data, **manifests))


def load_split(data: DataConfig, split: str) -> corpora.Corpus:
    if not (paths := getattr(data, split)):
        raise JaxsltError(f"data.{split} is not set. Add --set data.{split}=MANIFEST.")
    try:
        corpus = corpora.load(paths, data, split).checked(references=True)
    except JaxsltError as error:
        raise JaxsltError(f"data.{split}: {error}") from error
    warn_if_not_as_published(paths)
    return corpus


def load_data(config: Config, clips: Clips | None = None) -> Data:
    if clips and "test" in clips:
        corpora.of_mappings(clips["test"], config.data, "test")
    splits = {}
    for split in ("train", "dev"):
        if clips and split in clips:
            splits[split] = corpora.of_mappings(clips[split], config.data, split)
        else:
            splits[split] = load_split(config.data, split)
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
    return Data(train, used, dev, distillation.examples(config.train.distilled, train, used))


def new_record(config: Config, data: Data, extensions: Extensions = NONE) -> runs.Record:
    clips = [data.train.clips[index] for index in data.used]
    sentences = [clip.text for clip in clips]
    words = vocabulary.build(sentences, config.text)
    require_room(config, len(words))
    prepared = inputs.fit(data.train, data.used, config.data)
    if config.train.init_from:
        parent = runs.load_model(Path(config.train.init_from)).card
        words, prepared = finetuning.inherit(parent, config, words, prepared)
    if not prepared.pose and replace(config.data.augment, tempo=0.0) != AugmentConfig():
        progress.say(
            f"data.train has {prepared.describe()}, so of data.augment only the tempo applies. "
            "If they are points, name them with data.pose.layout: that reads signs far better."
        )
    card = Card(
        config,
        words,
        prepared,
        max_length=max(len(words.encode(sentence)) for sentence in sentences) + 1,
        labels=labels.choose(clips, words, config.train.ctc_labels)
        if config.train.ctc_weight
        else None,
        extensions=extensions.names(),
        sentences=recitation.hashes(sentences, words),
    )
    if card.labels:
        size = prepared.stride * config.model.frame_pool
        labels.report(card.labels, clips, size, joint_wanted=config.decode.ctc_weight > 0)
    return runs.Record(runs.VERSION, data.fingerprints(), [runs.current_environment()], card)


def resumed_record(config: Config, data: Data, run: Path, extensions: Extensions) -> runs.Record:
    record, latest = runs.read_record(run), runs.latest_progress(run)
    before, now = to_keys(record.card.config), to_keys(config)
    per_epoch = -(-(len(data.used) + len(data.distilled)) // config.train.batch_size)
    # Under a decay, another number of steps would change the rate of those already taken.
    ends = {"train.epochs": per_epoch} | (
        {"train.steps": 1} if config.train.decay == "none" else {}
    )

    def allowed(key: str) -> bool:
        return (
            key in (*_MAY_CHANGE, *UNUSED)
            or now[key] == before[key]
            or (key in _PATHS and now[key] and before[key])
            or (key in ends and (now[key] or np.inf) * ends[key] >= (latest.step if latest else 0))
        )

    differences = [f"{k} was {before[k]} and is now {now[k]}" for k in now if not allowed(k)]
    differences += [
        f"data.{split} has other clips, sentences or features"
        for split, fingerprint in data.fingerprints().items()
        if fingerprint != record.fingerprints[split]
    ]
    if (used := record.card.extensions).keys() != extensions.names().keys():
        names = [f"{role}={name}" for role, name in used.items()]
        differences.append(f"it began with jaxslt.Extensions({', '.join(names)})")
    if config.text.vocabulary and config.text.level != "subword":
        tokens = vocabulary.read_tokens(Path(config.text.vocabulary))
        differences += ["text.vocabulary has other tokens"] * (
            tokens != record.card.vocabulary.tokens
        )
    if differences:
        raise CannotResume(
            f"{run} cannot resume, and is unchanged: {'; '.join(differences)}.",
            f"Use {run / 'config.yaml'} as the config, or choose another `out=`.",
        )
    environments = record.environments
    if (current := runs.current_environment()) != environments[-1]:
        progress.say("Versions or devices have changed, so rounding may differ from here on.")
        environments = [*environments, current]
    card = replace(record.card, config=config)
    return runs.Record(runs.VERSION, record.fingerprints, environments, card)
