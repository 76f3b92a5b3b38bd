"""Compares subtitles whose cues differ: their words by re-alignment, and their times by overlap."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from jaxslt.config.schema import BleuTokenizer
from jaxslt.data.manifests.cues import Cue
from jaxslt.errors import JaxsltError
from jaxslt.scoring.scores import Scorer

_LEAST_OVERLAP = 0.5  # Intersection over union. A pair of cues must have more.
# The time to find the alignment with the fewest errors grows with the square of the length.
MOST_WORDS = 250_000


def require_alignable(sentences: Sequence[str], tokenizer: BleuTokenizer, name: object) -> None:
    """Refuse subtitles that are too long for `realigned`."""
    words = [word for sentence in sentences for word in sentence.split()]
    if tokenizer in ("char", "zh"):
        count, unit = sum(map(len, words)), "characters"
    else:
        count, unit = len(words), "words"
    if count > MOST_WORDS:
        raise JaxsltError(
            f"{name} has {count:,} {unit}, and at most {MOST_WORDS:,} can be re-aligned. Score "
            'each recording by itself. If the cues of both files correspond, add `match="order"`.'
        )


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
    # Such a pair has the reference's middle inside the other cue, so only those are tried.
    by_middle = np.argsort(starts + ends)
    middles = (starts + ends)[by_middle] / 2
    free, pairs = np.ones(len(references), bool), []
    for cue in hypotheses:
        first, last = np.searchsorted(middles, (cue.start, cue.end))
        near = np.sort(by_middle[first:last])
        shared = np.minimum(ends[near], cue.end) - np.maximum(starts[near], cue.start)
        covered = np.maximum(ends[near], cue.end) - np.minimum(starts[near], cue.start)
        overlap = free[near] * shared / covered
        if round(overlap.max(initial=0), 9) > _LEAST_OVERLAP:
            best = near[overlap.argmax()]
            free[best] = False
            pairs.append((cue, references[best]))
    return pairs
