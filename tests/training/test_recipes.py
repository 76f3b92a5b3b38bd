"""Kinds of run: glosses, subwords, TensorBoard, and learning real hand tracks."""

import json

import numpy as np
import pytest

import jaxslt
from jaxslt.storage import runs
from jaxslt.training.tracking import read_log


@pytest.mark.slow
def test_gloss_to_subword_text_learns_and_logs_to_tensorboard(cli, config, tmp_path):
    settings = ["data.source=gloss", "text.level=subword", "text.subwords=40", "train.steps=120"]
    settings += ["train.validate_every=120", "train.tensorboard=true", "decode.max_length=null"]
    cli("train", config, "--out", tmp_path, *(f"--set={each}" for each in settings))
    losses = [line["cross_entropy"] for line in read_log(tmp_path) if "loss" in line]
    assert np.mean(losses[-8:]) < 0.6 * np.mean(losses[:8])
    assert b"weight_kl" in next((tmp_path / "tensorboard").iterdir()).read_bytes()
    translator = jaxslt.Translator.load(tmp_path)
    (sentence,) = translator.translate(["SUN SUN SUN SUN"])
    assert "sun" in sentence.split() and "▁" not in sentence
    with pytest.raises(jaxslt.JaxsltError, match="takes a string of glosses"):
        translator.translate([np.zeros((4, 6))])


def test_a_spent_learning_rate_ends_the_run(cli, config, tmp_path):
    plateau = "train.plateau={factor: 1e-9, patience: 0}"
    settings = ("--set", plateau, "--set", "train.steps=400", "--set", "train.learning_rate=1e-5")
    assert "has fallen below" in cli("train", config, "--out", tmp_path, *settings).err
    assert runs.latest_progress(tmp_path).step < 400


def test_a_small_model_learns_boston_hand_tracks(cli, shared, tmp_path):
    table = shared / "boston104" / "train.csv"
    settings = [
        f"data.train={table}",
        f"data.dev={table}",
        "data.standardize=true",
        "data.stride=6",
    ]
    settings += ["model.encoder_layers=1", "model.decoder_layers=1", "model.feed_forward=128"]
    settings += ["model.dropout=0", "train.steps=1500", "train.validate_every=300"]
    cli("train", "small", "--out", tmp_path, *(f"--set={each}" for each in settings))
    found = json.loads(cli("translate", tmp_path, "--data", table, "--json").out)["translations"]
    wanted = [line.split(",")[2] for line in table.read_text().splitlines()[1:]]
    right = [row["text"] == text for row, text in zip(found, wanted, strict=True)]
    assert np.mean(right) > 0.9


def test_a_run_that_is_given_both_says_when_its_epochs_end_before_its_steps(cli, config, tmp_path):
    both = ("--set", "train.epochs=1", "--set", "train.steps=12")
    err = cli("train", config, "--out", tmp_path, *both).err
    assert "ends this run at step 4, before train.steps (12)" in " ".join(err.split())
