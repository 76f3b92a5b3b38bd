"""A trained segmenter, in the form in which a model's card stores it."""

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from msgspec import Struct

from jaxslt.config.schema import Count
from jaxslt.model.layers import Params


class Segmenter(Struct, frozen=True):
    """A trained segmenter, as a model's card holds it.

    Attributes:
        weights: its parameters as float16, in the safetensors format.
        usual_frames: the median length of the training clips, at the model's frame rate.
        shortest_frames: the length that 99% of them reach.
        steps: the number of steps for which it was trained.
    """

    weights: bytes
    usual_frames: Count
    shortest_frames: Count
    steps: int

    def params(self) -> Params:
        """Return its parameters as float32, in the tree that `SegmenterNetwork` takes."""
        arrays = safetensors.numpy.load(self.weights)
        return unflatten_dict({path: x.astype(np.float32) for path, x in arrays.items()}, sep="/")


def packed(params: Params) -> bytes:
    """Return a segmenter's parameters as `Segmenter.weights` holds them."""
    flat = flatten_dict(params, sep="/")
    return safetensors.numpy.save({path: np.asarray(x, np.float16) for path, x in flat.items()})
