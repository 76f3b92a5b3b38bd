"""S samples from each member of an ensemble, and `vmap` over them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Array, PRNGKeyArray, UInt32

from jaxslt import keys
from jaxslt.backend import cpu, runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.model.card import Model, Variables
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import Gaussian, point_values, posteriors, sample_weights
from jaxslt.model.transformer import Transformer

Flat = dict[str, Array]


@flax.struct.dataclass
class Samples:
    """The samples of members that share an architecture.

    Attributes:
        shared: what all samples of a member have in common, as (members, ...).
        drawn: weights drawn beforehand, as (members, samples, ...).
        weight_keys: where drawn weights would not fit in memory, keys to draw them at each use.
        winner_keys: None where the most probable unit wins.
    """

    network: Transformer = flax.struct.field(pytree_node=False)
    members: int = flax.struct.field(pytree_node=False)
    samples: int = flax.struct.field(pytree_node=False)
    shared: Flat
    drawn: Flat
    weight_keys: PRNGKeyArray | None
    winner_keys: PRNGKeyArray | None

    def map(self, function: Callable[..., Any], *arguments: Any, at_once: int | None = None) -> Any:
        """`function(variables, noise, *arguments)` per draw, with axes (members, samples) in front.

        `at_once` bounds how many draws are in memory together.
        """
        at_once = 1 if self.weight_keys is not None else at_once or self.members * self.samples

        def member(shared: Flat, per_sample: Any) -> Any:
            def sample(drawn: Flat, weights: Any, winners: Any, arguments: Any) -> Any:
                # One row coordinate for all clips: a clip's noise cannot depend on its batch.
                noise = Noise(weights, winners, rows=jnp.zeros(1, jnp.int32))
                return function(unflatten_dict(shared | drawn, "/"), noise, *arguments)

            return _map(sample, per_sample, self.samples, at_once)

        per_sample = (self.drawn, self.weight_keys, self.winner_keys, arguments)
        return _map(member, (self.shared, per_sample), self.members, at_once // self.samples)


def _map(function: Callable[..., Any], arguments: tuple[Any, ...], size: int, at_once: int) -> Any:
    if size == 1:
        result = function(*jax.tree.map(lambda x: x[0], arguments))
        return jax.tree.map(lambda x: x[None], result)
    if size <= at_once:
        return jax.vmap(function)(*arguments)
    return jax.lax.map(
        lambda x: function(*x), arguments, batch_size=at_once if at_once > 1 else None
    )


def _streams(
    seed: UInt32[Array, ""], members: UInt32[Array, "members"], samples: int
) -> keys.Streams:
    over_samples = jax.vmap(keys.for_sample, (None, None, 0))
    return jax.vmap(over_samples, (None, 0, None))(seed, members, jnp.arange(samples))


def _for_decoding(flat: Flat) -> Flat:
    """Lays out the fixed kernels that the decoding loop uses, on a few rows at a time."""
    in_loop = re.compile(r"params/decoder/(?!.*/cross_attention/(key|value)/).*/kernel")
    fixed = filter(in_loop.fullmatch, flat.keys() - posteriors(flat).keys())
    return flat | {name: cpu.for_few_rows(flat[name]) for name in fixed}


def _draw(gaussians: dict[str, Gaussian], weight_keys: PRNGKeyArray) -> Flat:
    """The weights that the layers would draw with each of these keys."""

    def one(named: dict[str, Gaussian], key: PRNGKeyArray) -> Flat:
        def z(name: str) -> Array:
            return Noise(weights=key).normal(name.removeprefix("params/"), named[name].mean.shape)

        return _for_decoding({name: sample_weights(named[name], z(name)) for name in named})

    return jax.vmap(jax.vmap(one, (None, 0)))(gaussians, weight_keys)


_streams_compiled = runtime.jit(_streams, "samples")
_draw_compiled = runtime.jit(_draw)


def prepare(models: Sequence[Model], options: DecodeConfig, memory: int) -> tuple[Samples, ...]:
    """Samples for each architecture. Drawn weights are kept if they fit in `memory` bytes."""
    wanted = options.weights == "sampled" and not options.deterministic
    groups: dict[tuple[Transformer, bool], list[int]] = {}
    needed = 0
    for index, model in enumerate(models):
        groups.setdefault((model.network, wanted and model.has_posterior), []).append(index)
        needed += sum(each.mean.nbytes for each in posteriors(model.arrays).values())
    keep = needed * options.samples <= memory

    def group(network: Transformer, sampled: bool, members: list[int]) -> Samples:
        winners = network.config.has_winners and not options.deterministic
        samples = options.samples if sampled or winners else 1
        streams = _streams_compiled(
            np.uint32(options.seed), np.array(members, np.uint32), samples=samples
        )
        stacked = jax.tree.map(_stack, *(models[index].arrays for index in members))
        shared, drawn = stacked if sampled else point_values(stacked), {}
        if sampled and keep:
            drawn = _draw_compiled(posteriors(stacked), streams.weights)
            shared = {name: x for name, x in point_values(stacked).items() if name not in drawn}
        shared = jax.device_put(_for_decoding(shared))
        weight_keys = streams.weights if sampled and not keep else None
        winner_keys = streams.winners if winners else None
        return Samples(network, len(members), samples, shared, drawn, weight_keys, winner_keys)

    return tuple(group(*kind, members) for kind, members in groups.items())


def of_means(network: Transformer, variables: Variables, options: DecodeConfig) -> Samples:
    """One model's samples with mean weights. Unlike `prepare`, it works under `jit`."""
    winners = network.config.has_winners and not options.deterministic
    samples = options.samples if winners else 1
    shared = _for_decoding({name: x[None] for name, x in point_values(variables).items()})
    streams = _streams(jnp.uint32(options.seed), jnp.zeros(1, jnp.uint32), samples)
    return Samples(network, 1, samples, shared, {}, None, streams.winners if winners else None)


def _stack(*arrays: np.ndarray) -> np.ndarray:
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)  # One needs no copy.
