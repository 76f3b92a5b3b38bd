"""A stored T5 and a stored adaptation give the sentences and losses that their release gave."""

import json
import shutil

import numpy as np
import pytest

import jaxslt
from jaxslt.training.tracking import read_log
from tests.storage.test_model_files import FORMATS

GLOSSES = ["FOG RAIN SNOW SNOW", "SUN WIND SUN RAIN"]


def outputs(name, version=4):
    return json.loads((FORMATS / name / f"outputs-{version}.json").read_bytes())


def assert_next_losses(run, name):
    """The samples were stopped three steps before their end."""
    losses = [line["loss"] for line in read_log(run)[-3:]]
    assert losses == pytest.approx(outputs(name)["next_losses"], rel=1e-3)


@pytest.mark.parametrize(
    "path", ["t5/run-4", "t5/model-4.safetensors", "t5/model-5.safetensors", "adapted/run-4"]
)
def test_they_translate_as_they_did(path):
    """The fifth version writes a letter that its language model lacked."""
    name = path.partition("/")[0]
    stored = outputs(name, version=path.removesuffix(".safetensors")[-1])
    clips = GLOSSES if name == "t5" else list(np.load(FORMATS / "clips.npz").values())
    found = jaxslt.Translator.load(FORMATS / path).translate_with_confidence(clips)
    assert [each.text for each in found] == stored["sentences"]
    confidences = [each.confidence for each in found]
    assert confidences == pytest.approx(stored["confidences"], abs=1e-3)


def test_the_t5_run_resumes_without_its_language_model(config, tmp_path):
    run = shutil.copytree(FORMATS / "t5" / "run-4", tmp_path / "run")
    jaxslt.train(run / "config.yaml", run, train=config.parent / "train.tsv")
    assert_next_losses(run, "t5")


def test_the_adaptation_resumes_with_its_prior_and_without_its_parent(config, tmp_path):
    run = shutil.copytree(FORMATS / "adapted" / "run-4", tmp_path / "run")
    jaxslt.adapt(tmp_path / "gone.safetensors", run, data=config.parent / "dev.tsv")
    assert_next_losses(run, "adapted")
