"""Replay: a parent's training clips, mixed with a run's own so that the model does not forget."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32

from jaxslt.data.corpus import Corpus
from jaxslt.data.inputs import Inputs


def with_replayed_clips(own: Corpus, replayed: Corpus) -> Corpus:
    """Return a run's own clips, followed by the replayed ones."""
    Inputs(own.kind, own.width).require(replayed.kind, replayed.width, replayed.name)

    def read(index: int) -> Float32[np.ndarray, "frames width"]:
        if index < len(own.clips):
            return own.read(index)
        return replayed.read(index - len(own.clips))

    return dataclasses.replace(own, clips=own.clips + replayed.clips, read=read, locations=())


def balancing_repeats(own: Sequence[int], replayed: Sequence[int]) -> list[int]:
    """Return the indices to repeat so that an epoch has as many own clips as replayed ones."""
    fewer, more = sorted((own, replayed), key=len)
    if not fewer:
        return []
    return [fewer[number % len(fewer)] for number in range(len(more) - len(fewer))]
