"""Counts the share of the decoder's rows that do no work for any clip during a translation.

These are rows of finished clips, and rows that only fill a batch. The result is not a time. It
varies a little, because a clip goes to whichever lane has a free row first.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

import jaxslt
from jaxslt.backend import runtime
from jaxslt.data.vocabulary import PAD
from jaxslt.inference import rows
from jaxslt.inference.ensemble import Ensemble, load_models
from jaxslt.inference.model_data import open_split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--lookahead", type=int)
    args = parser.parse_args()
    runtime.configure()
    ensemble = Ensemble(
        load_models(args.model), samples=args.samples, lookahead=args.lookahead, beam=4, alpha=1.0
    )
    corpus, resume, counts = open_split(ensemble.card, None, args.data), rows._Lane.resume, []

    def counted(lane: rows._Lane) -> list[rows.Found]:
        busy, before = list(lane.clips), np.array(lane.rows.progress.position)
        found = resume(lane)
        written = (np.array(lane.rows.progress.live.tokens)[:, 0, 0] != PAD).sum(-1)
        steps = (written - before)[busy].max(initial=0)
        counts.append((steps * len(busy), steps * len(before)))
        return found

    with patch.object(rows._Lane, "resume", counted):
        sentences = ensemble.translate(corpus)
    useful, all_rows = np.sum(counts, 0)
    print(f"idle rows: {1 - useful / all_rows:.1%}")
    print(f"steps for a clip: {useful / len(sentences):.1f}")
    print(f"BLEU-4: {jaxslt.score(sentences, [clip.text for clip in corpus.clips]).bleu4:.2f}")


if __name__ == "__main__":
    main()
