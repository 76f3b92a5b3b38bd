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

from jaxslt import JaxsltError
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data import corpus, vocabulary
from jaxslt.data.clips import Location
from jaxslt.data.formats import sentences
from jaxslt.data.formats.readers import read_signal
from jaxslt.signjoey.checkpoints import _read_state
from jaxslt.signjoey.config import load
from jaxslt.storage import model_file
from tests.data.test_poses import openpose_person, pose_bytes
from tests.helpers import CONFIG

SAMPLES = Path(__file__).parents[1] / "samples"
ARRAY = np.arange(6.0).reshape(3, 2)


def saved(write):
    file = io.BytesIO()
    write(file, ARRAY)
    return file.getvalue()


def as_corpus(path):
    return corpus.load(str(path), DataConfig()).all_problems(references=True)


def as_clip(path):
    return read_signal(Location(path), PoseConfig())


READERS = {
    "table.csv": (as_corpus, b'id,path,start,end,text\na,a.npy,0,1.5,"hi, you"\nb,b.npz:k,,,ho\n'),
    "table.jsonl": (as_corpus, b'{"id": 1, "path": "a.npy", "text": "hi"}\n{"id": "b"}\n'),
    "numpy.train": (as_corpus, pickle.dumps([{"name": "a", "text": "hi", "sign": ARRAY}], 4)),
    "torch.train": (as_corpus, gzip.decompress((SAMPLES / "torch/clips.train").read_bytes())),
    "gzip.train": (as_corpus, (SAMPLES / "torch/clips.train").read_bytes()),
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
