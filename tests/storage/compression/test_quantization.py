"""Compression to any size, its packing, and files that lie."""

import dataclasses
import json

import jax
import msgspec
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from flax.traverse_util import unflatten_dict
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from msgspec.structs import replace

import jaxslt
from jaxslt.evaluation import size_search
from jaxslt.storage import model_file, runs
from jaxslt.storage.compression import packing, paper_rule, quantization
from tests.helpers import random_model, read_clips

LOGITS, EMBEDDING = "params/decoder/logits/kernel", "params/decoder/embedding/table"


def with_arrays(model, changes):
    return dataclasses.replace(model, variables=unflatten_dict(model.arrays | changes, sep="/"))


def unsure_of_rare_words():
    model = random_model()
    rho = np.tile(np.float32([-0.1] * 4 + [-0.2] * 2 + [-0.1] * 3), (16, 1))
    return with_arrays(model, {f"{LOGITS}_rho": rho})


@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.integers(-300, 300)),
    st.sampled_from([None, 0, 1]),
)
def test_packing_loses_nothing(integers, axis):
    bits = 3.27
    if axis is not None:
        bits = np.expand_dims(bits + np.arange(integers.shape[axis]) % 3 / 2, 1 - axis)
    matrix = integers.astype("f4") * np.float32(2.0**-bits)
    stream, how = packing.pack(matrix, bits)
    how = msgspec.json.decode(msgspec.json.encode(how), type=packing.Packing)
    np.testing.assert_equal(packing.unpack(stream, how), (matrix, bits))


@pytest.mark.parametrize(("spread", "excess"), [(0.25, 1.75), (1, 1.06), (8, 1.02)])
def test_a_stream_exceeds_the_entropy_by_a_known_factor(spread, excess):
    """At the smallest spread, Huffman's code alone would take over three times the entropy."""
    matrix = np.rint(np.random.default_rng(0).normal(0, spread, (100, 1000)))
    counts = np.unique(matrix, return_counts=True)[1]
    entropy = -(counts * np.log2(counts / matrix.size)).sum() / 8
    assert len(packing.pack(matrix, 0)[0]) < excess * entropy


def test_a_word_with_a_wide_posterior_gets_a_coarse_grid_in_both_its_matrices():
    model = unsure_of_rare_words()
    reduced = quantization.quantize(model, 3)
    for name, of_words in ((LOGITS, np.transpose), (EMBEDDING, np.asarray)):
        errors = np.abs(reduced.arrays[name] - model.arrays[name])
        worst = of_words(errors).max(1)
        assert 2 * worst[:6].max() < worst[6:].min()  # The first four are special, and spared.


@pytest.mark.parametrize("weights", ["gaussian", "ordinary"])
def test_every_kind_of_layer_is_rounded_and_stored_exactly(weights, tmp_path, monkeypatch):
    model = random_model(head=True, convolutions=1, weights=weights)
    for reduced in (paper_rule.compress(model), quantization.quantize(model, 2)):
        model_file.save(reduced, tmp_path / "model")
        with monkeypatch.context() as patch:
            patch.setenv("JAXSLT_CACHE", str(tmp_path / "another user"))
            patch.setenv("XDG_DATA_HOME", str(tmp_path / "another user"))
            loaded = model_file.load(tmp_path / "model")
        np.testing.assert_equal((loaded.arrays, loaded.bits), (reduced.arrays, reduced.bits))
        assert loaded.card == reduced.card and not loaded.has_posterior
        assert loaded.bits.keys() == {name for name, x in loaded.arrays.items() if x.ndim == 2}
        for name, t in loaded.bits.items():
            most = 2.0**-t * 0.5001
            assert (np.abs(loaded.arrays[name] - model.arrays[name]) <= most).all()


def test_max_loss_writes_the_smallest_file_that_keeps_its_promise(cli, trained, tmp_path):
    path = tmp_path / "small"
    found = json.loads(cli("compress", trained, "--out", path, "--max-loss", 3, "--json").out)
    before, after = (jaxslt.evaluate(each, split="dev").bleu4 for each in (trained, path))
    *smaller, chosen = found["search"]["trials"]
    assert found["search"]["dev_bleu4"] == before and before - after <= 3
    assert chosen == {"bytes": path.stat().st_size, "dev_bleu4": after, "dev_score": after}
    assert smaller and all(before - each["dev_bleu4"] > 3 for each in smaller)
    assert chosen["bytes"] < jaxslt.compress(trained, tmp_path / "default").bytes


def test_when_no_file_will_do_none_is_written_and_the_advice_works(
    cli, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(size_search, "PRECISIONS", (0,))
    command = ("compress", trained, "--out", tmp_path / "small", "--max-loss")
    advice = cli(*command, 0, code=1).err.split("Raise --max-loss to ")[1].split(". ")[0]
    assert not (tmp_path / "small").exists()
    assert "Dev BLEU-4" in cli(*command, advice).out
    assert "even a file that writes nothing" in cli(*command, 100, code=1).err
    assert "cannot be" in cli(*command, "nan", code=1).err
    assert "Drop it" in cli(*command, 1, "--rule", "paper", code=1).err


def test_max_loss_follows_the_score_that_chose_the_model(trained, tmp_path):
    model = runs.load_model(trained)
    train = replace(model.card.config.train, select_by="wer")
    card = replace(model.card, config=replace(model.card.config, train=train))
    model_file.save(dataclasses.replace(model, card=card), tmp_path / "model")
    search = jaxslt.compress(tmp_path / "model", tmp_path / "small", max_loss=3).search
    before, after = (jaxslt.evaluate(tmp_path / x, split="dev").wer for x in ("model", "small"))
    assert (search.metric, search.dev_score, search.trials[-1].dev_score) == ("wer", before, after)
    assert after - before <= 3 < min(each.dev_score for each in search.trials[:-1]) - before


def test_an_ordinary_model_is_compressed_by_all_but_the_papers_rule(cli, tmp_path):
    model_file.save(random_model(weights="ordinary"), tmp_path / "model")
    command = ("compress", tmp_path / "model", "--out", tmp_path / "small")
    assert "% less" in cli(*command).out
    assert "Drop --rule" in cli(*command, "--rule", "paper", code=1).err


def test_a_model_with_a_python_function_a_head_and_convolutions(config, tmp_path, monkeypatch):
    monkeypatch.setattr(size_search, "PRECISIONS", (12,))
    ours, model = jaxslt.Extensions(activation=jax.nn.gelu), random_model(head=True, convolutions=1)
    model = dataclasses.replace(model, card=replace(model.card, extensions=ours.names()))
    model_file.save(model, tmp_path / "0")
    data = read_clips(config, "dev")
    steps = [
        (jaxslt.export, {"ctc_weight": 0.5, "beam": 1, "deterministic": True}),
        (jaxslt.compress, {"max_loss": 1, "data": data}),
        (jaxslt.calibrate, {"data": data}),
    ]
    for at, (function, options) in enumerate(steps):
        paths = tmp_path / str(at), tmp_path / str(at + 1)
        with pytest.raises(jaxslt.JaxsltError, match="Python function gelu"):
            function(*paths, **options)
        function(*paths, extensions=ours, **options)
    last = runs.load_model(tmp_path / "3")
    assert last.card.config.decode.ctc_weight == 0.5 and last.card.calibration and last.bits


def rewrite(path, change):
    """Change a model file's contents and tensors, and give it the checksum of the result."""
    tensors = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "np") as opened:
        header = json.loads(opened.metadata()["jaxslt"])
    change(header["contents"], tensors)
    header["sha256"] = model_file._checksum(msgspec.json.encode(header["contents"]), tensors)
    safetensors.numpy.save_file(tensors, path, {"jaxslt": msgspec.json.encode(header).decode()})


def _set(where, **changes):
    return lambda contents, tensors: where(contents).update(changes)


def _tensor(name, change):
    return lambda contents, tensors: tensors.update({name: change(tensors[name])})


def _logits(contents):
    return contents["packed"][LOGITS]


def _group(contents):
    return _logits(contents)["groups"][0][1]


def _network(contents):
    return contents["card"]["config"]["model"]


@pytest.mark.parametrize(
    "lie",
    [
        _set(_logits, shape=[2**30, 2**30]),
        _set(_logits, shape=[9, 16]),
        _set(_logits, groups=[[0, {"bits": 0}]]),
        _set(_logits, bits=-1),
        _set(_group, bits=1e9),
        _set(_group, size=4),
        _set(_network, decoder_layers=10**6),
        _set(_network, width=32),
        _tensor(LOGITS, lambda stream: stream[:-9]),
        _tensor(LOGITS, np.zeros_like),
        _tensor("params/decoder/logits/bias", lambda bias: bias * np.nan),
        lambda contents, tensors: tensors.pop("params/decoder/logits/bias"),
        lambda contents, tensors: tensors.pop(LOGITS),
    ],
)
def test_a_file_that_lies_under_a_true_checksum_is_refused(lie, tmp_path):
    model_file.save(quantization.quantize(unsure_of_rare_words(), 1), path := tmp_path / "model")
    rewrite(path, lie)
    with pytest.raises(jaxslt.JaxsltError, match=r"damaged|more than fit") as raised:
        model_file.load(path)
    assert "checksum" not in str(raised.value)
