"""A confidence threshold that bounds the error of what it lets through.

This is Learn then Test (Angelopoulos et al., 2021): each candidate is a hypothesis, "the sentences
at or above me have more than the allowed error", and is safe to use once that is rejected.
"""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

Values = Float[np.ndarray, "sentences"]
DELTA = 0.05  # The chance that the promise fails.
_CANDIDATES = 32


def p_value(errors: Values, max_error: float) -> float:
    """For "the mean error is over `max_error`", from errors between 0 and 1 in random order.

    One over the most wealth that betting against it reaches (Waudby-Smith and Ramdas, 2024). Unlike
    Hoeffding's and Bentkus's bounds, it needs fewer sentences when their errors vary little.
    """
    counts = np.arange(2, len(errors) + 2)
    means = (0.5 + np.cumsum(errors)) / counts
    variances = (0.25 + np.cumsum((errors - means) ** 2)) / counts
    known = np.append(0.25, variances)[:-1]  # A bet may depend on earlier sentences alone.
    bets = np.minimum(1, np.sqrt(-2 * math.log(DELTA) / (len(errors) * known)))
    return math.exp(-np.cumsum(np.log1p(bets * (max_error - errors))).max(initial=0))


def fewest_sentences(max_error: float) -> int:
    """With fewer, not even flawless sentences would pass a test."""
    return math.ceil(math.log(2 / DELTA) / math.log1p(max_error))


def candidates(confidences: Values, tested: int, max_error: float) -> list[float]:
    """Falling thresholds, from one that should leave enough of `tested` other sentences, to 0."""
    shares = np.geomspace(min(1, 1.5 * fewest_sentences(max_error) / tested), 1, _CANDIDATES)
    return np.where(shares < 1, np.quantile(confidences, (1 - shares).clip(0)), 0).tolist()


def lowest_safe(
    thresholds: Sequence[float], confidences: Values, errors: Values, max_error: float
) -> float | None:
    """The last threshold that passes, if any. They must not depend on these sentences.

    A test that passes hands its share of δ to the next, and one that fails loses it (the fallback
    procedure of Wiens, 2003). Half enters midway, as the strictest may keep too few to pass.
    """
    safe, level = None, 0.0
    for place, threshold in enumerate(thresholds):
        level += DELTA / 2 * (place in (0, len(thresholds) // 2))
        if level and p_value(errors[confidences >= threshold], max_error) <= level:
            safe = threshold
        else:
            level = 0.0
    return safe
