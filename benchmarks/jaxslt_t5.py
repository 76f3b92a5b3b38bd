"""Our side of `peer.py`'s workloads with t5-small. It runs one for each line that it reads."""

import sys
from collections.abc import Callable

import numpy as np
from speed import training
from workloads import BEAM, TOKENS, random_batch

from jaxslt.backend import allocator, runtime
from jaxslt.config.loading import load
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import EOS
from jaxslt.inference.engine import Sources
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.extensions import NONE
from jaxslt.trained.card import Card, Model
from jaxslt.training import initialization
from jaxslt.training.transfer import language_model

FULL = ["model.weights=ordinary", "model.rank=null", "train.freeze=[]"]
SETTINGS = {"t5_train": FULL, "t5_train_low_rank": [], "t5_decode": FULL, "t5_decode_samples": []}


def workload(name: str, precision: str) -> Callable[[], object]:
    common = ["model.pretrained=google-t5/t5-small", "model.dropout=0.1"]
    config = load("t5-gloss2text", [*common, f"model.precision={precision}", *SETTINGS[name]])
    pretrained, words = language_model.describe(config, [], NONE, None)
    card = Card(config, words, Inputs("gloss", 0, glosses=words), TOKENS, pretrained=pretrained)
    variables = initialization.first_variables(card)
    if "train" in name:
        batch = random_batch(16)
        source = batch.tokens[:, 1:]
        return training(card, batch._replace(source=source, lengths=np.full(16, TOKENS)), variables)
    ensemble = Ensemble([Model("t5-small", card, variables)], beam=BEAM, max_length=TOKENS)
    sources = Sources([TOKENS] * 32, random_batch(32).tokens[:, 1:].__getitem__)

    def decode() -> None:
        (found,) = ensemble.engine.translate(sources, [ensemble.search])
        assert any(EOS not in tokens for tokens in found), "The search ended early."

    return decode


if __name__ == "__main__":
    allocator.restart_tuned()
    runtime.configure()
    run = workload(*sys.argv[1:])
    for _ in sys.stdin:
        run()
        print(flush=True)
