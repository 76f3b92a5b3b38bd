"""A model of poses without weights, an ONNX file with a fixed answer, and an invented signer."""

import json

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper

from jaxslt.config.schema import Config, PoseConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.trained.card import Card, Model

HANDS = [["left_hand", 21], ["right_hand", 21]]


def card_only(words=("rain", "sun"), level="word", pose=None, **changes):
    inputs = Inputs("hands", 84, pose=pose or PoseConfig(layout="hands"), fps=10, units="pixels")
    vocabulary = Vocabulary((*SPECIALS, *words), level)
    card = Card(Config(), vocabulary, replace(inputs, **changes), 6, longest_clip=40)
    return Model("runs/private-name", card, {})


def onnx_that_says(tokens=(), confidence=()):
    answers = {"tokens": np.array(tokens, np.int32), "confidence": np.float32(confidence)}
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))
            for name, value in answers.items()
        ],
        "answer",
        [
            helper.make_tensor_value_info("points", TensorProto.FLOAT, ["frames", 42, 2]),
            helper.make_tensor_value_info("fps", TensorProto.FLOAT, []),
        ],
        [onnx.ValueInfoProto(name=name) for name in answers],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    helper.set_model_props(model, {"parts": json.dumps(HANDS)})
    return model.SerializeToString()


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
