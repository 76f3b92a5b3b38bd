"""Draws S samples from each member of an ensemble, and maps a function over them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Array, PRNGKeyArray, UInt32
from msgspec.structs import replace

from jaxslt import keys
from jaxslt.backend import cpu, runtime
from jaxslt.config.schema import DecodeConfig
from jaxslt.model.network import Network
from jaxslt.model.noise import Noise
from jaxslt.model.posterior import Gaussian, point_values, posteriors, sample_weights
from jaxslt.model.t5.merging import with_merged_updates
from jaxslt.model.variables import Variables
from jaxslt.trained.card import Model
from jaxslt.trained.tracing import structure_of

Flat = dict[str, Array]
_SAMPLE_AXIS = "samples"


@flax.struct.dataclass
class Samples:
    """The samples of the members of an ensemble that have the same network.

    Attributes:
        features: the width of a frame, or None where the source is tokens.
        shared: what all samples of a member have in common, as (members, ...).
        drawn: weights drawn beforehand, as (members, samples, ...).
        weight_keys: where drawn weights would not fit in memory, keys to draw them at each use.
        winner_keys: None where the most probable unit wins.
    """

    network: Network = flax.struct.field(pytree_node=False)
    features: int | None = flax.struct.field(pytree_node=False)
    members: int = flax.struct.field(pytree_node=False)
    samples: int = flax.struct.field(pytree_node=False)
    shared: Flat
    drawn: Flat
    weight_keys: PRNGKeyArray | None
    winner_keys: PRNGKeyArray | None

    def map(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        at_once: int | None = None,
        only_mean_logits: bool = False,
    ) -> Any:
        """Call `function(variables, noise, *arguments)` for each sample of each member.

        Arguments and results have the axes (members, samples) in front. `at_once` bounds how many
        samples are in memory together. With `only_mean_logits`, a network may return the mean of
        its samples' logits in place of each sample's own.
        """
        if self.weight_keys is not None:
            at_once = 1
        elif at_once is None:
            at_once = self.members * self.samples
        axis = _SAMPLE_AXIS if only_mean_logits and 1 < self.samples <= at_once else None

        def member(shared: Flat, per_sample: Any) -> Any:
            def sample(drawn: Flat, weights: Any, winners: Any, arguments: Any) -> Any:
                # One row coordinate for all clips: a clip's noise cannot depend on its batch.
                noise = Noise(weights, winners, rows=jnp.zeros(1, jnp.int32), sample_axis=axis)
                return function(unflatten_dict(shared | drawn, "/"), noise, *arguments)

            return _map(sample, per_sample, self.samples, at_once, axis)

        per_sample = (self.drawn, self.weight_keys, self.winner_keys, arguments)
        return _map(member, (self.shared, per_sample), self.members, at_once // self.samples)


SampleGroups = tuple[Samples, ...]  # A whole ensemble: one group for each kind of network.


def _map(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    size: int,
    at_once: int,
    axis: str | None = None,
) -> Any:
    if size == 1:
        result = function(*jax.tree.map(lambda x: x[0], arguments))
        return jax.tree.map(lambda x: x[None], result)
    if size <= at_once:
        return jax.vmap(function, axis_name=axis)(*arguments)
    return jax.lax.map(
        lambda x: function(*x), arguments, batch_size=at_once if at_once > 1 else None
    )


def _streams(
    seed: UInt32[Array, ""], members: UInt32[Array, "members"], samples: int
) -> keys.Streams:
    over_samples = jax.vmap(keys.for_sample, (None, None, 0))
    return jax.vmap(over_samples, (None, 0, None))(seed, members, jnp.arange(samples))


def _for_search(arrays: Flat, step_kernels: frozenset[str]) -> Flat:
    """Lay out the fixed kernels that a step of search uses, since it has only a few rows."""
    fixed = (step_kernels & arrays.keys()) - posteriors(arrays).keys()
    return arrays | {path: cpu.for_few_rows(arrays[path]) for path in sorted(fixed)}


_sample_weights = jax.jit(sample_weights)  # Weights of one shape then share its trace.


def _draw(
    gaussians: dict[str, Gaussian], weight_keys: PRNGKeyArray, step_kernels: frozenset[str]
) -> Flat:
    """Return the weights that the layers would draw with each of these keys."""

    def one_sample(of_member: dict[str, Gaussian], key: PRNGKeyArray) -> Flat:
        weights = {}
        for path, posterior in of_member.items():
            z = Noise(weights=key).normal(path.removeprefix("params/"), posterior.mean.shape)
            weights[path] = _sample_weights(posterior, z)
        return _for_search(weights, step_kernels)

    members = len(weight_keys)
    return _map(jax.vmap(one_sample, (None, 0)), (gaussians, weight_keys), members, members)


_streams_compiled = runtime.jit(_streams, "samples")
_draw_compiled = runtime.jit(_draw, "step_kernels")


def _with_merged_means(model: Model) -> Model:
    """Return a T5 as the plain T5 that its mean weights amount to, and other models as they are."""
    if model.card.pretrained is None:
        return model
    config = model.card.config
    plain = replace(config, model=replace(config.model, weights="ordinary", rank=None))
    variables = unflatten_dict(with_merged_updates(point_values(model.arrays)), "/")
    return dataclasses.replace(model, card=replace(model.card, config=plain), variables=variables)


def options_of_search(options: DecodeConfig) -> DecodeConfig:
    """Return the options of the samples that search. `options` are those of the confidences."""
    return replace(options, weights="mean") if options.search_with_means else options


def prepare(models: Sequence[Model], options: DecodeConfig, memory: int) -> SampleGroups:
    """Draw the models' samples. Weights are drawn beforehand if they fit in `memory` bytes."""
    wants_weights = options.weights == "sampled" and not options.deterministic
    models = [x if wants_weights and x.has_posterior else _with_merged_means(x) for x in models]
    groups: dict[tuple[Network, bool], list[int]] = {}
    bytes_per_sample = 0
    for index, model in enumerate(models):
        groups.setdefault((model.network, wants_weights and model.has_posterior), []).append(index)
        bytes_per_sample += sum(each.mean.nbytes for each in posteriors(model.arrays).values())
    beforehand = bytes_per_sample * options.samples <= memory

    def group(network: Network, draws_weights: bool, members: list[int]) -> Samples:
        first = models[members[0]]
        step_kernels = first.structure.step_kernels
        draws_winners = first.has_winners and not options.deterministic
        samples = options.samples if draws_weights or draws_winners else 1
        streams = _streams_compiled(
            np.uint32(options.seed), np.array(members, np.uint32), samples=samples
        )
        stacked = jax.tree.map(_stack, *(models[index].arrays for index in members))
        shared, drawn, weight_keys = point_values(stacked), {}, None
        if draws_weights and beforehand:
            with runtime.brief_work(False):  # One clip needs as many draws as a corpus.
                drawn = _draw_compiled(posteriors(stacked), streams.weights, step_kernels)
            shared = {path: x for path, x in shared.items() if path not in drawn}
        elif draws_weights:
            shared, weight_keys = stacked, streams.weights
        return Samples(
            network,
            first.card.features,
            len(members),
            samples,
            jax.device_put(_for_search(shared, step_kernels)),
            drawn,
            weight_keys,
            streams.winners if draws_winners else None,
        )

    return tuple(group(*kind, members) for kind, members in groups.items())


def of_means(
    network: Network, features: int | None, variables: Variables, options: DecodeConfig
) -> Samples:
    """Return one model's samples with mean weights. Unlike `prepare`, this works under `jit`."""
    structure = structure_of(network, features)
    draws_winners = structure.has_winners and not options.deterministic
    samples = options.samples if draws_winners else 1
    means = {path: x[None] for path, x in point_values(variables).items()}
    shared = _for_search(means, structure.step_kernels)
    streams = _streams(jnp.uint32(options.seed), jnp.zeros(1, jnp.uint32), samples)
    winner_keys = streams.winners if draws_winners else None
    return Samples(network, features, 1, samples, shared, {}, None, winner_keys)


def _stack(*arrays: np.ndarray) -> np.ndarray:
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)  # One needs no copy.
