"""A user's encoder, whole network or loss, through training, search, storage and compression."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxslt
from jaxslt.data.batching import Batch
from jaxslt.model.forward import count, forward
from jaxslt.storage import runs
from jaxslt.training.tracking import read_log
from tests.helpers import WIDTH, assert_same_bits, random_model, read_clips


class Strided(nn.Module):
    """Ordinary Flax layers beside ours."""

    width: int
    training: bool
    stride: int = 2

    @nn.compact
    def __call__(self, x, mask, noise):
        h = nn.Conv(self.width, (3,), strides=self.stride, padding=1)(x)
        mask = mask[:, :: self.stride]
        h = nn.BatchNorm(not self.training, momentum=0.9)(h, mask=mask[..., None])
        h = nn.Dropout(0.1, deterministic=not self.training)(h)
        update = jaxslt.LWTA()(jaxslt.GaussianDense(self.width, role="own")(h, noise), noise)
        return h + nn.Dense(self.width)(update), mask


class Recurrent(nn.Module):
    """A whole network without batch norm or self-attention: a recurrent cell that attends."""

    words: int
    labels: int | None
    training: bool

    def setup(self):
        self.frames, self.embed = jaxslt.GaussianDense(16), nn.Embed(self.words, 16)
        self.cell, self.out = nn.Dense(16), jaxslt.GaussianDense(self.words)

    def encode(self, source, mask, noise):
        hidden = self.frames(source, noise)
        return (hidden, mask), mask, None, hidden

    def advance(self, state, tokens, context):
        hidden, mask = context
        attention = jax.nn.softmax(jnp.where(mask[:, None], state @ hidden.mT, -1e9))
        joined = jnp.concatenate([state, self.embed(tokens), attention @ hidden], -1)
        return jnp.tanh(self.cell(joined)), attention

    def decode(self, tokens, mask, context, noise):
        states = [self.init_cache(context, 1, tokens.shape[1])]
        for position in range(tokens.shape[1]):
            states.append(self.advance(states[-1], tokens[:, position, None], context)[0])
        hidden = jnp.concatenate(states[1:], 1)
        return self.out(hidden, noise), hidden

    def init_cache(self, context, beam, max_length):
        return jnp.zeros((len(context[0]), beam, 16))

    def step(self, tokens, parents, position, cache, context, noise):
        state = jnp.take_along_axis(cache, parents[..., None], 1)
        state, attention = self.advance(state, tokens, context)
        return self.out(state, noise), state, attention

    def token_axes(self):
        return {
            "embed/embedding": jaxslt.TokenAxis("words", 0),
            "out/kernel": jaxslt.TokenAxis("words", 1),
            "out/bias": jaxslt.TokenAxis("words", 0),
        }


def agreement(encoded, mask, decoded):
    """The distance between a clip's mean state and its sentence's."""
    clip = encoded.mean(1, where=mask[..., None])
    sentence = decoded.hidden.mean(1, where=decoded.mask[..., None])
    return 0.1 * ((clip - sentence) ** 2).mean(-1)


ENCODER = jaxslt.Extensions(encoder=Strided, loss=agreement)
NETWORK = jaxslt.Extensions(network=Recurrent)
SETTINGS = {
    "train.optimizer": "muon",
    "train.ctc_weight": 0.5,
    "train.steps": 150,
    "train.validate_every": 150,
    "train.buckets": 1,
}


def falls(run, term):
    values = [line[term] for line in read_log(run) if term in line]
    return np.mean(values[-10:]) < 0.8 * np.mean(values[:10])


@pytest.fixture(scope="module")
def with_encoder(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    jaxslt.train(config, folder, settings=SETTINGS, extensions=ENCODER)
    return folder


def test_an_encoder_of_ordinary_flax_learns_with_muon_and_a_ctc_head(with_encoder):
    assert all(falls(with_encoder, term) for term in ("cross_entropy", "ctc", "extra"))
    model = runs.load_model(with_encoder)
    assert model.card.frames_per_position == 2
    assert np.abs(model.arrays["batch_stats/encoder/BatchNorm_0/mean"]).max() > 0


def test_its_file_translates_as_its_run_and_counts_frames(with_encoder, config, tmp_path):
    jaxslt.export(with_encoder, tmp_path / "m.safetensors", extensions=ENCODER)
    clips = [clip["frames"] for clip in read_clips(config, "dev")]
    run, file = (
        jaxslt.Translator.load(path, extensions=ENCODER)
        for path in (with_encoder, tmp_path / "m.safetensors")
    )
    assert run.translate(clips) == file.translate(clips)
    signs = [sign for found in file.recognize(clips) for sign in found]
    assert signs and all(sign.start % 2 == 0 and sign.end - sign.start >= 2 for sign in signs)


def test_loading_needs_the_same_encoder(with_encoder, caplog):
    class Renamed(Strided):
        pass

    def load(encoder):
        jaxslt.Translator.load(with_encoder, extensions=jaxslt.Extensions(encoder=encoder))

    with pytest.raises(jaxslt.JaxsltError, match="trained with the Python module Strided"):
        load(None)
    with pytest.raises(jaxslt.JaxsltError, match="does not fit the weights"):
        load(lambda width, training: Other(width))
    caplog.clear()
    load(functools.partial(Strided, stride=2))
    assert "was trained with" not in caplog.text
    load(Renamed)
    assert "encoder=Strided, but is given encoder=Renamed" in caplog.text


class Other(nn.Module):
    width: int
    every: int = 1

    @nn.compact
    def __call__(self, x, mask, noise):
        return nn.Dense(self.width)(x)[:, :: self.every], mask


def test_an_encoder_that_forgets_to_shorten_its_mask_is_told(config, tmp_path):
    extensions = jaxslt.Extensions(encoder=lambda width, training: Other(width, every=2))
    with pytest.raises(jaxslt.JaxsltError, match=r"return mask\[:, ::2\]"):
        jaxslt.train(config, tmp_path / "run", extensions=extensions)


def winners_under_scan(**collections):
    """Trace a pass through an encoder that is a scan of three layers, and return its winners."""

    class Block(nn.Module):
        @nn.compact
        def __call__(self, h, noise):
            return jaxslt.LWTA(role="own")(nn.Dense(h.shape[-1])(h), noise), None

    class Stack(nn.Module):
        width: int
        training: bool

        @nn.compact
        def __call__(self, x, mask, noise):
            axes, rngs = {"params": 0} | collections, {"params": True}
            scan = nn.scan(Block, axes, split_rngs=rngs, in_axes=nn.broadcast, length=3)
            return scan()(nn.Dense(self.width)(x), noise)[0], mask

    card, extensions = random_model().card, jaxslt.Extensions(encoder=Stack)
    source, tokens = np.zeros((2, 7, WIDTH), np.float32), np.full((2, 4), 4)
    batch = Batch(source, np.array([7, 5]), tokens, np.arange(2))

    def masks(variables):
        noise = jaxslt.Noise(winners=jax.random.key(0))
        result = forward(card.network(extensions), variables, batch, noise, count(batch))
        return [layer.mask for layer in result.winners if layer.role == "own"]

    return jax.eval_shape(masks, card.structure(extensions).variables)


def test_the_winners_of_every_layer_of_a_scan_reach_the_loss():
    (mask,) = winners_under_scan(kl=2, competitions=2)
    assert mask.shape == (2, 7, 3)


@pytest.mark.parametrize("collections", [{}, {"kl": 2}, {"competitions": 2}])
def test_a_scan_that_would_drop_the_winners_kl_is_refused(collections):
    with pytest.raises(jaxslt.JaxsltError, match=r"encoder/.*LWTA_0 cannot reach the loss"):
        winners_under_scan(**collections)


def test_another_network_trains_resumes_searches_and_is_compressed(config, tmp_path):
    def train(folder, steps):
        settings = {"train.steps": steps, "train.validate_every": 50, "train.buckets": 1}
        jaxslt.train(config, tmp_path / folder, settings=settings, extensions=NETWORK)

    train("whole", 100)
    train("resumed", 50)
    train("resumed", 100)
    run = tmp_path / "whole"
    assert_same_bits(run, tmp_path / "resumed", 100)
    assert falls(run, "cross_entropy")
    assert "batch_stats" not in runs.load_model(run).variables

    clips = [clip["frames"] for clip in read_clips(config, "dev")]
    translator = jaxslt.Translator.load(run, extensions=NETWORK, samples=3, beam=2)
    together = translator.translate(clips)
    assert all(together) and together[:1] == translator.translate(clips[:1])

    small = tmp_path / "small.safetensors"
    jaxslt.compress(run, small, extensions=NETWORK)
    assert set(runs.load_model(small).bits) >= {"params/frames/kernel", "params/out/kernel"}
    assert all(jaxslt.Translator.load(small, extensions=NETWORK).translate(clips))
