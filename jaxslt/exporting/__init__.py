"""Writes a model in the formats of other programs: ONNX, a web page and a Transformers folder."""
