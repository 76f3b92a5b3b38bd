"""A trained model: its variables, and the card that says how to use them."""

import dataclasses
import functools
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict
from msgspec import Meta, Struct

from jaxslt import keys
from jaxslt.backend import runtime
from jaxslt.config.schema import Config, DecodeConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.data.vocabulary import Vocabulary
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.layers import Params
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import posteriors
from jaxslt.model.transformer import Mode, Transformer

Variables = dict[str, Params]  # "params" and "batch_stats".
Bits = float | np.ndarray  # For a whole matrix, or for each of its rows or columns.


class Threshold(Struct, frozen=True):
    """The confidence under which sentences are withheld, and the error rate that it holds."""

    min_confidence: float
    max_error: float
    decoding: DecodeConfig  # It holds for these settings alone.


class Card(Struct, frozen=True):
    """Everything about a model but its numbers."""

    config: Config
    vocabulary: Vocabulary
    inputs: Inputs
    max_length: int  # Fits every training sentence. The config's limit comes first.
    # Points (a token's probability, its confidence), to join with straight lines.
    calibration: Annotated[tuple[tuple[float, float], ...], Meta(min_length=2)] | None = None
    threshold: Threshold | None = None
    labels: Labels | None = None  # Of the CTC head.
    extensions: dict[str, str] = {}  # The names of the Python functions that it was trained with.
    sentences: bytes = b""  # Hashes of the training sentences; see `evaluation.recitation`.

    @property
    def frames_per_position(self) -> int:
        """How many of a clip's frames make one position of the encoder's output."""
        return self.inputs.stride * self.config.model.frame_pool

    def frames_covered(self, start: int, end: int, clip_frames: int) -> tuple[int, int]:
        """Return the frames that the positions from `start` to before `end` cover, in that form."""
        size = self.frames_per_position
        return start * size, min(end * size, clip_frames)

    @property
    def network(self) -> Transformer:
        glosses = len(self.inputs.glosses) if self.inputs.glosses else None
        labels = len(self.labels.vocabulary) if self.labels else None
        return Transformer(self.config.model, len(self.vocabulary), glosses, labels)


@dataclasses.dataclass(frozen=True)
class Model:
    """`bits` has t for each matrix that is rounded to multiples of 2^-t."""

    name: str
    card: Card
    variables: Variables
    bits: dict[str, Bits] = dataclasses.field(default_factory=dict)
    extensions: Extensions = NONE

    @property
    def network(self) -> Transformer:
        return self.card.network.clone(mode=Mode(extensions=self.extensions))

    @functools.cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return flatten(self.variables)

    @property
    def has_posterior(self) -> bool:
        return bool(posteriors(self.variables))


def flatten(tree: Any) -> dict[str, Any]:
    return dict(sorted(flatten_dict(tree, sep="/").items()))


def _initialize(network: Transformer, width: int, seed: np.ndarray) -> Variables:
    tokens, mask = jnp.zeros((1, 1), jnp.int32), jnp.ones((1, 1), bool)
    source = jnp.zeros((1, 1, width)) if network.glosses is None else tokens
    return dict(network.init(keys.initial(seed), source, mask, tokens, mask, Noise()))


_initialize_compiled = runtime.jit(_initialize, "network", "width")


def initial_variables(card: Card) -> Variables:
    seed = np.array(card.config.seed, np.uint32)
    return jax.device_get(_initialize_compiled(card.network, card.inputs.features, seed))


def expected_shapes(card: Card) -> dict[str, tuple[int, ...]]:
    initialize = functools.partial(_initialize, card.network, card.inputs.features)
    shapes = jax.eval_shape(initialize, np.array(0, np.uint32))
    return {name: value.shape for name, value in flatten(shapes).items()}
