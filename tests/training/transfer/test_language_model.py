"""Runs that start from a pretrained language model, and what is then done with them."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.model.parts import trained
from jaxslt.model.posterior import posteriors
from jaxslt.model.variables import flatten
from jaxslt.storage import runs
from jaxslt.training.initialization import first_variables
from jaxslt.training.tracking import read_log
from tests.helpers import assert_same_bits, finish, saved_state, start
from tests.pretrained.helpers import T5
from tests.training.test_parallel import ON_CPU

GLOSSES = {
    "data.source": "gloss",
    "model.pretrained": T5,
    "model.rank": 8,
    "model.dropout": 0.01,
    "kl.updates.factor": 0.001,
    "text.cut_vocabulary": True,
    "train.freeze": ["embeddings"],
    "train.learning_rate": 0.05,
    "train.optimizer": "muon",
    "train.rates.sigma": 0.05,
    "train.steps": 800,
    "train.epochs": 800,
    "train.validate_every": 800,
    "decode.max_length": None,
}


@pytest.fixture(scope="module")
def short_config(config, tmp_path_factory):
    """The tiny corpus with only two sentences to train on, which the tiny T5 can learn by heart."""
    folder = shutil.copytree(config.parent, tmp_path_factory.mktemp("short") / "corpus")
    header, *rows = (folder / "train.tsv").read_text().splitlines()
    rows = [row.replace("fog", "fōg") for row in rows[2:4]]  # The tiny T5 has no ō.
    (folder / "train.tsv").write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    return folder / config.name


@pytest.fixture(scope="module")
def tuned(short_config, tmp_path_factory):
    """A run from a copy of the tiny T5. That copy is gone, as a network may be."""
    folder = tmp_path_factory.mktemp("tuned")
    copy = shutil.copytree(T5, folder / "language-model")
    settings = GLOSSES | {"model.pretrained": copy, "train.decay": "linear"}
    jaxslt.train(short_config, folder / "run", settings=settings)
    shutil.rmtree(copy)
    return folder / "run"


def test_low_rank_updates_learn_and_leave_the_pretrained_weights(tuned):
    losses = [line["cross_entropy"] for line in read_log(tuned) if "loss" in line]
    assert np.mean(losses[-8:]) < 0.6 * np.mean(losses[:8])
    model = runs.load_model(tuned)
    card = runs.read_record(tuned).card
    config = replace(card.config, model=replace(card.config.model, pretrained=T5))
    before = flatten(first_variables(replace(card, config=config))["params"])
    after = flatten(model.variables["params"])
    changed = {path for path in before if not np.array_equal(before[path], after[path])}
    assert changed == flatten(trained(model.variables["params"], ["embeddings"])).keys()
    assert {x for x in changed if "frozen" in x or "embedding" in x} == {
        "decoder/embedding/new_rows"
    }
    assert not any("frozen" in x for x in saved_state(tuned, 800) if x.startswith("optimizer"))


@pytest.mark.slow
def test_a_run_resumes_exactly(config, tmp_path):
    settings = GLOSSES | {"train.epochs": 20}
    jaxslt.train(config, tmp_path / "whole", settings=settings | {"train.validate_every": 40})
    for epochs in (10, 20):
        changes = {"train.validate_every": 40, "train.epochs": epochs}
        jaxslt.train(config, tmp_path / "parts", settings=settings | changes)
    assert_same_bits(tmp_path / "whole", tmp_path / "parts", 80)


@pytest.mark.slow
def test_two_devices_have_the_loss_of_one(short_config, tuned, tmp_path):
    flags = f"{ON_CPU.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count=2"
    settings = GLOSSES | {"train.steps": 2, "decode.max_length": "null"}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    environment = ON_CPU | {"XLA_FLAGS": flags}
    finish(start("train", short_config, "--out", tmp_path, *options, env=environment))
    for ours, theirs in zip(read_log(tmp_path)[:2], read_log(tuned), strict=False):
        for term in ("cross_entropy", "weight_kl"):
            assert ours[term] == pytest.approx(theirs[term], rel=1e-3)


def test_exported_and_compressed_files_translate_alone(cli, config, tuned, tmp_path):
    glosses = ["FOG RAIN SNOW SNOW", "RAIN-WIND SUN WIND"]
    whole, small = tmp_path / "whole.safetensors", tmp_path / "small.safetensors"
    cli("export", tuned, "--out", whole)
    cli("compress", tuned, "--out", small)
    assert str(tuned.parent).encode() not in whole.read_bytes()
    assert small.stat().st_size < whole.stat().st_size

    def translations(model, **options):
        return jaxslt.Translator.load(model, **options).translate(glosses)

    sentences = ["fōg rain snow snow", "rain wind sun wind"]
    assert translations(whole) == translations(tuned) == sentences
    assert translations(small) == translations(tuned, weights="mean") == sentences
    assert translations([small, small]) == translations(small)
    assert "language-model" in cli("info", whole).out


def test_a_report_shows_confidence_and_attention_to_the_pieces(cli, tuned, tmp_path):
    cli("evaluate", tuned, "--split", "dev", "--diagnose", "--report", tmp_path / "report.html")
    assert "Attention: dev0" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_child_needs_only_its_parent(short_config, tuned, tmp_path):
    parent = runs.load_model(tuned)
    settings = {"train.init_from": tuned, "model.pretrained": parent.card.config.model.pretrained}
    jaxslt.train(short_config, tmp_path, settings=GLOSSES | settings | {"train.steps": 1})
    assert read_log(tmp_path)[0]["loss"] < 0.7 * read_log(tuned)[0]["loss"]


@pytest.mark.slow
def test_adapting_on_a_few_clips_learns_them_and_keeps_the_parents_updates(tuned, tmp_path, caplog):
    rows = ["id\tgloss\ttext", "a\tSUN RAIN\train sun", "b\tFOG WIND\twind fog é"]
    (tmp_path / "few.tsv").write_text("\n".join(rows), encoding="utf-8")
    run = jaxslt.adapt(tuned, tmp_path / "run", data=tmp_path / "few.tsv").path
    assert "cannot write: é" in caplog.text
    assert runs.load_model(run).card.vocabulary.tokens[-1] == "é"
    losses = [line["cross_entropy"] for line in read_log(run)]
    before, after = (
        np.linalg.norm(np.concatenate([q.mean.ravel() for q in posteriors(model.arrays).values()]))
        for model in map(runs.load_model, (tuned, run))
    )
    assert np.mean(losses[-10:]) < np.mean(losses[:10])
    assert after > 0.99 * before


@pytest.mark.slow
def test_frames_reach_the_language_model_in_bfloat16(config, tmp_path):
    settings = {"model.pretrained": T5, "model.precision": "bfloat16", "model.dropout": 0}
    settings |= {"train.ctc_weight": 1, "train.learning_rate": 0.02, "model.encoder_layers": 0}
    settings |= {"train.steps": 250, "train.validate_every": 250, "train.rates.sigma": 0.05}
    jaxslt.train(config, tmp_path, settings=settings)
    steps = [line for line in read_log(tmp_path) if "loss" in line]
    assert steps[0]["winner_kl"] > 0
    # Guessing among the five words, and knowing where a sentence ends, would give 1.3 a token.
    assert np.mean([line["cross_entropy_per_token"] for line in steps[-8:]]) < 1.1
    assert steps[-1]["ctc"] < 0.5 * steps[0]["ctc"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.rank": 4}, "model.rank needs model.pretrained"),
        ({"text.cut_vocabulary": True}, "cut_vocabulary needs model.pretrained"),
        (GLOSSES | {"text.vocabulary": "words.txt"}, "has its own vocabulary"),
        (GLOSSES | {"train.freeze": ["encoder"]}, "are: decoder, embeddings, text_encoder"),
        ({"train.freeze": ["input", "encoder", "embeddings", "decoder"]}, "nothing to train"),
    ],
)
def test_settings_that_cannot_work_are_refused(config, tmp_path, settings, message):
    with pytest.raises(jaxslt.JaxsltError, match=message):
        jaxslt.train(config, tmp_path, settings=settings)
