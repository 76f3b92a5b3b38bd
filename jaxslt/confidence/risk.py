"""Finds a confidence threshold that bounds the error of the sentences that it lets through.

This is Learn then Test (Angelopoulos et al., 2021): each candidate has the null hypothesis
that the sentences which it keeps have more than the allowed error. It is safe if that is rejected.
"""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

PerSentence = Float[np.ndarray, "sentences"]
DELTA = 0.05  # The chance that the promise fails.
_CANDIDATES = 32


def p_value(errors: PerSentence, max_error: float) -> float:
    """Return the p-value of the hypothesis that the mean error is over `max_error`.

    The errors must lie between 0 and 1, and be in random order. The p-value is one over the most
    wealth that betting against the hypothesis reaches (Waudby-Smith and Ramdas, 2024). Unlike
    Hoeffding's and Bentkus's bounds, it needs fewer sentences when their errors vary little.
    """
    counts = np.arange(2, len(errors) + 2)
    means = (0.5 + np.cumsum(errors)) / counts
    variances = (0.25 + np.cumsum((errors - means) ** 2)) / counts
    known = np.append(0.25, variances)[:-1]  # A bet may depend on earlier sentences alone.
    bets = np.minimum(1, np.sqrt(-2 * math.log(DELTA) / (len(errors) * known)))
    return math.exp(-np.cumsum(np.log1p(bets * (max_error - errors))).max(initial=0))


def fewest_sentences(max_error: float) -> int:
    """Return how many flawless sentences a threshold must keep to pass its test."""
    return math.ceil(math.log(2 / DELTA) / math.log1p(max_error))


def candidates(confidences: PerSentence, tested: int, max_error: float) -> list[float]:
    """Return the thresholds to test, from the strictest down to 0.

    The strictest should still keep enough of the `tested` other sentences to pass.
    """
    shares = np.geomspace(min(1, 1.5 * fewest_sentences(max_error) / tested), 1, _CANDIDATES)
    return np.where(shares < 1, np.quantile(confidences, (1 - shares).clip(0)), 0).tolist()


def lowest_safe(
    thresholds: Sequence[float], confidences: PerSentence, errors: PerSentence, max_error: float
) -> float | None:
    """Return the last threshold that passes its test, or None if none does.

    The thresholds must not depend on these sentences. A test that passes hands its share of δ to
    the next, and one that fails loses it (the fallback procedure of Wiens, 2003). Half of δ enters
    midway, because the strictest thresholds may keep too few sentences to pass.
    """
    safe, level = None, 0.0
    for place, threshold in enumerate(thresholds):
        if place in (0, len(thresholds) // 2):
            level += DELTA / 2
        if level and p_value(errors[confidences >= threshold], max_error) <= level:
            safe = threshold
        else:
            level = 0.0
    return safe
