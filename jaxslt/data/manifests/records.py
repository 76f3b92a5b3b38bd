"""Reads the lists and dicts in which toolkits keep their labels and clips, as JSON or pickles."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxslt.data import limits
from jaxslt.data.clips import Frames
from jaxslt.data.frames.pickles import Array
from jaxslt.errors import JaxsltError, listing, reading

Record = dict[Any, Any]
_POINTS = ("keypoints", "keypoint", "landmarks")
_SCORES = ("scores", "keypoint_scores", "confidences")
_FRAMES = ("sign", *_POINTS, "features", "feature", "frames", "poses", "pose")


def records_in(value: Any, what: object) -> list[Record]:
    """Return the records of a list, of a dict by id, or of the one list that a dict holds.

    A record's key in a dict is kept as its `clip_key`. A sign's record that lists its clips under
    `instances`, as in WLASL, gives one record for each of them.
    """
    value = opened(value)
    if isinstance(value, dict):
        lists = {key: each for key, each in value.items() if _is_records(each)}
        if len(lists) > 1:
            raise JaxsltError(f"{what} has several lists of clips ({_names(lists)}). Save each.")
        if lists:
            value = next(iter(lists.values()))
        else:
            limits.check_cells(sum(len(x) for x in value.values() if isinstance(x, dict)), what)
            value = [
                ({"clip_key": key} if isinstance(key, str) else {})
                | (each if isinstance(each, dict) else {"frames": each})
                for key, each in value.items()
                if isinstance(each, dict | Array)
            ]
    if not _is_records(value) or not all(isinstance(record, dict) for record in value):
        raise JaxsltError(
            f"{what} holds no labels: a list or dict with a dict for each clip. "
            "If it is one clip, list it in a manifest."
        )
    found, cells = [], 0
    for record in value:
        for each in _instances(record):
            limits.check_cells(cells := cells + len(each), what)
            found.append(each)
    return found or list(value)


def _instances(record: Record) -> Iterator[Record]:
    """Yield a sign's clips, each with the sign's own fields too. Any other record is one clip."""
    clips = record.get("instances")
    if not isinstance(clips, list) or not all(isinstance(clip, dict) for clip in clips):
        yield record
        return
    shared = {key: value for key, value in record.items() if key != "instances"}
    for number, clip in enumerate(clips):
        yield shared | {"instance_id": number} | clip


def _names(record: Record) -> str:
    return listing(key[:30] for key in record if isinstance(key, str))


def _is_records(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], dict)


def opened(value: Any) -> Any:
    """Return the Python objects inside a pickled array of objects, or else the value itself."""
    return value.objects if isinstance(value, Array) and value.objects is not None else value


def _is_numeric(value: Any) -> bool:
    """Tell whether a value is an array, or lists of lists of numbers."""
    if isinstance(value, list | tuple) and value:
        return isinstance(value[0], Array | list | tuple)
    if isinstance(value, Array) and value.objects is not None:
        return isinstance(value.objects, list) and isinstance(next(iter(value.objects), 0), Array)
    return isinstance(value, Array)


def frames_key(record: Record, chosen: str | None = None) -> Any:
    """Return the key of a record's frames: the chosen name, a usual one, or its only array's."""
    keys = {
        key.lower(): key for key, x in record.items() if isinstance(key, str) and _is_numeric(x)
    }
    if chosen:
        return keys.get(chosen.lower())
    only = [key for key in keys.values() if isinstance(record[key], Array)]
    return next((keys[n] for n in _FRAMES if n in keys), only[0] if len(only) == 1 else None)


def frames_of_record(record: Record, key: Any, what: object) -> Frames:
    """Return the frames under a record's `key`. Points get their scores as a last coordinate."""
    values = _stacked(record[key], what)
    scored = next((name for name in _SCORES if _is_numeric(record.get(name))), None)
    if scored and key in _POINTS:
        scores = _stacked(record[scored], what)
        if scores.shape not in (values.shape[:-1], (*values.shape[:-1], 1)):
            raise JaxsltError(
                f"{what} has {key} of shape {values.shape} and {scored} of shape {scores.shape}. "
                "Give each point one score."
            )
        values = np.concatenate([values, scores.reshape(*values.shape[:-1], 1)], -1)
    return Frames(values, key in _POINTS)


def frames_of_clip(value: Any, what: object) -> Frames:
    """Return the frames in a clip's own file: an array, a list of frames, or a record.

    A record's `start` and `end` cut its frames.
    """
    value = opened(value)
    if _is_numeric(value):
        return Frames(_stacked(value, what))
    if not isinstance(value, dict) or (key := frames_key(value)) is None:
        keys = f" ({_names(value)})" if isinstance(value, dict) else ""
        raise JaxsltError(
            f"{what} holds object values{keys}, not a clip. Save an array, or a dict with one "
            f"under {listing(_FRAMES, 5)}. A file of many clips can be data.root."
        )
    frames = frames_of_record(value, key, what)
    start, end = value.get("start"), value.get("end")
    if start is None or end is None or not frames.values.ndim:
        return frames
    if not (type(start) is type(end) is int and 0 <= start < end <= len(frames.values)):
        raise JaxsltError(
            f"{what} has a start and an end that are not among its {len(frames.values)} frames. "
            "Count them in frames, or leave them out."
        )
    return frames._replace(values=frames.values[start:end])


def _stacked(value: Any, what: object) -> np.ndarray:
    """Stack frames into one array. A frame with fewer people than others is filled with NaN."""
    with reading(what, "an array"):
        if isinstance(value := opened(value), Array):
            return value.numpy()
        frames, size = [], 0
        for frame in value:
            frames.append(frame.numpy() if isinstance(frame, Array) else _of_lists(frame, what))
            limits.check_values([size := size + frames[-1].size + 100], what)
            limits.check_cells(0 if isinstance(frame, Array) else size // 2, what)
        largest = max(frames, key=np.size)
        limits.check_values((len(frames), *largest.shape), what)
        stacked = np.full((len(frames), *largest.shape), np.nan, np.float32)
        # Only a first axis of people may vary: one that is followed by many points.
        of_people = largest.ndim > 1 and largest.shape[1] > 4
        for place, frame in zip(stacked, frames, strict=True):
            if frame.shape == largest.shape or (of_people and frame.shape[1:] == place.shape[1:]):
                place[: len(frame)] = frame
            elif frame.size:
                raise JaxsltError(
                    f"{what} has frames of shapes {frame.shape} and {largest.shape}. Mend it."
                )
        return stacked


def _of_lists(value: Any, what: object) -> np.ndarray:
    """Turn nested lists into an array, and refuse lists that are nested without bound.

    A pickle can nest one list in itself, or a billion times over, in a few bytes.
    """
    level = [value]
    for _ in range(4):
        lists = [each for each in level if isinstance(each, list | tuple)]
        limits.check_cells(sum(map(len, lists)), what)
        if not (level := [item for each in lists for item in each]):
            return np.array(() if value is None else value, np.float32)
    raise ValueError("its lists are nested too deeply")
