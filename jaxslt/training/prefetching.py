"""Builds batches on several threads, and places them on the devices before their step."""

import collections
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from jaxslt.config.schema import TrainConfig
from jaxslt.data.batching import Batch, Batches
from jaxslt.training import step

_THREADS = min(4, os.cpu_count() or 1)


class Prefetcher:
    """Prepares the batches of the coming steps, and counts how long training waits for them."""

    def __init__(self, batches: Batches, config: TrainConfig) -> None:
        self._batches, self._config = batches, config
        self.waited = 0.0  # Seconds.

    def _build(self, number: int) -> Batch:
        return step.place(step.local_batch(self._batches, self._config, number))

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
