"""Tells in which frames nobody signs: the hands are out of view, or they keep still."""

import numpy as np
from jaxtyping import Bool, Complex64, Float

from jaxslt.data.inputs import FrameValues, Inputs
from jaxslt.data.poses import layouts
from jaxslt.data.poses.layouts import HANDS

FrameMask = Bool[np.ndarray, "frames"]

# To tell whether it moves, a frame is compared with the frame this many seconds before it.
_LAG_SECONDS = 0.2
# A hand is still if its points move by less than this share of its radius.
_STILL_HAND = 0.3
# Features are still if they change by less than this share of their spread.
_STILL_FEATURES = 0.2


class Pauses:
    """Finds the frames of one recording that show no signing.

    A hand's movement is measured against its size. Features have no natural unit, so their change
    is measured against their spread: the largest standard deviation that `moving` has met so far.
    """

    def __init__(self, inputs: Inputs, fps: float) -> None:
        self._lag, self._spread = max(1, round(_LAG_SECONDS * fps)), 0.0
        self._hands: list[slice] | None = None
        if inputs.pose:
            parts = layouts.parts(inputs.kind, inputs.pose)
            # Without hands, all the points count as one.
            self._hands = [parts[name] for name in HANDS if name in parts] or [slice(None)]

    def in_view(self, values: FrameValues) -> FrameMask:
        """Say which frames show a hand. A frame of features shows nobody if it is all zeros."""
        shown = values if self._hands is None else self._points(values)
        return np.count_nonzero(shown.reshape(len(values), -1), axis=1) > 0

    def moving(self, values: FrameValues) -> FrameMask:
        """Say which frames show a hand that has moved since a moment before."""
        lag, in_view = self._lag, self.in_view(values)
        if len(values) <= lag or not in_view.any():
            return in_view
        if self._hands is None:
            self._spread = max(self._spread, float(np.sqrt(values[in_view].var(0).sum())))
            change = np.linalg.norm(values[lag:] - values[:-lag], axis=1)
            moved = change > _STILL_FEATURES * self._spread
        else:
            moved = _hand_movement(self._points(values), lag) > _STILL_HAND
        return np.concatenate([moved[:1].repeat(lag), moved]) & in_view

    def _points(self, values: FrameValues) -> Complex64[np.ndarray, "frames hands points"]:
        """Return each hand's points as complex numbers. A missing point is 0."""
        points = np.ascontiguousarray(values).view(np.complex64)
        return np.stack([points[:, hand] for hand in self._hands or ()], 1)


def _hand_movement(
    hands: Complex64[np.ndarray, "frames hands points"], lag: int
) -> Float[np.ndarray, "frames-lag"]:
    """Return how far the faster hand has moved in `lag` frames, in units of a hand's radius.

    The radius is the mean distance of a hand's points from their centre. Trackers swap hands, so
    each is compared with the nearer of the earlier two. A hand that has just appeared has moved.
    """
    seen = hands != 0
    counts = seen.sum(-1)
    centres = hands.sum(-1, keepdims=True) / np.maximum(counts, 1)[..., None]
    radius = (abs(hands - centres) * seen).sum() / counts.sum()
    both = seen[lag:, :, None] & seen[:-lag, None]
    total = (abs(hands[lag:, :, None] - hands[:-lag, None]) * both).sum(-1)
    distance = np.where(both.any(-1), total / np.maximum(both.sum(-1), 1), np.inf)
    return np.where(counts[lag:] > 0, distance.min(2), 0).max(1) / max(radius, 1e-12)


def runs_of(mask: FrameMask) -> list[tuple[int, int]]:
    """Return each run of true frames, as its first frame and the one after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [(start, end) for start, end in edges.reshape(-1, 2).tolist()]
