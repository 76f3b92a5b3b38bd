"""Writes PHOENIX-frames: PHOENIX14T's sentences, with features made from its frame labels.

Sentences, signers and clip lengths are the corpus's own. A frame's vector is a fixed random code of
its three automatic labels, plus noise, so scores are not comparable with published ones.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxslt import files
from jaxslt.config.schema import SPLITS
from jaxslt.data.frames import pickles
from jaxslt.errors import JaxsltError, reading

Record = dict[str, Any]
_LABELS = ("pami0", "pami1", "pami2")  # We read them as sign state, mouth shape and hand shape.


def clips(
    path: Path, split: str, width: int
) -> Iterator[tuple[Record, Float32[np.ndarray, "frames width"]]]:
    # RandomState, because NumPy keeps its stream fixed across versions.
    codes, noise = np.random.RandomState(0), np.random.RandomState(1 + SPLITS.index(split))
    sign, state, mouth, hand = (codes.standard_normal((n, width)) for n in (1201, 3601, 40, 61))
    with reading(path, "SignJoey's annotations, with their alignments"):
        for record in pickles.load(path):
            s, m, h = (np.array(record["alignments"][key].split(), int) for key in _LABELS)
            detail = state[s] + mouth[m] + hand[h] + noise.standard_normal((len(s), width))
            # Three consecutive states belong to one sign; state 0 is silence.
            yield record, ((sign[(s + 2) // 3] + 0.5 * detail) / np.sqrt(2)).astype(np.float32)


def write(annotations: Path, out: Path, split: str, width: int) -> None:
    lines = ["id\tpath\tsigner\tgloss\ttext"]
    for record, features in clips(annotations / f"phoenix14t.{split}", split, width):
        name = f"{split}/{Path(record['name']).name}"
        (out / split).mkdir(parents=True, exist_ok=True)
        np.save(out / f"{name}.npy", features)
        words = (record[key].strip() for key in ("signer", "gloss", "text"))
        lines.append("\t".join([name, f"{name}.npy", *words]))
    files.write(out / f"{split}.tsv", "\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="the folder of phoenix14t.{train,dev,test}")
    parser.add_argument("out", type=Path, help="for a manifest a split, and an .npy file a clip")
    parser.add_argument("--width", type=int, default=128, help="features a frame")
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=SPLITS)
    args = parser.parse_args()
    try:
        for split in args.splits:
            write(args.annotations, args.out, split, args.width)
    except (JaxsltError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    main()
