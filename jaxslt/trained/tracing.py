"""What a network is made of and how much memory it takes, found by tracing it on no data."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxslt.backend import trace_cache
from jaxslt.errors import JaxsltError
from jaxslt.model.layers import OrdinaryDense
from jaxslt.model.lwta import LWTA
from jaxslt.model.network import Encoding, Network
from jaxslt.model.noise import NO_NOISE, Shape
from jaxslt.model.posterior import GaussianDense
from jaxslt.model.variables import Variables, flatten, watching_layers

_SHORT_CLIP, _LONG_CLIP = 32, 4096  # Frames.


@dataclasses.dataclass(frozen=True, eq=False)
class Structure:
    """A network's variables, and what sampling must know of its layers.

    Attributes:
        variables: their shapes and types.
        has_winners: whether any layer draws winners.
        has_ctc_head: whether `encode` returns the logits of a CTC head.
        step_kernels: the paths of the kernels of our dense layers that a step of search uses.
    """

    variables: Variables
    has_winners: bool
    has_ctc_head: bool
    step_kernels: frozenset[str]

    @property
    def shapes(self) -> dict[str, Shape]:
        return {path: x.shape for path, x in flatten(self.variables).items()}


class MemoryUse(NamedTuple):
    """The bytes that one sample of one clip takes during a search, and while it is encoded."""

    searching: int
    encoding: int


def _encode_blank(network: Network, features: int | None, frames: int) -> Encoding:
    """Encode one clip of zeros with a bound network. `features` is None for a source of tokens."""
    if features is None:
        source = jnp.zeros((1, frames), jnp.int32)
    else:
        source = jnp.zeros((1, frames, features))
    return Encoding(*network.encode(source, jnp.ones((1, frames), bool), NO_NOISE))


def _first_step(network: Network, encoding: Encoding, beam: int, max_length: int) -> Any:
    cache = network.init_cache(encoding.context, beam, max_length)
    zeros = jnp.zeros((1, beam), jnp.int32)
    return network.step(zeros, zeros, jnp.int32(0), cache, encoding.context, NO_NOISE)


def call_every_layer(network: Network, features: int | None) -> Encoding:
    """Encode and decode a blank clip. This is the method with which a network is initialised."""
    encoding = _encode_blank(network, features, _SHORT_CLIP)
    network.decode(jnp.zeros((1, 1), jnp.int32), jnp.ones((1, 1), bool), encoding.context, NO_NOISE)
    return encoding


@functools.lru_cache(16)
@trace_cache.kept
def structure_of(network: Network, features: int | None) -> Structure:
    """Trace a network. `features` is the width of a frame, or None for a source of tokens."""
    step_kernels = set()

    def trace(bound: Network) -> Any:
        encoding = call_every_layer(bound, features)
        with watching_layers() as in_step:
            _first_step(bound, encoding, beam=1, max_length=1)
        for layer, _ in in_step:
            if isinstance(layer, GaussianDense | OrdinaryDense):
                step_kernels.add("/".join(("params", *layer.path, "kernel")))
        return encoding.ctc_logits

    with watching_layers() as calls:
        initialize = nn.init_with_output(trace, network)  # type: ignore[arg-type]
        ctc_logits, variables = jax.eval_shape(lambda: initialize(jax.random.key(0)))
    has_winners = any(isinstance(layer, LWTA) for layer, _ in calls)
    stored = stored_collections(variables)
    return Structure(stored, has_winners, ctc_logits is not None, frozenset(step_kernels))


def stored_collections(variables: Variables) -> Variables:
    """Leave out what a layer has only sown for those who watch it."""
    return {name: variables[name] for name in ("params", "batch_stats") if name in variables}


def downsampling(network: Network, features: int | None) -> int:
    """Return how many of the encoder's input frames make one position of its output."""

    def encode(variables: Variables) -> Encoding:
        return network.apply(variables, features, _LONG_CLIP, method=_encode_blank)

    positions = jax.eval_shape(encode, structure_of(network, features).variables).mask.shape[1]
    if positions > 1.5 * _LONG_CLIP:
        raise JaxsltError(
            f"The encoder turns {_LONG_CLIP} frames into {positions} positions, so a position "
            "has no frames of its own. Return at most one position for each frame."
        )
    return round(_LONG_CLIP / positions)


@functools.lru_cache(256)
@trace_cache.kept
def memory_use(
    network: Network, features: int | None, frames: int, beam: int, max_length: int
) -> MemoryUse:
    """Estimate the memory that translating a clip takes, beside that of the weights."""
    layer_outputs: list[jax.ShapeDtypeStruct] = []

    def trace(bound: Network) -> Any:
        with watching_layers() as calls:
            encoding = _encode_blank(bound, features, frames)
        layer_outputs.extend(array for _, arrays in calls for array in arrays)
        return encoding.context, encoding.ctc_logits, _first_step(bound, encoding, beam, max_length)

    variables = structure_of(network, features).variables
    kept = jax.eval_shape(functools.partial(network.apply, method=trace), variables)
    # An attention's scores or a block's units exist in a few forms at once.
    return MemoryUse(sum(map(_bytes, jax.tree.leaves(kept))), 4 * max(map(_bytes, layer_outputs)))


def _bytes(array: jax.ShapeDtypeStruct) -> int:
    return array.size * array.dtype.itemsize
