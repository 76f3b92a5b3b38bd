"""Builds the batches of the coming steps on several threads, while the devices train."""

import collections
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from jaxslt.data.batching import Batch

_THREADS = min(4, os.cpu_count() or 1)


class Prefetcher:
    """Calls `build(step)` ahead of each step, and counts how long training waits for it."""

    def __init__(self, build: Callable[[int], Batch]) -> None:
        self._build = build
        self.waited = 0.0  # Seconds.

    def steps(self, first: int, last: int) -> Iterator[Batch]:
        """Yield the batches of the steps from `first` to before `last`."""
        with ThreadPoolExecutor(_THREADS) as workers:
            ahead = range(first, min(last, first + _THREADS))
            coming = collections.deque(workers.submit(self._build, number) for number in ahead)
            for number in range(first + _THREADS, last + _THREADS):
                asked = time.monotonic()
                batch = coming.popleft().result()
                self.waited += time.monotonic() - asked
                if number < last:
                    coming.append(workers.submit(self._build, number))
                yield batch
