"""Our side of `peer.py`'s workloads with T5. It runs one for each line that it reads."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from speed import training
from workloads import TOKENS, random_batch

import jaxslt
from jaxslt.backend import allocator, runtime, trace_cache
from jaxslt.config.loading import load
from jaxslt.data.inputs import Inputs
from jaxslt.model.extensions import NONE
from jaxslt.trained.card import Card
from jaxslt.training import initialization
from jaxslt.training.transfer import language_model

FULL = ["model.weights=ordinary", "model.rank=null", "train.freeze=[]"]


def training_step(name: str, precision: str) -> Callable[[], object]:
    settings = ["model.pretrained=google-t5/t5-small", "model.dropout=0.1"]
    settings += [f"model.precision={precision}", *(FULL if name == "t5_train" else [])]
    config = load("t5-gloss2text", settings)
    pretrained, words = language_model.describe(config, [], NONE, None)
    card = Card(config, words, Inputs("gloss", 0, glosses=words), TOKENS, pretrained=pretrained)
    batch = random_batch(16)
    batch = batch._replace(source=batch.tokens[:, 1:], lengths=np.full(16, TOKENS))
    return training(card, batch, initialization.first_variables(card))


def translation(name: str, folder: str) -> Callable[[], object]:
    """Translate with the options of today's recipe, whatever the model has stored."""
    trace_cache.in_use = True  # As in the `jaxslt` command.
    task = json.loads(Path(folder, "task.json").read_text())
    options = msgspec.structs.asdict(load("t5-gloss2text").decode)
    if name == "t5_decode_samples":
        options["search_with_means"] = False
    translator = jaxslt.Translator.load(task["model"], **options)
    return lambda: translator.translate(task["glosses"])


if __name__ == "__main__":
    allocator.restart_tuned()
    runtime.configure()
    trains = "train" in sys.argv[1]
    run = (training_step if trains else translation)(*sys.argv[1:])
    for _ in sys.stdin:
        result = run()
        print("" if trains else json.dumps(result), flush=True)
