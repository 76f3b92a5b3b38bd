"""The part of a model's card that stays with its author."""

import dataclasses
import json
import shutil

import pytest
from msgspec.structs import replace

from jaxslt import JaxsltError, files
from jaxslt.config import loading
from jaxslt.storage import model_file, private_part
from tests.helpers import random_model


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model with a private part, and a user who has empty folders."""
    monkeypatch.setenv("JAXSLT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    model = random_model()
    keys = {"data.test": "/corpus/test.tsv", "data.columns.text": "/sentence/"}
    config = loading.resolve(loading.to_keys(model.card.config) | keys, "test")
    return dataclasses.replace(model, card=replace(model.card, config=config, sentences=b"hashes"))


def test_deleting_the_cache_loses_nothing(model, tmp_path):
    model_file.save(model, tmp_path / "model")
    shutil.rmtree(files.cache_folder(), ignore_errors=True)
    assert model_file.load(tmp_path / "model").card == model.card


def test_every_part_that_is_in_the_cache_is_taken_over(model, tmp_path):
    stored = json.dumps({"paths": {"data.test": "/corpus/test.tsv"}, "sentences": "aGFzaGVz"})
    for checksum in ("first", "second"):
        files.write(files.cache_folder() / "models" / checksum, stored)
    shared, _ = private_part.separate(model.card)
    assert private_part.restored("first", shared) == model.card != shared
    shutil.rmtree(files.cache_folder())
    assert private_part.restored("second", shared) == model.card


def test_only_the_keys_of_paths_are_private(model):
    shared, part = private_part.separate(model.card)
    assert part.paths == {"data.test": "/corpus/test.tsv"}
    assert shared.config.data.columns.text == "/sentence/"


def test_the_author_gets_the_same_check_of_shapes_as_everyone(model, tmp_path):
    wrong = dataclasses.replace(
        model, card=replace(model.card, inputs=replace(model.card.inputs, width=7))
    )
    model_file.save(wrong, tmp_path / "model")
    with pytest.raises(JaxsltError, match="does not fit"):
        model_file.load(tmp_path / "model")
