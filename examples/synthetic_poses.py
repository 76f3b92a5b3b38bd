"""Trains the recipe `poses` on an invented stick figure, and writes the report that plays it.

    python examples/synthetic_poses.py runs/stick-figure

The signs are made up and belong to no sign language. The README's picture shows this report.
"""

import itertools
import sys
from pathlib import Path

import numpy as np

import jaxslt

FPS = 15
TIMES = ("today", "tomorrow", "tonight")
PLACES = ("north", "south", "east", "west")
WEATHER = ("rain", "snow", "fog", "wind", "frost", "thunder")
DEGREES = ("light", "heavy", "no")
# OpenPose's numbers for the nose, neck, shoulders, hips, eyes and ears, and their pixels.
BODY = {0: 300 + 150j, 1: 300 + 230j, 2: 225 + 235j, 5: 375 + 235j, 8: 300 + 440j}
BODY |= {15: 284 + 132j, 16: 316 + 132j, 17: 264 + 145j, 18: 336 + 145j}
# For the left and the right arm: the side of the image, the shoulder, and the hand's first point.
ARMS = ((1, 5, 95), (-1, 2, 116))

random = np.random.RandomState(0)
# A sign moves each hand from one posture to another: a place, a direction, and five fingers' curl.
SIGNS = {word: random.random((2, 2, 8)) for word in (*TIMES, *PLACES, *WEATHER, *DEGREES)}


def hand(wrist: complex, direction: float, curls: np.ndarray, side: int) -> list[complex]:
    """Return a hand's 21 points, each as x + iy."""
    points = [wrist]
    for spread, curl in zip((-0.9, -0.3, -0.05, 0.2, 0.45), curls, strict=True):
        point, angle = wrist, side * (direction + spread) - np.pi / 2
        for length in (32, 15, 11, 9):
            point += length * np.exp(1j * angle)
            points.append(point)
            angle -= side * 0.8 * curl**2
    return points


def frame(posture: np.ndarray) -> np.ndarray:
    """Return the 137 points of the layout `openpose`. Those of the face and legs are missing."""
    points = np.zeros(137, complex)
    points[list(BODY)] = list(BODY.values())
    for (side, shoulder, first), (x, y, turn, *curls) in zip(ARMS, posture, strict=True):
        wrist = 300 + side * (35 + 90 * x) + (240 + 130 * y) * 1j
        points[shoulder + 1 : shoulder + 3] = (wrist + BODY[shoulder]) / 2 + side * 35 + 80j, wrist
        points[first : first + 21] = hand(wrist, turn - 0.6, np.array(curls), side)
    return np.stack([points.real, points.imag], -1)


def clip(name: str) -> dict[str, object]:
    """Make up a weather report, and sign it imprecisely."""
    signs = [str(random.choice(words)) for words in (TIMES, PLACES, WEATHER, DEGREES)]
    time, place, weather, degree = signs
    postures = np.concatenate([SIGNS[sign] for sign in signs]) + random.normal(0, 0.3, (8, 2, 8))
    moves = itertools.pairwise(postures)
    played = np.concatenate([np.linspace(a, b, random.randint(4, 8), False) for a, b in moves])
    return {
        "id": name,
        "frames": np.stack([frame(posture) for posture in played]),
        "gloss": " ".join(signs).upper(),
        "text": f"there will be {degree} {weather} in the {place} {time}",
    }


if __name__ == "__main__":
    run = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/stick-figure")
    train, dev, test = ([clip(f"clip-{n + 1}") for n in range(size)] for size in (400, 20, 40))
    settings = {"data.pose.layout": "openpose", "data.fps": FPS, "train.steps": 300}
    jaxslt.train("poses", run, train=train, dev=dev, settings=settings)
    jaxslt.evaluate(run, data=test, report=run.with_suffix(".html"))
