"""The folder is read back by `jaxslt.pretrained`, which other tests hold to Transformers."""

import jax
import numpy as np
import pytest
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace

from jaxslt.config.schema import DecodeConfig
from jaxslt.data.inputs import Inputs
from jaxslt.data.labels import Labels
from jaxslt.errors import JaxsltError
from jaxslt.exporting import transformers_folder
from jaxslt.model.noise import NO_NOISE
from jaxslt.model.variables import flatten
from jaxslt.pretrained import tokenizer, weights
from jaxslt.pretrained.model_source import ModelSource
from jaxslt.trained.card import Model, Threshold
from tests.helpers import snapshot
from tests.pretrained.helpers import MT5, T5, card_of


def tuned(name, **model):
    """A model with a new letter, in which every parameter is random."""
    card, random = card_of(name, **model)[0], np.random.default_rng(0)
    words = tokenizer.with_letters(card.vocabulary, "ā")
    pretrained = replace(card.pretrained, new_letters=len(words) - len(card.vocabulary))
    card = replace(card, vocabulary=words, inputs=Inputs("gloss", 0, glosses=words))
    card = replace(card, pretrained=pretrained)
    variables = jax.tree.map(
        lambda x: random.normal(0, 0.7, x.shape).astype(np.float32), card.structure().variables
    )
    return Model("tuned", card, variables)


def logits_of(card, variables, sentence):
    tokens = np.array([[2, *card.vocabulary.encode(sentence)]])

    def run(network):
        mask = np.ones(tokens.shape, bool)
        context = network.encode(tokens, mask, NO_NOISE).context
        return network.decode(tokens, mask, context, NO_NOISE)[0]

    return jax.jit(lambda x: card.network().apply(x, method=run))(variables)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rank"), [(T5, 2), (MT5, None)], ids=["t5", "mt5"])
def test_the_folder_gives_the_tokens_and_the_logits_of_the_mean_weights(name, rank, tmp_path):
    model, sentence = tuned(name, rank=rank), "the māori rain"
    transformers_folder.write(model, tmp_path)
    card, rows = card_of(str(tmp_path), weights="ordinary")
    assert card.vocabulary.tokens == model.card.vocabulary.tokens
    assert card.vocabulary.encode(sentence) == model.card.vocabulary.encode(sentence)
    assert card.pretrained.architecture == model.card.pretrained.architecture
    shapes, t5 = flatten(card.structure().variables["params"]), card.pretrained.architecture
    params = weights.with_pretrained(shapes, ModelSource(str(tmp_path)), t5, rows)
    found = logits_of(card, {"params": unflatten_dict(params, sep="/")}, sentence)
    wanted = logits_of(model.card, model.variables, sentence)
    np.testing.assert_allclose(found[..., 2:], wanted[..., 2:], atol=1e-4)  # Padding has no row.
    assert "i can't see you" in (tmp_path / "README.md").read_text()


def test_other_models_and_a_folder_in_use_are_refused(tmp_path):
    model = tuned(T5, rank=2)
    joint = replace(model.card.config, decode=DecodeConfig(ctc_weight=0.3))
    labels = Labels(model.card.vocabulary, "text", joint=True)
    for cause, changes in {
        "would write them all": {"threshold": Threshold(0.5, 0.1, DecodeConfig())},
        "add `ctc_weight=0`": {"config": joint, "labels": labels},
        "is not a T5": {"pretrained": None},
        "takes .* of width 6": {"inputs": Inputs("features", 6)},
    }.items():
        with pytest.raises(JaxsltError, match=cause):
            transformers_folder.write(Model("other", replace(model.card, **changes), {}), tmp_path)
    (tmp_path / "README.md").write_text("Mine.")
    for place in (tmp_path, tmp_path / "README.md"):
        with pytest.raises(JaxsltError, match="is in use"):
            transformers_folder.write(model, place)
    assert snapshot(tmp_path) == {tmp_path / "README.md": b"Mine."}
