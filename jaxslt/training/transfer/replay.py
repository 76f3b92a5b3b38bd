"""Replay: a parent's training clips, mixed with a run's own so that the model does not forget."""

from collections.abc import Sequence


def balancing_repeats(own: Sequence[int], replayed: Sequence[int]) -> list[int]:
    """Return the indices to repeat so that an epoch has as many own clips as replayed ones."""
    fewer, more = sorted((own, replayed), key=len)
    if not fewer:
        return []
    return [fewer[number % len(fewer)] for number in range(len(more) - len(fewer))]
