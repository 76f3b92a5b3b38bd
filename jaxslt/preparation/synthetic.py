"""The demo's corpus: invented weather reports, signed in another order than they are written."""

from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jaxslt import files

_SIZES = {"train": 1500, "dev": 100, "test": 100}
_WIDTH = 24
_TIMES = ("today", "tomorrow", "tonight", "on monday", "on friday", "on sunday")
_PLACES = ("in the north", "in the south", "in the east", "in the west", "at the coast")
_WEATHER = ("rain", "snow", "fog", "wind", "frost", "sunshine", "thunder", "hail")
_DEGREES = ("light", "heavy")
_SIGNS = [phrase.split()[-1] for phrase in (*_TIMES, *_PLACES, *_WEATHER, *_DEGREES, "not")]


def _report(random: np.random.RandomState) -> tuple[str, list[str]]:
    """Make up a sentence and its signs: time, place, weather, and then what qualifies it."""
    time, place, weather = (str(random.choice(each)) for each in (_TIMES, _PLACES, _WEATHER))
    degree = str(random.choice([*_DEGREES, "not", ""]))
    signs = [time.split()[-1], place.split()[-1], weather, *degree.split()]
    words = ["there will be", "no" if degree == "not" else degree, weather, place, time, "."]
    return " ".join(filter(None, words)), signs


def _perform(
    signs: list[str], shapes: Float32[np.ndarray, "signs 2 width"], random: np.random.RandomState
) -> Float32[np.ndarray, "frames width"]:
    """Make the frames of signs. Each moves between two shapes, with noise and its own speed."""
    speed, parts = random.uniform(0.7, 1.4), []
    for sign in signs:
        first, last = shapes[_SIGNS.index(sign)]
        parts.append(np.linspace(first, last, max(2, round(random.uniform(4, 7) / speed))))
    frames = np.concatenate(parts)
    return (frames + random.normal(0, random.uniform(0.3, 0.7), frames.shape)).astype(np.float32)


def write_corpus(folder: Path) -> dict[str, str]:
    """Write the clips and manifests, unless they exist, and return each split's manifest."""
    manifests = {split: folder / f"{split}.tsv" for split in _SIZES}
    if not all(path.exists() for path in manifests.values()):
        random = np.random.RandomState(0)
        shapes = random.standard_normal((len(_SIGNS), 2, _WIDTH)).astype(np.float32)
        for split, size in _SIZES.items():
            rows = ["id\tpath\tgloss\ttext\n"]
            with files.writing(folder):
                (folder / split).mkdir(parents=True, exist_ok=True)
                for number in range(size):
                    text, signs = _report(random)
                    name = f"{split}/{number:04d}"
                    np.save(folder / f"{name}.npy", _perform(signs, shapes, random))
                    rows.append(f"{name}\t{name}.npy\t{' '.join(signs).upper()}\t{text}\n")
            files.write(manifests[split], "".join(rows))
    return {split: str(path) for split, path in manifests.items()}
