"""The entropy code of compressed models: asymmetric numeral systems (ANS; Duda, 2013).

The package constriction writes and reads it. That package has no build for some platforms, such as
Linux on ARM. There the code is not written, and it is read in plain Python, which is slower.
"""

import bisect
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, UInt32

try:
    from constriction import stream as _constriction
except ImportError:
    _constriction = None

Words = UInt32[np.ndarray, "words"]
Symbols = Int[np.ndarray, "length"]  # From 0 up. `counts` says how often each occurs.

_PRECISION = 24  # The bits of a probability.
_WORD = 32  # The bits of a word. The coder's state holds two.


def encode(symbols: Symbols, counts: Sequence[int]) -> Words | None:
    """Return the code of the symbols, or None where constriction is not installed."""
    if _constriction is None:
        return None
    coder = _constriction.stack.AnsCoder()
    model = _constriction.model.Categorical(_frequencies(counts), perfect=False)
    coder.encode_reverse(symbols.astype(np.int32), model)
    return coder.get_compressed()


def decode(words: Words, counts: Sequence[int], length: int) -> Symbols:
    """Return `length` symbols. A code that does not give these counts raises a ValueError."""
    if sum(counts) != length:
        raise ValueError("a matrix has another size than its counts")
    if _constriction is None:
        symbols, is_used_up = _decode_in_python(words, counts, length)
    else:
        coder = _constriction.stack.AnsCoder(words)
        model = _constriction.model.Categorical(_frequencies(counts), perfect=False)
        symbols, is_used_up = coder.decode(model, length), coder.is_empty()
    if not is_used_up or np.bincount(symbols).tolist() != list(counts):
        raise ValueError("a matrix does not decode to its counts")
    return symbols


def _frequencies(counts: Sequence[int]) -> np.ndarray:
    """Add one more symbol, which is never used, since the coder needs at least two."""
    return np.array([*counts, 0], np.float64)


def _decode_in_python(words: Words, counts: Sequence[int], length: int) -> tuple[Symbols, bool]:
    """Return the symbols, and whether they used up the code."""
    # Each symbol owns one of 2^24 slots, and a share of the other slots by its frequency.
    frequencies = _frequencies(counts)
    scale = (2**_PRECISION - len(frequencies)) / frequencies.sum()
    before = np.cumsum(frequencies) - frequencies
    starts = ((before * scale).astype(np.int64) + np.arange(len(frequencies))).tolist()
    sizes = np.diff([*starts, 2**_PRECISION]).tolist()

    stack, state = words.tolist(), 0
    while stack and state < 2**_WORD:
        state = state << _WORD | stack.pop()
    symbols, mask, least = [], 2**_PRECISION - 1, 2**_WORD
    for _ in range(length):
        slot = state & mask
        symbol = bisect.bisect_right(starts, slot) - 1
        state = (state >> _PRECISION) * sizes[symbol] + slot - starts[symbol]
        if state < least and stack:
            state = state << _WORD | stack.pop()
        symbols.append(symbol)
    return np.array(symbols, np.int32), state == 0 and not stack
