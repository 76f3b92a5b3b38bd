import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt import JaxsltError, Translator, files
from jaxslt.config import loading
from jaxslt.config.schema import DataConfig
from jaxslt.data import caching, store
from jaxslt.segmentation.cutting import Predictor
from jaxslt.storage import model_file, runs
from jaxslt.storage.compression import paper_rule
from jaxslt.training.tracking import read_log
from tests.helpers import random_clips, random_model, write_corpus

FORMATS = Path(__file__).parents[1] / "samples" / "formats"


def test_a_model_file_stands_alone_and_is_the_same_each_time(cli, run, tmp_path):
    for name in ("one", "two"):
        cli("export", run, "--out", tmp_path / name)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()
    ours, theirs = model_file.load(tmp_path / "one"), runs.load_model(run)
    np.testing.assert_equal(ours.variables, theirs.variables)
    assert ours.card == theirs.card


def test_a_file_holds_no_path_or_sentence_yet_finds_its_data_for_its_author(
    cli, config, run, tmp_path, monkeypatch
):
    cli("export", run, "--out", tmp_path / "model")
    cli("compress", tmp_path / "model", "--out", tmp_path / "small")
    cli("calibrate", tmp_path / "small", "--out", tmp_path / "sure")
    (tmp_path / "sure").rename(tmp_path / "moved")
    own = json.loads(cli("evaluate", tmp_path / "moved", "--split", "test", "--json").out)
    assert model_file.load(tmp_path / "moved").card.sentences == runs.load_model(run).card.sentences
    assert not any(config.parent.name.encode() in x.read_bytes() for x in tmp_path.iterdir())

    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "another user"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another user"))
    monkeypatch.chdir(config.parent)  # A test.tsv that happens to be here is not taken.
    assert "--data" in cli("evaluate", tmp_path / "moved", "--split", "test", code=1).err
    assert not model_file.load(tmp_path / "moved").card.sentences
    given = ("--data", "test.tsv", "--train-data", "train.tsv", "--json")
    theirs = json.loads(cli("evaluate", tmp_path / "moved", *given).out)
    assert own["recitation"] and own.items() <= theirs.items()


def test_every_kind_of_path_is_left_out_even_without_a_data_folder(tmp_path, monkeypatch):
    model = random_model()
    keys = {"data.train": ["/home/a", "/home/b"], "data.root": "/home", "data.stride": 3}
    keys |= {"text.vocabulary": "/home/words", "train.init_from": "C:/home/run"}
    config = loading.resolve(loading.to_keys(model.card.config) | keys, "test")
    model = dataclasses.replace(model, card=replace(model.card, config=config))
    model_file.save(model, tmp_path / "model")
    assert model_file.load(tmp_path / "model").card == model.card
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "model" / "not a folder"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "model" / "not a folder"))
    model_file.save(model, tmp_path / "model")
    assert b"/home" not in (tmp_path / "model").read_bytes()
    assert model_file.load(tmp_path / "model").card.config.data == DataConfig(stride=3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda raw: raw[:-10], "truncated"),
        (lambda raw: b"", "truncated"),
        (lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]), "altered"),
        (lambda raw: raw.replace(b"rain", b"ruin"), "altered"),
        (lambda raw: raw.replace(b'version\\":1', b'version\\":9'), "format version 9"),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, change, reason):
    (tmp_path / "model").write_bytes(change((FORMATS / "model-1.safetensors").read_bytes()))
    with pytest.raises(JaxsltError, match=reason):
        Translator.load(tmp_path / "model")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    files.write(tmp_path / "model", "old")
    with pytest.raises(JaxsltError, match="full"), files.atomic(tmp_path / "model") as file:
        file.write(b"new")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_deserved_bits_by_hand():
    assert paper_rule.deserved_bits(np.array([[0.1, 0.01, 0.01]])) == 4  # ⌈(2 + 5 + 5)/3⌉
    assert paper_rule.deserved_bits(np.array([[0.125]])) == 1  # 2σ must be below 2^-t.


@pytest.mark.parametrize("options", [{"paper": True}, {}, {"extra_bits": 8}])
def test_compression_rounds_to_the_nearest_step_and_packs_without_loss(tmp_path, options):
    model = random_model()
    reduced = paper_rule.compress(model, **options)
    model_file.save(reduced, tmp_path / "model")
    loaded = model_file.load(tmp_path / "model")
    np.testing.assert_equal(loaded.arrays, reduced.arrays)
    assert not loaded.has_posterior and loaded.bits == reduced.bits
    assert ("params/decoder/embedding/table" in loaded.bits) == ("paper" not in options)
    for name, value in loaded.arrays.items():
        step = 2.0 ** -loaded.bits[name] if name in loaded.bits else 0
        assert np.abs(value - model.arrays[name]).max() <= step / 2
        assert not step or not (value % step).any()


def test_compress_reports_the_true_size_and_its_file_translates(cli, config, run, tmp_path):
    path = tmp_path / "small"
    assert (
        json.loads(cli("compress", run, "--out", path, "--json").out)["bytes"]
        == path.stat().st_size
    )
    assert "bits a weight" in cli("compress", run, "--out", path, "--rule", "paper").out
    assert (
        json.loads(cli("evaluate", path, "--split", "dev", "--json").out)["decoding"]["weights"]
        == "mean"
    )
    assert "no σ" in cli("evaluate", path, "--split", "dev", "--weights", "sampled", code=1).err
    assert "already compressed" in cli("compress", path, "--out", tmp_path / "again", code=1).err
    assert "would be lost" in cli("compress", path, "--out", path, code=1).err


@pytest.mark.parametrize(
    "name",
    sorted(path.name for path in (*FORMATS.glob("run-*"), *FORMATS.glob("*.safetensors"))),
)
def test_stored_samples_still_translate(name):
    """Each sample learnt the tiny corpus, so its sentences are the references."""
    clips = list(np.load(FORMATS / "clips.npz").items())
    found = Translator.load(FORMATS / name).translate([clip for _, clip in clips])
    assert found == [sentence for sentence, _ in clips]


def test_the_stored_model_keeps_its_calibration():
    assert runs.load_model(FORMATS / "model-1.safetensors").card.calibration is None
    assert len(runs.load_model(FORMATS / "model-2.safetensors").card.calibration) > 2


def test_the_third_version_keeps_a_head_a_threshold_and_a_step_for_each_word():
    whole, small = (
        runs.load_model(FORMATS / f"{x}-3.safetensors") for x in ("model", "compressed")
    )
    for model in (whole, small):
        assert model.card.labels.joint and model.card.threshold.max_error == 0.5
    assert len(np.unique(small.bits["params/decoder/logits/kernel"])) > 1
    for name, t in small.bits.items():
        assert (np.abs(small.arrays[name] - whole.arrays[name]) <= 2.0**-t).all()


def test_the_fifth_version_packs_a_step_for_each_word_with_zlib():
    whole, small = (
        runs.load_model(FORMATS / f"{x}-5.safetensors") for x in ("model", "compressed")
    )
    assert len(np.unique(small.bits["params/decoder/logits/kernel"])) > 1
    for name, t in small.bits.items():
        assert (np.abs(small.arrays[name] - whole.arrays[name]) <= 2.0**-t * 0.5001).all()


def test_the_fourth_version_keeps_a_segmenter_a_frame_rate_and_units():
    """The sample is the recipe `poses` after two steps, so its outputs are stored beside it."""
    model = runs.load_model(FORMATS / "poses" / "model-4.safetensors")
    card = model.card
    assert (card.inputs.fps, card.inputs.units, card.longest_clip) == (10, "shares", 12)
    assert (card.segmenter.usual_frames, card.segmenter.shortest_frames) == (12, 12)
    with np.load(FORMATS / "poses" / "segmenter-4.npz") as stored:
        found = Predictor(model)(stored["frames"]).classes
        np.testing.assert_allclose(found, stored["classes"], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "next_losses"),
    [
        ("run-1", [5.32522, 3.75861]),
        ("run-2", [0.95626, 3.05746]),
        ("run-3", [6.76797, 4.73534]),
        ("run-4", [6.76800, 4.73536]),
        ("run-5", [6.76800, 4.73536]),
    ],
)
def test_the_stored_run_resumes(cli, tmp_path, name, next_losses):
    """The losses are from the release of version 4. The second one tests the optimiser's state.

    `run-5` has the config and the seed of `run-4`, so it must go on as that does.
    """
    write_corpus(tmp_path)
    run = shutil.copytree(FORMATS / name, tmp_path / "run")
    config = shutil.copy(run / "config.yaml", tmp_path)
    record = runs.read_record(run)
    steps = record.card.config.train.steps
    cli("train", config, "--out", run, "--set", f"train.steps={steps + 2}")
    losses = {line["step"]: line["loss"] for line in read_log(run) if "loss" in line}
    assert [losses[steps + 1], losses[steps + 2]] == pytest.approx(next_losses, rel=1e-3)


def test_the_stored_store_opens():
    opened = caching.corpus_of_store("sample", store.open_store(FORMATS / "features-1.store"))
    np.testing.assert_equal([opened.read(0), opened.read(1)], random_clips(3, 2))
