"""A corpus and a model small enough to train in a test."""

import csv
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

import numpy as np
from msgspec.structs import replace

from jaxslt.backend import cpu
from jaxslt.config.schema import Config, ModelConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.data.vocabulary import SPECIALS, Vocabulary
from jaxslt.model.card import Card, Model, flatten, initial_variables
from jaxslt.storage import checkpoints, runs

WIDTH = 6
WORDS = ("rain", "sun", "wind", "snow", "fog")
TINY = ModelConfig(width=16, heads=2, feed_forward=32, encoder_layers=1, decoder_layers=1)
CONFIG = """\
data: {train: train.tsv, dev: dev.tsv, test: test.tsv}
model: {width: 16, heads: 2, feed_forward: 32, encoder_layers: 1, decoder_layers: 1}
train: {steps: 12, batch_size: 8, validate_every: 4, learning_rate: 1e-2}
decode: {max_length: 6}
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
    return mock.patch.object(cpu, "in_use", lambda: False)


def assert_same_bits(one, other, number=12):
    first, second = saved_state(one, number), saved_state(other, number)
    assert {k: x.tobytes() for k, x in first.items()} == {k: x.tobytes() for k, x in second.items()}
    assert (one / "metrics.jsonl").read_bytes() == (other / "metrics.jsonl").read_bytes()
    assert runs.latest_progress(one) == runs.latest_progress(other)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
