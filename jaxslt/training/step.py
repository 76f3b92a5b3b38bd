"""The training step: the only `pmap`, the same on one CPU, several GPUs or several machines."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int, UInt32

from jaxslt import keys
from jaxslt.backend import runtime
from jaxslt.config.schema import Config, KLConfig, TrainConfig
from jaxslt.data.batching import Batch, Batches
from jaxslt.model import loss as elbo
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.layers import Params
from jaxslt.model.noise import Noise
from jaxslt.model.transformer import Mode, Transformer
from jaxslt.training import optimizer

AXIS = "devices"


class State(NamedTuple):
    params: Params
    batch_stats: Params
    optimizer: Any
    average: dict[str, Params] | None = None  # Of `latest`, under train.moving_average.

    @property
    def latest(self) -> dict[str, Params]:
        return {"params": self.params, "batch_stats": self.batch_stats}

    @property
    def variables(self) -> dict[str, Params]:
        """The model that is validated and used."""
        return self.average or self.latest


class Controls(NamedTuple):
    """What the host decides for a step. As an argument it costs no compilation.

    It is one array, which takes one transfer. A GPU also joins the small updates that read it.
    """

    words: UInt32[np.ndarray, "3"]

    @classmethod
    def of(cls, seed: int, step: int, learning_rate: float) -> "Controls":
        return cls(np.array([seed, step, np.float32(learning_rate).view(np.uint32)], np.uint32))

    def unpack(self) -> tuple[UInt32[Array, ""], Int[Array, ""], Float[Array, ""]]:
        seed, step, learning_rate = jnp.asarray(self.words)
        return seed, step.astype(jnp.int32), learning_rate.view(jnp.float32)


def initial_state(
    variables: dict[str, Params], extensions: Extensions = NONE, *, averaged: bool = False
) -> State:
    start = extensions.optimizer.init if extensions.optimizer else optimizer.no_moments
    state = State(variables["params"], variables["batch_stats"], start(variables["params"]))
    return state._replace(average=state.latest) if averaged else state


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,))


def replicate(state: State) -> State:
    """Places the state as the step returns it; otherwise the second call would compile again."""
    everywhere = NamedSharding(_mesh(), PartitionSpec())
    return jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(everywhere, np.array(x)), state
    )


def on_first_device(tree: Any) -> Any:
    """Replicated arrays, without a copy."""
    return jax.tree.map(lambda x: x.addressable_data(0), tree)


def to_host(tree: Any) -> Any:
    """NumPy copies of replicated arrays. They outlive the donation of the device's buffers."""
    return jax.tree.map(np.array, on_first_device(tree))


def split(batch: Batch, accumulate: int) -> Batch:
    """This process's rows as (local devices, micro-batches, rows, ...)."""
    leading = (jax.local_device_count(), accumulate, -1)
    return jax.tree.map(lambda x: x.reshape(*leading, *x.shape[1:]), batch)


def place(batch: Batch) -> Batch:
    """A batch from `split` on its devices. Among several processes `pmap` places it itself."""
    if jax.process_count() > 1:
        return batch
    return jax.device_put(batch, NamedSharding(_mesh(), PartitionSpec(AXIS)))


def local_batch(batches: Batches, config: TrainConfig, number: int) -> Batch:
    """This process's share of a step's batch. Empty rows make it divide evenly."""
    parts = jax.device_count() * config.accumulate
    share = -(-config.batch_size // parts) * parts // jax.process_count()
    rows = range(jax.process_index() * share, (jax.process_index() + 1) * share)
    return split(batches.at(number, rows), config.accumulate)


def make_step(
    network: Transformer, config: Config, extensions: Extensions = NONE
) -> runtime.PerShape:
    """(State, a batch from `split`, Controls) -> (State, Terms).

    It donates the state's buffers and never waits. Runs that differ in the seed share it.
    """
    return _make_step(in_training(network, extensions), config.kl, config.train)


def in_training(network: Transformer, extensions: Extensions = NONE) -> Transformer:
    return network.clone(mode=Mode(True, AXIS, extensions))


@functools.lru_cache(1)
def _make_step(network: Transformer, kl: KLConfig, train: TrainConfig) -> runtime.PerShape:
    return runtime.PerShape(mapped_step(network, kl, train), lambda state, batch, controls: batch)


def mapped_step(
    network: Transformer, kl: KLConfig, train: TrainConfig, devices: list[Any] | None = None
) -> Any:
    count = len(devices or jax.devices())

    def step(state: State, batches: Batch, controls: Controls) -> tuple[State, elbo.Terms]:
        totals = jax.lax.psum(elbo.count(batches, network.config.frame_pool), AXIS)
        seed, number, learning_rate = controls.unpack()
        streams = keys.for_step(seed, number)

        def loss(params: Params, stats: Params, batch: Batch) -> tuple[elbo.Scalar, Any]:
            terms, stats = elbo.negative_elbo(
                network,
                {"params": params, "batch_stats": stats},
                batch,
                Noise(*streams, rows=jnp.asarray(batch.rows)),
                kl=kl,
                totals=totals,
                shares=count * train.accumulate,
                label_smoothing=train.label_smoothing,
                ctc_weight=train.ctc_weight,
            )
            return jnp.stack(jax.tree.leaves(terms)).sum(), (terms, stats)

        def gradient(stats: Params, batch: Batch) -> tuple[Params, Any]:
            grads, (terms, stats) = jax.grad(loss, has_aux=True)(state.params, stats, batch)
            return stats, (grads, terms)

        stats, sums = _accumulate(gradient, state.batch_stats, batches)
        # On one device the sum would still copy every gradient.
        grads, terms = jax.lax.psum(sums, AXIS) if count > 1 else sums
        if train.weight_decay:  # Added to the gradient, as PyTorch's Adam does.
            grads = optax.tree.add_scale(grads, train.weight_decay, state.params)
        if own := network.mode.extensions.optimizer:  # Its updates hold a learning rate already.
            updates, moments = own.update(grads, state.optimizer, state.params)
            factor = learning_rate / train.learning_rate
        else:
            updates, moments = optimizer.direction(
                grads, state.optimizer, train, network.config.precision
            )
            factor = -learning_rate
        after = State(optax.tree.add_scale(state.params, factor, updates), stats, moments)
        if state.average:  # Early on it forgets faster, so that the random start does not linger.
            decay = jnp.minimum(train.moving_average, (1 + number) / (10 + number))
            average: Any = optax.incremental_update(after.latest, state.average, 1 - decay)
            after = after._replace(average=average)
        return after, terms

    axes: dict[str, Any] = {"in_axes": (None, 0, None), "out_axes": None}
    return jax.pmap(step, AXIS, **axes, devices=devices, donate_argnums=0)


def _accumulate(
    gradient: Callable[[Params, Batch], tuple[Params, Any]], stats: Params, batches: Batch
) -> tuple[Params, Any]:
    """Sums `gradient`'s results over the micro-batches, passing the statistics along."""
    first = jax.tree.map(lambda x: x[0], batches)
    if len(batches.lengths) == 1:
        return gradient(stats, first)

    def add(carry: tuple[Params, Any], batch: Batch) -> tuple[tuple[Params, Any], None]:
        stats, sums = gradient(carry[0], batch)
        return (stats, optax.tree.add(carry[1], sums)), None

    zeros = optax.tree.zeros_like(jax.eval_shape(gradient, stats, first)[1])
    return jax.lax.scan(add, (stats, zeros), batches)[0]
