"""The first half of a model's ONNX graph: from a clip to what the network takes.

Each step traces the functions that prepare a clip for `translate`. A clip's length is a symbol, so
one graph serves every length. Where a length is computed from the input, a step ends, and the next
one takes that length as a new symbol.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxslt.data import frame_rates
from jaxslt.data.inputs import Inputs
from jaxslt.data.namespaces import AnyArray
from jaxslt.data.poses import layouts
from jaxslt.data.poses.features import mirror
from jaxslt.data.poses.layouts import LAYOUTS, Layout
from jaxslt.data.poses.points import Seen, normalized
from jaxslt.exporting.onnx_graph import Graph, Size, Tensor
from jaxslt.exporting.onnx_tracing import trace
from jaxslt.inference import long_clips
from jaxslt.trained.card import Card

_BLOCK = 32  # As in `translate`, the network gets a clip that is padded to a multiple of this.


class Source(NamedTuple):
    """A clip as the network takes it.

    Attributes:
        inputs: the graph's inputs, which are the clip and its frame rate.
        padded: the features of each frame, and then zeros.
        length: the number of frames without the padding.
        is_usable: false for a clip that `translate` would refuse, as empty or as too long.
    """

    inputs: list[Tensor]
    padded: Tensor
    length: Size
    is_usable: Tensor


def layout_name(inputs: Inputs) -> str:
    """Name the layout of the points that the graph takes. A model of features has none."""
    return (inputs.pose.layout or inputs.kind) if inputs.pose else ""


def add_source(graph: Graph, card: Card) -> Source:
    """Add a model's inputs to a graph, and all the steps that prepare them for its network."""
    inputs = card.inputs
    symbols: Sequence[Size] = jax.export.symbolic_shape("given, frames, resampled, blocks")
    given, frames, resampled, blocks = symbols
    fps = Tensor("fps", np.float32, ())
    if inputs.pose:
        clip = Tensor("points", np.float32, (given, LAYOUTS[layout_name(inputs)].size, 2))
    else:
        clip = Tensor("features", np.float32, (given, inputs.width))

    graph.symbols["given"] = graph.add("Gather", graph.add("Shape", clip.value), 0)
    graph.symbols["frames"] = graph.add("Max", graph.size(given), 1)  # JAX's symbols are never 0.
    read = functools.partial(_read, inputs, given)
    values, is_seen = trace(graph, read, _padded(graph, clip, frames))

    def resample(values: Float[Array, "frames width"], step: Float[Array, ""]) -> Array:
        return values[frame_rates.nearest_frames(frames, step, resampled)]

    with jax.enable_x64():  # A frame that lies halfway between two must round as it does in NumPy.
        step, count, fits = trace(graph, functools.partial(_resampling, card, frames), fps)
        graph.symbols["resampled"] = count.value
        (values,) = trace(graph, resample, values, step)

    (features,) = trace(graph, lambda x: inputs.of_frames(_unmirrored(inputs, x)), values)
    length = features.shape[0]
    graph.symbols["blocks"] = graph.size((length - 1) // _BLOCK + 1)
    return Source(
        [clip._replace(shape=("frames", *clip.shape[1:])), fps],
        _padded(graph, features, _BLOCK * blocks),
        length,
        *trace(graph, jnp.logical_and, is_seen, fits),
    )


def _padded(graph: Graph, frames: Tensor, length: Size) -> Tensor:
    """Add frames of zeros, up to this length."""
    given, *others = frames.shape
    pads = graph.sizes([0] * len(frames.shape) + [length - given] + [0] * len(others))
    return Tensor(graph.add("Pad", frames.value, pads), frames.dtype, (length, *others))


def _read(
    inputs: Inputs, given: Size, clip: Float[Array, "frames *width"]
) -> tuple[Float[Array, "frames width"], Bool[Array, ""]]:
    """Return the frames as a corpus stores them, and whether they show anything."""
    if inputs.pose is None:
        return clip, (jnp.asarray(given) > 0) & jnp.isfinite(clip).all()
    layout = LAYOUTS[layout_name(inputs)]
    stored = _components(clip, layout, layouts.stored_components(inputs.kind, inputs.pose))
    body = _components(clip, layout, ["body"]) if "body" in layout.components else None
    values = normalized(stored, body, layout, inputs.pose)
    return values.reshape(clip.shape[0], -1), stored.seen.any()


def _components(clip: Float[Array, "frames points 2"], layout: Layout, names: list[str]) -> Seen:
    """Return the points of these components. One that is (0, 0) or not finite is missing."""
    ends = np.cumsum([component.size for component in layout.components.values()])
    parts = dict(zip(layout.components, jnp.split(clip, ends[:-1], 1), strict=True))
    xy = jnp.concatenate([parts[name] for name in names], 1)
    return Seen(xy, jnp.isfinite(xy).all(-1) & xy.any(-1))


def _resampling(
    card: Card, frames: Size, fps: Float[Array, ""]
) -> tuple[Float[Array, ""], Int[Array, ""], Bool[Array, ""]]:
    """Return the step, the number of resampled frames, and whether `translate` takes so many."""
    own = float(np.float32(card.inputs.fps))  # Rounded as `fps` is, so 59.94 is twice 29.97.
    step = jnp.where(fps > 0, fps.astype(float) / own, 1.0)
    count = frame_rates.resampled_count(frames, step)
    fits = count <= long_clips.IS_SEVERAL * card.sentence_frames
    return step, jnp.where(fits, count, 1).astype(int), fits


def _unmirrored(
    inputs: Inputs, values: Float[Array, "frames width"]
) -> Float[AnyArray, "frames width"]:
    """Do what `Inputs.unmirrored` does, without an `if` on the detector's answer."""
    if not (inputs.mirroring and inputs.pose):
        return values
    points = values.reshape(values.shape[0], -1, 2)
    is_mirrored = inputs.mirroring.is_mirrored(points, inputs.kind, inputs.pose)
    points = jnp.where(is_mirrored, mirror(points, inputs.kind, inputs.pose), points)
    return points.reshape(values.shape)
