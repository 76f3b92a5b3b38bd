"""Compares subtitles whose cues differ: their words by re-alignment, and their times by overlap."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from jaxslt.data.manifests.cues import Cue
from jaxslt.scoring.scores import Scorer

_LEAST_OVERLAP = 0.5  # Intersection over union. A pair of cues must have more.


def realigned(hypotheses: Sequence[str], scorer: Scorer) -> list[str]:
    """Cut the hypotheses' words anew into one sentence for each reference, with the fewest errors.

    The error rate of the result is that of all the words as one text. Times play no part.
    """
    ours = [scorer.tokens(sentence) for sentence in hypotheses]
    theirs = [scorer.tokens(sentence) for sentence in scorer.references]
    tokens = [token for each in ours for token in each]
    own_cuts = set(np.cumsum([len(each) for each in ours], dtype=int).tolist())

    # The first and the last place in our tokens that lies opposite each place in theirs.
    wanted = [token for each in theirs for token in each]
    first, last = [0] * (len(wanted) + 1), [0] * (len(wanted) + 1)
    for edit in Levenshtein.opcodes(tokens, wanted):
        if edit.tag == "delete":
            last[edit.dest_start] = edit.src_end
        for count in range(1, edit.dest_end - edit.dest_start + 1):
            place = edit.dest_start + count
            first[place] = last[place] = min(edit.src_start + count, edit.src_end)

    cuts = [0]
    for place in np.cumsum([len(each) for each in theirs[:-1]], dtype=int):
        # Surplus words between two references cost the same on either side. They stay in their cue.
        choices = range(first[place], last[place] + 1)
        cuts.append(max(cuts[-1], next((cut for cut in choices if cut in own_cuts), choices[-1])))
    written = [token for text in hypotheses for token in scorer.spaced_tokens(text)]
    ends = [*cuts[1:], len(tokens)]
    again = ["".join(written[start:end]).strip() for start, end in zip(cuts, ends, strict=True)]

    # Where the cues are as good as any, they are kept, and score as they would in a list.
    if len(hypotheses) == len(again) and _errors(hypotheses, scorer) <= _errors(again, scorer):
        return list(hypotheses)
    return again


def _errors(hypotheses: Sequence[str], scorer: Scorer) -> int:
    return sum(errors for errors, _ in scorer.edits(hypotheses))


def pairs_in_time(hypotheses: Sequence[Cue], references: Sequence[Cue]) -> list[tuple[Cue, Cue]]:
    """Pair cues that share over half of the time that they cover. No cue is in two pairs."""
    starts, ends = np.array([(cue.start, cue.end) for cue in references]).T
    free, pairs = np.ones(len(references), bool), []
    for cue in hypotheses:
        shared = np.minimum(ends, cue.end) - np.maximum(starts, cue.start)
        overlap = free * shared / (np.maximum(ends, cue.end) - np.minimum(starts, cue.start))
        best = int(overlap.argmax())
        if round(overlap[best], 9) > _LEAST_OVERLAP:
            free[best] = False
            pairs.append((cue, references[best]))
    return pairs
