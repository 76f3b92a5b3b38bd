"""Sets up a new run: builds its model's card from the training data, and makes its record."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from jaxslt import progress
from jaxslt.backend import runtime
from jaxslt.config.schema import AugmentConfig, Config
from jaxslt.data import inputs, labels, vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.model import parts
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.layers import Params
from jaxslt.model.posterior import point_values
from jaxslt.model.variables import flatten
from jaxslt.scoring import recitation
from jaxslt.storage import checkpoints, migrations, runs
from jaxslt.trained.card import Card, Model
from jaxslt.trained.tracing import downsampling
from jaxslt.training.training_data import TrainingData
from jaxslt.training.transfer import language_model, parent_card


def _require_room(card: Card, extensions: Extensions) -> None:
    """Refuse a model whose parameters, gradients and two moments alone would not fit."""
    params = card.structure(extensions).variables["params"]
    weights = sum(x.size for x in point_values(params).values())
    trained = parts.trained(params, card.config.train.freeze)
    needed = _bytes(params) + 3 * _bytes(trained)
    if needed > (memory := runtime.device_memory()):
        remedy = "Lower model.width, model.feed_forward or the number of layers."
        if card.pretrained:
            remedy = "Set model.rank and text.cut_vocabulary, or take a smaller model."
        raise JaxsltError(
            f"A model of {weights:,} weights needs at least {needed / 1e9:,.1f} GB to train, and "
            f"the device has {memory / 1e9:,.1f} GB. {remedy}"
        )


def _bytes(params: Params) -> int:
    return sum(x.size * x.dtype.itemsize for x in flatten(params).values())


def _require_parts(card: Card, extensions: Extensions) -> None:
    """Refuse to freeze a part that the network lacks, or all of its parts."""
    params, freeze = card.structure(extensions).variables["params"], card.config.train.freeze
    present = sorted(parts.present(params))
    if absent := [part for part in freeze if part not in present]:
        raise JaxsltError(
            f"train.freeze names {listing(absent)}, which this network lacks. "
            f"Its parts are: {listing(present) or 'none that jaxslt knows'}."
        )
    if not parts.trained(params, freeze):
        raise JaxsltError("train.freeze leaves nothing to train. Take a part out of it.")


def new_record(
    config: Config,
    data: TrainingData,
    extensions: Extensions = NONE,
    origin: runs.Origin | None = None,
    like: inputs.Inputs | None = None,
    meanwhile: Callable[[Card], None] = lambda card: None,
) -> runs.RunRecord:
    """Return the record of a run that has not begun.

    `like` is the inputs of a trained model, if the clips were read as that model reads them.
    `meanwhile` gets the card before its slowest part is made, the detector of mirrored clips.
    """
    parent = _load_parent(config)
    card = _new_card(config, data, extensions, parent.card if parent else None, like)
    meanwhile(card)
    if (data.used or data.untranslated) and not (like and parent):
        # A detector that learns from stitched clips fails on real ones.
        card = replace(card, inputs=inputs.with_mirror_detector(card.inputs, *data.filmed()))
    return runs.RunRecord(
        version=migrations.RUN_VERSION,
        fingerprints=data.fingerprints(),
        environments=[runs.current_environment()],
        card=card,
        gloss_fingerprints=data.gloss_fingerprints(card),
        origin=origin,
        parent=checkpoints.checksum(parent.variables) if parent else None,
    )


def _load_parent(config: Config) -> Model | None:
    """Load the model that `train.init_from` names. Without one, refuse the keys that need it."""
    if config.train.keep_segmenter and config.train.init_parts:
        raise JaxsltError(
            "train.keep_segmenter needs the whole parent. With train.init_parts, set "
            "train.segmenter_steps to train a new segmenter."
        )
    if config.train.init_from:
        return runs.load_model(Path(config.train.init_from))
    needs_a_parent = {
        "train.init_parts": bool(config.train.init_parts),
        "train.freeze_statistics": config.train.freeze_statistics,
        "train.keep_segmenter": config.train.keep_segmenter,
        "kl.parent.prior": config.kl.parent.prior != "none",
    }
    if given := [key for key, is_set in needs_a_parent.items() if is_set]:
        raise JaxsltError(f"{given[0]} needs a trained model. Name one in train.init_from.")
    return None


def _new_card(
    config: Config,
    data: TrainingData,
    extensions: Extensions,
    parent: Card | None,
    like: inputs.Inputs | None,
) -> Card:
    """Fit the vocabulary, the preparation of the inputs and the CTC labels to the used clips."""
    clips = data.labelled
    sentences = [clip.text for clip in clips]
    chosen = parent_card.chosen_parts(config)
    parent_of_words = parent if "embeddings" in chosen else None
    prepared, pretrained = data.fitted_inputs(config.data), None
    if parent:
        prepared = parent_card.inputs(parent, config, clips, prepared)
    if like and parent:  # The clips may state no rate or units, and the model keeps its own.
        if not like.fps:
            parent.require_frame_rate(prepared.fps, data.train.name)
        prepared = replace(prepared, fps=like.fps, units=like.units)
    if config.model.pretrained:
        pretrained, words = language_model.describe(config, clips, extensions, parent_of_words)
        prepared = language_model.with_glosses_as_text(prepared, words)
    elif parent_of_words:
        words = parent_card.words(parent_of_words, config, sentences)
    else:
        words = vocabulary.build(sentences, config.text)
    if not prepared.pose and replace(config.data.augment, tempo=0.0) != AugmentConfig():
        progress.say(
            f"The clips are {prepared.describe()}, so of data.augment only the tempo applies. "
            "If they are points, name them with data.pose.layout: that reads signs far better."
        )
    ctc_labels = None
    if config.train.ctc_weight and parent_of_words and "ctc_head" in chosen:
        ctc_labels = parent_card.ctc_labels(parent_of_words, config, clips, words)
    elif config.train.ctc_weight:
        ctc_labels = labels.choose(clips, words, config.train.ctc_labels)
    card = Card(
        config,
        words,
        prepared,
        max_length=max(len(words.encode(sentence)) for sentence in sentences) + 1,
        labels=ctc_labels,
        extensions=extensions.names(),
        longest_clip=data.longest_clip(prepared),
        sentences=recitation.hashes(sentences),
        pretrained=pretrained,
    )
    if parent:
        card = parent_card.with_history(parent, card)
    _require_parts(card, extensions)
    _require_room(card, extensions)
    if extensions.encoder or extensions.network:
        card = replace(card, downsampling=downsampling(card.network(extensions), card.features))
    if card.labels and not card.structure(extensions).has_ctc_head:
        raise JaxsltError(
            "train.ctc_weight is set, but Extensions.network returns no logits of a CTC head. "
            "Return them from `encode`, or set train.ctc_weight to 0."
        )
    if card.labels:
        joint_wanted = config.decode.ctc_weight > 0
        size = card.frames_per_position
        labels.report(card.labels, data.translated, size, joint_wanted=joint_wanted)
    return card
