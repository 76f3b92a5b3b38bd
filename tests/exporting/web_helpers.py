"""A model of poses without weights, an ONNX file with a fixed answer, and an invented signer."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt.config.schema import Config, PoseConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.trained.card import Card, Model

onnx = pytest.importorskip("onnx")

HANDS = [["left_hand", 21], ["right_hand", 21]]


def card_only(words=("rain", "sun"), level="word", pose=None, **changes):
    inputs = Inputs("hands", 84, pose=pose or PoseConfig(layout="hands"), fps=10, units="pixels")
    vocabulary = Vocabulary((*SPECIALS, *words), level)
    card = Card(Config(), vocabulary, replace(inputs, **changes), 6, longest_clip=40)
    return Model("runs/private-name", card, {})


def onnx_file(body, parts=HANDS):
    """A file with the inputs and outputs of a model's, and with these nodes in ONNX's text form."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> answer (float[frames, size, 2] points, float fps)'
        f" => (int32[n] tokens, float[n] confidence) {{ {body} }}"
    )
    onnx.helper.set_model_props(model, {"parts": json.dumps(parts)})
    return model.SerializeToString()


def constant(name, kind, values):
    return f"{name} = Constant <value = {kind}[{len(values)}] {{{str(list(values))[1:-1]}}}> ()\n"


def onnx_that_says(tokens=(), confidence=()):
    return onnx_file(
        constant("tokens", "int32", tokens) + constant("confidence", "float", confidence)
    )


def signer(phase, hands=True):
    """Holistic's results for a person whose hands circle with `phase`, in shares of the image."""
    body = np.full((33, 2), 0.5)
    body[[11, 12, 13, 14]] = (0.64, 0.5), (0.36, 0.5), (0.76, 0.84), (0.22, 0.8)
    body[15] = 0.65 + 0.06 * np.cos(phase), 0.68 + 0.06 * np.sin(phase)
    body[16] = 0.27 - 0.06 * np.cos(phase), 0.5 + 0.06 * np.sin(phase)
    found = {"poseLandmarks": [{"x": x, "y": y, "visibility": 1} for x, y in body.tolist()]}
    if hands:
        angles = np.radians([[58], [20], [2], [-15], [-34]])
        lengths = np.outer([0.65, 0.95, 1, 0.95, 0.8], [0.1, 0.14, 0.175, 0.2])
        fingers = np.stack([0.75 * np.sin(angles) * lengths, -np.cos(angles) * lengths], -1)
        hand = np.vstack([[0, 0], fingers.reshape(20, 2)])
        for name, points in (("left", body[15] + hand * [-1, 1]), ("right", body[16] + hand)):
            found[f"{name}HandLandmarks"] = [{"x": x, "y": y} for x, y in points.tolist()]
    return found
