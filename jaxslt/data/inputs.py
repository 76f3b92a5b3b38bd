"""What a model takes as input. It travels with the model, so translation matches training."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from jaxtyping import Float32, Float64, Shaped
from msgspec import Struct, to_builtins
from msgspec.structs import asdict, replace

from jaxslt.config.conversion import build
from jaxslt.config.schema import AugmentConfig, DataConfig, FrameRate, PoseConfig, TextConfig
from jaxslt.data import frame_rates, vocabulary
from jaxslt.data.clips import KIND_NAMES, Clip, Kind, Units
from jaxslt.data.corpus import Corpus
from jaxslt.data.namespaces import namespace
from jaxslt.data.poses.augmentation import Random, augment, retime
from jaxslt.data.poses.features import Points, features, mirror
from jaxslt.data.poses.mirroring import MirrorDetector, can_detect, fit_detector
from jaxslt.data.poses.targets import Target
from jaxslt.data.poses.units import usual_units
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError

FrameValues = Float32[np.ndarray, "frames width"]
ClipInput = Shaped[np.ndarray, "frames *width"]  # Feature vectors, or the ids of glosses.


class Inputs(Struct, frozen=True, dict=True):
    """The input that a model takes, and how it prepares a clip's frames for its network.

    Attributes:
        kind, width: the kind of input, and the number of values in a frame as it is read.
        stride, pool: one frame in `stride` is kept, or with `pool` they are averaged.
        pose: how points are read and turned into features, if the input is points.
        mean, deviation: what standardises each feature. They are empty if nothing does.
        glosses: the input's vocabulary, if the model translates glosses.
        fps: the frame rate before the stride, if it is known.
        units: those of the points before they are normalised, if they are known.
        mirroring: what turns a mirrored clip back, under `pose.detect_mirroring`.
    """

    kind: Kind
    width: int
    stride: int = 1
    pose: PoseConfig | None = None
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    glosses: vocabulary.Vocabulary | None = None
    pool: bool = False
    fps: FrameRate | None = None
    units: Units | None = None
    mirroring: MirrorDetector | None = None

    def describe(self) -> str:
        """Name the input for a message, as in "hand poses of width 84"."""
        if self.kind == "gloss":
            return KIND_NAMES[self.kind]
        return f"{KIND_NAMES[self.kind]} of width {self.width}"

    def require(self, kind: Kind, width: int, what: object) -> None:
        """Refuse input of another kind or width. `what` names it in the message."""
        if (kind, width) != (self.kind, self.width):
            raise JaxsltError(
                f"{what} has {Inputs(kind, width).describe()}, but the model takes "
                f"{self.describe()}. Give it input like its training data."
            )

    def differences(self, other: "Inputs") -> list[str]:
        """Name the fields in which two models differ. An unknown rate or unit agrees with any."""
        ours, theirs = asdict(self), asdict(other)
        ignored = [name for name in ("fps", "units") if None in (ours[name], theirs[name])]
        ignored.append("mirroring")  # The first model's detector serves all.
        return [name for name in ours if ours[name] != theirs[name] and name not in ignored]

    def reading(self, spec: DataSpec) -> DataSpec:
        """Return the data as this model reads it. The spec was made from its card's config."""
        source: Literal["gloss", "frames"] = "gloss" if self.kind == "gloss" else "frames"
        config = replace(spec.config, source=source, pose=self.pose or spec.config.pose)
        return dataclasses.replace(spec, config=config, target=self.target(spec.config))

    def target(self, config: DataConfig) -> Target | None:
        """Return what points are converted to for this model. `config` is its card's."""
        if self.pose is None:
            return None
        units, ratio = self.units, self.pose.aspect_ratio
        if units is None:  # The card is from before units were recorded.
            if self.pose.layout is None and self.kind != "hands":
                units = "pixels"  # It was trained on videos or on files of poses.
            elif ratio:
                units = "shares"
        return Target(self.kind, units, has_other_ratio=ratio != config.pose.aspect_ratio)

    def with_aspect_ratio(self, ratio: float | str) -> "Inputs":
        """Return the inputs with another `data.pose.aspect_ratio`, for the clips to be read."""
        if self.pose is None:
            raise JaxsltError(
                f"The model takes {self.describe()}, not poses. Drop `aspect_ratio=`."
            )
        keys = to_builtins(self.pose) | {"aspect_ratio": ratio}
        return replace(self, pose=build(PoseConfig, keys, "`aspect_ratio=`"))

    def frame_step(self, fps: float | None) -> float:
        """Return how many frames at the rate `fps` make one frame at the model's rate."""
        return fps / self.fps if fps and self.fps else 1.0

    def resampled(self, values: FrameValues, fps: float | None) -> FrameValues:
        """Return frames that were taken at the rate `fps`, at the model's rate."""
        step = self.frame_step(fps)
        return values if step == 1 else values[frame_rates.nearest_frames(len(values), step)]

    def mirrored(self, values: FrameValues) -> FrameValues:
        """Return the mirror image of frames of points. Features have none, and stay as they are."""
        if self.pose is None:
            return values
        points = mirror(values.reshape(len(values), -1, 2), self.kind, self.pose)
        return np.ascontiguousarray(points).reshape(values.shape)

    def unmirrored(self, values: FrameValues) -> FrameValues:
        """Mirror frames whose mirror image is more like the training clips."""
        if not (self.mirroring and self.pose):
            return values
        points = values.reshape(len(values), -1, 2)
        if not self.mirroring.is_mirrored(points, self.kind, self.pose):
            return values
        return self.mirrored(values)

    def reader_of(self, corpus: Corpus) -> Callable[[int], FrameValues]:
        """Return a function that reads a clip at the model's rate, and undoes any mirroring.

        It remembers the clips that are not mirrored, so that it checks each of them only once.
        """
        as_filmed: set[int] = set()

        def read(index: int) -> FrameValues:
            values = self.resampled(corpus.read(index), corpus.clips[index].fps)
            shown = values if index in as_filmed else self.unmirrored(values)
            if shown is values:
                as_filmed.add(index)
            return shown

        return read

    def length(self, frames: int) -> int:
        """Count the frames that are left after the stride."""
        return -(-frames // self.stride)

    def length_of(self, clip: Clip) -> int:
        """Count the frames or the tokens that the network gets for a clip."""
        if self.glosses:
            return len(self.of_glosses(clip.gloss))
        return self.length(self.frame_count(clip))

    def frame_count(self, clip: Clip) -> int:
        """Count a clip's frames at the model's rate."""
        return frame_rates.resampled_length(clip.frames, self.frame_step(clip.fps))

    def of_glosses(self, glosses: str) -> ClipInput:
        """Return the ids of glosses. A language model gets them as a sentence, with an end."""
        assert self.glosses is not None
        if self.glosses.level == "word":
            return np.array(self.glosses.encode_in_any_case(glosses), np.int32)
        return np.array([*self.glosses.encode(gloss_text(glosses)), vocabulary.EOS], np.int32)

    @functools.cached_property
    def _moments(self) -> Float32[np.ndarray, "2 width"]:
        return np.array([self.mean, self.deviation], np.float32)

    @functools.cached_property
    def features(self) -> int:
        """The width that the network takes."""
        return self.derived(np.zeros((1, self.width), np.float32)).shape[1]

    def derived(self, values: FrameValues) -> Float32[np.ndarray, "frames features"]:
        """Turn points into the features that `pose` asks for. Other frames stay as they are."""
        if self.pose is None:
            return values
        return features(values.reshape(values.shape[0], -1, 2), self.kind, self.pose)

    def of_frames(self, values: FrameValues) -> ClipInput:
        """Prepare frames at the model's rate for the network. `export` traces this too."""
        values = self.derived(values)
        values = _pooled(values, self.stride) if self.pool else values[:: self.stride]
        return (values - self._moments[:1]) / self._moments[1:] if self.mean else values

    def augmented(
        self, values: FrameValues, config: AugmentConfig, most: int, random: Random
    ) -> ClipInput:
        """Return a randomly changed copy of a clip, which has at most `most` positions."""
        if config.tempo:
            values = retime(values, config.tempo, most * self.stride, random)
        if self.pose:
            points = values.reshape(len(values), -1, 2)
            values = augment(points, self.kind, self.pose, config, random).reshape(values.shape)
        return self.of_frames(values)

    def of_clip(self, corpus: Corpus, index: int) -> ClipInput:
        """Read a clip, and prepare its frames or glosses for the network."""
        if self.glosses is None:
            return self.of_frames(self.reader_of(corpus)(index))
        return self.of_glosses(corpus.clips[index].gloss)


def gloss_text(glosses: str) -> str:
    """Write glosses as the words that a language model knows: CAN'T-SEE becomes "can't see"."""
    return " ".join(glosses.lower().replace("-", " ").replace("_", " ").split())


def _pooled(
    values: Float32[np.ndarray, "frames width"], size: int
) -> Float32[np.ndarray, "windows width"]:
    """Average each `size` frames, and also the fewer frames that may be left at the end."""
    xp, (frames, width) = namespace(values), values.shape
    windows = (frames - 1) // size + 1
    if missing := windows * size - frames:
        values = xp.concatenate([values, xp.zeros((missing, width), values.dtype)])
    counts = xp.minimum(frames - size * xp.arange(windows), size).astype(values.dtype)
    return values.reshape(windows, size, width).sum(1) / counts[:, None]


def unstandardized(corpus: Corpus, clips: Sequence[Clip], config: DataConfig) -> Inputs:
    """Return the inputs for frames of a corpus's kind, with the rate and units of these clips."""
    pose = None if corpus.kind == "features" else config.pose
    fps, units = frame_rates.usual_rate(clips), usual_units(clips) if pose else None
    return Inputs(
        corpus.kind, corpus.width, config.stride, pose, pool=config.pool, fps=fps, units=units
    )


def fit(
    corpus: Corpus, used: Sequence[int], config: DataConfig, plain: Inputs | None = None
) -> Inputs:
    """Work out how a model that trains on the clips `used` prepares its input.

    `plain` is the result of `unstandardized`, if other clips have settled the rate and the units.
    """
    if corpus.kind == "gloss":
        glosses = vocabulary.build([corpus.clips[index].gloss for index in used], TextConfig())
        return Inputs("gloss", 0, glosses=glosses)
    plain = plain or unstandardized(corpus, [corpus.clips[index] for index in used], config)
    if not config.standardize:
        return plain
    read = plain.reader_of(corpus)
    derived = dataclasses.replace(
        corpus, width=plain.features, read=lambda index: plain.derived(read(index))
    )
    mean, deviation = moments(derived, used)
    deviation = np.where(deviation > 1e-8, deviation, 1)
    shift, scale = (tuple(x.astype(np.float32).tolist()) for x in (mean, deviation))
    return replace(plain, mean=shift, deviation=scale)


def with_mirror_detector(inputs: Inputs, corpus: Corpus, used: Sequence[int]) -> Inputs:
    """Add a detector of mirrored clips that is trained on the clips `used`, if one is wanted."""
    if inputs.pose is None or not can_detect(inputs.kind, inputs.pose):
        return replace(inputs, mirroring=None)
    if inputs.mirroring:
        return inputs

    def read(number: int) -> Points:
        values = inputs.reader_of(corpus)(used[number])
        return values.reshape(len(values), -1, 2)

    return replace(inputs, mirroring=fit_detector(read, len(used), inputs.kind, inputs.pose))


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
