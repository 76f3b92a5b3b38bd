"""Trains a model's segmenter, after the model itself. The model's own weights do not change."""

import functools
from pathlib import Path

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, UInt32
from msgspec.structs import replace

from jaxslt import keys, progress
from jaxslt.backend import runtime
from jaxslt.config.schema import TrainConfig
from jaxslt.data.batching import Batch, Batches
from jaxslt.model.extensions import Extensions
from jaxslt.model.layers import Params
from jaxslt.model.network import Network
from jaxslt.model.variables import Variables
from jaxslt.segmentation.joined_clips import JoinedClips
from jaxslt.segmentation.segmenter import SegmenterNetwork, encode_without_noise, mean_variables
from jaxslt.storage import runs
from jaxslt.trained.card import Model
from jaxslt.trained.segmenter_weights import Segmenter, packed
from jaxslt.training.prefetching import Prefetcher
from jaxslt.training.training_data import TrainingData

_SegmenterState = tuple[Params, optax.OptState]  # The parameters, and Adam's moments.

_LEARNING_RATE = 0.01  # It falls linearly to 0.
_DROPOUT = 0.2  # Of the encoder's channels, so that the segmenter relies on no single one.
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


def step_count(config: TrainConfig, origin: runs.Origin | None, model_steps: int) -> int:
    """Return the number of steps for the segmenter of a model that took `model_steps`.

    A user who shortens a recipe wants a short run, so the recipe's segmenter then takes no more
    steps than the model did. A number that the user set for the segmenter always holds.
    """
    if origin is None or "train.segmenter_steps" in origin.settings:
        return config.segmenter_steps
    if "train.steps" in origin.settings or "train.epochs" in origin.settings:
        return min(config.segmenter_steps, model_steps)
    return config.segmenter_steps


def add_segmenter(run: Path, data: TrainingData, extensions: Extensions, steps: int) -> None:
    """Train a finished run's segmenter for so many steps, unless the run has it already."""
    record = runs.read_record(run)
    if not steps or record.card.inputs.glosses:
        return
    _, checkpoint, model = runs.load_checkpoint(run)
    # A segmenter that the run has from its parent belongs to no checkpoint, and is replaced.
    own = model.card.segmenter if record.segmenter_checkpoint == checkpoint else None
    if own and own.steps in (steps, record.card.config.train.segmenter_steps):
        return  # A segmenter of the config's full length is not replaced by a shorter one.
    progress.say(f"Training the segmenter, which finds a recording's sentences, for {steps} steps.")
    segmenter = train_segmenter(model.with_extensions(extensions), data, steps)
    # A recorded length may be that of a parent's clips.
    longest = record.card.longest_clip or data.longest_clip(model.card.inputs)
    card = replace(record.card, segmenter=segmenter, longest_clip=longest)
    runs.write_record(run, replace(record, card=card, segmenter_checkpoint=checkpoint))


def train_segmenter(model: Model, data: TrainingData, steps: int) -> Segmenter:
    """Train a segmenter on training clips that are joined as if they were one recording."""
    card, network, means = model.card, model.network, mean_variables(model.variables)
    joined = JoinedClips(*data.shown(), card.inputs, card.config, card.frames_per_position)
    batches, seed = Batches(joined, card.config.seed), np.uint32(card.config.seed)
    batch_at = functools.partial(batches.at, rows=range(joined.batch_size))
    state = _first_state_compiled(network, means, batch_at(0), seed)
    prefetched = Prefetcher(batch_at).steps(0, steps)
    for step, batch in enumerate(progress.track(prefetched, "Training the segmenter", steps)):
        rate = np.float32(_LEARNING_RATE * (1 - step / steps))
        jax.block_until_ready(state)  # Otherwise the progress bar would run ahead of the device.
        state = _next_state_compiled(network, means, state, batch, rate, seed, np.uint32(step))
    return Segmenter(packed(state[0]), joined.usual_frames, joined.shortest_frames, steps)


def _first_state(
    network: Network, means: Variables, batch: Batch, seed: UInt32[Array, ""]
) -> _SegmenterState:
    """Return random parameters that fit the encoder's output, and the optimiser's first state."""
    _, mask, _, hidden = encode_without_noise(network, means, batch.source, batch.lengths)
    params = SegmenterNetwork().init(keys.initial(seed), hidden, mask)["params"]
    return params, _ADAM.init(params)


def _next_state(
    network: Network,
    means: Variables,
    state: _SegmenterState,
    batch: Batch,
    rate: Float[Array, ""],
    seed: UInt32[Array, ""],
    step: UInt32[Array, ""],
) -> _SegmenterState:
    """Take one training step on the cross-entropy of the positions' classes."""
    _, mask, _, hidden = encode_without_noise(network, means, batch.source, batch.lengths)
    rows, positions, width = hidden.shape
    kept = jax.random.bernoulli(keys.for_step(seed, step).dropout, 1 - _DROPOUT, (rows, 1, width))
    assert batch.labels is not None
    # A user's encoder may drop the last frames, if they are too few to fill a position.
    classes = batch.labels[:, :positions]

    def loss(params: Params) -> Float[Array, ""]:
        logits = SegmenterNetwork().apply({"params": params}, hidden * kept, mask)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, classes)
        return (losses * mask).sum() / mask.sum()

    params, moments = state
    updates, moments = _ADAM.update(jax.grad(loss)(params), moments)
    return jax.tree.map(lambda x, update: x - rate * update, params, updates), moments


_first_state_compiled = runtime.jit(_first_state, "network")
_next_state_compiled = runtime.jit(_next_state, "network")
