"""Damaged bytes give a result or our error: never another exception, and never a hang."""

import contextlib
import gzip
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, floating_dtypes, integer_dtypes

from jaxslt import JaxsltError
from jaxslt.config.loading import load
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data import vocabulary
from jaxslt.data.clips import Location
from jaxslt.data.frames import pickles
from jaxslt.data.frames.readers import read_signal
from jaxslt.data.manifests import records
from jaxslt.scoring import sentences
from jaxslt.storage import model_file
from jaxslt.storage.signjoey_checkpoints import _read_state
from tests.helpers import CONFIG, SRT, VTT, load_corpus, openpose_person, pose_bytes

SAMPLES = Path(__file__).parents[1] / "samples"
ARRAY = np.arange(6.0).reshape(3, 2)


def saved(write):
    file = io.BytesIO()
    write(file, ARRAY)
    return file.getvalue()


def as_corpus(path):
    return load_corpus(str(path), DataConfig()).all_problems(references=True)


def as_clip(path):
    return read_signal(Location(path), PoseConfig())


READERS = {
    "table.csv": (as_corpus, b'id,path,start,end,text\na,a.npy,0,1.5,"hi, you"\nb,b.npz:k,,,ho\n'),
    "table.jsonl": (as_corpus, b'{"id": 1, "path": "a.npy", "text": "hi"}\n{"id": "b"}\n'),
    "numpy.train": (as_corpus, pickle.dumps([{"name": "a", "text": "hi", "sign": ARRAY}], 4)),
    "torch.train": (as_corpus, gzip.decompress((SAMPLES / "torch/clips.train").read_bytes())),
    "gzip.train": (as_corpus, (SAMPLES / "torch/clips.train").read_bytes()),
    "labels.npy": (as_corpus, saved(lambda file, x: np.save(file, {0: {"id": "a", "pose": x}}))),
    "table.json": (as_corpus, b'{"a": {"text": "hi", "gloss": ["HI", 2]}}'),
    "a.srt": (as_corpus, SRT.encode()),
    "a.vtt": (as_corpus, VTT.encode()),
    "a.pkl": (as_clip, pickle.dumps({"keypoints": [ARRAY] * 2, "scores": [[1, 1, 1]] * 2})),
    "a.skels": (as_corpus, b"1 " * 302),
    "a.npy": (as_clip, saved(np.save)),
    "a.npz": (as_clip, saved(np.savez)),
    "a.txt": (as_clip, b"1.5 2\n3 4\n"),
    "a.pose": (as_clip, pose_bytes()),
    "0.json": (
        lambda path: as_clip(path.parent),
        json.dumps({"people": [openpose_person(0, 9)]}).encode(),
    ),
    "config.yaml": (lambda path: load(str(path)), CONFIG.encode()),
    "words.txt": (vocabulary.read_tokens, b"<unk>\nrain\nsun\n"),
    "lines.txt": (sentences.read_sentences, b"a|rain\nb|sun\n"),
    "zip.ckpt": (_read_state, (SAMPLES / "torch/zip.ckpt").read_bytes()),
    "legacy.ckpt": (_read_state, (SAMPLES / "torch/legacy.ckpt").read_bytes()),
    "model": (model_file.load, (SAMPLES / "formats/compressed-1.safetensors").read_bytes()),
}
EDITS = st.tuples(st.integers(0, 2**20), st.integers(0, 4) | st.just(2**20), st.binary(max_size=4))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
def test_damaged_bytes(name, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "cache"))
    reader, intact = READERS[name]
    path = tmp_path / name
    path.write_bytes(intact)
    assert reader(path) is not None

    @settings(max_examples=100)
    @given(st.lists(EDITS, min_size=1, max_size=3))
    def damage(edits):
        content = intact
        for place, removed, added in edits:
            place %= len(content) + 1
            content = content[:place] + added + content[place + removed :]
        path.write_bytes(content)
        with contextlib.suppress(JaxsltError):
            reader(path)

    damage()


KEYS = st.sampled_from(["name", "text", "gloss", "sign", "keypoints", "scores", "start", "end", 0])
SHAPES = st.lists(st.sampled_from([0, 1, 2, 133]), max_size=3).map(lambda s: np.ones(s, "f2"))
VALUES = st.recursive(
    st.none() | st.integers(-1, 3) | st.floats() | st.text(max_size=2) | SHAPES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150)
@given(VALUES)
def test_a_sound_pickle_of_anything_is_read_or_refused(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "anything.pkl"
    for reader, content in ((as_clip, value), (as_corpus, [value])):
        path.write_bytes(pickle.dumps(content))
        with contextlib.suppress(JaxsltError):
            reader(path)


@given(arrays(floating_dtypes() | integer_dtypes(), array_shapes(min_side=0)), st.integers(2, 5))
def test_a_pickled_array_is_read_as_python_reads_it(tmp_path_factory, array, protocol):
    path = tmp_path_factory.getbasetemp() / "array.pkl"
    path.write_bytes(pickle.dumps(array.T, protocol))
    np.testing.assert_array_equal(records.frames_of_clip(pickles.load(path), path).values, array.T)
