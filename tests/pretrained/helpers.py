"""The tiny pretrained models, and what Transformers computed with them and with real ones."""

import json
from pathlib import Path

import numpy as np

from jaxslt.config.schema import Config, ModelConfig
from jaxslt.data.inputs import Inputs
from jaxslt.model.t5.architecture import Pretrained
from jaxslt.pretrained.description import read_description
from jaxslt.pretrained.model_source import ModelSource
from jaxslt.pretrained.tokenizer import read_tokenizer
from jaxslt.trained.card import Card

SAMPLES = Path(__file__).parent.parent / "samples" / "t5"
T5, MT5 = str(SAMPLES / "t5"), str(SAMPLES / "mt5")


def recorded(name):
    arrays = dict(np.load(SAMPLES / f"{Path(name).name}.npz"))
    return json.loads(str(arrays.pop("facts"))) | arrays


def card_of(name, **model):
    """Return a card of glosses to text, and each token's row in the pretrained tables."""
    source = ModelSource.named(name).pinned()
    description = read_description(source)
    words, rows = read_tokenizer(source, description)
    config = Config(model=ModelConfig(pretrained=name, **{"precision": "float32"} | model))
    pretrained = Pretrained(source.name, source.revision, description.architecture())
    return Card(config, words, Inputs("gloss", 0, glosses=words), 12, pretrained=pretrained), rows
