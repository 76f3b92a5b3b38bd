"""What a model takes as input. It travels with the model, so translation matches training."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32, Float64, Shaped
from msgspec import Struct
from msgspec.structs import replace

from jaxslt.config.schema import AugmentConfig, DataConfig, PoseConfig, TextConfig
from jaxslt.data import vocabulary
from jaxslt.data.clips import KIND_NAMES, Clip, Kind
from jaxslt.data.corpus import Corpus
from jaxslt.data.poses.augmentation import Random, augment, retime
from jaxslt.data.poses.features import features
from jaxslt.errors import JaxsltError

FrameValues = Float32[np.ndarray, "frames width"]
Source = Shaped[np.ndarray, "frames *width"]  # Feature vectors, or the ids of glosses.


class Inputs(Struct, frozen=True, dict=True):
    kind: Kind
    width: int
    stride: int = 1
    pose: PoseConfig | None = None
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    glosses: vocabulary.Vocabulary | None = None
    pool: bool = False

    def describe(self) -> str:
        if self.kind == "gloss":
            return KIND_NAMES[self.kind]
        return f"{KIND_NAMES[self.kind]} of width {self.width}"

    def require(self, kind: Kind, width: int, what: object) -> None:
        if (kind, width) != (self.kind, self.width):
            raise JaxsltError(
                f"{what} has {Inputs(kind, width).describe()}, but the model takes "
                f"{self.describe()}. Give it input like its training data."
            )

    def length(self, frames: int) -> int:
        return -(-frames // self.stride)

    def length_of(self, clip: Clip) -> int:
        """Count the frames or the tokens that the network gets for a clip."""
        return len(self.of_glosses(clip.gloss)) if self.glosses else self.length(clip.frames)

    def of_glosses(self, glosses: str) -> Source:
        """Return the ids of glosses. A language model gets them as a sentence, with an end."""
        assert self.glosses is not None
        if self.glosses.level == "word":
            return np.array(self.glosses.encode(glosses), np.int32)
        return np.array([*self.glosses.encode(gloss_text(glosses)), vocabulary.EOS], np.int32)

    @functools.cached_property
    def _moments(self) -> Float32[np.ndarray, "2 width"]:
        return np.array([self.mean, self.deviation], np.float32)

    @functools.cached_property
    def features(self) -> int:
        """The width that the network takes."""
        return self.derived(np.zeros((1, self.width), np.float32)).shape[1]

    def derived(self, values: FrameValues) -> Float32[np.ndarray, "frames features"]:
        if self.pose is None:
            return values
        return features(values.reshape(len(values), -1, 2), self.kind, self.pose)

    def of_frames(self, values: FrameValues) -> Source:
        values = self.derived(values)
        values = _pooled(values, self.stride) if self.pool else values[:: self.stride]
        return (values - self._moments[0]) / self._moments[1] if self.mean else values

    def augmented(
        self, values: FrameValues, config: AugmentConfig, most: int, random: Random
    ) -> Source:
        """Return a randomly changed copy of a clip, which has at most `most` positions."""
        if config.tempo:
            values = retime(values, config.tempo, most * self.stride, random)
        if self.pose:
            points = values.reshape(len(values), -1, 2)
            values = augment(points, self.kind, self.pose, config, random).reshape(values.shape)
        return self.of_frames(values)

    def of_clip(self, corpus: Corpus, index: int) -> Source:
        if self.glosses is None:
            return self.of_frames(corpus.read(index))
        return self.of_glosses(corpus.clips[index].gloss)


def gloss_text(glosses: str) -> str:
    """Write glosses as the words that a language model knows: CAN'T-SEE becomes "can't see"."""
    return " ".join(glosses.lower().replace("-", " ").replace("_", " ").split())


def _pooled(
    values: Float32[np.ndarray, "frames width"], size: int
) -> Float32[np.ndarray, "windows width"]:
    """Average each `size` frames, and also the fewer frames that may be left at the end."""
    whole = len(values) // size * size
    means = values[:whole].reshape(-1, size, values.shape[1]).mean(1)
    return means if whole == len(values) else np.vstack([means, values[whole:].mean(0)])


def fit(corpus: Corpus, used: Sequence[int], config: DataConfig) -> Inputs:
    """Work out how a model that trains on the clips `used` prepares its input."""
    if corpus.kind == "gloss":
        glosses = vocabulary.build([corpus.clips[index].gloss for index in used], TextConfig())
        return Inputs("gloss", 0, glosses=glosses)
    pose = None if corpus.kind == "features" else config.pose
    plain = Inputs(corpus.kind, corpus.width, config.stride, pose, pool=config.pool)
    if not config.standardize:
        return plain
    derived = dataclasses.replace(
        corpus, width=plain.features, read=lambda index: plain.derived(corpus.read(index))
    )
    mean, deviation = moments(derived, used)
    deviation = np.where(deviation > 1e-8, deviation, 1)
    shift, scale = (tuple(x.astype(np.float32).tolist()) for x in (mean, deviation))
    return replace(plain, mean=shift, deviation=scale)


def moments(
    corpus: Corpus, used: Sequence[int]
) -> tuple[Float64[np.ndarray, "width"], Float64[np.ndarray, "width"]]:
    """Return each feature's mean and standard deviation over the frames of the clips `used`."""
    origin = corpus.read(used[0])[0].astype(np.float64)  # Keeps the squares from cancelling.
    count, sums, squares = 0, np.zeros(corpus.width), np.zeros(corpus.width)
    for index in used:
        values = corpus.read(index) - origin
        count += len(values)
        sums += values.sum(0)
        squares += (values**2).sum(0)
    return origin + sums / count, np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0))
