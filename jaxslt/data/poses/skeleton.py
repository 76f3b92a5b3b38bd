"""The points of a pose and the bones between them, for an encoder that works on a graph.

A model sees each frame as one flat vector, which `features.py` builds. `Skeleton.points` sorts that
vector back into one row for each point.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int

from jaxslt.config.schema import PoseConfig
from jaxslt.data.clips import Kind
from jaxslt.data.poses import layouts
from jaxslt.data.poses.layouts import HAND_BONES, HANDS, LAYOUTS
from jaxslt.errors import JaxsltError, listing

_COMPONENTS = ("body", "face", *HANDS)
_ABSENT = -1  # In place of an index, where a point has no value in a channel.


class _Arrangement(NamedTuple):
    """Where each point's values are in a frame's features, for one choice of the options."""

    width: int
    channels: tuple[str, ...]
    indices: Int[np.ndarray, "points channels"]


@dataclasses.dataclass(frozen=True)
class Skeleton:
    """The points that a model is given, and the bones that join them. `skeleton` builds one.

    It is hashable, so it can be an attribute of a Linen module.
    """

    kind: Kind
    components: tuple[str, ...]
    relative: bool | None = None
    velocities: bool | None = None
    bone_directions: bool | None = None

    @property
    def parts(self) -> dict[str, slice]:
        """Which points belong to each component, such as `parts["left_hand"]`."""
        return layouts.parts(self.kind, self._pose)

    @property
    def size(self) -> int:
        """The number of points."""
        return max(part.stop for part in self.parts.values())

    @property
    def bones(self) -> tuple[tuple[int, int], ...]:
        """The pairs of points that a bone joins.

        Each hand's wrist is also joined to the body's wrist on its side. A face has no bones.
        """
        parts, components = self.parts, LAYOUTS[self.kind].components
        found = [
            (part.start + first, part.start + second)
            for name, part in parts.items()
            for first, second in components[name].bones
        ]
        if "body" in parts:
            for hand, wrist in zip(HANDS, components["body"].wrists, strict=True):
                if hand in parts:
                    found.append((parts["body"].start + wrist, parts[hand].start))
        return tuple(found)

    def adjacency(self, *, normalized: bool = False) -> Float32[np.ndarray, "points points"]:
        """Return the symmetric matrix A that is 1 where a bone joins two points, and 0 elsewhere.

        With `normalized`, return D^(-1/2) (A + I) D^(-1/2), where D holds the row sums of A + I.
        That is the matrix by which a graph convolution mixes each point with its neighbours.
        """
        matrix = np.zeros((self.size, self.size), np.float32)
        for first, second in self.bones:
            matrix[first, second] = matrix[second, first] = 1
        if not normalized:
            return matrix
        matrix += np.eye(self.size, dtype=np.float32)
        scale = matrix.sum(1) ** -0.5
        return scale[:, None] * matrix * scale

    def points(self, x: Float[Any, "*batch features"]) -> Float[Any, "*batch points channels"]:
        """Sort the features of each frame by point. `x` is a NumPy or a JAX array.

        Every feature is kept. The channels come in pairs of x and y, in this order:

        - position: where the point is. With `data.pose.relative`, a hand's point is measured from
          its wrist, and a face's point from the nose.
        - centre (with `relative`): where the point's hand or face is as a whole.
        - between_hands (with `relative` and two hands): from the left hand's centre to the right's.
        - bone (with `data.pose.bones`): the direction of the hand's bone that ends in the point.
        - velocity (with `data.pose.velocities`): the change in the point's centre if it has one,
          and otherwise in its position.
        - between_hands_velocity (with `relative`, `velocities` and two hands).

        A channel is 0 for the points that it does not apply to, such as a body's point in `bone`.
        """
        indices = self._arrangement(x.shape[-1]).indices
        return x[..., indices] * (indices != _ABSENT)

    def channels(self, features: int) -> tuple[str, ...]:
        """Return the names of the channels that `points` gives for this number of features."""
        return self._arrangement(features).channels

    @property
    def _pose(self) -> PoseConfig:
        components: Any = self.components
        return PoseConfig(components)

    def _arrangement(self, width: int) -> _Arrangement:
        """Return the only arrangement of this width that agrees with the given options."""
        options = (self.relative, self.velocities, self.bone_directions)
        choices = [(False, True) if option is None else (option,) for option in options]
        possible = [self._arranged(*choice) for choice in itertools.product(*choices)]
        fitting = {each.channels: each for each in possible if each.width == width}
        what = f"the {self.kind} points of {listing(self.components)}"
        if not fitting:
            widths = sorted({each.width for each in possible})
            raise JaxsltError(
                f"A frame has {width} features, but {what} give one of {listing(widths, 8)}. "
                "Give skeleton() the layout of your data and the components in data.pose."
            )
        if len(fitting) > 1:
            raise JaxsltError(
                f"For {what}, several options in data.pose give {width} features. "
                "Give skeleton() the values of relative, velocities and bones."
            )
        return next(iter(fitting.values()))

    def _arranged(self, relative: bool, velocities: bool, bones: bool) -> _Arrangement:
        """Follow the order in which `features.features` joins its pairs of x and y."""
        parts = self.parts
        hands = [name for name in HANDS if name in parts]
        centred = list(layouts.origins(self.kind, self._pose)) if relative else []
        names = (
            "position",
            "centre",
            "between_hands",
            "bone",
            "velocity",
            "between_hands_velocity",
        )
        pairs = {name: np.full(self.size, _ABSENT) for name in names}
        counter = itertools.count()

        def take(count: int) -> list[int]:
            return list(itertools.islice(counter, count))

        def assign_places(of_point: str, of_centre: str, between_hands: str) -> None:
            for name, part in parts.items():
                if name in centred:
                    pairs[of_centre][part] = take(1)
                else:
                    pairs[of_point][part] = take(part.stop - part.start)
            if relative and len(hands) == 2:
                shared = take(1)
                for name in hands:
                    pairs[between_hands][parts[name]] = shared

        assign_places("position", "centre", "between_hands")
        for name in centred:
            pairs["position"][parts[name]] = take(parts[name].stop - parts[name].start)
        if bones:
            for name in hands:
                ends = [parts[name].start + end for _, end in HAND_BONES]
                pairs["bone"][ends] = take(len(ends))
        if velocities:
            assign_places("velocity", "velocity", "between_hands_velocity")

        columns = {
            f"{name}_{axis}": np.where(pair == _ABSENT, _ABSENT, 2 * pair + offset)
            for name, pair in pairs.items()
            if (pair != _ABSENT).any()
            for offset, axis in enumerate("xy")
        }
        return _Arrangement(2 * next(counter), tuple(columns), np.stack([*columns.values()], 1))


def skeleton(
    layout: str,
    components: Sequence[str] | None = None,
    *,
    relative: bool | None = None,
    velocities: bool | None = None,
    bones: bool | None = None,
) -> Skeleton:
    """Return the points and bones of the poses that a model is given.

    The last three arguments are the options of those names in `data.pose`. They are rarely needed,
    because `Skeleton.points` tells them from the number of features, or else refuses.

    Args:
        layout: a value of `data.pose.layout`, such as "hands". Poses that jaxslt estimated from
            video are "holistic".
        components: `data.pose.components`, in the same order. The default is that key's default:
            the body, if the layout has one, and both hands.
        relative: whether hands and face are measured from the wrist and the nose.
        velocities: whether the features include velocities.
        bones: whether the features include the directions of the hands' bones.
    """
    if layout not in LAYOUTS:
        raise JaxsltError(f"There is no layout {layout!r}. Use one of {listing(LAYOUTS, 9)}.")
    names = list(PoseConfig().components if components is None else components)
    if any(name not in _COMPONENTS for name in names) or len(set(names)) < len(names):
        raise JaxsltError(
            f"components cannot be {components!r}. List some of {listing(_COMPONENTS)}, each once."
        )
    known = LAYOUTS[layout].components
    if not (stored := tuple(name for name in names if name in known)):
        raise JaxsltError(f"The layout {layout} has only {listing(known)}. Name one in components.")
    return Skeleton(LAYOUTS[layout].kind, stored, relative, velocities, bones)
