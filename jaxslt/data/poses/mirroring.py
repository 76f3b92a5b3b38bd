"""Tells whether a clip or its mirror image is more like the training clips.

A left-handed signer, and a phone's front camera, give the mirror image of the usual signing. A
model is shown whichever of the two the detector prefers, so both give it the same input. That reads
signs better than a model which must learn each sign in both forms.

The detector is a logistic regression on random features of the frames, averaged over the clip. It
learns to tell the training clips, as they were filmed, from their mirror images.
"""

import functools
import itertools
from collections.abc import Callable, Iterable

import numpy as np
from jaxtyping import Bool, Float32
from msgspec import Struct
from msgspec.structs import replace

from jaxslt.config.schema import AugmentConfig, PoseConfig
from jaxslt.data.clips import Kind
from jaxslt.data.namespaces import AnyArray, namespace
from jaxslt.data.poses import layouts
from jaxslt.data.poses.augmentation import augment
from jaxslt.data.poses.features import Points, features, mirror
from jaxslt.progress import say

_UNITS = 512  # The number of random features.
_MOST_EXAMPLES = 3000
_MOST_COPIES = 12  # Of one clip, among the examples.
_MOST_FRAMES = 64  # A longer clip is judged by evenly spaced frames.
_AT_ONCE = 100  # Examples in one product.
_WEIGHT_DECAY = 0.003
# The examples vary as signers and trackers do, so that the detector serves new signers.
_VARIATION = AugmentConfig(
    rotation=12, scale=0.3, shift=0.2, hand_rotation=18, hand_dropout=0.15, resting_hand=0.4
)

_Views = Float32[AnyArray, "2 frames features"]  # A clip, and then its mirror image.


class MirrorDetector(Struct, frozen=True, dict=True):
    """A trained detector.

    Attributes:
        mean, deviation: what standardises the features of a frame.
        weights: the regression's weight for each random feature.
    """

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    weights: tuple[float, ...] = ()

    def is_mirrored(self, points: Points, kind: Kind, pose: PoseConfig) -> Bool[AnyArray, ""]:
        """Say whether the points' mirror image is more like the training clips than they are."""
        return self.contrast(*_views([points], kind, pose)) @ np.array(self.weights) < 0

    def contrast(self, views: _Views) -> Float32[AnyArray, "units"]:
        """Return a clip's random features less those of its mirror image."""
        xp, (mean, projection) = namespace(views), self._projection
        # Unlike a matrix product, einsum does not wait for threads on a busy machine.
        units = xp.einsum("vfi,iu->vfu", views - mean[None, None], projection)
        own, mirrored = xp.maximum(units, 0).mean(1)
        return own - mirrored

    def contrasts(self, clips: list[_Views]) -> Float32[np.ndarray, "clips units"]:
        """Return many clips' `contrast`, several times as fast, with one matrix product."""
        mean, projection = self._projection
        own, mirrored = np.maximum((np.concatenate(clips, 1) - mean) @ projection, 0)
        ends = np.cumsum([views.shape[1] for views in clips])
        return np.stack([frames.mean(0) for frames in np.split(own - mirrored, ends[:-1])])

    @functools.cached_property
    def _projection(
        self,
    ) -> tuple[Float32[np.ndarray, "features"], Float32[np.ndarray, "features units"]]:
        # The matrix is not stored, because NumPy keeps this generator's stream fixed.
        matrix = np.random.RandomState(0).standard_normal((len(self.mean), _UNITS))
        matrix /= np.sqrt(len(self.mean)) * np.array(self.deviation)[:, None]
        return np.array(self.mean, np.float32), matrix.astype(np.float32)


def can_detect(kind: Kind, pose: PoseConfig) -> bool:
    """Say whether the config asks for a detector, and has the two hands that a mirror swaps."""
    return pose.detect_mirroring and set(layouts.HANDS) <= layouts.parts(kind, pose).keys()


def fit_detector(
    read: Callable[[int], Points], clips: int, kind: Kind, pose: PoseConfig
) -> MirrorDetector:
    """Train a detector on so many clips. It depends on no seed, so all runs on them share it."""
    random = np.random.RandomState(0)
    examples = min(_MOST_EXAMPLES, _MOST_COPIES * clips)
    order = np.resize(random.permutation(clips), examples).tolist()
    first = np.concatenate(_views(map(read, order[:200]), kind, pose), 1)
    detector = MirrorDetector(_rounded(first.mean((0, 1))), _rounded(first.std((0, 1)) + 1e-3))
    as_filmed = min(clips, examples // 3)

    def example(number: int) -> Points:
        points = read(order[number])
        return points if number < as_filmed else augment(points, kind, pose, _VARIATION, random)

    groups = np.array_split(range(examples), -(-examples // _AT_ONCE))
    contrasts = np.concatenate(
        [detector.contrasts(_views(map(example, group), kind, pose)) for group in groups]
    )
    weights = _regression(contrasts)
    if (share := np.mean(contrasts[:as_filmed] @ weights < 0)) >= 0.01:
        say(
            f"{share:.0%} of the training clips look mirrored, and are turned back. If a mirror "
            "changes their meaning, set data.pose.detect_mirroring to false."
        )
    return replace(detector, weights=_rounded(weights))


def _views(clips: Iterable[Points], kind: Kind, pose: PoseConfig) -> list[_Views]:
    """Return the features of each clip and of its mirror image, whichever the model takes.

    Clips are joined, since one long clip is much faster than many. Each one's first frame comes
    twice, so that no velocity spans two clips.
    """
    thinned = [_thinned(points) for points in clips]
    xp = namespace(thinned[0])
    rich = replace(pose, sort_hands=True, relative=True, velocities=True, bones=True)
    sides = []
    for side in (thinned, [mirror(points, kind, pose) for points in thinned]):
        joined = xp.concatenate([part for points in side for part in (points[:1], points)])
        sides.append(features(joined, kind, rich))
    views, ends = xp.stack(sides), itertools.accumulate(x.shape[0] + 1 for x in thinned)
    return [views[:, end - x.shape[0] : end] for x, end in zip(thinned, ends, strict=True)]


def _thinned(points: Points) -> Points:
    frames = points.shape[0]
    step = (frames - 1) // _MOST_FRAMES + 1
    return points[namespace(points).arange((frames - 1) // step + 1) * step]


def _regression(contrasts: Float32[np.ndarray, "examples units"]) -> Float32[np.ndarray, "units"]:
    """Return the weights that give these contrasts a positive score, by logistic regression."""
    from scipy import optimize, special  # Slow to import, and only needed here.

    scale = np.sqrt((contrasts**2).mean(0)) + 1e-6
    examples = (contrasts / scale).astype(np.float64)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.einsum("eu,u->e", examples, weights)
        loss = np.logaddexp(0, -scores).mean() + _WEIGHT_DECAY * weights @ weights / 2
        slope = np.einsum("e,eu->u", special.expit(-scores), examples) / len(examples)
        return loss, _WEIGHT_DECAY * weights - slope

    best = optimize.minimize(loss_and_gradient, np.zeros(_UNITS), jac=True, method="L-BFGS-B")
    return best.x / scale


def _rounded(values: Float32[np.ndarray, "size"]) -> tuple[float, ...]:
    """Keep four digits, so that a model's card stays small."""
    return tuple(float(f"{value:.4g}") for value in values)
