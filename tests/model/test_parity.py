"""Against outputs recorded from the authors' code, with its weights and its noise."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxslt.config.schema import Config, KLConfig, TrainConfig
from jaxslt.data.batching import Batch
from jaxslt.data.inputs import Inputs
from jaxslt.data.vocabulary import EOS, PAD, SPECIALS, Vocabulary
from jaxslt.inference.engine import Search
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_clips
from jaxslt.model import loss as elbo
from jaxslt.model.forward import count, forward
from jaxslt.model.network import Mode
from jaxslt.model.noise import Noise
from jaxslt.model.training_loss import training_loss
from jaxslt.model.transformer.network import Transformer
from jaxslt.model.variables import flatten
from jaxslt.storage.signjoey_checkpoints import convert, our_name
from jaxslt.trained.card import Card, Model
from tests.helpers import as_on_a_gpu
from tests.model.recorded import CONFIG, INFERENCE, STEP, VARIABLES

pytestmark = pytest.mark.accelerator

NETWORK = Transformer(CONFIG, 23)


def recorded(prefix):
    return {name.removeprefix(prefix): x for name, x in STEP.items() if name.startswith(prefix)}


@jax.tree_util.register_static
class RecordedNoise(Noise):
    """Gives each layer the draws that the authors' code made for it."""

    def __init__(self):
        draws = {tuple(name.split("/")): x for name, x in recorded("noise/").items()}
        normal = {f"{layer}.{kind}": x for (layer, kind), x in draws.items() if kind != "gumbel"}
        gumbels = {
            our_name(f"{layer}.bias").rsplit("/", 2)[0]: x.swapaxes(-1, -2)
            for (layer, kind), x in draws.items()
            if kind == "gumbel"
        }
        vars(self).update(
            weights=True, winners=True, normals=convert(normal, CONFIG), gumbels=gumbels
        )

    def normal(self, layer, shape):
        return self.normals[f"params/{layer}"]

    def gumbel(self, layer, shape):
        return self.gumbels["params/" + layer.rsplit("/", 1)[0]].reshape(shape)


def assert_close(ours, theirs, name=""):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4, err_msg=name)


@pytest.fixture(scope="module", params=["as on this device", "as on a GPU"])
def step(request):
    features, tokens = STEP["features"], STEP["tokens"].astype(np.int32)
    rows = len(features)
    batch = Batch(features, np.full(rows, features.shape[1]), tokens, np.arange(rows))
    network = NETWORK.clone(mode=Mode(training=True))

    def terms(params):
        variables = VARIABLES | {"params": params}
        result = forward(network, variables, batch, RecordedNoise(), count(batch))
        return training_loss(result, batch, params, KLConfig(), TrainConfig()), result.batch_stats

    @jax.jit
    def run(params):
        values, pull_back, stats = jax.vjp(terms, params, has_aux=True)
        variables = VARIABLES | {"params": params}
        return {
            "logits": forward(
                network, variables, batch, RecordedNoise(), count(batch)
            ).decoded.logits,
            "terms": values,
            "after/": {"batch_stats": stats},
            "grad/": {"params": pull_back(elbo.Terms(*jnp.ones(3)))[0]},
            "kl_grad/": {"params": pull_back(elbo.Terms(*jnp.array([0.0, 1, 1])))[0]},
        }

    with as_on_a_gpu() if "GPU" in request.param else contextlib.nullcontext():
        return run(VARIABLES["params"])


def test_logits_cross_entropy_and_kl(step):
    assert_close(step["logits"], STEP["logits"])
    assert_close(step["terms"].cross_entropy, STEP["cross_entropy"])
    assert_close(step["terms"].weight_kl + step["terms"].winner_kl, STEP["kl"])


@pytest.mark.parametrize("prefix", ["grad/", "after/"])
def test_gradients_and_batch_statistics(step, prefix):
    ours, theirs = flatten(step[prefix]), convert(recorded(prefix), CONFIG)
    assert ours.keys() == theirs.keys()
    for name in theirs:
        assert_close(ours[name], theirs[name], name)


def test_gradients_of_the_kl_alone(step):
    """They are far below 1e-4, so they are held to that relative to the largest."""
    ours, theirs = flatten(step["kl_grad/"]), convert(recorded("kl_grad/"), CONFIG)
    assert len(theirs) > 100
    scale = max(np.abs(x).max() for x in theirs.values())
    for name, wanted in theirs.items():
        assert_close(ours[name] / scale, wanted / scale, name)


def test_deterministic_encoder_and_logits_on_a_padded_batch():
    features, tokens = INFERENCE["features"], INFERENCE["tokens"].astype(np.int32)
    mask = np.arange(features.shape[1]) < INFERENCE["frames"][:, None]
    inputs = tokens[:, : INFERENCE["logits"].shape[1]]

    def both(network):
        encoding = network.encode(features, mask, Noise())
        return encoding.hidden, network.decode(inputs, inputs != PAD, encoding.context, Noise())[0]

    encoded, logits = jax.jit(lambda v: NETWORK.apply(v, method=both))(VARIABLES)
    assert_close(encoded[mask], INFERENCE["encoded"][mask])
    assert_close(logits[inputs != PAD], INFERENCE["logits"][inputs != PAD])


def test_greedy_output():
    words = Vocabulary((*SPECIALS, *map(str, range(4, 23))))
    card = Card(Config(model=CONFIG), words, Inputs("features", 12), INFERENCE["greedy"].shape[1])
    ensemble = Ensemble([Model("tiny", card, VARIABLES)], deterministic=True)
    clips = [x[:n] for x, n in zip(INFERENCE["features"], INFERENCE["frames"], strict=True)]
    (ours,) = ensemble.engine.translate(ensemble.sources(open_clips(card, clips)), [Search(1, -1)])

    def until_end(tokens):
        return tokens[: tokens.index(EOS) + 1] if EOS in tokens else tokens

    assert list(map(until_end, ours)) == list(map(until_end, INFERENCE["greedy"].tolist()))
