"""Compressed models open, and can be written, where constriction is not installed."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxslt.storage import model_file
from jaxslt.storage.compression import ans, packing

SAMPLE = Path(__file__).parents[2] / "samples" / "formats" / "compressed-3.safetensors"


@given(st.integers(1, 3000), st.floats(0, 300))
def test_python_decodes_what_constriction_wrote(length, spread):
    pytest.importorskip("constriction")
    symbols = np.abs(np.random.default_rng(length).normal(0, spread, length)).astype(int)
    counts = np.bincount(symbols).tolist()
    decoded, is_used_up = ans._decode_in_python(ans.encode(symbols, counts), counts, length)
    assert is_used_up and decoded.tolist() == symbols.tolist()


def test_a_released_file_opens_without_constriction(monkeypatch):
    wanted = model_file.load(SAMPLE).arrays
    monkeypatch.setattr(ans, "_constriction", None)
    np.testing.assert_equal(model_file.load(SAMPLE).arrays, wanted)


@pytest.mark.parametrize("in_python", [False, True])
def test_a_stored_code_keeps_its_meaning(monkeypatch, in_python):
    if in_python:
        monkeypatch.setattr(ans, "_constriction", None)
    words, counts = np.uint32([1023352709, 350755652, 2601472968, 5]), [30, 10, 5, 5]
    assert ans.decode(words, counts, 50).tolist() == [0, 0, 1, 3, 0, 2, 0, 0, 1, 0] * 5
    with pytest.raises(ValueError, match="does not decode"):
        ans.decode(words[1:], counts, 50)


def test_a_matrix_is_packed_without_constriction(monkeypatch):
    monkeypatch.setattr(ans, "_constriction", None)
    matrix = np.random.default_rng(0).integers(-2, 3, (100, 100)).astype(np.float32)
    stream, how = packing.pack(matrix, 0)
    assert not how.counts and len(stream) < matrix.size / 3
    np.testing.assert_array_equal(packing.unpack(stream, how)[0], matrix)
