"""Named layouts: which point of an array is which part of the body."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxslt.config.schema import ArrayPart, PoseConfig
from jaxslt.data.clips import Kind

Pairs = tuple[tuple[int, int], ...]
HANDS = ("left_hand", "right_hand")


class Component(NamedTuple):
    """The points of a body, a face or a hand, as one estimator numbers them."""

    size: int
    pairs: Pairs = ()  # Points that are each other's mirror image.
    nose: int | None = None
    bones: Pairs = ()
    wrists: tuple[int, ...] = ()  # A body's left and right wrist.


class Layout(NamedTuple):
    """An estimator's components, in one order."""

    kind: Kind
    components: dict[str, Component]  # In the order of a plain array.
    shoulders: tuple[int, int] | None  # Among the body's points.
    mediapipe: bool  # MediaPipe's third value is depth. The other estimators' is a score.

    @property
    def size(self) -> int:
        return sum(component.size for component in self.components.values())


def _neighbours(first: int, end: int) -> Pairs:
    return tuple((point, point + 1) for point in range(first, end, 2))


def _reflected(*runs: tuple[int, int]) -> Pairs:
    """Pair up mirror images in runs of points that cross from one side to the other.

    Each run is given by its first and last point.
    """
    return tuple((a + n, b - n) for a, b in runs for n in range((b - a + 1) // 2))


def _mesh(size: int, midline: Sequence[int]) -> Pairs:
    """MediaPipe numbers one side of the face first, and then the other in the same order."""
    sides = [point for point in range(size) if point not in midline]
    return tuple(zip(sides[: len(sides) // 2], sides[len(sides) // 2 :], strict=True))


def _chains(*chains: Sequence[int]) -> Pairs:
    """Return the bones that join each point of a chain to the next."""
    return tuple(bone for chain in chains for bone in itertools.pairwise(chain))


# Each finger has four points, and starts at the wrist, which is point 0.
HAND_BONES = _chains(*((0, *range(base, base + 4)) for base in (1, 5, 9, 13, 17)))
_BLAZEPOSE_BONES = _chains(
    *((0, 1, 2, 3, 7), (0, 4, 5, 6, 8), (9, 10)),  # The head.
    (11, 12, 24, 23, 11),  # The trunk.
    *((11, 13, 15, 17, 19, 15, 21), (12, 14, 16, 18, 20, 16, 22)),  # The arms.
    *((23, 25, 27, 29, 31, 27), (24, 26, 28, 30, 32, 28)),  # The legs.
)
# Shoulders, elbows, wrists and hips, each with the left one first.
_REDUCED_BONES = _chains((0, 1, 7, 6, 0), (0, 2, 4), (1, 3, 5))
_COCO_BONES = _chains(
    *((0, 1, 3, 5), (0, 2, 4, 6), (1, 2)),  # The head.
    (5, 6, 12, 11, 5),  # The trunk.
    *((5, 7, 9), (6, 8, 10)),  # The arms.
    *((11, 13, 15), (17, 15, 18), (15, 19), (12, 14, 16), (20, 16, 21), (16, 22)),  # The legs.
)
_BODY_25_BONES = _chains(
    *((0, 15, 17), (0, 16, 18)),  # The head.
    (0, 1, 8),  # The trunk.
    *((1, 2, 3, 4), (1, 5, 6, 7)),  # The arms.
    *((8, 9, 10, 11, 22, 23), (11, 24), (8, 12, 13, 14, 19, 20), (14, 21)),  # The legs.
)
_MIDLINE = (0, 1, 2, 4, 5, 6, *range(8, 20), 94, 151, 152, 164, 168, 175, 195, 197, 199, 200)
_MESH = Component(468, _mesh(468, _MIDLINE), nose=1)
_CONTOURS = Component(128, _mesh(128, (0, 2, 3, 4, 5, 47)))
_FACE_PAIRS = (
    *_reflected((0, 16), (17, 26), (31, 35), (48, 54), (55, 59), (60, 64), (65, 67)),
    *((36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46)),
)
_BLAZEPOSE = Component(
    33,
    ((1, 4), (2, 5), (3, 6), *_neighbours(7, 33)),
    nose=0,
    bones=_BLAZEPOSE_BONES,
    wrists=(15, 16),
)
_REDUCED = Component(8, _neighbours(0, 8), bones=_REDUCED_BONES, wrists=(4, 5))
_COCO = Component(
    23,
    (*_neighbours(1, 17), (17, 20), (18, 21), (19, 22)),
    nose=0,
    bones=_COCO_BONES,
    wrists=(9, 10),
)
_BODY_25 = Component(
    25,
    (*((n, n + 3) for n in (2, 3, 4, 9, 10, 11, 19, 20, 21)), *_neighbours(15, 19)),
    nose=0,
    bones=_BODY_25_BONES,
    wrists=(7, 4),
)
_HAND = Component(21, bones=HAND_BONES)
_HANDS = {"left_hand": _HAND, "right_hand": _HAND}

LAYOUTS = {
    "hands": Layout("hands", _HANDS, None, True),
    "body_hands": Layout("holistic", {"body": _BLAZEPOSE, **_HANDS}, (11, 12), True),
    "holistic": Layout("holistic", {"body": _BLAZEPOSE, "face": _MESH, **_HANDS}, (11, 12), True),
    "holistic_kaggle": Layout(
        "holistic",
        {"face": _MESH, "left_hand": _HAND, "body": _BLAZEPOSE, "right_hand": _HAND},
        (11, 12),
        True,
    ),
    "holistic_reduced": Layout(
        "holistic_reduced",
        {"body": _REDUCED, "face": _CONTOURS, **_HANDS},
        (0, 1),
        True,
    ),
    "wholebody": Layout(
        "wholebody",
        {"body": _COCO, "face": Component(68, _FACE_PAIRS, 30), **_HANDS},
        (5, 6),
        False,
    ),
    "openpose": Layout(
        "openpose",
        {"body": _BODY_25, "face": Component(70, (*_FACE_PAIRS, (68, 69)), 30), **_HANDS},
        (2, 5),
        False,
    ),
}
_OTHER_HAND = {"left_hand": "right_hand", "right_hand": "left_hand"}


def points_of(component: str, array_parts: Sequence[ArrayPart]) -> list[int]:
    """Return the numbers of a component's points that `data.pose.parts` lists."""
    listed = [part.points for part in array_parts if part.name == component]
    return [n for each in listed for n in (range(each) if isinstance(each, int) else each)]


def stored_components(kind: Kind, pose: PoseConfig) -> list[str]:
    """Return those of `data.pose.components` that this kind of input has. Features have none."""
    known = LAYOUTS[kind].components if kind in LAYOUTS else {}
    return [name for name in pose.components if name in known]


def parts(kind: Kind, pose: PoseConfig) -> dict[str, slice]:
    """Return where each component is among the stored points."""
    found, start = {}, 0
    for name in stored_components(kind, pose):
        found[name] = slice(start, start := start + LAYOUTS[kind].components[name].size)
    return found


def mirrored(kind: Kind, pose: PoseConfig) -> Int[np.ndarray, "points"]:
    """Return each stored point's counterpart on the other side, or itself if there is none."""
    places = parts(kind, pose)
    order = np.arange(max((place.stop for place in places.values()), default=0))
    for name, place in places.items():
        other = places.get(_OTHER_HAND.get(name, name), place)
        order[place] = np.arange(other.start, other.stop)
        for left, right in LAYOUTS[kind].components[name].pairs:
            order[place][[left, right]] = place.start + right, place.start + left
    return order


def nose(kind: Kind, pose: PoseConfig) -> int | None:
    """Return the index of the nose among the stored points, or None if none of them is a nose.

    The face's nose is preferred to the body's, because it is seen whenever the face is.
    """
    places = parts(kind, pose)
    for name in ("face", "body"):
        if name in places and (point := LAYOUTS[kind].components[name].nose) is not None:
            return places[name].start + point
    return None


def origins(kind: Kind, pose: PoseConfig) -> dict[str, int]:
    """Return the point from which `data.pose.relative` measures each hand, and the face.

    A hand's is its wrist. The face's is the nose, and a face is left out if no nose is stored.
    """
    places = parts(kind, pose)
    found = {name: places[name].start for name in HANDS if name in places}
    if "face" in places and (point := nose(kind, pose)) is not None:
        found["face"] = point
    return found
