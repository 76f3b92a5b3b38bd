"""Trains a model's segmenter, after the model itself. The model's own weights do not change."""

from pathlib import Path

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, UInt32
from msgspec.structs import replace

from jaxslt import keys, progress
from jaxslt.backend import runtime
from jaxslt.model.extensions import Extensions
from jaxslt.model.layers import Params
from jaxslt.model.network import Network
from jaxslt.model.variables import Variables
from jaxslt.segmentation.joined_clips import StretchBatch, Stretches
from jaxslt.segmentation.segmenter import SegmenterNetwork, encode_without_noise, mean_variables
from jaxslt.storage import runs
from jaxslt.trained.card import Model
from jaxslt.trained.segmenter_weights import Segmenter, packed
from jaxslt.training.training_data import TrainingData

_State = tuple[Params, optax.OptState]  # The segmenter's parameters, and Adam's moments.

_LEARNING_RATE = 0.01  # It falls linearly to 0.
_DROPOUT = 0.2  # Of the encoder's channels, so that the segmenter relies on no single one.
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


def add_segmenter(run: Path, data: TrainingData, extensions: Extensions) -> None:
    """Give a finished run the segmenter that its config asks for, unless it has it already."""
    record = runs.read_record(run)
    steps = record.card.config.train.segmenter_steps
    if not steps or record.card.inputs.glosses:
        return
    _, checkpoint, model = runs.load_checkpoint(run)
    # A segmenter that the run has from its parent belongs to no checkpoint, and is replaced.
    own = model.card.segmenter if record.segmenter_checkpoint == checkpoint else None
    if own and own.steps == steps:
        return
    progress.say(f"Training the segmenter, which finds a recording's sentences, for {steps} steps.")
    segmenter = train_segmenter(model.with_extensions(extensions), data, steps)
    # A recorded length may be that of a parent's clips. Runs of earlier releases have none.
    longest = record.card.longest_clip or data.longest_clip(model.card.inputs)
    card = replace(record.card, segmenter=segmenter, longest_clip=longest)
    runs.write_record(run, replace(record, card=card, segmenter_checkpoint=checkpoint))


def train_segmenter(model: Model, data: TrainingData, steps: int) -> Segmenter:
    """Train a segmenter on stretches of recordings that are made of the training clips."""
    card, network, means = model.card, model.network, mean_variables(model.variables)
    stretches = Stretches(data.train, data.used, card.inputs, card.config, card.frames_per_position)
    seed = np.uint32(card.config.seed)
    state = _first_state_compiled(network, means, stretches.batch(0), seed)
    for step in progress.track(range(steps), "Training the segmenter", steps):
        batch, rate = stretches.batch(step), np.float32(_LEARNING_RATE * (1 - step / steps))
        jax.block_until_ready(state)  # The batch was made while the step before it ran.
        state = _next_state_compiled(network, means, state, batch, rate, seed, np.uint32(step))
    return Segmenter(packed(state[0]), stretches.usual_frames, stretches.shortest_frames, steps)


def _first_state(
    network: Network, means: Variables, batch: StretchBatch, seed: UInt32[Array, ""]
) -> _State:
    """Return random parameters that fit the encoder's output, and the optimiser's first state."""
    _, mask, _, hidden = encode_without_noise(network, means, batch.source, batch.lengths)
    params = SegmenterNetwork().init(keys.initial(seed), hidden, mask)["params"]
    return params, _ADAM.init(params)


def _next_state(
    network: Network,
    means: Variables,
    state: _State,
    batch: StretchBatch,
    rate: Float[Array, ""],
    seed: UInt32[Array, ""],
    step: UInt32[Array, ""],
) -> _State:
    """Take one training step on the cross-entropy of the positions' classes."""
    _, mask, _, hidden = encode_without_noise(network, means, batch.source, batch.lengths)
    rows, positions, width = hidden.shape
    kept = jax.random.bernoulli(keys.for_step(seed, step).dropout, 1 - _DROPOUT, (rows, 1, width))
    # A user's encoder may drop the last frames, if they are too few to fill a position.
    classes = batch.classes[:, :positions]

    def loss(params: Params) -> Float[Array, ""]:
        logits = SegmenterNetwork().apply({"params": params}, hidden * kept, mask)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, classes)
        return (losses * mask).sum() / mask.sum()

    params, moments = state
    updates, moments = _ADAM.update(jax.grad(loss)(params), moments)
    return jax.tree.map(lambda x, update: x - rate * update, params, updates), moments


_first_state_compiled = runtime.jit(_first_state, "network")
_next_state_compiled = runtime.jit(_next_state, "network")
