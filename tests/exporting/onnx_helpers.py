"""Runs ONNX graphs. A test module that imports this is skipped without the extra `onnx`."""

import pytest

onnxruntime = pytest.importorskip("onnxruntime")


def session_of(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)
