"""S draws from each member of an ensemble, and `vmap` over them."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, PRNGKeyArray, UInt32

from jaxslt import keys
from jaxslt.backend import runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.model.card import Model, Variables
from jaxslt.model.layers import RHO, TRANSPOSED, draw_weights
from jaxslt.model.noise import Noise
from jaxslt.model.transformer import Transformer

Flat = dict[tuple[str, ...], Array]


@flax.struct.dataclass
class Draws:
    """The draws of members that share an architecture.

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
                return function(unflatten_dict(shared | drawn), noise, *arguments)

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


def _for_few_rows(flat: Flat) -> Flat:
    """Transposes the fixed kernels that the decoding loop uses, on a few rows at a time."""

    def in_loop(path: tuple[str, ...]) -> bool:
        reads_clip = path[-3:-1] in (("cross_attention", "key"), ("cross_attention", "value"))
        fixed = path[-1] == "kernel" and (*path[:-1], "kernel" + RHO) not in flat
        return fixed and path[1] == "decoder" and not reads_clip

    moved = {(*p[:-1], TRANSPOSED): x.swapaxes(-1, -2) for p, x in flat.items() if in_loop(p)}
    return moved | {path: x for path, x in flat.items() if not in_loop(path)}


def _draw(gaussians: Flat, weight_keys: PRNGKeyArray) -> Flat:
    def one(flat: Flat, key: PRNGKeyArray) -> Flat:
        drawn = draw_weights(unflatten_dict(flat)["params"], Noise(weights=key))
        return _for_few_rows(flatten_dict({"params": drawn}))

    return jax.vmap(jax.vmap(one, (None, 0)))(gaussians, weight_keys)


_streams_compiled = runtime.jit(_streams, "samples")
_draw_compiled = runtime.jit(_draw)


def prepare(models: Sequence[Model], options: DecodeConfig, memory: int) -> tuple[Draws, ...]:
    """Draws for each architecture. Drawn weights are kept if they fit in `memory` bytes."""
    wanted = options.weights == "sampled" and not options.deterministic
    groups: dict[tuple[Transformer, bool], list[int]] = {}
    needed = 0
    for index, model in enumerate(models):
        groups.setdefault((model.card.network, wanted and model.has_posterior), []).append(index)
        needed += sum(x.nbytes for name, x in model.arrays.items() if name.endswith(RHO))
    keep = needed * options.samples <= memory

    def group(network: Transformer, sampled: bool, members: list[int]) -> Draws:
        winners = network.config.has_winners and not options.deterministic
        samples = options.samples if sampled or winners else 1
        streams = _streams_compiled(
            np.uint32(options.seed), np.array(members, np.uint32), samples=samples
        )
        shared = _stack([models[index].variables for index in members], with_rho=sampled)
        drawn = {}
        if sampled and keep:
            means = [path for path in shared if (*path[:-1], path[-1] + RHO) in shared]
            gaussians = {
                p: shared.pop(p) for p in list(shared) if p in means or p[-1].endswith(RHO)
            }
            drawn = _draw_compiled(gaussians, streams.weights)
        shared = jax.device_put(_for_few_rows(shared))
        weight_keys = streams.weights if sampled and not keep else None
        winner_keys = streams.winners if winners else None
        return Draws(network, len(members), samples, shared, drawn, weight_keys, winner_keys)

    return tuple(group(*kind, members) for kind, members in groups.items())


def _stack(members: list[Variables], *, with_rho: bool) -> Flat:
    def stack(arrays: list[Any]) -> Any:
        return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)

    flat = [flatten_dict(variables) for variables in members]
    paths = (path for path in flat[0] if with_rho or not path[-1].endswith(RHO))
    return {path: stack([each[path] for each in flat]) for path in paths}
