"""The steps from a clip to its sentence, as an ONNX graph.

Each step traces the functions that `translate` calls. A clip's length is a symbol, so one graph
serves every length. Where a length is computed from the input, a step ends, and the next one takes
that length as a new symbol.
"""

import functools
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxslt.confidence import calibration, thresholds
from jaxslt.data import frame_rates
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses import layouts
from jaxslt.data.poses.features import mirror
from jaxslt.data.poses.layouts import LAYOUTS, Layout
from jaxslt.data.poses.points import Seen, normalized
from jaxslt.data.vocabulary import EOS
from jaxslt.exporting.onnx_graph import Graph, Size, Tensor
from jaxslt.exporting.onnx_tracing import trace
from jaxslt.inference import long_clips, predictive, sampler, teacher_forcing
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.search import IMPOSSIBLE
from jaxslt.trained.card import Card

_BLOCK = 32  # As in `translate`, the network gets a clip that is padded to a multiple of this.


class Sentence(NamedTuple):
    """A sentence's tokens, and the confidence of each."""

    tokens: Tensor
    confidence: Tensor


class Translation(NamedTuple):
    """A graph's inputs and results.

    Attributes:
        written: what the user gets. It has no `</s>`, and is empty if it is withheld.
        found: the search's best sentence with its `</s>`, even if it is withheld.
    """

    inputs: list[Tensor]
    written: Sentence
    found: Sentence


def layout_name(inputs: Inputs) -> str:
    """Name the layout of the points that the graph takes. A model of features has none."""
    return (inputs.pose.layout or inputs.kind) if inputs.pose else ""


def add_translation(graph: Graph, ensemble: Ensemble) -> Translation:
    """Add the whole translation by the ensemble's one model to a graph."""
    card, inputs = ensemble.card, ensemble.card.inputs
    given, frames, resampled, blocks = jax.export.symbolic_shape("given, frames, resampled, blocks")
    fps = Tensor("fps", np.float32, ())
    if inputs.pose:
        clip = Tensor("points", np.float32, (given, LAYOUTS[layout_name(inputs)].size, 2))
    else:
        clip = Tensor("features", np.float32, (given, inputs.width))

    graph.symbols["given"] = graph.add("Gather", graph.add("Shape", clip.value), 0)
    graph.symbols["frames"] = graph.add("Max", graph.size(given), 1)
    read = functools.partial(_read, inputs, given)
    values, is_seen = trace(graph, read, _padded(graph, clip, frames))

    with jax.enable_x64():  # A frame that lies halfway between two must round as it does in NumPy.
        step, count, fits = trace(graph, functools.partial(_resampling, card, frames), fps)
        graph.symbols["resampled"] = count.value
        (values,) = trace(
            graph,
            lambda x, step: x[frame_rates.nearest_frames(frames, step, resampled)],
            values,
            step,
        )

    (source,) = trace(graph, lambda x: inputs.of_frames(_unmirrored(inputs, x)), values)
    length = source.shape[0]
    graph.symbols["blocks"] = graph.size((length - 1) // _BLOCK + 1)
    search = functools.partial(_search, ensemble, _samples(ensemble), length)
    *sentence, is_found, is_written = trace(graph, search, _padded(graph, source, _BLOCK * blocks))
    (is_written,) = trace(graph, lambda x, y, z: x & y & z, is_written, is_seen, fits)

    def chosen(mask: Tensor) -> Sentence:
        kept = (graph.add("Compress", each.value, mask.value) for each in sentence)
        return Sentence(
            *(Tensor(x, y.dtype, ["tokens"]) for x, y in zip(kept, sentence, strict=True))
        )

    named_clip = clip._replace(shape=("frames", *clip.shape[1:]))
    return Translation([named_clip, fps], chosen(is_written), chosen(is_found))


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
    step = jnp.ones((), float)
    if card.inputs.fps:
        step = jnp.where(fps > 0, fps.astype(float) / card.inputs.fps, step)
    count = frame_rates.resampled_count(frames, step)
    fits = count <= long_clips.IS_SEVERAL * card.sentence_frames
    return step, jnp.where(fits, count, 1).astype(int), fits


def _unmirrored(
    inputs: Inputs, values: Float[Array, "frames width"]
) -> Float[Array, "frames width"]:
    if not (inputs.mirroring and inputs.pose):
        return values
    points = values.reshape(values.shape[0], -1, 2)
    is_mirrored = inputs.mirroring.is_mirrored(points, inputs.kind, inputs.pose)
    points = jnp.where(is_mirrored, mirror(points, inputs.kind, inputs.pose), points)
    return points.reshape(values.shape)


def _samples(ensemble: Ensemble) -> sampler.SampleGroups:
    """Draw the samples that `translate` draws. All are drawn now, however large they are."""
    return sampler.prepare(ensemble.models, ensemble.options, sys.maxsize)


def _search(
    ensemble: Ensemble,
    groups: sampler.SampleGroups,
    length: Size,
    source: Float[Array, "padded features"],
) -> tuple[
    Int[Array, "tokens"], Float[Array, "tokens"], Bool[Array, "tokens"], Bool[Array, "tokens"]
]:
    """Return the best sentence's padded tokens and confidences, and two masks for them.

    The first mask has the whole sentence. The second has the tokens that the user gets.
    """
    options = ensemble.options
    ctc_weight = jnp.float32(options.ctc_weight) if options.ctc_weight else None
    lengths = jnp.asarray(length)[None]
    encoded = predictive.encode_clips(groups, source[None], lengths, options.samples, ctc_weight)
    limits = predictive.search_limits([ensemble.card])
    best = predictive.search_sentences(groups, encoded, jnp.float32(options.alpha), options, limits)
    tokens = best.tokens[0, 0]
    is_end = tokens == EOS
    is_found = is_end.cumsum() - is_end == 0
    count = is_found.sum()

    forced = teacher_forcing.force_batch(groups, encoded, tokens[None, None], count)
    confidence = calibration.calibrated(calibration.curves_of(ensemble), forced.given[0, 0])
    mean_confidence = jnp.where(is_found, confidence, 0).sum() / count
    is_sure = mean_confidence >= thresholds.threshold_in_force(ensemble, None)
    is_finite = best.scores[0, 0] > IMPOSSIBLE / 10
    return tokens, confidence, is_found, is_found & ~is_end & is_sure & is_finite
