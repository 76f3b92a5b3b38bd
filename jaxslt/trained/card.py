"""A trained model: its variables, and the card that says how to use them."""

import dataclasses
import functools
from typing import Annotated

import jax
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from jaxslt import keys
from jaxslt.backend import runtime
from jaxslt.config.schema import Config, Count, DecodeConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.errors import JaxsltError, listing
from jaxslt.model.extensions import IN_NETWORK, NONE, Extensions, missing_extension
from jaxslt.model.network import Mode, Network, TokenAxis
from jaxslt.model.posterior import point_values, posteriors
from jaxslt.model.t5.architecture import Pretrained
from jaxslt.model.t5.network import T5
from jaxslt.model.transformer.network import Transformer
from jaxslt.model.variables import Variables, flatten
from jaxslt.trained.segmenter_weights import Segmenter
from jaxslt.trained.tracing import Structure, call_every_layer, stored_collections, structure_of

Bits = float | np.ndarray  # For a whole matrix, or for each of its rows or columns.
_USUAL_MAX_FRAMES = 400


class Threshold(Struct, frozen=True):
    """The confidence under which sentences are withheld, and the error rate that it holds."""

    min_confidence: float
    max_error: float
    decoding: DecodeConfig  # The threshold holds only with these options.


class Card(Struct, frozen=True):
    """Everything about a model but its network's weights.

    Attributes:
        max_length: the tokens of the longest training sentence, with its end.
        calibration: points (a token's probability, its confidence) to join with straight lines.
        labels: what the CTC head predicts, if there is one.
        extensions: the names of the Python functions that it was trained with.
        sentences: hashes of the training sentences; see `scoring.recitation`.
        downsampling: the factor by which a user's encoder or network shortens a clip. It takes
            the place of model.frame_pool.
        longest_clip: the frames of the longest training clip, at `inputs.fps`. An imported model
            does not know it.
    """

    config: Config
    vocabulary: Vocabulary
    inputs: Inputs
    max_length: int
    calibration: Annotated[tuple[tuple[float, float], ...], Meta(min_length=2)] | None = None
    threshold: Threshold | None = None
    labels: Labels | None = None
    extensions: dict[str, str] = {}
    sentences: bytes = b""
    downsampling: int | None = None
    pretrained: Pretrained | None = None
    longest_clip: Count | None = None
    segmenter: Segmenter | None = None

    @property
    def sentence_frames(self) -> int:
        """The most frames that a training clip had, or that it could have if that is not known."""
        return self.longest_clip or self.config.data.max_frames or _USUAL_MAX_FRAMES

    @property
    def length_limit(self) -> int:
        """The most tokens that a search writes, unless the config or the user sets a limit."""
        return 2 * self.max_length  # A new sentence may be longer than any in training.

    def with_frame_rate(self, fps: float) -> "Card":
        """Return the card with the frame rate of its training clips, which it did not record."""
        if self.inputs.glosses:
            raise JaxsltError(
                "The model translates glosses, which have no rate. Drop `model_fps=`."
            )
        if self.inputs.fps not in (None, fps):
            raise JaxsltError(f"The model's frame rate is {self.inputs.fps:g}. Drop `model_fps=`.")
        data = replace(self.config.data, fps=self.config.data.fps or fps)
        config = replace(self.config, data=data)
        return replace(self, config=config, inputs=replace(self.inputs, fps=fps))

    def require_frame_rate(self, fps: float | None, what: object) -> None:
        """Refuse input that states its frame rate, if the model does not know its own."""
        if fps in (None, self.config.data.fps) or self.inputs.fps or self.inputs.glosses:
            return
        raise JaxsltError(
            f"{what} has {fps:.4g} frames a second, but the model does not know the rate of its "
            "training clips. Give that rate with `model_fps=`. `jaxslt export` takes this option "
            "too, and stores the rate in a model file."
        )

    @property
    def encoder_stride(self) -> int:
        """How many of the encoder's input frames make one position of its output."""
        return self.downsampling or self.config.model.frame_pool

    @property
    def frames_per_position(self) -> int:
        """How many of a clip's frames make one position of the encoder's output."""
        return self.inputs.stride * self.encoder_stride

    def frames_covered(
        self, start: int, end: int, clip_frames: int, fps: float | None = None
    ) -> tuple[int, int]:
        """Convert a range of the encoder's positions to the range of frames that they cover.

        Both ranges leave out their end. Frames are counted at the clip's own rate `fps`.
        """
        size = self.frames_per_position * self.inputs.frame_step(fps)
        first, last = min(round(start * size), clip_frames - 1), min(round(end * size), clip_frames)
        return first, max(last, first + 1) if end > start else last

    @property
    def features(self) -> int | None:
        """The width of a frame as the network takes it, or None where it takes tokens."""
        return None if self.inputs.glosses else self.inputs.features

    def vocabulary_of(self, axis: TokenAxis) -> Vocabulary:
        """Return the vocabulary whose tokens lie along an axis of a parameter."""
        if axis.vocabulary == "glosses" and self.inputs.glosses:
            return self.inputs.glosses
        if axis.vocabulary == "labels" and self.labels:
            return self.labels.vocabulary
        if axis.vocabulary == "new_letters" and self.pretrained:
            first = len(self.vocabulary) - self.pretrained.new_letters
            return Vocabulary(self.vocabulary.tokens[first:])
        return self.vocabulary

    def network(
        self, extensions: Extensions = NONE, *, training: bool = False, axis_name: str | None = None
    ) -> Network:
        """Build the network. `axis_name` is that of the devices which share a training batch."""
        words = len(self.vocabulary)
        labels = len(self.labels.vocabulary) if self.labels else None
        if "network" in self.extensions and not extensions.network:
            raise missing_extension("network", self.extensions, "The model")
        if extensions.network:
            return extensions.network(words=words, labels=labels, training=training)
        glosses = len(self.inputs.glosses) if self.inputs.glosses else None
        frozen_statistics = training and self.config.train.freeze_statistics
        mode = Mode(training, axis_name, extensions.only(IN_NETWORK), frozen_statistics)
        if self.pretrained:
            t5, new_letters = self.pretrained.architecture, self.pretrained.new_letters
            return T5(self.config.model, t5, words, glosses is not None, labels, mode, new_letters)
        return Transformer(self.config.model, words, glosses, labels, mode)

    def structure(self, extensions: Extensions = NONE) -> Structure:
        """Return the shapes of the network's variables, and what else tracing it shows."""
        return structure_of(self.network(extensions), self.features)


@dataclasses.dataclass(frozen=True)
class Model:
    """A trained model. `bits` has t for each matrix that is rounded to multiples of 2^-t."""

    name: str
    card: Card
    variables: Variables
    bits: dict[str, Bits] = dataclasses.field(default_factory=dict)
    extensions: Extensions = NONE

    @property
    def network(self) -> Network:
        return self.card.network(self.extensions)

    @property
    def structure(self) -> Structure:
        return self.card.structure(self.extensions)

    @functools.cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return flatten(self.variables)

    @property
    def has_posterior(self) -> bool:
        return bool(posteriors(self.variables))

    @property
    def has_winners(self) -> bool:
        return self.structure.has_winners

    def with_extensions(self, given: Extensions) -> "Model":
        """Return the model with the extensions that it needs, and refuse ones that do not fit."""
        needed = given.for_network(self.card.extensions, self.name)
        model = dataclasses.replace(self, extensions=needed)
        if needed.encoder or needed.network:
            shapes = {path: x.shape for path, x in self.arrays.items()}
            if wrong := misfits(shapes, model.structure):
                raise JaxsltError(
                    f"The network does not fit the weights of {self.name} ({listing(wrong, 2)}). "
                    "Pass the extensions that it was trained with."
                )
        return model


def misfits(shapes: dict[str, tuple[int, ...]], structure: Structure) -> list[str]:
    """Return the paths that are missing, unknown or of another shape. Any ρ may be missing."""
    expected = structure.shapes
    wrong = {path for path, _ in shapes.items() - expected.items()}
    return sorted(wrong | (point_values(expected).keys() - shapes.keys()))


def _initialize(network: Network, features: int | None, seed: np.ndarray) -> Variables:
    return stored_collections(network.init(keys.initial(seed), features, method=call_every_layer))


_initialize_compiled = runtime.jit(_initialize, "network", "features")


def initial_variables(card: Card, extensions: Extensions = NONE) -> Variables:
    """Return the random variables with which the card's seed starts a model."""
    seed = np.array(card.config.seed, np.uint32)
    with runtime.brief_work(True):
        return jax.device_get(_initialize_compiled(card.network(extensions), card.features, seed))
