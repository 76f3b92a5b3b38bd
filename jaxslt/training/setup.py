"""Sets up a new run: builds its model's card from the training data, and makes its record."""

from pathlib import Path

from msgspec.structs import replace

from jaxslt import progress
from jaxslt.backend import runtime
from jaxslt.config.schema import AugmentConfig, Config
from jaxslt.data import inputs, labels, vocabulary
from jaxslt.errors import JaxsltError
from jaxslt.evaluation import recitation
from jaxslt.model.card import Card
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.posterior import point_values
from jaxslt.model.structure import downsampling, flatten
from jaxslt.storage import runs
from jaxslt.training import finetuning
from jaxslt.training.training_data import TrainingData


def _require_room(card: Card, extensions: Extensions) -> None:
    """Refuse a model whose parameters, gradients and two moments alone would not fit."""
    params = card.structure(extensions).variables["params"]
    weights = sum(x.size for x in point_values(params).values())
    needed = 4 * sum(x.size * x.dtype.itemsize for x in flatten(params).values())
    if needed > (memory := runtime.device_memory()):
        raise JaxsltError(
            f"A model of {weights:,} weights needs at least {needed / 1e9:,.1f} GB to train, and "
            f"the device has {memory / 1e9:,.1f} GB. Lower model.width, model.feed_forward or the "
            "number of layers."
        )


def new_record(
    config: Config,
    data: TrainingData,
    extensions: Extensions = NONE,
    origin: runs.Origin | None = None,
) -> runs.RunRecord:
    """Return the record of a run that has not begun."""
    card = _new_card(config, data, extensions)
    return runs.RunRecord(
        version=runs.VERSION,
        fingerprints=data.fingerprints(),
        environments=[runs.current_environment()],
        card=card,
        gloss_fingerprints=data.gloss_fingerprints(card),
        origin=origin,
    )


def _new_card(config: Config, data: TrainingData, extensions: Extensions) -> Card:
    """Fit the vocabulary, the preparation of the inputs and the CTC labels to the used clips."""
    clips = [data.train.clips[index] for index in data.used]
    sentences = [clip.text for clip in clips]
    words = vocabulary.build(sentences, config.text)
    prepared = inputs.fit(data.train, data.used, config.data)
    if config.train.init_from:
        parent = runs.load_model(Path(config.train.init_from)).card
        words, prepared = finetuning.inherit(parent, config, words, prepared)
    if not prepared.pose and replace(config.data.augment, tempo=0.0) != AugmentConfig():
        progress.say(
            f"data.train has {prepared.describe()}, so of data.augment only the tempo applies. "
            "If they are points, name them with data.pose.layout: that reads signs far better."
        )
    ctc_labels = None
    if config.train.ctc_weight:
        ctc_labels = labels.choose(clips, words, config.train.ctc_labels)
    card = Card(
        config,
        words,
        prepared,
        max_length=max(len(words.encode(sentence)) for sentence in sentences) + 1,
        labels=ctc_labels,
        extensions=extensions.names(),
        sentences=recitation.hashes(sentences),
    )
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
        labels.report(card.labels, clips, card.frames_per_position, joint_wanted=joint_wanted)
    return card
