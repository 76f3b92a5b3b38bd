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
from jaxslt.backend import cpu, runtime
from jaxslt.config.schema import KLConfig, TrainConfig
from jaxslt.data.batching import Batch, Batches
from jaxslt.model import forward, parts
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.model.layers import Params
from jaxslt.model.loss import Scalar, Terms
from jaxslt.model.network import Network
from jaxslt.model.noise import Noise
from jaxslt.model.prior import Prior
from jaxslt.model.training_loss import training_loss
from jaxslt.model.variables import Variables
from jaxslt.trained.card import Card
from jaxslt.training import optimizer

AXIS = "devices"


class State(NamedTuple):
    """The part of a run's state that lives on the devices."""

    params: Params
    batch_stats: Params
    optimizer: Any
    average: Variables | None = None  # The moving average of `latest`, if the config has one.
    prior: Prior | None = None  # The prior from a parent model, if any. It never changes.

    @property
    def latest(self) -> Variables:
        """The variables after the last step."""
        if not self.batch_stats:
            return {"params": self.params}
        return {"params": self.params, "batch_stats": self.batch_stats}

    @property
    def variables(self) -> Variables:
        """The variables that are validated and used: their moving average, if there is one."""
        return self.average or self.latest


class Controls(NamedTuple):
    """A step's seed, number and learning rate. They can change without compiling the step again.

    They are packed into one array, so that they reach the device in one transfer.
    """

    packed: UInt32[np.ndarray, "3"]

    @classmethod
    def of(cls, seed: int, step: int, learning_rate: float) -> "Controls":
        return cls(np.array([seed, step, np.float32(learning_rate).view(np.uint32)], np.uint32))

    def unpack(self) -> tuple[UInt32[Array, ""], Int[Array, ""], Float[Array, ""]]:
        seed, step, learning_rate = jnp.asarray(self.packed)
        return seed, step.astype(jnp.int32), learning_rate.view(jnp.float32)


def initial_state(
    variables: Variables,
    extensions: Extensions = NONE,
    config: TrainConfig | None = None,
    prior: Prior | None = None,
) -> State:
    """Return the state with which a run begins. The optimiser knows only what it trains."""
    config = config or TrainConfig()
    start = extensions.optimizer.init if extensions.optimizer else optimizer.no_moments
    moments = start(parts.trained(variables["params"], config.freeze))
    state = State(variables["params"], variables.get("batch_stats", {}), moments, prior=prior)
    return state._replace(average=state.latest) if config.moving_average else state


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,))


def replicate(state: State) -> State:
    """Place the state as the step returns it. Otherwise the second call would compile again."""
    everywhere = NamedSharding(_mesh(), PartitionSpec())
    return jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(everywhere, np.array(x)), state
    )


def on_first_device(tree: Any) -> Any:
    """Return the first device's share of replicated arrays, without copying it."""
    return jax.tree.map(lambda x: x.addressable_data(0), tree)


def to_host(tree: Any) -> Any:
    """Copy replicated arrays to NumPy. The copies outlive the donation of the device's buffers."""
    return jax.tree.map(np.array, on_first_device(tree))


def split(batch: Batch, accumulate: int) -> Batch:
    """Reshape this process's rows to (local devices, micro-batches, rows, ...)."""
    leading = (jax.local_device_count(), accumulate, -1)
    return jax.tree.map(lambda x: x.reshape(*leading, *x.shape[1:]), batch)


def place(batch: Batch) -> Batch:
    """Put a batch from `split` on its devices. Among several processes, `pmap` does that."""
    if jax.process_count() > 1:
        return batch
    return jax.device_put(batch, NamedSharding(_mesh(), PartitionSpec(AXIS)))


def local_batch(batches: Batches, config: TrainConfig, number: int) -> Batch:
    """Return this process's share of a step's batch. Empty rows make it divide evenly."""
    pieces = jax.device_count() * config.accumulate
    share = -(-config.batch_size // pieces) * pieces // jax.process_count()
    rows = range(jax.process_index() * share, (jax.process_index() + 1) * share)
    return split(batches.at(number, rows), config.accumulate)


class Objective(NamedTuple):
    """Everything that the compiled step depends on. Runs that differ in the seed share it."""

    network: Network
    encoder_stride: int
    precision: str
    kl: KLConfig
    train: TrainConfig
    extensions: Extensions
    training_clips: int

    @classmethod
    def of(cls, card: Card, extensions: Extensions = NONE, training_clips: int = 1) -> "Objective":
        network, config = card.network(extensions, training=True, axis_name=AXIS), card.config
        if not card.pretrained and config.kl.parent.prior == "none":
            training_clips = 1  # Only the KL of updates and the parent's prior depend on it.
        stride, precision = card.encoder_stride, config.model.precision
        return cls(network, stride, precision, config.kl, config.train, extensions, training_clips)


def make_step(
    card: Card, extensions: Extensions = NONE, training_clips: int = 1
) -> runtime.PerShape:
    """Return the function (State, a batch from `split`, Controls) -> (State, Terms).

    It donates the state's buffers, and never waits for the devices.
    """
    return _make_step(Objective.of(card, extensions, training_clips))


def begin_compiling(card: Card, extensions: Extensions, batches: Batches) -> None:
    """Compile a new run's first step in the background, while the rest of the run is set up."""
    train = card.config.train
    if train.last_step(batches.per_epoch) == 0:
        return
    first_state = functools.partial(initial_state, extensions=extensions, config=train)
    everywhere = NamedSharding(_mesh(), PartitionSpec())
    state = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=everywhere),
        jax.eval_shape(first_state, card.structure(extensions).variables),
    )
    arguments = state, local_batch(batches, train, 0), Controls.of(0, 0, 0)
    make_step(card, extensions, len(batches)).begin(arguments)


@functools.lru_cache(1)
def _make_step(objective: Objective) -> runtime.PerShape:
    return runtime.PerShape(mapped_step(objective), lambda state, batch, controls: batch)


def mapped_step(objective: Objective, devices: list[Any] | None = None) -> Any:
    """Return the step as a `pmap` over the devices, which is not compiled yet."""
    network, train, extensions = objective.network, objective.train, objective.extensions
    device_count = len(devices or jax.devices())

    def step(state: State, batches: Batch, controls: Controls) -> tuple[State, Terms]:
        counts = jax.lax.psum(forward.count(batches, objective.encoder_stride), AXIS)
        seed, number, learning_rate = controls.unpack()
        streams = keys.for_step(seed, number)
        trained = parts.trained(state.params, train.freeze)

        def loss(params: Params, stats: Params, batch: Batch) -> tuple[Scalar, Any]:
            params = parts.with_values(state.params, params)
            noise = Noise(*streams, rows=jnp.asarray(batch.rows))
            variables = {"params": params, "batch_stats": stats}
            result = forward.forward(network, variables, batch, noise, counts)
            terms = training_loss(
                result,
                batch,
                params,
                objective.kl,
                train,
                extensions=extensions,
                prior=state.prior,
                training_clips=objective.training_clips,
            )
            # The terms are summed over devices and micro-batches, which all have the same weights.
            terms = terms._replace(weight_kl=terms.weight_kl / (device_count * train.accumulate))
            return jnp.stack(jax.tree.leaves(terms)).sum(), (terms, result.batch_stats)

        def gradient(stats: Params, batch: Batch) -> tuple[Params, Any]:
            grads, (terms, stats) = jax.grad(loss, has_aux=True)(trained, stats, batch)
            return stats, (grads, terms)

        stats, (grads, terms) = _accumulate(gradient, state.batch_stats, batches)
        if device_count > 1:  # On one device the sum would still copy every gradient.
            grads, terms = jax.lax.psum((grads, terms), AXIS)
            stats = jax.lax.pmean(stats, AXIS)  # Flax's batch norm sees one device's clips.
        # On a CPU, each gradient is stored once for both of Adam's moments. The update waits for
        # the loss, since a weight that it overwrites would otherwise be copied for the KL.
        grads = jax.tree.map(cpu.materialize, grads)
        learning_rate, terms = cpu.materialize((learning_rate, terms))
        if train.weight_decay:  # Added to the gradient, as PyTorch's Adam does.
            grads = optax.tree.add_scale(grads, train.weight_decay, trained)
        if own := extensions.optimizer:  # Its updates hold a learning rate already.
            updates, moments = own.update(grads, state.optimizer, trained)
            factor = learning_rate / train.learning_rate
        else:
            updates, moments = optimizer.direction(
                grads, state.optimizer, train, objective.precision, network.token_axes()
            )
            factor = -learning_rate
        if train.decoupled_weight_decay:
            trained = optimizer.decayed(trained, learning_rate, train)
        trained = optax.tree.add_scale(trained, factor, optimizer.at_rates(updates, train.rates))
        if train.freeze_statistics:  # A user's batch norm returns new ones all the same.
            stats = {}
        after = State(
            parts.with_values(state.params, trained),
            parts.with_values(state.batch_stats, parts.trained(stats, train.freeze)),
            moments,
            prior=state.prior,
        )
        if state.average:  # Early on it forgets faster, so that the random start does not linger.
            decay = jnp.minimum(train.moving_average, (1 + number) / (10 + number))
            after = after._replace(average=_averaged(state.average, after.latest, decay, train))
        return after, terms

    axes: dict[str, Any] = {"in_axes": (None, 0, None), "out_axes": None}
    return jax.pmap(step, AXIS, **axes, devices=devices, donate_argnums=0)


def _averaged(
    average: Variables, latest: Variables, decay: Scalar, train: TrainConfig
) -> Variables:
    """Move an average towards the latest variables. Frozen ones stay exactly as they are."""
    moved: Variables = {}
    for name, tree in average.items():
        old, new = (parts.trained(each, train.freeze) for each in (tree, latest[name]))
        values: Any = optax.incremental_update(new, old, 1 - decay)
        moved[name] = parts.with_values(tree, values)
    return moved


def _accumulate(
    gradient: Callable[[Params, Batch], tuple[Params, Any]], stats: Params, batches: Batch
) -> tuple[Params, Any]:
    """Sum `gradient`'s results over the micro-batches, passing the statistics along."""
    first = jax.tree.map(lambda x: x[0], batches)
    if len(batches.lengths) == 1:
        return gradient(stats, first)

    def add(carry: tuple[Params, Any], batch: Batch) -> tuple[tuple[Params, Any], None]:
        stats, sums = gradient(carry[0], batch)
        return (stats, optax.tree.add(carry[1], sums)), None

    zeros = optax.tree.zeros_like(jax.eval_shape(gradient, stats, first)[1])
    return jax.lax.scan(add, (stats, zeros), batches)[0]
