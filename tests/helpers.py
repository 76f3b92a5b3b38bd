"""A corpus and a model small enough to train in a test."""

import csv
import dataclasses
import gzip
import io
import pickle
import subprocess
import sys
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from jaxslt.backend import cpu
from jaxslt.config.schema import Config, ModelConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.data.opening import read_corpus
from jaxslt.data.spec import DataSpec
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.model.variables import flatten
from jaxslt.storage import checkpoints, runs
from jaxslt.trained.card import Card, Model, initial_variables

WIDTH = 6
WORDS = ("rain", "sun", "wind", "snow", "fog")
TINY = ModelConfig(
    width=16, heads=2, feed_forward=32, encoder_layers=1, decoder_layers=1, precision="float32"
)
CONFIG = """\
data: {train: train.tsv, dev: dev.tsv, test: test.tsv}
model: {width: 16, heads: 2, feed_forward: 32, encoder_layers: 1, decoder_layers: 1}
train: {steps: 12, batch_size: 8, validate_every: 4, learning_rate: 1e-2}
decode: {max_length: 6}
"""
POSE_SIZES = {"POSE_LANDMARKS": 33, "LEFT_HAND_LANDMARKS": 21, "RIGHT_HAND_LANDMARKS": 21}
SRT = """1
00:00:00,080 --> 00:00:00,280
{\\an8}It is 1 < 2 & small.

2
00:00:00,360 --> 00:00:00,600
We paint
on <i>Sunday</i>.

3
00:00:00,600 --> 00:00:00,880
12
"""
VTT = """WEBVTT
Kind: captions

00:00.080 --> 00:00.280
<v A>It is 1 &lt; 2 &amp; small.

NOTE no sentence

second
00:00:00.360 --> 00:00:00.600 align:start
We<00:00:00.400><c> paint</c>
on Sunday.

00:00:00.600 --> 00:00:00.880
12
"""


class Result(NamedTuple):
    code: int
    out: str
    err: str


def write_corpus(folder):
    """Each word is two noisy frames of its own shape. Returns the config's path."""
    random = np.random.default_rng(0)
    shapes = random.standard_normal((len(WORDS), WIDTH))
    for split, size in (("train", 30), ("dev", 8), ("test", 8)):
        rows = ["id\tpath\ttext\tgloss\tsigner"]
        for number in range(size):
            words = random.integers(len(WORDS), size=random.integers(4, 6))
            frames = shapes[words].repeat(2, 0)
            np.save(folder / f"{split}{number}.npy", frames + random.normal(0, 0.1, frames.shape))
            text = " ".join(WORDS[word] for word in words)
            rows.append(
                f"{split}{number}\t{split}{number}.npy\t{text}\t{text.upper()}\ts{number % 2}"
            )
        (folder / f"{split}.tsv").write_text("\n".join(rows) + "\n")
    (folder / "config.yaml").write_text(CONFIG)
    return folder / "config.yaml"


def load_corpus(paths, config, split=None):
    """The unchecked corpus of one or several manifests, read as a config's own split is."""
    spec = DataSpec.of(paths, config, split=split)
    return read_corpus(dataclasses.replace(spec, config=config, is_own_split=True))


def pose_bytes(sizes=POSE_SIZES, frames=4, scale=1, shift=0, hide=None, fps=10):
    """A component's points depend on its name alone, wherever it stands in the file."""
    from pose_format import Pose  # benchmarks/accelerator.py must run without this package.
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    parts = [
        np.random.default_rng(len(n)).random((500, frames, 3))[:size] for n, size in sizes.items()
    ]
    data = np.concatenate(parts).swapaxes(0, 1)[:, None] * scale + shift
    confidence = np.ones(data.shape[:3])
    if hide is not None:
        confidence[hide] = 0
    components = [
        PoseHeaderComponent(name, [str(n) for n in range(size)], [], [], "XYZC")
        for name, size in sizes.items()
    ]
    file = io.BytesIO()
    header = PoseHeader(0.2, PoseHeaderDimensions(100, 100, 0), components)
    Pose(header, NumPyPoseBody(fps, data, confidence)).write(file)
    return file.getvalue()


def openpose_person(x, size):
    points = np.random.default_rng(0).random((25, 2)) * size + [x, 0]
    return {"pose_keypoints_2d": np.hstack([points, np.ones((25, 1))]).ravel().tolist()}


def write_pickle(path, signs, protocol=4):
    records = [{"name": k, "text": "hi", "gloss": "HI", "sign": sign} for k, sign in signs.items()]
    path.write_bytes(gzip.compress(pickle.dumps(records, protocol)))
    return path


def read_clips(config, split):
    """A split of that corpus as the mappings that the Python interface takes."""
    with (config.parent / f"{split}.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [{"frames": np.load(config.parent / row.pop("path"))} | row for row in rows]


def random_model(seed=1, head=False, **changes):
    config, words = (
        Config(seed=seed, model=replace(TINY, **changes)),
        Vocabulary((*SPECIALS, *WORDS)),
    )
    labels = Labels(words, "text", joint=True) if head else None
    card = Card(config, words, Inputs("features", WIDTH), 6, labels=labels)
    return Model(f"model{seed}", card, initial_variables(card))


def random_clips(*lengths):
    random = np.random.default_rng(1)
    return [random.standard_normal((length, WIDTH), np.float32) for length in lengths]


def start(*arguments, **options):
    command = [sys.executable, "-m", "jaxslt", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def finish(process, code=0):
    try:
        err = process.communicate(timeout=500)[1]
    finally:
        process.kill()
    assert process.returncode == code, err
    return err


def saved_state(run, step):
    trees = {n: checkpoints.restore(run / "checkpoints", step, n) for n in ("model", "optimizer")}
    return flatten(trees)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def as_on_a_gpu():
    """Within this, functions are traced without the CPU's tricks and with a GPU's."""
    return cpu.exporting(True)  # JAX keeps these traces apart, so no other test gets one.


def assert_same_bits(one, other, number=12):
    first, second = saved_state(one, number), saved_state(other, number)
    assert {k: x.tobytes() for k, x in first.items()} == {k: x.tobytes() for k, x in second.items()}
    assert (one / "metrics.jsonl").read_bytes() == (other / "metrics.jsonl").read_bytes()
    assert runs.latest_progress(one) == runs.latest_progress(other)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
