"""Brings clips to a model's frame rate, by dropping or repeating frames.

Frames are not interpolated, because a missing point is 0 and trackers swap hands between frames.
"""

import statistics
from collections.abc import Sequence

from jaxtyping import Float, Int

from jaxslt.data.clips import Clip
from jaxslt.data.namespaces import AnyArray, namespace

Step = float | Float[AnyArray, ""]  # So many of a clip's frames make one at the model's rate.

ASSUMED_RATE = 15  # Where one is needed and no clip states it. Poses have about 10 to 30.


def usual_rate(clips: Sequence[Clip]) -> float | None:
    """Return the median of the clips' frame rates, or None if no clip has a known rate."""
    rates = [clip.fps for clip in clips if clip.fps]
    return statistics.median_low(rates) if rates else None


def unknown_rate_problems(clips: Sequence[Clip]) -> list[str]:
    """Return a message if some clips have a known frame rate and others have none."""
    example = {bool(clip.fps): clip.id for clip in reversed(clips)}
    if len(example) < 2:
        return []
    return [
        f"{example[True]} and others state their frame rate, but {example[False]} and others do "
        "not. Set data.fps to the rate of those."
    ]


def resampled_length(frames: int, step: float) -> int:
    """Count the frames that are left when one is taken every `step` frames."""
    return int(resampled_count(frames, step))


def resampled_count(frames: int, step: Step) -> Float[AnyArray, ""]:
    """Return `resampled_length` as an array, for a step that may be traced."""
    xp = namespace(step)
    return xp.maximum(xp.minimum(frames, 1), xp.floor(frames / step + 0.5))


def nearest_frames(frames: int, step: Step, count: int | None = None) -> Int[AnyArray, "resampled"]:
    """Return the frames that are nearest to 0, `step`, 2 `step` and so on: all, or `count`."""
    count = resampled_length(frames, step) if count is None else count
    return namespace(step).minimum(source_frames(0, count, step), frames - 1)


def source_frames(start: int, end: int, step: Step) -> Int[AnyArray, "resampled"]:
    """Return the frame that each resampled frame from `start` to before `end` is taken from."""
    xp = namespace(step)
    return xp.ceil(xp.arange(start, end) * step - 0.5).astype(int)
