"""Makes a model's ONNX file, and checks it against jaxslt. See docs/reference/formats.md."""

import dataclasses
import json
from typing import Any

import jax
import numpy as np
from jaxtyping import Float32
from msgspec.structs import replace

from jaxslt.confidence import calibration, probabilities
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses import point_arrays
from jaxslt.data.poses.layouts import LAYOUTS
from jaxslt.data.poses.points import signer_points
from jaxslt.errors import JaxsltError
from jaxslt.inference.engine import Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.extensions import Extensions
from jaxslt.trained.card import Card, Model

try:
    import onnx
    import onnxruntime
except ImportError as error:
    raise JaxsltError(
        'An ONNX file needs the extra `onnx`. Run pip install ".[onnx]" in jaxslt\'s folder.'
    ) from error

from jaxslt.exporting.onnx_graph import Graph
from jaxslt.exporting.onnx_source import add_source, layout_name
from jaxslt.exporting.onnx_translation import add_translation

VERSION = 1
_MOST_BYTES = 2e9  # Protocol Buffers, in which ONNX is written, allow 2 GiB.
_TOLERANCE = 0.01  # Of a token's confidence, in the check.
_CHECKED_CLIPS = 3
_CHECKED_FRAMES = 30


def build(model: Model, extensions: Extensions | None, **decoding: Any) -> bytes:
    """Return the model as one ONNX file, which takes a clip and gives its sentence."""
    _require_exportable(model)
    ensemble = Ensemble([_in_float32(model)], extensions, **decoding)
    graph = Graph()
    source = add_source(graph, ensemble.card)
    try:
        translation = add_translation(graph, ensemble, source)
    except (NotImplementedError, TypeError, jax.errors.InconclusiveDimensionOperation) as error:
        if not ensemble.models[0].extensions.names():
            raise
        raise JaxsltError(
            f"The extensions of {model.name} cannot be written as ONNX ({error}). They must use "
            "only the usual operations, and work without knowing the number of frames."
        ) from error
    if graph.bytes > _MOST_BYTES:
        raise JaxsltError(
            f"The weights would take {graph.bytes / 1e9:.1f} GB, and an ONNX file holds at most 2. "
            'Lower `samples=`, use `weights="mean"`, or compress the model first.'
        )
    _check(graph.model(source.inputs, translation.found), ensemble)
    file = graph.model(source.inputs, translation.written)
    file.producer_name = "jaxslt"
    onnx.helper.set_model_props(file, _metadata(model.card))
    return file.SerializeToString()


def _require_exportable(model: Model) -> None:
    card = model.card
    if card.pretrained and card.inputs.glosses:
        raise JaxsltError(f'{model.name} is a T5. Export it with `format="transformers"`.')
    if card.pretrained or card.inputs.glosses:
        found = "is a T5" if card.pretrained else "translates glosses"
        raise JaxsltError(
            f"{model.name} {found}, and ONNX is only for the paper's Transformer on poses or "
            "features. Export it as a .safetensors file."
        )
    if not card.inputs.fps:
        raise JaxsltError(
            f"The file converts clips to the frame rate of the training clips, which {model.name} "
            "does not know. Give that rate, as in `model_fps=25`."
        )


def _in_float32(model: Model) -> Model:
    """Return the model with products in float32, since ONNX Runtime has none in bfloat16."""
    config = model.card.config
    config = replace(config, model=replace(config.model, precision="float32"))
    return dataclasses.replace(model, card=replace(model.card, config=config))


def _metadata(card: Card) -> dict[str, str]:
    """Return what a program needs to use the file. An unknown value is an empty string."""
    inputs, layout = card.inputs, layout_name(card.inputs)
    components = LAYOUTS[layout].components if layout else {}
    target = inputs.target(card.config.data)
    values = {
        "version": VERSION,
        "vocabulary": card.vocabulary.tokens,
        "level": card.vocabulary.level,
        "layout": layout,
        "parts": [(name, component.size) for name, component in components.items()],
        "units": target.units if target else None,
        "aspect_ratio": inputs.pose.aspect_ratio if inputs.pose else None,
        "fps": inputs.fps,
        "longest_clip": card.sentence_frames,
        "min_confidence": card.threshold.min_confidence if card.threshold else 0,
        "normalized": bool(inputs.pose and inputs.pose.normalize),
    }
    return {name: _as_text(value) for name, value in values.items()}


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _check(file: onnx.ModelProto, ensemble: Ensemble) -> None:
    """Refuse a graph that translates a random clip in another way than jaxslt does.

    Two sentences can be so close that rounding decides between them. So if the first clip differs,
    others are tried.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        file.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    inputs, random = ensemble.card.inputs, np.random.RandomState(0)
    clip_input, _ = session.get_inputs()
    frames = min(_CHECKED_FRAMES, ensemble.card.sentence_frames)
    for _ in range(_CHECKED_CLIPS):
        clip = random.random_sample((2 * frames, *clip_input.shape[1:]))
        clip, fps = clip.astype(np.float32), 2 * (inputs.fps or 0)
        feed = {clip_input.name: clip, "fps": np.array(fps, np.float32)}
        tokens, confidence = session.run(None, feed)
        source = _source(inputs, clip, fps)
        sources = Sources([len(source)], [source].__getitem__)
        ((_, (expected,)),) = probabilities.of_search(ensemble, sources, 1)
        expected_confidence = calibration.calibrated(
            calibration.curves_of(ensemble), expected.given
        )
        is_same = tokens.tolist() == expected.tokens
        if is_same and np.abs(confidence - expected_confidence).max() <= _TOLERANCE:
            return
    raise JaxsltError(
        "The ONNX file does not translate as jaxslt does, so it was not written. Please report "
        f"this, with the versions of JAX ({jax.__version__}) and of ONNX Runtime "
        f"({onnxruntime.__version__})."
    )


def _source(
    inputs: Inputs, clip: Float32[np.ndarray, "frames *width"], fps: float
) -> Float32[np.ndarray, "positions features"]:
    """Prepare a clip for the network with NumPy, as `translate` does."""
    if inputs.pose:
        poses = point_arrays.of_array(clip, layout_name(inputs), "A random clip")
        points = signer_points(poses, inputs.pose, "A random clip")
        clip = points.reshape(len(points), -1).astype(np.float32)
    return inputs.of_frames(inputs.unmirrored(inputs.resampled(clip, fps)))
